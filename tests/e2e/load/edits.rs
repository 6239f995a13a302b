//! An edit is in force, or says that it is not. What failed for a passing reason heals by itself.

use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixStream;

use super::*;

#[test]
fn a_host_hears_only_of_edits_that_change_its_lists() {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| world.fixture(name).entry());
    let mut config = json!({"mcpServers": {"a": a}, "limits": {"listWait": "90s"}});
    world.config(config.clone());
    let mut host = host(&world, Route::Socket);
    let has = |host: &mut Host, tool: &str| host.names("tools").iter().any(|name| name == tool);
    assert!(has(&mut host, "a_pid"));
    host.overheard("notifications/tools/list_changed");

    for (place, value, tool, is_there) in [
        (&["mcpServers", "b"][..], b, "b_pid", true),
        (&["approvals", "deny"], json!(["a.pid"]), "a_pid", false),
        (&["mcpServers", "b", "excludeTools"], json!(["pid"]), "b_pid", false),
        (&["approvals", "deny"], json!([]), "a_pid", true),
        (&["mcpServers", "a", "disabled"], json!(true), "a_tag", false),
    ] {
        config["mcpServers"]["a"]["description"] = json!(tool);
        world.config(config.clone());
        world.run(&["reload"]).ok();
        *place.iter().fold(&mut config, |outer, key| &mut outer[key]) = value;
        world.config(config.clone());
        host.incoming("notifications/tools/list_changed");
        assert_eq!(has(&mut host, tool), is_there, "{place:?}");
    }
    host.request("ping", json!({}));
    assert_eq!(host.overheard("notifications/tools/list_changed"), [] as [Value; 0]);
}

#[test]
fn a_limit_holds_for_connections_that_are_open_already() {
    let (world, fixture) = world_with(json!({"messageBytes": 65536}));
    let mut client = world.client();
    let refused = client.start_call("fx.huge", json!({"size": 100_000}));
    client.error(refused, "outcome_unknown");
    world.servers(json!({"fx": fixture.entry()}));
    client.request("config/reload", json!({}));
    assert_eq!(client.call("fx.huge", json!({"size": 100_000})).len(), 100_000);
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn a_save_and_the_listener_outlast_a_moment_with_no_descriptors() {
    let (world, fixture) = world_with(json!({}));
    let start = "ulimit -n 64 && exec \"$0\" daemon start";
    world.command("sh").args(["-c", start, env!("CARGO_BIN_EXE_swb")]).run().ok();
    let mut watcher = world.client();
    let address = crate::gateway::web::Web::of(&world).address;
    let daemon = world.daemon_pid();
    let crowd: Vec<_> = (0..80).map(|_| UnixStream::connect(world.socket()).unwrap()).collect();
    wait_until("the descriptors to run out", || process::descriptors(daemon) == 64);

    let servers = json!({"fx": fixture.entry(), "new": fixture.entry()});
    world.config(json!({"mcpServers": servers, "http": {"listen": "127.0.0.1:0"}}));
    let refused = watcher.send("config/reload", json!({}));
    assert_mentions(watcher.error(refused, "unreachable"), &["config.json"]);
    drop(crowd);
    wait_until("the save", || {
        watcher.request("catalog/get", json!({}))["servers"] == json!(["fx", "new"])
    });
    TcpStream::connect(address).unwrap();
}

#[test]
fn a_port_that_is_taken_fails_a_reload_until_it_is_free() {
    let world = World::new();
    let rival = TcpListener::bind("127.0.0.1:0").unwrap();
    world.config(json!({"http": {"listen": rival.local_addr().unwrap()}}));
    let mut client = world.client();
    world.run(&["reload"]).fails(2, &["cannot listen for HTTP"]);
    drop(rival);
    wait_until("the listener", || {
        client.request("daemon/status", json!({}))["daemon"]["http"].is_object()
    });
    world.run(&["reload"]).ok();
}

#[test]
fn every_error_in_the_config_fails_a_reload() {
    let world = World::new();
    for config in [
        json!({"http": {"listen": "nowhere"}}),
        json!({"http": {"listen": "127.0.0.1:0", "token": "${UNSET}"}}),
        json!({"models": {"m": {"model": []}}}),
        json!({"profiles": {"p": 1}}),
        json!({"approvals": {"deny": 1}}),
        json!({"history": {"maxCalls": "many"}}),
        json!({"limits": {"unsentBytes": 0}}),
        json!({"registry": "nowhere"}),
        json!({"imports": 1}),
        json!({"mcpServers": {"s": {"command": {}}}}),
    ] {
        world.config(config.clone());
        assert_eq!(world.run(&["reload"]).code, Some(2), "{config}");
    }
}

#[test]
fn an_entry_that_cannot_replace_a_running_one_is_no_success() {
    let (world, _) = World::with_fixture();
    world.call("fx.counter");
    world.run(&["add", "--force", "fx", "--", "no-such-program"]).fails(2, &["not in force"]);
    world.run(&["scope", "fx", "call"]).fails(2, &["not in force"]);
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn calls_over_http_finish_when_the_listener_moves_or_closes() {
    for http in [json!({"listen": "127.0.0.2:0"}), Value::Null] {
        let (world, fixture) = world_with(json!({}));
        let attach = |era| Host::attach(&world, (Route::Http, era), View::MERGED);
        let mut hosts = [Era::Legacy, Era::Modern].map(attach);
        let gate = json!({"path": world.path("gate")});
        let calls = hosts.each_mut().map(|host| host.start_call("fx_gate", gate.clone()));
        let notices = http_session(&world, "/mcp").send("GET", "");
        fixture.wait_for_calls("gate", 2);

        world.config(json!({"mcpServers": {"fx": fixture.entry()}, "http": http}));
        world.run(&["reload"]).ok();
        let reading = std::thread::spawn(|| notices.messages().count());
        wait_until("the stream of notices to end", || reading.is_finished());
        world.write("gate", "");
        for (host, call) in hosts.iter_mut().zip(calls) {
            assert_eq!(text_of(&host.result(call)), "fx");
        }
    }
}

#[test]
fn no_edit_replaces_a_config_that_is_missing_or_empty_and_still_in_force() {
    for state in ["missing", "empty"] {
        let (world, _) = World::with_fixture();
        world.call("fx.tag");
        let file = world.write("swb/config.json", "");
        if state == "missing" {
            std::fs::remove_file(file).unwrap();
        }
        for edit in [&["disable", "fx"][..], &["remove", "fx"], &["add", "new", "cat"]] {
            world.run(edit).fails(2, &[state, "nothing was changed"]);
        }
        assert_eq!(world.call("fx.tag"), "fx");
    }
}

#[test]
fn an_edit_says_so_if_a_namesake_takes_the_calls() {
    let world = World::new();
    let file = json!({"mcpServers": {"db": world.fixture("other").entry()}}).to_string();
    world.write("project/.mcp.json", &file);
    world.config(json!({"imports": [world.write("team.json", &file)]}));
    for (folder, edit, namesake) in [
        ("project", &["add", "db", "cat"][..], Some(".mcp.json")),
        ("project", &["remove", "db"], Some(".mcp.json")),
        ("work", &["add", "db", "cat"], None),
        ("project", &["remove", "db", "--project"], Some("config.json")),
        ("work", &["remove", "db"], Some("team.json")),
    ] {
        let output = world.swb(edit).cwd(world.path(folder)).run().both();
        let warning = output.lines().find(|line| line.contains("from here go to"));
        assert_eq!(warning.is_some(), namesake.is_some(), "{edit:?}: {output}");
        assert!(warning.zip(namesake).is_none_or(|(line, file)| line.ends_with(file)), "{output}");
    }
}
