//! The HTTP listener: who gets in, how it follows the config, and its limits.

use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;

use super::web::{Response, Web};
use super::*;

fn hello(web: &Web) -> Response {
    web.request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}}))
}

fn session(web: &Web) -> Web {
    web.header("Mcp-Session-Id", hello(web).header("mcp-session-id").unwrap())
}

/// Sets the `http` table, and returns once that is in force.
fn listen(world: &World, http: Value) {
    world.config(json!({"mcpServers": {}, "http": http}));
    world.run(&["reload"]);
}

#[track_caller]
fn assert_refused(response: Response, status: u16, cause: &str) {
    assert_eq!(response.status, status);
    assert_mentions(response.messages().collect::<String>(), &[cause]);
}

#[test]
fn only_a_local_caller_with_the_token_gets_in() {
    let (world, server) = world_with_rich(Era::Legacy);
    for web in ["/mcp", "/mcp/a", "/mcp?search", "/mcp/none"].map(|path| Web::of(&world).at(path)) {
        for (name, value, status) in [
            ("Authorization", "", 401),
            ("Authorization", "Bearer wrong", 401),
            ("Authorization", "Bearer ", 401),
            ("Origin", "https://elsewhere.example", 403),
            ("Host", "elsewhere.example", 403),
        ] {
            let web = web.header(name, value);
            for response in [hello(&web), web.send("GET", ""), web.send("DELETE", "")] {
                assert_eq!(response.status, status, "{name}: {value}");
                assert_eq!(response.header("www-authenticate").is_some(), status == 401);
            }
        }
    }
    assert_eq!(server.starts().len(), 0);
    assert_eq!(hello(&Web::of(&world).header("Origin", "http://localhost:5173")).status, 200);
}

#[test]
fn a_generated_token_is_private_and_outlasts_the_daemon() {
    let (world, _) = world_with_rich(Era::Legacy);
    let token = Web::of(&world).token;
    assert!(token.len() >= 32, "{token}");
    let status = world.run(&["status", "--json"]).json();
    let file = std::fs::metadata(status["daemon"]["http"]["tokenFile"].as_str().unwrap());
    assert_eq!(file.unwrap().permissions().mode() & 0o077, 0);
    assert!(!format!("{status}{}", world.run(&["logs"]).both()).contains(&token));
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(Web::of(&world).token, token);
}

#[test]
fn the_listener_follows_the_config() {
    let world = World::new();
    world.servers(json!({}));
    assert_eq!(world.status()["daemon"]["http"], Value::Null);

    listen(&world, json!({"listen": "127.0.0.1:0", "token": "first"}));
    let first = session(&Web::of(&world).header("Authorization", "Bearer first"));

    // The user writes down the port that was chosen, and changes the token.
    listen(&world, json!({"listen": first.address, "token": "second"}));
    wait_until("the old token to fail", || first.request("ping", json!({})).status == 401);
    assert_eq!(
        first.header("Authorization", "Bearer second").request("ping", json!({})).status,
        200
    );

    listen(&world, json!({"listen": "127.0.0.2:0"}));
    wait_until("the old port to close", || TcpStream::connect(&first.address).is_err());
    wait_until("the move", || Web::of(&world).address.starts_with("127.0.0.2:"));
    let moved = Web::of(&world);
    assert_eq!(hello(&moved).status, 200);
    world.servers(json!({}));
    wait_until("the port to close", || TcpStream::connect(&moved.address).is_err());
}

#[test]
fn a_listener_that_cannot_start_says_why() {
    let world = World::new();
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    for (http, cause) in [
        (json!({"listen": "127.0.0.1:0", "token": "${NO_SUCH_TOKEN}"}), "NO_SUCH_TOKEN"),
        (json!({"listen": "somewhere"}), "loopback"),
        (json!({"listen": address}), &address),
    ] {
        listen(&world, http);
        world.wait_for_problem(cause);
        assert_eq!(world.status()["daemon"]["http"], Value::Null);
    }
    drop(taken);
    world.run(&["reload"]).ok();
    assert_eq!(hello(&Web::of(&world)).status, 200);
}

#[test]
fn bad_requests_and_those_past_a_limit_are_refused_with_the_cause() {
    let (world, server) = world_with_rich(Era::Legacy);
    let mut limited = config(json!({"a": server.entry()}));
    limited["limits"] = json!({"messageBytes": 8192, "requestsInFlight": 2});
    world.config(limited);
    let web = Web::of(&world).at("/mcp/a");
    assert_refused(hello(&web.at("/mcp/b")), 404, "no server named");
    assert_refused(hello(&web.at("/sse")), 404, "/mcp");
    assert_refused(web.request("ping", json!({})), 400, "initialize");
    assert_refused(web.send("POST", "{"), 400, "-32700");

    let session = session(&web);
    assert_refused(session.request("ping", json!({"x": "x".repeat(8192)})), 413, "messageBytes");
    let hang = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "hang"}});
    let _first = session.start("POST", &hang(7).to_string());
    server.wait_for_calls("hang", 1);
    assert_refused(session.send("POST", &hang(7).to_string()), 400, "still running");
    let _second = session.start("POST", &hang(8).to_string());
    server.wait_for_calls("hang", 2);
    assert_refused(session.request("ping", json!({})), 429, "requestsInFlight");

    assert_eq!(session.send("DELETE", "").status, 200);
    wait_until("both calls to be cancelled", || server.events("cancelled").len() == 2);
    assert_refused(session.request("ping", json!({})), 404, "ended");
}

#[test]
fn a_key_that_may_be_meant_as_a_restriction_is_refused() {
    let (world, _) = world_with_rich(Era::Legacy);
    for key in ["profle", "Profile", "profileName", "prof", "amp;profile", "includeTools"] {
        let web = Web::of(&world).at(&format!("/mcp?{key}=p"));
        assert_eq!(web.request("ping", json!({})).status, 400, "{key}");
    }
}

#[test]
fn search_is_asked_for_however_a_client_writes_its_query() {
    let (world, _) = world_with_rich(Era::Legacy);
    for (query, searching) in
        [("search=", true), ("x=1&search=true", true), ("search=false", false)]
    {
        let web = session(&Web::of(&world).at(&format!("/mcp/?{query}")));
        let list: String = web.request("tools/list", json!({})).messages().collect();
        assert_eq!(list.contains("search_tools"), searching, "{query}");
    }
}

#[test]
fn a_legacy_hosts_dropped_connection_does_not_cancel_its_call() {
    let (world, server) = world_with_rich(Era::Legacy);
    world.client();
    let web = session(&Web::of(&world).at("/mcp/a"));
    let arguments = json!({"gate": world.path("gate"), "question": {"method": "roots/list"}});
    let params = json!({"name": "ask_later", "arguments": arguments});
    let call = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params});
    let connection = web.start("POST", &call.to_string());
    server.wait_for_calls("ask_later", 1);
    drop(connection);
    web.request("ping", json!({}));
    world.write("gate", "");
    server.wait_for_event("answer");
    assert!(server.events("cancelled").is_empty());
    let cancel = json!({"method": "notifications/cancelled", "params": {"requestId": 7}});
    web.send("POST", &cancel.to_string());
    server.wait_for_event("cancelled");
}

#[test]
fn batches_work_where_2025_03_26_was_agreed() {
    let (world, _server) = world_with_rich(Era::Legacy);
    world.client();
    let batch = json!([
        {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": {"name": "a_touch", "arguments": {"uri": "x"}}},
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        {"jsonrpc": "2.0", "id": 8, "method": "ping"},
    ]);
    for (revision, replies) in [("2025-03-26", 2), ("2025-06-18", 0)] {
        let params = json!({"protocolVersion": revision, "capabilities": {}});
        let web = Web::of(&world);
        let opened = web.request("initialize", params.clone());
        let web = web.header("Mcp-Session-Id", opened.header("mcp-session-id").unwrap());
        let messages = web.send("POST", &batch.to_string()).messages();
        assert_eq!(messages.filter(|text| text.contains(r#""result""#)).count(), replies);

        let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
        let output = world.swb(&["mcp"]).feed(&format!("{hello}\n{batch}\n")).ok();
        let gathered =
            output.lines().find_map(|line| serde_json::from_str::<Vec<Value>>(line).ok());
        assert_eq!(gathered.unwrap_or_default().len(), replies, "{output}");
    }
}
