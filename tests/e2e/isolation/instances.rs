//! Every instance has an end, and its callers hear of it.

use std::fs;

use crate::harness::process::{self, Signal};
use crate::harness::*;

fn pid_in(world: &World, folder: &str) -> u32 {
    fs::create_dir_all(world.path(folder)).unwrap();
    world.swb(&["call", "fx.pid"]).cwd(world.path(folder)).run().ok().trim().parse().unwrap()
}

fn pid_with(world: &World, token: &str) -> u32 {
    world.swb(&["call", "fx.pid"]).env("TOKEN", token).run().ok().trim().parse().unwrap()
}

fn wait_until_gone(pid: u32) {
    wait_until("the instance to stop", || !process::is_alive(pid));
}

fn warnings(world: &World) -> String {
    let output = world.run(&["call", "fx.counter"]);
    assert_eq!(output.code, Some(0), "{output}");
    output.stderr
}

fn world_with_tokens(limit: usize) -> World {
    let world = World::new();
    let entry = world.fixture("fx").set("env", json!({"TOKEN": "${TOKEN:-none}"})).entry();
    world.config(json!({"mcpServers": {"fx": entry}, "limits": {"instancesPerServer": limit}}));
    world
}

#[test]
fn an_instance_stops_with_its_folder_and_the_next_one_there_says_why() {
    let (world, _) = World::with_custom_fixture(|fixture| fixture.set("scope", "workspace"));
    let kept = pid_in(&world, "trees/main");
    let stale = pid_in(&world, "trees/branch");
    fs::remove_dir(world.path("trees/branch")).unwrap();
    wait_until_gone(stale);
    assert_eq!(pid_in(&world, "trees/main"), kept);

    fs::create_dir(world.path("trees/branch")).unwrap();
    let output = world.swb(&["call", "fx.pid"]).cwd(world.path("trees/branch")).run();
    assert_mentions(output.stderr, &["state was reset", "its folder is gone"]);
}

#[test]
fn a_folder_that_is_made_anew_gets_a_new_process() {
    let world = World::new();
    world.write("build/file", "");
    world
        .servers(json!({"fx": world.fixture("fx").set("cwd", json!(world.path("build"))).entry()}));
    let first = pid_in(&world, "work");
    fs::remove_dir_all(world.path("build")).unwrap();
    fs::create_dir(world.path("build")).unwrap();
    wait_until_gone(first);
    assert_eq!(world.call("fx.cwd").trim(), world.path("build").to_str().unwrap());
}

#[test]
fn one_caller_that_cannot_start_an_edit_does_not_hold_it_back() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("scope", "workspace"));
    let call = || world.swb(&["call", "fx.tag"]).env("TOKEN", "t").run().ok();
    call();
    let lacking = pid_in(&world, "other");
    let edited = fixture.flags(["--tag", "new"]).set("env", json!({"TOKEN": "${TOKEN}"}));
    world.servers(json!({"fx": edited.entry()}));
    wait_until_gone(lacking);
    assert_eq!(call().trim(), "new");
}

#[test]
fn past_the_limit_the_longest_unused_instance_with_no_client_stops() {
    let world = world_with_tokens(3);
    let mut editor = world.client();
    let attended = editor.call("fx.pid", json!({}));
    let session = world.run(&["call", "fx.pid", "--session", "s"]).ok();
    let first = pid_with(&world, "1");
    let second = pid_with(&world, "2");
    assert_eq!(pid_with(&world, "1"), first);
    pid_with(&world, "3");
    wait_until_gone(second);

    assert_eq!(pid_with(&world, "1"), first);
    assert_eq!(editor.call("fx.pid", json!({})), attended);
    assert_eq!(world.run(&["call", "fx.pid", "--session", "s"]).ok(), session);
    assert_mentions(world.run(&["doctor"]).stdout, &["has 3 instances", "instancesPerServer"]);
    let with = |token| world.swb(&["call", "fx.pid"]).env("TOKEN", token).run().stderr;
    assert_eq!(with("4"), "");
    assert_mentions(with("2"), &["state was reset", "longest unused"]);
}

#[test]
fn a_shell_keeps_its_state_when_clients_fill_the_limit() {
    let world = world_with_tokens(1);
    let mut editor = world.client();
    editor.call("fx.pid", json!({}));
    assert_eq!(pid_with(&world, "1"), pid_with(&world, "1"));
}

#[test]
fn a_removed_server_that_comes_back_tells_each_of_its_users_once() {
    let (world, fixture) = World::with_fixture();
    let mut editor = world.client();
    let pid = editor.call("fx.pid", json!({})).parse().unwrap();
    world.servers(json!({}));
    wait_until_gone(pid);
    world.servers(json!({"fx": fixture.flags(["--tag", "other"]).entry()}));

    assert_mentions(warnings(&world), &["state was reset", "no longer runs it"]);
    assert_eq!(warnings(&world), "");
    for expected in [1, 0] {
        editor.call("fx.pid", json!({}));
        assert_eq!(editor.progress("reset").len(), expected);
    }
}

#[test]
fn state_that_a_killed_daemon_held_is_told_lost_but_a_closed_session_is_not() {
    let (world, _) = World::with_fixture();
    assert_eq!(warnings(&world), "");
    let in_session = || world.run(&["call", "fx.counter", "--session", "s"]).stderr;
    in_session();
    world.run(&["sessions", "close", "s"]).ok();
    assert_eq!(in_session(), "");

    let daemon = world.daemon_pid();
    process::signal(daemon, Signal::KILL);
    wait_until_gone(daemon);
    assert_mentions(warnings(&world), &["state was reset", "an earlier daemon"]);
    assert_eq!(warnings(&world), "");
}

#[test]
fn a_restart_lets_calls_finish_serves_others_meanwhile_and_names_what_it_ends() {
    let (world, fixture) = World::with_fixture();
    let mut slow = world.client();
    let call = slow.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    let before = world.daemon_pid();
    let restart = world.swb(&["daemon", "restart"]).spawn();
    let clients = || world.status()["clients"].as_array().unwrap().clone();
    wait_until("the restart to connect", || clients().iter().any(|it| it["name"] == "swb"));
    assert_eq!(world.call("fx.counter").trim(), "1");
    assert_eq!(world.daemon_pid(), before);

    world.write("open", "");
    assert_eq!(slow.text(call), "fx");
    assert_mentions(restart.finish().stderr, &["ended the state of fx"]);
    assert_ne!(world.daemon_pid(), before);
    assert_mentions(warnings(&world), &["state was reset", "stopped with the daemon"]);
}

#[test]
fn a_restart_waits_no_longer_than_the_drain_timeout() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("drainTimeout", "100ms"));
    let mut stuck = world.client();
    let call = stuck.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    world.run(&["daemon", "restart"]).ok();
    stuck.error(call, "outcome_unknown");
}
