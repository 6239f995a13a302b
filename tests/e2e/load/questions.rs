//! Questions that nobody answers do not pile up, and take nothing from other hosts.

use super::*;

fn world_that_asks(scope: &str) -> World {
    let world = World::new();
    let server = world.fixture("a").script("rich_server.py").set("scope", scope);
    world.servers(json!({"a": server.entry()}));
    world
}

fn question(method: &str) -> Value {
    json!({"method": method, "params": {"message": "Go on?"}})
}

#[test]
fn a_server_that_asks_without_end_is_refused() {
    let world = world_that_asks("user");
    let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::only("a"));
    let flood = json!({"count": 300, "question": question("elicitation/create")});
    let first_answer: Value = host.call("ask_many", flood).parse().unwrap();
    assert_eq!(first_answer["id"], "q256");
    assert_mentions(&first_answer["error"], &["256 earlier questions"]);
    assert_eq!(host.overheard("elicitation/create").len(), 256);
}

#[test]
fn a_host_that_never_retries_fills_no_table_for_another() {
    let world = world_that_asks("host");
    let attach = || Host::attach(&world, (Route::Socket, Era::Modern), View::only("a"));
    let ask = json!({"name": "ask", "arguments": question("elicitation/create")});
    let mut idle = attach();
    let retry = |state: &Value| {
        let mut retry = ask.clone();
        retry["requestState"] = state["requestState"].clone();
        let key = state["inputRequests"].as_object().unwrap().keys().next().unwrap();
        retry["inputResponses"][key] = json!({"action": "decline"});
        retry
    };
    let oldest = idle.request("tools/call", ask.clone());
    // An older server's question goes with its client's latest call, so they are made one by one.
    for _ in 1..1024 {
        idle.request("tools/call", ask.clone());
    }
    assert_mentions(idle.refusal("tools/call", ask.clone()), &["this host's calls"]);

    let mut other = attach();
    let asked = other.request("tools/call", ask.clone());
    assert_mentions(text_of(&other.request("tools/call", retry(&asked))), &["decline"]);
    assert_mentions(idle.refusal("tools/call", retry(&oldest)), &["expired"]);
}

#[test]
fn what_belongs_to_a_dropped_request_goes_to_the_sessions_stream() {
    let (world, fixture) = world_with(json!({}));
    let server = world.fixture("a").script("rich_server.py");
    let servers = json!({"a": server.entry(), "fx": fixture.entry()});
    world.config(json!({"mcpServers": servers, "http": {"listen": "127.0.0.1:0"}}));
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}});
    let session = http_session_with(&world, "/mcp/a", hello);

    let later = json!({"gate": world.path("gate"), "question": question("elicitation/create")});
    let params = json!({"name": "ask_later", "arguments": later});
    let call = json!({"id": 7, "method": "tools/call", "params": params});
    let dropped = session.start("POST", &call.to_string());
    server.wait_for_calls("ask_later", 1);
    drop(dropped);
    world.status();
    world.write("gate", "");
    // Nothing shows that the question waits. If it comes later, the test only proves less.
    std::thread::sleep(std::time::Duration::from_millis(500));
    assert!(session.send("GET", "").messages().any(|text| text.contains("elicitation/create")));

    let session = http_session(&world, "/mcp");
    let mut notices = session.send("GET", "").messages();
    let arguments = json!({"steps": 2, "interval": 0.1});
    let meta = json!({"progressToken": "of a task"});
    let task = json!({"name": "fx_progress", "arguments": arguments, "task": {}, "_meta": meta});
    session.request("tools/call", task).messages().for_each(drop);
    assert!(notices.any(|text| text.contains("of a task")));
}

#[test]
fn a_call_ends_when_no_answer_can_come_to_its_question() {
    for is_moved in [true, false] {
        let world = World::new();
        let servers = json!({"a": world.fixture("a").script("rich_server.py").entry()});
        world.config(json!({"mcpServers": servers, "http": {"listen": "127.0.0.1:0"}}));
        let mut host = Host::attach(&world, (Route::Http, Era::Legacy), View::only("a"));
        let call = host.start_call("ask", question("elicitation/create"));
        host.incoming("elicitation/create");
        if is_moved {
            world.config(json!({"mcpServers": servers, "http": {"listen": "127.0.0.2:0"}}));
            assert_mentions(host.result(call), &["left without answering"]);
        }
        drop(host);
        wait_until_idle(&world);
    }
}
