//! Files that vanish, and resources that stop answering.

use std::fs;

use crate::harness::process::Signal;
use crate::harness::*;

#[test]
fn a_daemon_whose_folder_is_deleted_makes_it_again_and_keeps_its_state() {
    let (world, _) = World::with_fixture();
    assert_eq!(world.call("fx.counter"), "1");
    let daemon = world.daemon_pid();
    let config = world.read("swb/config.json");
    fs::rename(world.path("swb"), world.path("trash")).unwrap();
    wait_until("a new socket", || world.socket().exists());
    world.write("swb/config.json", config);
    assert_eq!(world.call("fx.counter"), "2");
    assert_eq!(world.daemon_pid(), daemon);
    world.run(&["call", "fx.noise", "stream=stderr", "line=still here", "times=1"]).ok();
    wait_until("a new log", || world.run(&["logs", "fx"]).ok().contains("still here"));
}

#[test]
fn a_daemon_that_has_lost_its_lock_to_another_gives_way() {
    let (world, _) = World::with_fixture();
    let server: u32 = world.call("fx.pid").parse().unwrap();
    let first = world.daemon_pid();
    process::signal(first, Signal::STOP);
    fs::remove_file(world.path("swb/swb.lock")).unwrap();
    fs::remove_file(world.socket()).unwrap();
    let second = world.daemon_pid();
    process::signal(first, Signal::CONT);
    wait_until("the first to end", || !process::is_alive(first) && !process::is_alive(server));
    assert_eq!(world.daemon_pid(), second);
}

#[test]
fn a_bridge_starts_a_daemon_after_its_own_binary_was_replaced() {
    let (world, _) = World::with_fixture();
    let install = || {
        let copy = world.command("cp").args([env!("CARGO_BIN_EXE_swb"), "new"]);
        copy.run().ok();
        fs::rename(world.path("work/new"), world.path("work/swb")).unwrap();
    };
    install();
    let mut bridge = world.command(world.path("work/swb")).args(["mcp"]).piped().spawn();
    bridge.write("{\"id\":1,\"method\":\"ping\"}\n");
    bridge.wait_for(r#""id":1,"result""#);
    install();
    world.run(&["daemon", "stop"]).ok();
    bridge.write("{\"id\":2,\"method\":\"ping\"}\n");
    bridge.wait_for(r#""id":2,"result""#);
}

#[test]
fn a_frozen_daemon_is_named_and_takes_the_reply_that_came_meanwhile() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("callTimeout", "5s"));
    let daemon = world.daemon_pid();
    let running = world.swb(&["call", "fx.gate", "path=open"]).spawn();
    fixture.wait_for_calls("gate", 1);
    process::signal(daemon, Signal::STOP);
    world.write("swb/open", "");
    let bridge = world.swb(&["mcp"]).piped().spawn();
    let late = world.run(&["call", "fx.tag"]);
    let cure = format!("kill -CONT {daemon}");
    running.wait_for(&cure);
    bridge.wait_for(&cure);
    process::signal(daemon, Signal::CONT);
    late.fails(3, &[&cure]);
    assert_eq!(running.finish().ok(), "fx");
}
