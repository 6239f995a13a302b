//! A client follows a bounded number of resources, and hears of each however slowly it reads.

use std::io::Write;

use super::*;

const MOST: usize = 1024;

fn world_with_resources() -> World {
    let world = World::new();
    let server = world.fixture("a").script("rich_server.py");
    world.config(json!({"mcpServers": {"a": server.entry()}, "http": {"listen": "127.0.0.1:0"}}));
    world
}

fn uri(number: usize) -> String {
    format!("a://item/{number}")
}

fn change_token(world: &World) {
    let mut config: Value = world.read("swb/config.json").parse().unwrap();
    config["http"]["token"] = json!("another-token-that-is-long-enough");
    world.config(config);
}

/// A modern host's stream of updates over HTTP, unread.
fn listen(world: &World, uris: &[String]) -> Response {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let web = Web::of(world).at("/mcp/a").header("MCP-Protocol-Version", "2026-07-28");
    let params = json!({"notifications": {"resourceSubscriptions": uris}, "_meta": meta});
    web.header("Mcp-Method", "subscriptions/listen").request("subscriptions/listen", params)
}

#[test]
fn every_way_to_subscribe_has_one_limit() {
    let world = world_with_resources();
    let mut client = world.client();
    let params = |number| json!({"server": "a", "uri": uri(number)});
    (0..MOST).for_each(|number| drop(client.request("resources/subscribe", params(number))));
    let one_more = client.send("resources/subscribe", params(MOST));
    client.error(one_more, "limit");
    client.request("resources/unsubscribe", params(0));
    client.request("resources/subscribe", params(MOST));

    let mut legacy = Host::attach(&world, (Route::Socket, Era::Legacy), View::only("a"));
    (0..MOST).for_each(|number| drop(legacy.follow(Some(&uri(number)))));
    assert_mentions(legacy.refusal("resources/subscribe", json!({"uri": uri(MOST)})), &["1024"]);

    let mut modern = Host::attach(&world, (Route::Socket, Era::Modern), View::only("a"));
    let listen = |uris: Vec<String>| json!({"notifications": {"resourceSubscriptions": uris}});
    let too_many = listen((0..=MOST).map(uri).collect());
    assert_mentions(modern.refusal("subscriptions/listen", too_many), &["1024"]);
    let mut accepted = |uris| {
        modern.send("subscriptions/listen", listen(uris));
        let acknowledgement = modern.incoming("notifications/subscriptions/acknowledged");
        acknowledgement["params"]["notifications"]["resourceSubscriptions"]
            .as_array()
            .unwrap()
            .len()
    };
    assert_eq!(accepted(vec![uri(0); 2 * MOST]), 1);
    assert_eq!(accepted((1..=MOST).map(uri).collect()), MOST - 1);
}

#[test]
fn a_flood_of_updates_to_one_resource_hides_none_of_another_from_a_slow_reader() {
    let world = world_with_resources();
    let uris = [uri(1), uri(2)];
    let legacy = http_session(&world, "/mcp/a");
    for uri in &uris {
        legacy.request("resources/subscribe", json!({"uri": uri}));
    }
    let streams = [legacy.send("GET", ""), listen(&world, &uris)];

    let mut client = world.client();
    let parts = vec![format!("/{}", "x".repeat(8000)); 50];
    for _ in 0..60 {
        client.call("a.touch", json!({"uri": uris[0], "parts": parts}));
    }
    client.call("a.touch", json!({"uri": uris[1]}));
    for stream in streams {
        let is_the_other = |text: String| text.contains("/updated") && text.contains(&uris[1]);
        assert!(stream.messages().any(is_the_other));
    }
}

#[test]
fn a_session_with_no_stream_costs_nothing_and_hears_what_it_missed_when_it_opens_one() {
    let world = world_with_resources();
    let session = http_session(&world, "/mcp");
    drop(session.send("GET", ""));
    session.request("tools/list", json!({})).messages().for_each(drop);
    session.request("resources/subscribe", json!({"uri": "a://own"})).messages().for_each(drop);

    let mut config: Value = world.read("swb/config.json").parse().unwrap();
    let added = world.fixture("b");
    config["mcpServers"]["b"] = added.entry();
    world.config(config);
    world.client().call("a.touch", json!({"uri": "a://own"}));
    assert_eq!(world.server("b")["state"], "stopped");

    let mut missed = vec!["tools/list_changed", "resources/updated"];
    let mut notices = session.send("GET", "").messages();
    while !missed.is_empty() {
        let notice = notices.next().unwrap_or_else(|| panic!("it never heard of {missed:?}"));
        missed.retain(|method| !notice.contains(method));
    }
    assert_eq!(added.starts().len(), 1);
}

#[test]
fn a_stalled_stream_loses_no_notice_and_the_next_one_gets_its_updates() {
    let world = world_with_resources();
    let session = http_session(&world, "/mcp/a");
    let ask = |method, params| session.request(method, params).messages().for_each(drop);
    ask("resources/subscribe", json!({"uri": uri(1)}));
    let stalled = session.send("GET", "");
    let parts = vec![format!("/{}", "x".repeat(8000)); 200];
    for _ in 0..8 {
        ask("tools/call", json!({"name": "touch", "arguments": {"uri": uri(1), "parts": parts}}));
    }
    ask("tools/call", json!({"name": "grow", "arguments": {"kind": "tools"}}));
    ask("tools/list", json!({}));

    let mut later = session.send("GET", "").messages();
    assert_mentions(later.next().unwrap(), &["resources/updated", &uri(1)]);
    drop(later);
    let mut earlier = stalled.messages();
    assert!(earlier.any(|text| text.contains("tools/list_changed")));
    assert!(earlier.any(|text| text.contains(&format!("\"{}\"", uri(1)))));
}

#[test]
fn a_new_token_ends_the_streams_of_the_old_one() {
    let world = world_with_resources();
    let streams = [http_session(&world, "/mcp").send("GET", ""), listen(&world, &[uri(1)])];
    change_token(&world);
    for stream in streams {
        let reading = std::thread::spawn(|| stream.messages().count());
        wait_until("the stream to end", || reading.is_finished());
    }
}

#[test]
fn a_listen_whose_request_was_still_coming_ends_with_its_token_too() {
    let world = world_with_resources();
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let params = json!({"notifications": {"toolsListChanged": true}, "_meta": meta});
    let body = json!({"id": 1, "method": "subscriptions/listen", "params": params}).to_string();
    let web = Web::of(&world).header("MCP-Protocol-Version", "2026-07-28");
    let mut stream =
        web.header("Mcp-Method", "subscriptions/listen").start_head("POST", body.len());
    world.status();
    change_token(&world);
    world.run(&["reload"]).ok();
    stream.write_all(body.as_bytes()).unwrap();
    let reading = std::thread::spawn(|| Response::read(stream).unwrap().messages().count());
    wait_until("the stream to end", || reading.is_finished());
    assert_eq!(reading.join().unwrap(), 0);
}

#[test]
fn a_stream_that_opens_late_hears_of_a_change_to_any_list_that_its_host_has_seen() {
    for (kind, method, notice) in [
        ("tools", "tools/list", "tools/list_changed"),
        ("prompts", "prompts/list", "prompts/list_changed"),
        ("resources", "resources/list", "resources/list_changed"),
        ("resourceTemplates", "resources/templates/list", "resources/list_changed"),
    ] {
        let world = world_with_resources();
        let session = http_session(&world, "/mcp/a");
        session.request(method, json!({})).messages().for_each(drop);
        let mut other = Host::attach(&world, (Route::Socket, Era::Legacy), View::only("a"));
        other.call("grow", json!({"kind": kind, "quietly": true}));
        other.call("emit", json!({"method": format!("notifications/{notice}")}));
        let is_grown = |list: Value| list.to_string().contains(r#""new""#);
        wait_until("the change", || is_grown(other.request(method, json!({}))));
        assert!(session.send("GET", "").messages().any(|text| text.contains(notice)), "{kind}");
    }
}

#[test]
fn a_subscription_waits_while_its_server_has_no_lasting_session() {
    let world = World::new();
    let server = world.fixture("a").script("rich_server.py");
    world.servers(json!({"a": server.entry()}));
    let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::only("a"));
    host.follow(Some(&uri(1)));
    world.servers(json!({"a": server.clone().set("scope", "call").entry()}));
    world.run(&["reload"]).ok();
    wait_until("the old instance to end", || !process::is_alive(server.starts()[0]));
    // Longer than the pause before a renewal.
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(server.events("subscribe").len(), 1);

    world.servers(json!({"a": server.entry()}));
    assert_eq!(host.incoming("notifications/resources/updated")["params"]["uri"], uri(1));
    assert_eq!(server.events("subscribe").len(), 2);
}

#[test]
fn a_subscription_goes_where_its_hosts_calls_go_and_other_edits_leave_it_alone() {
    let world = World::new();
    world.servers(json!({}));
    let [first, second] = ["first", "second"].map(|project| {
        let server = world.fixture(project).script("rich_server.py");
        let file = json!({"mcpServers": {"a": server.entry()}}).to_string();
        world.write(&format!("{project}/.mcp.json"), file);
        world.swb(&["trust", "--yes"]).cwd(world.path(project)).run().ok();
        server
    });
    world.write("empty/file", "");
    let view = View { folder: Some("first"), ..View::only("a") };
    let able = json!({"roots": {"listChanged": true}});
    let mut host = Host::able(&world, (Route::Stdio, Era::Legacy), view, able);
    let move_to = |host: &mut Host, project: &str| {
        host.notify("notifications/roots/list_changed");
        let asked = host.incoming("roots/list");
        let root = format!("file://{}", world.path(project).display());
        host.answer(&asked, json!({"roots": [{"uri": root}]}));
    };
    move_to(&mut host, "first");
    host.follow(Some(&uri(1)));
    world.run(&["reload"]).ok();
    move_to(&mut host, "first");
    host.call("say", json!({"levels": []}));
    assert!(first.events("unsubscribe").is_empty());

    move_to(&mut host, "empty");
    first.wait_for_event("unsubscribe");
    for (project, server, subscriptions) in [("first", &first, 2), ("second", &second, 1)] {
        move_to(&mut host, project);
        host.incoming("notifications/resources/updated");
        assert_eq!(server.events("subscribe").len(), subscriptions);
    }
}

#[test]
fn a_subscription_starts_no_server_whose_session_was_closed_or_whose_folder_has_gone() {
    for is_session in [true, false] {
        let world = World::new();
        let server = world.fixture("a").script("rich_server.py").set("scope", "workspace");
        world.servers(json!({"a": server.entry()}));
        world.write("tree/.git/HEAD", "");
        let session = is_session.then_some("x");
        let view = View { folder: Some("tree"), session, ..View::only("a") };
        let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), view);
        host.follow(Some(&uri(1)));
        match is_session {
            true => drop(world.run(&["sessions", "close", "x"]).ok()),
            false => std::fs::remove_dir_all(world.path("tree")).unwrap(),
        }
        wait_until("the instance to end", || !server.starts().into_iter().any(process::is_alive));
        // Longer than the pause before a renewal.
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert_eq!(world.server("a")["state"], "stopped");

        world.write("tree/.git/HEAD", "");
        host.call("say", json!({"levels": []}));
        assert_eq!(host.incoming("notifications/resources/updated")["params"]["uri"], uri(1));
    }
}
