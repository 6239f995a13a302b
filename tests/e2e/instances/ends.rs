//! Every instance has an end, and whoever loses state by it is told.

use super::*;
use crate::harness::process::Signal;

#[test]
fn a_stuck_shared_server_is_restarted_for_the_next_caller_and_a_slow_one_is_not() {
    let (world, server) =
        taken_over(|it| it.set("scope", "user").set("drainTimeout", "2s").flags(["--ignore-ping"]));
    let mut client = world.client();
    let mut abandon = |gate: &str, calls| {
        let id = client.start_call("s.block", json!({"until": world.path(gate)}));
        server.wait_for_calls("block", calls);
        client.cancel(id);
        client.error(id, "cancelled");
    };
    assert_eq!(world.call("s.counter"), "1");
    abandon("soon", 1);
    world.write("soon", "");
    assert_eq!(world.call("s.counter"), "2");

    abandon("never", 2);
    let next = world.run(&["call", "s.counter"]);
    assert_eq!(next.ok(), "1");
    assert_mentions(next.stderr, &["stopped answering"]);
    assert_eq!(running(&server), 1);
}

#[test]
fn lost_state_is_told_once_in_a_form_that_the_hosts_model_sees() {
    let (world, _) = taken_over(|it| it);
    for (name, tool, in_structure, is_error) in [
        ("claude-code", "counter", false, false),
        ("claude-code", "open_shape", true, false),
        ("claude-code", "closed_shape", false, true),
        ("a-program", "closed_shape", false, false),
    ] {
        let mut host = Host::attach(&world, (Route::Stdio, Era::Modern), View::only("s"));
        host.meta["io.modelcontextprotocol/clientInfo"] = json!({"name": name});
        let pid = pid_of(&mut host);
        process::signal(pid, Signal::KILL);
        wait_until("a restart", || {
            world.status()["servers"].to_string().contains(r#""restarts":1"#)
        });

        let result = host.request("tools/call", json!({"name": tool}));
        assert_eq!(text_of(&result), "1");
        assert_mentions(&result["content"][1]["text"], &["state was reset", "killed"]);
        assert_eq!(result["structuredContent"]["switchboardNotice"].is_string(), in_structure);
        assert_eq!(result["isError"] == true, is_error);
        assert_eq!(result["structuredContent"]["count"] == 1, tool != "counter" && !is_error);
        assert!(!host.request("tools/call", json!({"name": tool})).to_string().contains("reset"));
        drop(host);
        wait_until("its instance to end", || world.server("s")["owner"].is_null());
    }
}

#[test]
fn a_host_is_told_of_state_that_ended_with_the_daemon_and_a_new_host_is_not() {
    let (world, server) = taken_over(|it| it);
    let mut host = host_in(&world, "work");
    count(&mut host);
    for signal in [Signal::TERM, Signal::KILL] {
        // The status waits for the database, and so for the note of the state that is held.
        let daemon = world.daemon_pid();
        process::signal(daemon, signal);
        wait_until("the daemon to end", || {
            Client::connect(&world.socket(), Framing::Lines).is_err() && running(&server) == 0
        });
        let fresh = host_in(&world, "work").request("tools/call", json!({"name": "counter"}));
        assert!(!fresh.to_string().contains("reset"), "{fresh}");
        assert_mentions(
            host.request("tools/call", json!({"name": "counter"})),
            &["reset", "daemon"],
        );
    }
}

#[test]
fn stop_and_restart_act_on_this_project_and_all_adds_the_rest() {
    let (world, server) = taken_over(|it| it);
    world.write("other/.git/HEAD", "");
    let [mut here, mut there] = ["work", "other"].map(|folder| host_in(&world, folder));
    for command in ["restart", "stop"] {
        let pids = [pid_of(&mut here), world.call("s.pid").parse().unwrap(), pid_of(&mut there)];
        let said = world.run(&[command, "s"]);
        assert_eq!(pids.map(process::is_alive), [false, false, true], "{said}");
        assert_eq!(said.both().contains("swb stop --all s"), command == "stop");
    }
    world.run(&["call", "s.pid", "--session", "named"]).ok();
    world.run(&["stop", "s", "--all"]).ok();
    assert_eq!(running(&server), 0);
}

#[test]
fn a_stop_lasts_until_the_next_call() {
    let world = World::new();
    let server = world.fixture("s").script("rich_server.py").set("start", "eager");
    world.servers(json!({"s": server.entry()}));
    let mut host = host_in(&world, "work");
    host.names("tools");
    host.follow(Some("s://own"));
    world.run(&["stop", "s"]).ok();
    world.run(&["reload"]).ok();
    host.names("tools");
    host_in(&world, "work").names("tools");
    assert_eq!((server.starts().len(), running(&server)), (1, 0));

    world.run(&["read", "s", "s://own"]).ok();
    host.incoming("notifications/resources/updated");
}

#[test]
fn a_command_that_stops_something_returns_once_its_process_is_gone() {
    let (world, server) = World::with_custom_fixture(|it| it.flags(["--stubborn"]));
    let once = server.words().iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(" ");
    for (start, stop) in [
        (&["call", "fx.pid"][..], &["stop", "fx"][..]),
        (&["call", "fx.pid", "--session", "a"], &["sessions", "close", "a"]),
        (&["call", "pid", "--once", &once], &["--version"]),
        (&["call", "fx.pid"], &["daemon", "stop"]),
    ] {
        let pid = world.run(start).ok().parse().unwrap();
        world.run(stop).ok();
        assert!(!process::is_alive(pid), "{start:?}");
    }
}
