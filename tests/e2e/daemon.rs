//! The daemon's life: starting on demand, sharing, stopping, and who may reach it.

use std::os::unix::fs::PermissionsExt;

use crate::harness::process::Signal;
use crate::harness::*;

#[test]
fn the_first_command_needs_no_set_up() {
    let world = World::new();
    assert_eq!(world.run(&["call", "demo.add", "a=18", "b=24"]).ok(), "42");
    assert_eq!(world.run(&["call", "demo.multiply", "a=8", "b=12"]).ok(), "96");
    for (command, key) in [("resources", "resources"), ("prompts", "prompts")] {
        assert_eq!(strings(&world.run(&[command, "--json"]).json()[key], "server"), ["demo"]);
    }
}

#[test]
fn two_commands_and_a_socket_client_advance_one_counter_in_one_process() {
    let world = World::new();
    assert_eq!(world.call("demo.counter"), "1");
    let pid = world.server("demo")["pid"].as_u64().unwrap();
    assert_eq!(world.connect(Framing::Lines).call("demo.counter", json!({})), "2");
    assert_eq!(world.call("demo.counter"), "3");
    assert_eq!(world.server("demo")["pid"], pid);
    assert!(process::children(world.daemon_pid()).contains(&(pid as u32)));
}

#[test]
fn the_daemon_keeps_nothing_of_the_program_that_started_it() {
    const STARTER: &str = "import os, signal, sys
os.dup2(os.open('job.lock', os.O_CREAT), 200)
os.umask(0)
signal.signal(signal.SIGUSR1, signal.SIG_IGN)
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
os.execv(sys.argv[1], sys.argv[1:])";
    let world = World::new();
    let words = ["-Sc", STARTER, env!("CARGO_BIN_EXE_swb"), "mcp"];
    let mut bridge = world.command(&*pins::PYTHON).args(words).piped().spawn();
    bridge.write("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}\n");
    bridge.wait_for("\"id\":1");

    let daemon = world.daemon_pid();
    for other in world.processes() {
        assert!(!process::children(other).contains(&daemon), "{}", process::command_line(other));
    }
    assert!(std::fs::read_link(format!("/proc/{daemon}/fd/200")).is_err());
    let status = std::fs::read_to_string(format!("/proc/{daemon}/status")).unwrap();
    assert_mentions(&status, &["Umask:\t0022", "SigBlk:\t0000000000000000"]);
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:\t")).unwrap();
    // Signals from 32 up include the C library's own.
    let ignored = u64::from_str_radix(ignored, 16).unwrap() & 0x7fff_ffff;
    assert_eq!(ignored, 1 << (Signal::PIPE.as_raw() - 1));
}

#[test]
fn a_server_starts_on_first_use() {
    let (world, fixture) = World::with_fixture();
    assert_eq!(world.server("fx")["state"], "stopped");
    assert!(fixture.starts().is_empty());
    let pid: u32 = world.call("fx.pid").parse().unwrap();
    assert_eq!(fixture.starts(), [pid]);
}

#[test]
fn status_paths_and_stop_start_no_daemon() {
    let world = World::new();
    assert_mentions(world.run(&["status"]).both(), &["not running"]);
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(world.run(&["paths", "--json"]).json()["socket"], json!(world.socket()));
    assert!(world.processes().is_empty());
}

#[test]
fn the_socket_and_its_folder_are_the_owners_alone() {
    let world = World::new();
    world.run(&["daemon", "start"]).ok();
    for path in [world.socket(), world.path("swb")] {
        let mode = path.metadata().unwrap().permissions().mode();
        assert_eq!(mode & 0o077, 0, "{} has mode {mode:o}", path.display());
    }
}

#[test]
fn stop_closes_each_servers_stdin_and_returns_once_it_has_gone() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.pid");
    world.run(&["daemon", "stop"]).ok();
    assert!(!process::is_alive(fixture.starts()[0]));
    assert_eq!(fixture.events("exit").len(), 1);
    assert!(!world.socket().exists());
}

#[test]
fn restart_gives_a_new_daemon() {
    let world = World::new();
    let first = world.daemon_pid();
    world.run(&["daemon", "restart"]).ok();
    assert!(!process::is_alive(first));
    let second = world.run(&["status", "--json"]).json()["daemon"]["pid"].as_u64().unwrap();
    assert!(process::is_alive(second as u32));
}

#[test]
fn a_foreground_daemon_is_the_only_one_and_stops_cleanly_on_term() {
    let (world, fixture) = World::with_fixture();
    let daemon = world.swb(&["daemon", "run"]).spawn();
    wait_until("the socket", || Client::connect(&world.socket(), Framing::Lines).is_ok());
    world.call("fx.pid");
    assert_mentions(world.run(&["daemon", "run"]).both(), &["already"]);
    world.call("fx.pid");

    daemon.signal(Signal::TERM);
    daemon.finish().ok();
    assert_eq!(fixture.events("exit").len(), 1);
}

#[test]
fn a_shell_and_an_editor_without_xdg_variables_share_one_daemon() {
    let world = World::new();
    let editor = |args: &[&str]| world.swb(args).without_env("SWB_HOME");
    let shell = editor(&["call", "demo.counter"]).env("XDG_RUNTIME_DIR", world.path("work"));
    assert_eq!(shell.run().ok(), "1");
    assert_eq!(editor(&["call", "demo.counter"]).run().ok(), "2");
    editor(&["daemon", "stop"]).run().ok();
}

#[test]
fn logs_show_what_a_server_wrote_to_stderr() {
    let (world, _) = World::with_fixture();
    world.run(&["call", "fx.noise", "stream=stderr", "line=warming the cache", "times=1"]).ok();
    wait_until("the line", || world.run(&["logs", "fx"]).ok().contains("warming the cache"));
    assert_mentions(world.run(&["logs"]).ok(), &["fx"]);
}

#[test]
fn a_deleted_socket_is_bound_again() {
    let (world, _) = World::with_fixture();
    assert_eq!(world.call("fx.counter"), "1");
    std::fs::remove_file(world.socket()).unwrap();
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn status_and_stop_name_a_daemon_that_is_suspended() {
    let world = World::new();
    let pid = world.daemon_pid();
    process::signal(pid, Signal::STOP);
    let commands = [&["status"][..], &["daemon", "stop"]].map(|args| world.swb(args).spawn());
    let outputs = commands.map(Running::finish);
    process::signal(pid, Signal::CONT);
    for output in outputs {
        output.fails(3, &["did not answer", &format!("pid {pid}")]);
    }
    assert_eq!(world.daemon_pid(), pid, "a stop that failed must not happen later");
}
