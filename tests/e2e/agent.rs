//! The agent loop, against a scripted model and real server processes.

use crate::harness::*;

fn world_with(model: &Model) -> (World, Fixture) {
    let (world, fixture) = World::with_fixture();
    world.config(model.config(json!({"fx": fixture.entry()})));
    // A slow start would leave the server out of the turn as pending.
    world.run(&["tools", "fx"]).ok();
    (world, fixture)
}

/// A model that calls `fx_counter`, which is not read-only, and then answers.
fn counting_model() -> Model {
    Model::answering(|request| {
        match request.body["messages"].to_string().contains("tool_call_id") {
            false => Reply::calls([("c1", "fx_counter", json!({}))]),
            true => Reply::text("Finished."),
        }
    })
}

#[test]
fn json_and_trace_show_messages_ids_finish_reason_and_usage() {
    let turn =
        [Reply::calls([("c1", "fx_add", json!({"a": 18, "b": 24}))]), Reply::text("It is so.")];
    let model = Model::scripted([turn.clone(), turn].concat());
    let (world, _) = world_with(&model);

    let result = world.run(&["ask", "请计算 18 加 24。", "--json"]).json();
    assert_eq!([&result["answer"], &result["finishReason"]], ["It is so.", "stop"]);
    assert_eq!([&result["usage"]["inputTokens"], &result["usage"]["outputTokens"]], [20, 10]);
    let messages = &result["messages"];
    assert!(strings(messages, "role").ends_with(&["user", "assistant", "tool", "assistant"]));
    assert_eq!(strings(messages, "toolCallId"), ["c1"]);

    let traced = world.run(&["ask", "请计算 18 加 24。", "--trace"]);
    assert_eq!(traced.ok(), "It is so.");
    assert_mentions(&traced.stderr, &["c1", "fx_add", "42", "tool_calls", "stop", "10"]);
}

#[test]
fn parallel_calls_run_at_once_and_are_matched_by_id() {
    let (world, fixture) = World::with_fixture();
    let gate = |name| json!({"path": world.path(name)});
    let add = ("quick", "fx_add", json!({"a": 1, "b": 2}));
    let calls = [("slow", "fx_gate", gate("open")), ("slower", "fx_gate", gate("open")), add];
    let model = Model::scripted([Reply::calls(calls), Reply::text("Done.")]);
    world.config(model.config(json!({"fx": fixture.entry()})));
    world.run(&["tools", "fx"]).ok();

    let ask = world.swb(&["ask", "go"]).spawn();
    fixture.wait_for_calls("gate", 2);
    fixture.wait_for_calls("add", 1);
    world.write("open", "");
    assert_eq!(ask.finish().ok(), "Done.");
    assert_eq!(model.tool_results(), [["slow", "fx"], ["slower", "fx"], ["quick", "3"]]);
}

#[test]
fn every_kind_of_tool_error_goes_back_to_the_model() {
    let model = Model::scripted([
        Reply::calls([
            ("1", "fx_fail", json!({})),
            ("2", "fx_refuse", json!({})),
            ("3", "fx_invented", json!({})),
            ("4", "fx_add", json!({"a": 1})),
        ]),
        Reply::text("Sorry."),
    ]);
    let (world, fixture) = world_with(&model);
    assert_eq!(world.run(&["ask", "go"]).ok(), "Sorry.");
    let results = model.tool_results();
    assert_eq!(results.len(), 4);
    let causes = ["the disk is full", "refused on request", "fx_invented", "required"];
    results.iter().zip(causes).for_each(|([_, content], cause)| assert_mentions(content, &[cause]));
    assert_eq!(fixture.calls("add"), 0);
}

#[test]
fn the_models_settings_reach_the_request() {
    let model = Model::answering(|_| Reply::text("Hi."));
    let world = World::new();
    world.config(json!({"models": {"tuned": {
        "baseUrl": model.url("/v1"), "model": "qwen3", "apiKey": "${KEY}",
        "temperature": 0.25, "maxTokens": 77, "systemPrompt": "Be brief.",
    }}}));
    let ask = || world.swb(&["ask", "hello", "--model", "tuned"]).env("KEY", "sk-test-key");
    ask().run().ok();
    ask().args(["--system", "Be kind."]).run().ok();

    let requests = model.requests();
    let body = &requests[0].body;
    assert_eq!(requests[0].target, "POST /v1/chat/completions");
    assert_eq!(requests[0].headers["authorization"], "Bearer sk-test-key");
    assert_eq!(
        json!([body["model"], body["stream"], body["temperature"]]),
        json!(["qwen3", true, 0.25])
    );
    assert!(body["max_tokens"] == 77 || body["max_completion_tokens"] == 77, "{body}");
    assert_eq!(body["messages"][0], json!({"role": "system", "content": "Be brief."}));
    assert_eq!(requests[1].body["messages"][0]["content"], "Be kind.");
}

#[test]
fn the_conventional_variables_name_a_model() {
    let model = Model::scripted([Reply::recorded("ollama/chat-q1-stream-turn2.sse")]);
    let world = World::new();
    let ask =
        world.swb(&["ask", "18 + 24?", "--model", "smol"]).env("OPENAI_BASE_URL", model.url("/v1"));
    assert_eq!(ask.run().ok(), "The sum of 18 and 24 is 42.");
    assert_eq!(model.requests()[0].body["model"], "smol");
}

#[test]
fn rounds_and_turns_share_one_connection() {
    let model = counting_model();
    let (world, fixture) = World::with_fixture();
    let mut config = model.config(json!({"fx": fixture.entry()}));
    // Otherwise the list of models is asked for first, perhaps on a connection of its own.
    config["models"]["scripted"]["contextWindow"] = json!(128_000);
    world.config(config);
    for _ in 0..3 {
        world.run(&["ask", "count", "--yes"]).ok();
    }
    assert_eq!((model.requests().len(), model.connections()), (6, 1));
}

#[test]
fn stdin_a_resource_and_a_prompt_can_be_attached() {
    let model = Model::answering(|_| Reply::text("Read."));
    let (world, _) = world_with(&model);
    let args = ["ask", "Sum up.", "--resource", "note://3", "--prompt", "fx.p1 topic=owls"];
    world.swb(&args).feed("piped words").ok();
    let expected = ["Sum up.", "the text of note://3", "Tell me of owls", "piped words"];
    assert_mentions(&model.requests()[0].body["messages"], &expected);
}

#[test]
fn a_tool_that_is_not_read_only_needs_a_flag_in_a_script() {
    let model = counting_model();
    let (world, fixture) = world_with(&model);
    assert_mentions(world.run(&["ask", "count"]).stderr, &["--yes"]);
    world.run(&["ask", "count", "--allow", "other.*"]);
    assert_eq!(fixture.calls("counter"), 0);
    assert_eq!(model.tool_results().len(), 1, "the model is told of the refusal");

    world.run(&["ask", "count", "--yes"]).ok();
    world.run(&["ask", "count", "--allow", "fx.count*"]).ok();
    assert_eq!(model.tool_results(), [["c1", "2"]]);
}

#[test]
fn a_terminal_is_asked_for_approval() {
    let model = counting_model();
    let (world, fixture) = world_with(&model);
    for (answer, calls) in [("n\n", 0), ("y\n", 1)] {
        let mut ask = world.terminal(&["ask", "count"]).spawn();
        ask.wait_for("[y");
        ask.write(answer);
        assert_mentions(ask.finish().ok(), &["fx.counter", "Finished."]);
        assert_eq!(fixture.calls("counter"), calls);
    }
}

#[test]
fn a_socket_client_is_asked_for_approval() {
    let model = counting_model();
    let (world, _) = world_with(&model);
    let mut client = world.connect(Framing::ContentLength);
    client.request("initialize", json!({"capabilities": {"approvals": true}}));
    let id = client.send("chats/ask", json!({"question": "count"}));
    let question = client.incoming("approval/request");
    assert_eq!([&question["params"]["server"], &question["params"]["tool"]], ["fx", "counter"]);
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"decision": "once"}});
    client.send_text(&answer.to_string());
    assert_eq!(client.result(id)["answer"], "Finished.");
    assert_eq!(model.tool_results(), [["c1", "1"]]);
}

#[test]
fn a_deny_rule_holds_against_yes_and_against_a_direct_call() {
    let model = counting_model();
    let (world, fixture) = World::with_fixture();
    let mut config = model.config(json!({"fx": fixture.entry()}));
    config["approvals"] = json!({"allow": ["fx.*"], "deny": ["*.counter"]});
    world.config(config);
    world.run(&["call", "fx.counter"]).fails(2, &["deny"]);
    assert_eq!(world.run(&["ask", "count", "--yes"]).ok(), "Finished.");
    assert_eq!(fixture.calls("counter"), 0);
}

#[test]
fn keys_pressed_before_a_question_do_not_answer_it() {
    let model = Model::scripted([
        Reply::calls([("c1", "fx_gate", json!({"path": "open"}))]),
        Reply::calls([("c2", "fx_counter", json!({}))]),
        Reply::calls([("c3", "fx_counter", json!({"second": true}))]),
        Reply::text("Finished."),
    ]);
    let (world, fixture) = world_with(&model);
    let mut ask = world.terminal(&["ask", "count"]).spawn();
    fixture.wait_for_calls("gate", 1);
    ask.write("y\nearly");
    ask.wait_for("early");
    world.write("swb/open", "");
    ask.wait_for("[y/c/a/N]");
    ask.write("n\ny\n");
    wait_until("the second question", || ask.wait_for("[y/c/a/N]").contains("[y/c/a/N]"));
    ask.write("n\n");
    assert_mentions(ask.finish().ok(), &["Finished."]);
    assert_eq!(fixture.calls("counter"), 0);
}

#[test]
fn an_interrupt_at_a_question_ends_its_line() {
    let model = counting_model();
    let (world, _) = world_with(&model);
    let mut ask = world.terminal(&["ask", "count"]).spawn();
    ask.wait_for("[y/c/a/N]");
    ask.write("\x03");
    let output = ask.finish();
    output.fails(130, &[]);
    assert!(output.stdout.ends_with('\n'), "{output}");
}

#[test]
fn a_prompts_arguments_outside_its_quotes_get_a_hint() {
    let model = counting_model();
    let (world, _) = world_with(&model);
    world.run(&["ask", "--prompt", "fx.p0", "topic=MCP"]).fails(2, &["--prompt 'fx.p0 topic=MCP'"]);
}
