//! The agent with providers that stop early or refuse things, and with small local models.

use crate::harness::*;

fn world_with(model: &Model, api: &str, tools: &[Value]) -> (World, Fixture) {
    let world = World::new();
    let file = world.write("tools.json", json!(tools).to_string());
    let server =
        world.fixture("s").script("rich_server.py").flags(["--tools", file.to_str().unwrap()]);
    let mut config = model.config(json!({"s": server.entry()}));
    config["models"]["scripted"]["api"] = json!(api);
    config["limits"] = json!({"listWait": "90s"});
    world.config(config);
    (world, server)
}

fn tool(name: &str, properties: Value) -> Value {
    json!({"name": name, "inputSchema": {"type": "object", "properties": properties}})
}

fn whole(body: Value) -> Reply {
    Reply::http(200, "application/json", body.to_string())
}

fn claude(block: Value, stop: &str) -> Reply {
    whole(json!({"content": [block], "stop_reason": stop}))
}

fn says(text: &str) -> Value {
    json!({"type": "text", "text": text})
}

fn uses(name: &str, input: Value) -> Value {
    json!({"type": "tool_use", "id": "c1", "name": name, "input": input})
}

#[test]
fn only_a_reply_that_ended_normally_runs_its_calls() {
    for (stop, calls, finish, exit) in [
        ("tool_use", 1, "stop", 0),
        ("max_tokens", 0, "stop", 0),
        ("refusal", 0, "refusal", 1),
        ("server_timeout", 0, "server_timeout", 1),
        ("schema_enforcement_failed", 0, "schema_enforcement_failed", 1),
    ] {
        let model =
            Model::scripted([claude(uses("s_t", json!({})), stop), claude(says("ok"), "end_turn")]);
        let (world, server) = world_with(&model, "messages", &[tool("t", json!({}))]);
        let output = world.run(&["ask", "--yes", "--json", "go"]);
        assert_eq!((server.calls("t"), output.code), (calls, Some(exit)), "{output}");
        assert_eq!(serde_json::from_str::<Value>(&output.stdout).unwrap()["finishReason"], finish);
    }
}

#[test]
fn a_stream_that_only_seems_to_end_well_runs_no_call() {
    let function = json!({"name": "s_t", "arguments": ""});
    let call = json!({"choices": [{"delta": {"tool_calls": [{"id": "c", "function": function}]}}]});
    let end = |choice: Value| json!({"choices": [choice]});
    let item = json!({"type": "function_call", "call_id": "c", "name": "s_t", "arguments": ""});
    let block = json!({"type": "content_block_start", "content_block": uses("s_t", json!({}))});
    let cut = end(json!({"finish_reason": "length"}));
    for (api, events) in [
        ("chat", vec![call.clone(), cut, end(json!({"finish_reason": "stop"}))]),
        ("chat", vec![call, end(json!({"error": {"message": "gone"}}))]),
        ("responses", vec![json!({"type": "response.incomplete", "response": {"output": [item]}})]),
        ("messages", vec![block, json!({"type": "message_stop"})]),
    ] {
        let lines = events.iter().map(|event| format!("data: {event}\n\n"));
        let body: String = lines.chain(["data: [DONE]\n\n".into()]).collect();
        let model =
            Model::scripted([Reply::http(200, "text/event-stream", body), Reply::error(400, "no")]);
        let (world, server) = world_with(&model, api, &[tool("t", json!({}))]);
        let output = world.run(&["ask", "--yes", "go"]);
        assert_eq!((server.calls("t"), output.code), (0, Some(1)), "{api}: {output}");
    }
}

#[test]
fn a_prompt_that_a_filter_turns_away_is_not_sent_again() {
    let filtered = json!({"error": {"code": "content_filter", "message": "Filtered."}});
    let refusal = Reply::http(400, "application/json", filtered.to_string());
    let model = Model::scripted([refusal, Reply::text("ok")]);
    let (world, _server) = world_with(&model, "chat", &[]);
    world.run(&["ask", "--chat", "c", "FIRST"]).fails(1, &["Filtered."]);
    world.run(&["ask", "--chat", "c", "second"]).ok();
    assert!(!model.requests()[1].body.to_string().contains("FIRST"));
}

#[test]
fn a_paused_reply_goes_back_as_it_is_and_its_answer_is_whole() {
    let model =
        Model::scripted([claude(says("One, "), "pause_turn"), claude(says("two."), "end_turn")]);
    let (world, _server) = world_with(&model, "messages", &[]);
    assert_eq!(world.run(&["ask", "count"]).ok().trim(), "One, two.");
    let sent = &model.requests()[1].body;
    assert_eq!(strings(&sent["messages"], "role"), ["user", "assistant"]);
    assert_mentions(&sent["system"], &["Use s kindly."]);
}

#[test]
fn odd_schemas_are_adapted_and_a_tool_that_is_still_refused_is_set_aside() {
    let model = Model::answering(|request| {
        let tools = strings(&request.body["tools"], "name");
        match tools.iter().position(|name| *name == "s_cursed") {
            Some(at) => {
                Reply::error(400, &format!("tools.{at}.custom.input_schema: no image here"))
            }
            None if request.body["messages"][1].is_null() => {
                claude(uses("s_odd", json!({"ids": "a", "span": "[1, 2]"})), "tool_use")
            }
            None => claude(says("ok"), "end_turn"),
        }
    });
    let number = json!({"type": "number", "minimum": 0, "exclusiveMinimum": true});
    let odd = json!({"ids[]": {"type": "string"}, "span": {"type": "array", "items": [number]}});
    let mut odd = tool("odd", odd);
    odd["inputSchema"]["$schema"] = json!("http://json-schema.org/draft-04/schema#");
    let (world, server) = world_with(&model, "messages", &[odd, tool("cursed", json!({}))]);
    for requests in [3, 5] {
        let output = world.run(&["ask", "--yes", "go"]);
        assert_eq!(output.both().matches("s.cursed is left out").count(), 1, "{output}");
        assert_eq!(model.requests().len(), requests);
    }
    assert_eq!(
        server.events("call")[0]["request"]["arguments"],
        json!({"ids[]": "a", "span": [1, 2]})
    );
    let sent = model.requests()[1].body["tools"].to_string();
    assert_mentions(&sent, &[r#""items":{"type":"number","exclusiveMinimum":0}"#]);
    assert!(!sent.contains("ids[]") && !sent.contains(r#""description":"""#), "{sent}");
}

#[test]
fn a_member_that_is_refused_is_dropped_or_renamed_and_stays_so() {
    let model = Model::answering(|request| {
        let body = request.body.to_string();
        let refused = ["stream_options", "max_tokens", "reasoning"].into_iter();
        if let Some(member) = refused.into_iter().find(|it| body.contains(&format!("\"{it}\":"))) {
            return Reply::error(400, &format!("Unrecognized request argument supplied: {member}"));
        }
        let call = json!({"id": "c", "function": {"name": "s_t", "arguments": "{}"}});
        let message = match body.contains("tool_call_id") {
            true => json!({"content": "ok"}),
            false => json!({"reasoning": "hm", "tool_calls": [call]}),
        };
        whole(json!({"choices": [{"message": message, "finish_reason": "stop"}]}))
    });
    let (world, _server) = world_with(&model, "chat", &[tool("t", json!({}))]);
    for requests in [5, 7] {
        assert_eq!(world.run(&["ask", "--yes", "--max-tokens", "9", "go"]).ok().trim(), "ok");
        assert_eq!(model.requests().len(), requests);
    }
    let last = model.requests().pop().unwrap().body;
    assert_eq!(last["max_completion_tokens"], 9);
    assert!(!last.to_string().contains(r#""content":"""#), "{last}");
}

#[test]
fn a_model_that_is_stuck_or_whose_calls_stay_text_is_explained() {
    let model = Model::answering(|request| match request.body["messages"][1]["content"].as_str() {
        Some("loop") => Reply::calls([("c", "s_missing", json!({}))]),
        _ => Reply::text(r#"<tool_call>{"name": "s_t", "arguments": {}}</tool_call>"#),
    });
    let (world, server) = world_with(&model, "chat", &[tool("t", json!({}))]);
    world.run(&["ask", "loop"]).fails(1, &["same failing call three times"]);
    assert_eq!(model.requests().len(), 3);
    assert_mentions(world.run(&["ask", "--yes", "go"]).both(), &["s_t as text", "--jinja"]);
    assert_eq!(server.calls("t"), 0);
}

#[test]
fn azure_gets_its_header_and_anthropics_token_is_a_bearer() {
    let model = Model::answering(|request| match request.target.contains("messages") {
        true => claude(says("ok"), "end_turn"),
        false => Reply::text("ok"),
    });
    let world = World::new();
    let ask = world.swb(&["ask", "-m", "claude-x", "go"]).env("ANTHROPIC_BASE_URL", model.url(""));
    ask.env("ANTHROPIC_AUTH_TOKEN", "token").run().ok();
    let url = model.url("/openai/deployments/d?api-version=2024-10-21");
    world.config(json!({"models": {"m": {"baseUrl": url, "apiKey": "key"}}}));
    world.run(&["reload"]);
    world.run(&["ask", "go"]).ok();
    let [anthropic, azure] = [0, 1].map(|at| model.requests()[at].headers.clone());
    assert_eq!(
        (anthropic["authorization"].as_str(), anthropic.get("x-api-key")),
        ("Bearer token", None)
    );
    assert_eq!(azure["api-key"], "key");
}

#[test]
fn a_newcomer_is_led_to_a_working_model() {
    let model = Model::with_list(|request| match request.target.ends_with("/models") {
        true => whole(json!({"data": [{"id": "small"}]})),
        false => Reply::text("hi"),
    });
    let world = World::new();
    for command in [&["ask", "hello"][..], &["doctor"]] {
        assert_mentions(world.run(command).both(), &["swb models add"]);
    }
    world.write("work/.env", "OPENAI_API_KEY=sk-from-the-project\n");
    let misplaced = world.run(&["ask", "hello"]).both();
    assert_mentions(&misplaced, &["work/.env has OPENAI_API_KEY", "swb/.env"]);
    assert!(!misplaced.contains("sk-from"));

    let url = model.url("/v1");
    let add = ["models", "add", "add", "--url", &url, "--model", "small"];
    assert_mentions(world.run(&add).ok(), &["ok", "small"]);
    world.run(&add).fails(2, &["--replace"]);
    assert_mentions(world.run(&["models", "add"]).ok(), &["small"]);
    assert_eq!(world.run(&["ask", "hello"]).ok().trim(), "hi");
    assert!(model.requests().pop().unwrap().tool_names().contains(&"demo_add"));
}

#[test]
fn a_chat_retries_counts_its_tokens_and_forgets_a_refused_turn() {
    let refusal = whole(
        json!({"choices": [{"message": {"content": "no"}, "finish_reason": "content_filter"}]}),
    );
    let model = Model::scripted([
        Reply::text("first"),
        Reply::text("second"),
        refusal,
        Reply::text("third"),
    ]);
    let (world, _server) = world_with(&model, "chat", &[]);
    let output = world.swb(&["chat", "c"]).feed("one\n/retry\nforbidden\ntwo\n/usage\n");
    assert_mentions(
        output.both(),
        &["tokens: 10 in (0 cached), 5 out", "tokens: 20 in (0 cached), 10 out"],
    );
    let sent =
        |at: usize| strings(&model.requests()[at].body["messages"], "content")[1..].join(" ");
    assert_eq!([sent(1), sent(3)], ["one", "one second two"]);
}
