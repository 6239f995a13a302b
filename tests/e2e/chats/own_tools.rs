//! The tools that a client brings to its turn.

use super::*;

fn with_boxes(question: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"eggs": {"type": "integer"}}, "required": ["eggs"]});
    json!({"chat": "c", "question": question, "tools": [{"name": "boxes", "inputSchema": schema}]})
}

/// Answers the next call with a `result` or an `error`, and returns its params.
#[track_caller]
fn answer(client: &mut Client, key: &str, value: Value) -> Value {
    let mut call = client.incoming("tool/request");
    client.send_text(&json!({"jsonrpc": "2.0", "id": call["id"], key: value}).to_string());
    call["params"].take()
}

#[test]
fn every_kind_of_answer_reaches_the_model_with_no_approval() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    for (key, value, told) in [
        ("result", json!(8), "8"),
        ("result", json!("eight"), "eight"),
        ("result", json!({"boxes": 8}), r#"{"boxes":8}"#),
        ("result", json!({"content": [{"type": "text", "text": "as in MCP"}]}), "as in MCP"),
        ("result", json!({"title": "Doc", "content": "hello"}), r#""content":"hello""#),
        ("result", json!({"content": [{"type": "paragraph"}]}), r#"{"type":"paragraph"}"#),
        ("error", json!({"code": -32000, "message": "no eggs today"}), "no eggs today"),
    ] {
        let asked = client.send("chats/ask", with_boxes(r#"boxes {"eggs": 96}"#));
        let call = answer(&mut client, key, value);
        assert_eq!([&call["request"], &call["arguments"]], [&json!(asked), &json!({"eggs": 96})]);
        let turn = client.result(asked);
        assert_mentions(stage.results().last().unwrap(), &[told]);
        let result = turn["messages"].as_array().unwrap().iter().find(|it| it["role"] == "tool");
        assert_eq!(result.unwrap()["isError"] == true, key == "error", "{told}");
    }
}

#[test]
fn arguments_that_do_not_fit_never_reach_the_client() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    client.request("chats/ask", with_boxes(r#"boxes {"eggs": "many"}"#));
    assert_mentions(&stage.results()[0], &["eggs"]);
    assert!(client.drain().iter().all(|message| message["method"] != "tool/request"));
}

#[test]
fn a_call_that_its_client_left_is_unknown_and_is_not_made_again() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    client.send("chats/ask", with_boxes(r#"boxes {"eggs": 96}"#));
    client.incoming("tool/request");
    drop(client);
    let mut next = stage.world.client();
    next.request("chats/attach", json!({"chat": "c"}));
    next.request("chats/ask", with_boxes("Go on."));
    assert_mentions(&stage.results()[0], &["unknown", "may have run"]);
}

#[test]
fn a_servers_tool_of_the_same_name_is_left_out_with_a_warning() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let params = json!({"question": "fx_counter {}", "tools": [{"name": "fx_counter"}]});
    let asked = client.send("chats/ask", params);
    answer(&mut client, "result", json!("the client's"));
    assert_mentions(client.result(asked)["problems"].to_string(), &["fx.counter is left out"]);
    assert_eq!(stage.results(), ["the client's"]);
}

#[test]
fn names_that_a_model_cannot_take_are_refused_before_it_is_asked() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    for names in [&["a b"][..], &[""], &["twice", "twice"], &["final_answer"]] {
        let tools = Vec::from_iter(names.iter().map(|name| json!({"name": name})));
        let asked = client.send("chats/ask", json!({"question": "Hi.", "tools": tools}));
        client.error(asked, "invalid_params");
    }
    assert!(stage.model.requests().is_empty());
}

#[test]
fn a_turn_ends_with_the_daemon_and_is_no_success() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let asked = client.send("chats/ask", with_boxes(r#"boxes {"eggs": 96}"#));
    client.incoming("tool/request");
    stage.world.run(&["daemon", "stop"]).ok();
    client.error(asked, "outcome_unknown");
}
