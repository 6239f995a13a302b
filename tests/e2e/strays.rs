//! A server runs once, however many clients race for it, and leaves no process behind.

use crate::harness::process::Signal;
use crate::harness::*;

/// Starts a server and a grandchild that both ignore TERM and EOF, ends them in the given way, and
/// waits for both to go.
fn ends_a_stubborn_tree(setsid: bool, end: impl FnOnce(&World, &Fixture)) {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.flags(["--stubborn"]));
    let grandchild = world.client().call("fx.spawn", json!({"setsid": setsid})).parse().unwrap();
    let tree = [fixture.starts()[0], grandchild];
    assert!(tree.into_iter().all(process::is_alive));
    end(&world, &fixture);
    wait_until("the tree to end", || !tree.into_iter().any(process::is_alive));
}

fn stop(world: &World, _: &Fixture) {
    world.run(&["daemon", "stop"]).ok();
}

fn kill_the_daemon(world: &World, _: &Fixture) {
    process::signal(world.daemon_pid(), Signal::KILL);
}

#[test]
fn fifty_clients_racing_on_a_cold_start_get_one_daemon_and_one_server() {
    let (world, fixture) = World::with_fixture();
    let calls: Vec<_> = (0..50).map(|_| world.swb(&["call", "fx.counter"]).spawn()).collect();
    let mut counts: Vec<u32> =
        calls.into_iter().map(|call| call.finish().ok().parse().unwrap()).collect();
    counts.sort();
    assert_eq!(counts, Vec::from_iter(1..=50));
    assert_eq!(fixture.starts().len(), 1);
    let is_swb = |pid: &u32| process::command_line(*pid).starts_with(env!("CARGO_BIN_EXE_swb"));
    wait_until("one daemon", || world.processes().into_iter().filter(is_swb).count() == 1);
}

#[test]
fn nothing_is_left_after_a_stop() {
    ends_a_stubborn_tree(false, stop);
}

#[test]
fn nothing_is_left_after_a_reload() {
    ends_a_stubborn_tree(false, |world, _| world.servers(json!({})));
}

#[test]
fn nothing_is_left_after_the_daemon_is_killed() {
    ends_a_stubborn_tree(false, kill_the_daemon);
}

#[test]
fn nothing_is_left_after_the_server_crashes() {
    ends_a_stubborn_tree(false, |_, fixture| process::signal(fixture.starts()[0], Signal::KILL));
}

#[test]
fn a_grandchild_in_a_session_of_its_own_goes_with_a_stop() {
    ends_a_stubborn_tree(true, stop);
}

#[test]
fn a_grandchild_in_a_session_of_its_own_goes_when_the_daemon_is_killed() {
    ends_a_stubborn_tree(true, kill_the_daemon);
}

#[test]
fn a_server_that_is_still_starting_goes_with_a_stop() {
    let (world, fixture) = World::with_custom_fixture(|f| f.flags(["--start-delay", "600"]));
    let call = world.swb(&["call", "fx.pid"]).spawn();
    fixture.wait_for_event("start");
    stop(&world, &fixture);
    assert!(!process::is_alive(fixture.starts()[0]));
    call.finish().fails(3, &[]);
}

#[test]
fn a_killed_daemon_leaves_an_unknown_outcome_and_a_socket_that_heals() {
    let (world, fixture) = World::with_fixture();
    let call = world.swb(&["call", "fx.hang"]).spawn();
    fixture.wait_for_calls("hang", 1);
    kill_the_daemon(&world, &fixture);
    call.finish().fails(4, &[]);
    assert!(world.socket().exists());
    assert_eq!(world.call("fx.counter"), "1");
    assert_eq!(fixture.calls("hang"), 1);
}

/// A server that is slow to die, and that cannot start while its predecessor lives.
fn locking_world() -> (World, Fixture) {
    let world = World::new();
    let lock = world.path("server.lock");
    let fixture = world.fixture("fx").flags(["--stubborn", "--lock", lock.to_str().unwrap()]);
    world.servers(json!({"fx": fixture.entry()}));
    world.call("fx.tag");
    (world, fixture)
}

#[test]
fn a_server_does_not_overlap_with_that_of_a_killed_daemon() {
    let (world, fixture) = locking_world();
    let daemon = world.daemon_pid();
    process::signal(daemon, Signal::KILL);
    wait_until("the daemon to die", || !process::is_alive(daemon));
    assert_eq!(world.call("fx.tag"), "fx");
    assert_eq!(fixture.starts().len(), 2);
}

#[test]
fn a_renamed_server_does_not_overlap_with_itself() {
    let (world, fixture) = locking_world();
    world.servers(json!({"renamed": fixture.entry()}));
    assert_eq!(world.call("renamed.tag"), "fx");
    assert_eq!(fixture.starts().len(), 2);
}
