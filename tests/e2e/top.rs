//! `swb top` on a pseudo-terminal. The layout has its own tests, beside the code.

use crate::harness::process::{self, Signal};
use crate::harness::*;

const RESTORED: &str = "\x1b[?1049l\x1b[?25h";

/// Starts `swb top` at 120x40. When it ends, its status and the terminal's modes are printed.
fn open(world: &World) -> Running {
    let script = "import os,pty,sys; pty.spawn(['sh', '-c', sys.argv[1], sys.argv[2]])";
    let shell = r#"stty rows 40 cols 120; "$0" top; echo "status $?"; stty -a"#;
    let words = ["-Sc", script, shell, env!("CARGO_BIN_EXE_swb")];
    world.command(&*pins::PYTHON).args(words).env("TERM", "xterm").piped().spawn()
}

#[track_caller]
fn assert_restored(top: Running, status: u8) -> String {
    let shown = top.finish().ok();
    let Some((_, after)) = shown.split_once(RESTORED) else { panic!("not restored: {shown:?}") };
    assert_mentions(after, &[&format!("status {status}\r"), " icanon ", " echo "]);
    shown
}

fn is_connected(world: &World) -> bool {
    strings(&world.status()["clients"], "name").contains(&"swb top")
}

#[test]
fn without_a_terminal_it_names_the_alternative() {
    World::new().run(&["top"]).fails(2, &["needs a terminal", "swb status --json"]);
}

#[test]
fn every_way_out_restores_the_terminal_and_no_daemon_is_started() {
    let world = World::new();
    for (keys, status) in [("q", 0), ("\x03", 130)] {
        let mut top = open(&world);
        top.wait_for("Waiting:");
        top.write(keys);
        assert_restored(top, status);
    }
    for (signal, status) in [(Signal::TERM, 143), (Signal::HUP, 129)] {
        let top = open(&world);
        top.wait_for("Waiting:");
        let is_top = |pid: &u32| process::command_line(*pid).trim_end().ends_with("swb top");
        process::signal(world.processes().into_iter().find(is_top).unwrap(), signal);
        assert_restored(top, status);
    }
    assert!(!world.socket().exists());
}

#[test]
fn a_restart_that_waits_for_a_call_leaves_the_keys_working() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    client.call("fx.noise", json!({"stream": "stderr", "line": "\x1b]0;x\x07", "times": 1}));
    let call = client.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);

    let mut top = open(&world);
    top.wait_for("fx.hang");
    top.write("j");
    top.wait_for(r"x\u0007");
    top.write("r");
    top.wait_for("[y/N]");
    assert_eq!(world.server("fx")["state"], "ready");
    top.write("y");
    let states = || strings(&world.status()["servers"], "state").join(" ");
    wait_until("the server to drain", || states().contains("draining"));
    top.write("q");
    assert!(!assert_restored(top, 0).contains("\x1b]0;"));

    client.cancel(call);
    world.call("fx.pid");
    assert_eq!(fixture.starts().len(), 2);
}

#[test]
fn it_outlives_a_daemon_that_stops_or_freezes() {
    let (world, _fixture) = World::with_fixture();
    world.call("fx.pid");
    let mut top = open(&world);
    top.wait_for("fx.pid");
    world.run(&["daemon", "stop"]).ok();
    top.wait_for("Waiting:");
    world.call("fx.counter");
    top.wait_for("fx.counter");
    assert!(is_connected(&world));

    let daemon = world.daemon_pid();
    process::signal(daemon, Signal::STOP);
    top.wait_for("answered");
    top.write("q");
    assert_restored(top, 0);
    process::signal(daemon, Signal::CONT);
}
