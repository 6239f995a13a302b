//! What a host learns at its handshake, and of servers that do not work.

use super::*;

const SOCKET: (Route, Era) = (Route::Socket, Era::Legacy);

/// A server that runs `script` in a shell, and so can be broken without an edit of the config.
fn scripted(world: &World, script: &str) -> Value {
    json!({"command": "sh", "args": [world.write("server.sh", script)]})
}

#[test]
fn a_hosts_first_session_has_the_instructions_and_names_what_is_missing() {
    let world = World::new();
    let good = rich(&world, "a", Era::Legacy);
    world.config(config(json!({"a": good.entry(), "bad one": scripted(&world, "exit 7")})));
    let mut host = Host::attach(&world, SOCKET, View::MERGED);
    let missing = ["status 7", "swb doctor --server='bad one'"];
    assert_mentions(&host.greeting["instructions"], &["Use a kindly."]);
    assert_mentions(&host.greeting["instructions"], &missing);
    host.names("tools");
    assert_mentions(host.incoming("notifications/message"), &missing);
}

#[test]
fn a_known_failure_does_not_hold_up_a_list_even_under_a_new_daemon() {
    let world = World::new();
    let good = rich(&world, "a", Era::Legacy);
    world.config(config(json!({"a": good.entry(), "bad": scripted(&world, "exit 7")})));
    world.run(&["tools"]);
    world.run(&["daemon", "stop"]).ok();
    // From now on it never answers, and the list's own wait is longer than the test's.
    world.config(json!({
        "mcpServers": {"a": good.entry(), "bad": scripted(&world, "cat >/dev/null")},
        "limits": {"listWait": "1h", "startTimeout": "1h"},
    }));
    let mut host = Host::attach(&world, SOCKET, View::MERGED);
    assert_eq!(host.names("tools").len(), 6);
    assert_mentions(&host.greeting["instructions"], &["status 7"]);
}

#[test]
fn one_broken_server_fails_the_handshake_as_it_would_directly() {
    let world = World::new();
    let server = rich(&world, "a", Era::Legacy);
    let working = format!("exec {}", server.words().join(" "));
    world.servers(json!({"a": scripted(&world, &working)}));
    let initialize = || {
        let mut host = world.client();
        host.request("gateway/open", json!({"servers": ["a"]}));
        let id =
            host.send("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}}));
        host.reply(id)
    };
    assert_eq!(initialize()["result"]["instructions"], "Use a kindly.");

    scripted(&world, "echo no token >&2; exit 7");
    world.run(&["restart", "a"]).fails(3, &["no token"]);
    assert_mentions(&initialize()["error"]["message"], &["status 7", "no token"]);

    scripted(&world, &working);
    assert_eq!(initialize()["result"]["instructions"], "Use a kindly.");
}

#[test]
fn a_call_timeout_that_the_user_wrote_holds_behind_a_host() {
    let (world, _server) = World::with_custom_fixture(|fx| fx.set("callTimeout", "100ms"));
    let mut host = Host::attach(&world, SOCKET, View::only("fx"));
    assert_mentions(host.call("hang", json!({})), &["callTimeout"]);
}
