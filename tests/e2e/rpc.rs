//! The native protocol, as a client that knows only JSON-RPC sees it.

use crate::harness::*;

const FRAMINGS: [Framing; 2] = [Framing::Lines, Framing::ContentLength];

#[test]
fn both_framings_carry_a_handshake_and_a_call() {
    let (world, _) = World::with_fixture();
    for framing in FRAMINGS {
        let mut client = world.connect(framing);
        let hello = client.request("initialize", json!({"clientInfo": {"name": "test"}}));
        assert!(hello["protocolVersion"].is_u64(), "{hello}");
        assert_mentions(&hello["capabilities"], &["tools/call"]);
        assert_eq!(client.call("fx.echo", json!({"value": "两行\n文字"})), "两行\n文字");
    }
}

#[test]
fn a_script_that_closes_its_end_still_gets_its_reply_under_its_own_id() {
    let (world, _) = World::with_fixture();
    let mut client = world.connect(Framing::Lines);
    let params = json!({"server": "fx", "name": "add", "arguments": {"a": 1, "b": 2}});
    let request = json!({"jsonrpc": "2.0", "id": "a-1", "method": "tools/call", "params": params});
    client.send_text(&request.to_string());
    client.close_sending();
    let reply = client.receive();
    assert_eq!(reply["id"], "a-1");
    assert_eq!(text_of(&reply["result"]), "3");
}

#[test]
fn a_waiting_request_does_not_hold_up_later_ones() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let slow = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    assert_eq!(client.call("fx.add", json!({"a": 1, "b": 2})), "3");
    world.write("open", "");
    assert_eq!(client.text(slow), "fx");
}

#[test]
fn a_cancelled_request_gets_one_reply_and_is_cancelled_upstream() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.connect(Framing::ContentLength);
    let id = client.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    client.cancel(id);
    assert_eq!(client.error(id, "cancelled")["code"], -32800);
    fixture.wait_for_event("cancelled");

    client.cancel(id);
    assert_eq!(client.call("fx.counter", json!({})), "1");
    assert!(client.drain().iter().all(|message| message["id"].is_null()));
}

#[test]
fn progress_reaches_only_the_caller_under_its_own_token() {
    let (world, _) = World::with_fixture();
    let (mut caller, mut other) = (world.client(), world.client());
    let waiting = other.start_call("fx.gate", json!({"path": world.path("open")}));
    let id = caller.start_call("fx.progress", json!({"steps": 1000, "interval": 0.1}));
    let report = loop {
        let params = caller.incoming("$/progress")["params"].take();
        assert_eq!(params["token"], "progress");
        if params["value"]["kind"] == "report" {
            break params["value"].clone();
        }
    };
    assert_eq!(report["total"], 1000.0);
    assert_eq!(report["message"], format!("step {}", report["progress"].as_f64().unwrap()));
    caller.cancel(id);

    world.write("open", "");
    other.result(waiting);
    assert!(other.progress("report").is_empty());
}

#[test]
fn malformed_messages_are_refused_and_the_connection_lives_on() {
    let world = World::new();
    for framing in FRAMINGS {
        let mut client = world.connect(framing);
        for (message, code, kind) in [
            (r#"{"jsonrpc":"2.0","id":1,"#, -32700, "parse"),
            ("hello", -32700, "parse"),
            ("42", -32600, "invalid_request"),
            (r#"{"jsonrpc":"2.0","id":1,"method":7}"#, -32600, "invalid_request"),
            (r#"{"jsonrpc":"2.0","id":1,"method":"tools/cal"}"#, -32601, "unknown_method"),
            (r#"{"jsonrpc":"2.0","id":1,"method":"tools/call"}"#, -32602, "invalid_params"),
        ] {
            client.send_text(message);
            let error = &client.receive()["error"];
            assert_eq!(
                [&error["code"], &error["data"]["kind"]],
                [&json!(code), &json!(kind)],
                "{message}"
            );
        }
        assert_eq!(client.call("demo.add", json!({"a": 1, "b": 2})), "3");
    }
}

#[test]
fn bytes_that_are_not_utf8_are_a_parse_error() {
    let world = World::new();
    let mut client = world.client();
    client.write(b"{\"jsonrpc\":\"2.0\",\"id\":9,\"method\":\"\xff\"}\n");
    assert_eq!(client.receive()["error"]["code"], -32700);
    client.request("daemon/status", json!({}));
}

#[test]
fn a_broken_header_ends_only_that_connection() {
    let world = World::new();
    let (mut broken, mut other) = (world.connect(Framing::ContentLength), world.client());
    broken.write("Content-Length: many\r\n\r\n{}");
    assert_eq!(broken.receive()["error"]["code"], -32700);
    broken.expect_closed();
    other.request("daemon/status", json!({}));
}

#[test]
fn an_unknown_param_is_refused() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let id = client.send("tools/call", json!({"name": "fx.counter", "sesion": "private"}));
    assert_mentions(client.error(id, "invalid_params"), &["sesion"]);
    assert_eq!(fixture.calls("counter"), 0);
}

#[test]
fn nothing_runs_behind_a_failed_handshake() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.connect(Framing::Lines);
    for id in [client.send("initialize", json!({"env": 7})), client.start_call("fx.tag", json!({}))]
    {
        client.error(id, "invalid_params");
    }
    client.request("initialize", json!({}));
    client.call("fx.tag", json!({}));
    assert_eq!(fixture.calls("tag"), 1);
}

#[test]
fn a_request_whose_id_is_null_is_refused() {
    let world = World::new();
    let mut client = world.client();
    client.send_text(r#"{"jsonrpc":"2.0","id":null,"method":"daemon/status"}"#);
    assert_eq!(client.receive()["error"]["code"], -32600);
}

#[test]
fn a_body_shorter_than_its_header_says_is_refused() {
    let world = World::new();
    let mut client = world.connect(Framing::ContentLength);
    let body = r#"{"jsonrpc":"2.0","id":1,"method":"daemon/status"}"#;
    client.write(format!("Content-Length: {}\r\n\r\n{body}", body.len() + 9));
    client.close_sending();
    assert_eq!(client.receive()["error"]["code"], -32700);
}
