//! Each limit holds at its edge and refuses by name just past it. Nobody else is harmed.

use crate::harness::*;

fn limited(limits: Value) -> (World, Fixture) {
    let (world, fixture) = World::with_fixture();
    world.config(json!({"limits": limits, "mcpServers": {"fx": fixture.entry()}}));
    (world, fixture)
}

#[test]
fn a_clients_message() {
    let (world, _) = limited(json!({"messageBytes": 65536}));
    let request = r#"{"jsonrpc":"2.0","id":99,"method":"daemon/status","params":{}"#;
    let padded = |size: usize| format!("{request}{}}}", " ".repeat(size - request.len() - 1));
    for framing in [Framing::Lines, Framing::ContentLength] {
        let mut client = world.connect(framing);
        client.send_text(&padded(65537));
        assert_mentions(client.error(99, "limit"), &["messageBytes"]);
        client.send_text(&padded(65536));
        client.result(99);
    }
}

#[test]
fn a_servers_message() {
    let (world, fixture) = limited(json!({"messageBytes": 65536}));
    let (_server, url) = world.fixture("remote").serve("sse");
    let servers = json!({"fx": fixture.entry(), "remote": {"url": url}});
    world.config(json!({"limits": {"messageBytes": 65536}, "mcpServers": servers}));
    for tool in ["fx.huge", "remote.huge"] {
        world.run(&["call", tool, "size=65536"]).fails(4, &["messageBytes"]);
        assert_eq!(world.run(&["call", tool, "size=65400"]).ok().len(), 65400);
    }
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn nesting_in_a_config() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.counter");
    let nested = |depth: usize| {
        let (open, close) = ("[".repeat(depth - 1), "]".repeat(depth - 1));
        let text =
            format!(r#"{{"mcpServers": {{"fx": {}}}, "x": {open}{close}}}"#, fixture.entry());
        world.write("swb/config.json", text);
        world.run(&["reload"]).both()
    };
    assert!(!nested(128).contains("jsonDepth"));
    for depth in [129, 100_000] {
        assert_mentions(nested(depth), &["jsonDepth"]);
    }
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn nesting_in_arguments() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let [within, past @ ..] = [128, 129, 100_000].map(|depth| {
        let deep = "[".repeat(depth - 1) + &"]".repeat(depth - 1);
        client.send("tools/call", format!(r#"{{"name":"fx.wire","arguments":{{"x":{deep}}}}}"#))
    });
    client.result(within);
    for id in past {
        assert_mentions(client.error(id, "limit"), &["jsonDepth"]);
    }
    assert_eq!(fixture.calls("wire"), 1);
}

#[test]
fn nesting_in_a_new_entry() {
    let (world, _) = World::with_fixture();
    let mut client = world.client();
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let id = client.send("config/add", format!(r#"{{"server":"deep","entry":{{"args":{deep}}}}}"#));
    assert_mentions(client.error(id, "limit"), &["jsonDepth"]);
    assert_eq!(client.call("fx.counter", json!({})), "1");
}

#[test]
fn a_config_file() {
    let (world, _) = World::with_fixture();
    world.call("fx.counter");
    let config = world.read("swb/config.json");
    let padded = |size: usize| {
        world.write("swb/config.json", config.clone() + &" ".repeat(size - config.len()));
        world.run(&["reload"]).both()
    };
    assert!(!padded(16 << 20).contains("configBytes"));
    assert_mentions(padded((16 << 20) + 1), &["configBytes"]);
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn requests_in_flight() {
    let (world, fixture) = limited(json!({"requestsInFlight": 4}));
    let mut client = world.client();
    let gate = json!({"path": world.path("open")});
    let [within @ .., past] = [(); 5].map(|()| client.start_call("fx.gate", gate.clone()));
    assert_mentions(client.error(past, "limit"), &["requestsInFlight"]);
    assert_eq!(world.call("fx.counter"), "1");

    world.write("open", "");
    assert_eq!(within.map(|id| client.text(id)), ["fx"; 4]);
    assert_eq!(client.call("fx.counter", json!({})), "2");
    assert_eq!(fixture.calls("gate"), 4);
}

#[test]
fn a_client_that_stops_reading_harms_nobody_and_is_dropped_past_its_unsent_bytes() {
    let (world, fixture) = limited(json!({"unsentBytes": 4 << 20}));
    let (mut deaf, mut other) = (world.client(), world.client());
    let mebibyte = json!({"size": 1 << 20});
    let within = [(); 3].map(|()| deaf.start_call("fx.huge", mebibyte.clone()));
    fixture.wait_for_calls("huge", 3);
    wait_until("the replies to queue", || world.server("fx")["inFlight"] == 0);
    assert_eq!(other.call("fx.counter", json!({})), "1");
    assert_eq!(within.map(|id| deaf.text(id).len()), [1 << 20; 3]);

    for _ in 0..6 {
        deaf.start_call("fx.huge", mebibyte.clone());
    }
    wait_until("the disconnection", || world.server("fx")["clients"] == 1);
    deaf.expect_closed();
    assert_eq!(other.call("fx.counter", json!({})), "2");
}

#[test]
fn a_servers_start() {
    let (world, fixture) = World::with_custom_fixture(|fixture| {
        fixture.flags(["--start-delay", "600"]).set("startTimeout", "1s")
    });
    world.run(&["call", "fx.pid"]).fails(3, &["startTimeout"]);
    wait_until("it to be ended", || !fixture.starts().into_iter().any(process::is_alive));
}

#[test]
fn a_lists_wait_for_a_server_that_is_starting() {
    let world = World::new();
    let slow = world.fixture("slow").flags(["--start-gate", world.path("open").to_str().unwrap()]);
    let servers = json!({"slow": slow.entry(), "fx": world.fixture("fx").entry()});
    world.config(json!({"limits": {"listWait": "200ms"}, "mcpServers": servers}));
    world.call("fx.pid");
    let list = world.run(&["tools", "--json"]).json();
    assert_eq!([&list["pending"], &list["tools"][0]["server"]], [&json!(["slow"]), &json!("fx")]);
    assert_mentions(world.run(&["tools"]).stderr, &["slow"]);
    world.write("open", "");
    wait_until("the full list", || world.run(&["tools", "--json"]).json()["pending"] == json!([]));
}

#[test]
fn model_rounds() {
    let call = || Reply::calls([("c", "fx_pid", json!({}))]);
    let model = Model::scripted([call(), call(), Reply::text("Done."), call(), call(), call()]);
    let (world, fixture) = World::with_fixture();
    let mut config = model.config(json!({"fx": fixture.entry()}));
    config["limits"] = json!({"modelRounds": 3});
    world.config(config);
    world.call("fx.pid");
    assert_eq!(world.run(&["ask", "go"]).ok(), "Done.");
    let output = world.run(&["ask", "go", "--json"]);
    assert_mentions(output.both(), &["max_rounds", "modelRounds"]);
    assert_eq!(model.requests().len(), 6);
}

#[test]
fn a_servers_control_characters_cannot_drive_the_terminal() {
    let text = "before\x1b]0;title\x07\x1b[2J\u{9b}2Jafter";
    let tool = json!({"name": "odd", "description": text, "inputSchema": {"type": "object"}});
    let (world, _) = World::with_custom_fixture(|f| f.flags(["--extra-tool", &tool.to_string()]));
    world.client().call("fx.noise", json!({"stream": "stderr", "line": text, "times": 1}));
    wait_until("the log", || world.run(&["logs", "fx"]).ok().contains("after"));
    let value = format!("value={text}");
    let error = format!(r#"members="error":{}"#, json!({"code": 1, "message": text}));
    for args in [
        &["call", "fx.echo", &value][..],
        &["call", "fx.raw", &error],
        &["tools", "fx.odd"],
        &["logs", "fx"],
    ] {
        let screen = world.terminal(args).run().stdout;
        assert_mentions(&screen, &["before", "after"]);
        for sequence in ["\x1b]", "\x07", "\x1b[2J", "\u{9b}"] {
            assert!(!screen.contains(sequence), "{args:?} printed {screen:?}");
        }
    }
    assert_eq!(world.run(&["call", "fx.echo", &value]).ok(), text, "a pipe gets it unchanged");
}
