//! A turn says what its answer lacks.

use super::*;

const CALL: &str = r#"<tool_call>{"name": "fx_counter", "arguments": {}}</tool_call>"#;

fn printed(output: &Output) -> Value {
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn an_answer_that_is_not_whole_exits_1_with_its_cause() {
    for (message, finish, reason, words) in [
        (json!({"content": "It was"}), "length", "length", "token limit"),
        (json!({"content": ""}), "content_filter", "refusal", "content_filter"),
        (json!({"refusal": "Not that."}), "stop", "refusal", "declined"),
        (json!({"content": " "}), "stop", "empty", "empty"),
        (
            json!({"content": format!("<think>{CALL}</think>Done.")}),
            "stop",
            "unparsed_call",
            "not run",
        ),
        (
            json!({"content": "<think><function=fx_counter></function></think>Done."}),
            "stop",
            "unparsed_call",
            "not run",
        ),
        (json!({"content": CALL}), "stop", "unparsed_call", "not run"),
    ] {
        let model = Model::answering(move |_| reply(message.clone(), finish, 10));
        let (world, _) = world_with(&model);
        world.run(&["ask", "go"]).fails(1, &[words]);
        assert_eq!(printed(&world.run(&["ask", "go", "--json"]))["finishReason"], reason);
    }
}

#[test]
fn an_empty_error_member_is_no_error() {
    for error in [json!({}), json!(""), json!(null)] {
        let choice = json!({"message": {"content": "Yes."}, "finish_reason": "stop"});
        let body = json!({"choices": [choice], "error": error}).to_string();
        let model = Model::scripted([Reply::http(200, "application/json", body)]);
        assert_eq!(world_with(&model).0.run(&["ask", "go"]).ok(), "Yes.");
    }
}

#[test]
fn a_slow_pipe_is_waited_for_unless_a_flag_skips_it() {
    let model = Model::answering(|_| Reply::text("Seen."));
    let (world, _) = world_with(&model);
    let mut ask = world.swb(&["ask", "go"]).piped().spawn();
    ask.wait_for("--no-stdin");
    ask.write("the late input");
    ask.end_input().ok();
    assert_mentions(&model.requests()[0].body, &["the late input"]);

    world.swb(&["ask", "go", "--no-stdin"]).piped().spawn().wait_for("Seen.");
}

#[test]
fn a_turn_waits_for_a_starting_server_and_names_what_it_lacked() {
    let model =
        Model::scripted([Reply::calls([("c", "fx_counter", json!({}))]), Reply::text("No.")]);
    let (world, slow) = World::with_custom_fixture(|it| it.flags(["--start-delay", "3"]));
    world.config(model.config(json!({"fx": slow.entry(), "broken": {"command": "no-such-one"}})));
    let result = world.run(&["ask", "go", "--json"]).json();
    assert!(model.requests()[0].tool_names().contains(&"fx_counter"));
    assert_mentions(&result["problems"], &["broken", "fx.counter"]);
}

#[test]
fn a_turn_that_fails_gives_its_messages_and_usage() {
    let model = Model::scripted([Reply::calls([("c", "fx_add", json!({"a": 1, "b": 2}))])]);
    let (world, _) = world_with(&model);
    let output = world.run(&["ask", "go", "--json"]);
    output.fails(1, &["the script has ended"]);
    let turn = printed(&output);
    assert_eq!(json!([turn["finishReason"], turn["usage"]["inputTokens"]]), json!(["error", 10]));
    assert_eq!(strings(&turn["messages"], "toolCallId"), ["c"]);
}

#[test]
fn thinking_alone_is_asked_for_again_once() {
    let thought = || Reply::text("<think>Hm.</think>");
    let model =
        Model::scripted([thought(), Reply::text("Hm.\n</think>\n\nYes."), thought(), thought()]);
    let (world, _) = world_with(&model);
    assert_eq!(world.run(&["ask", "go"]).ok(), "Yes.");
    world.run(&["ask", "go"]).fails(1, &["empty"]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn a_prompt_that_the_provider_cut_gives_no_answer() {
    let model = Model::answering(|request| {
        let tokens = (request.body.to_string().len() / 4).min(4096);
        reply(json!({"content": "Nothing is wrong."}), "stop", tokens)
    });
    let (world, _) = world_with(&model);
    let output = world.swb(&["ask", "Is anything wrong?"]).feed(&"served in time\n".repeat(9000));
    output.fails(1, &["it read only 4096 tokens"]);
    assert_eq!(output.stdout, "");
}

#[test]
fn tools_count_towards_the_prompt_that_was_sent() {
    let model = Model::answering(|request| {
        reply(json!({"content": "Hi."}), "stop", (request.body.to_string().len() / 4).min(4096))
    });
    let tool = json!({"name": "wordy", "description": "a word ".repeat(5000), "inputSchema": {}});
    let (world, fixture) =
        World::with_custom_fixture(|it| it.flags(["--extra-tool", &tool.to_string()]));
    world.config(model.config(json!({"fx": fixture.entry()})));
    let output = world.run(&["ask", "hi"]);
    let was_whole = model.requests().pop().unwrap().body.to_string().len() / 4 < 4096;
    assert_eq!(output.code == Some(0), was_whole, "{output}");
}

#[test]
fn a_call_that_is_cancelled_before_its_approval_is_stored_as_not_run() {
    let model = Model::scripted([Reply::calls([("c", "fx_counter", json!({}))])]);
    let (world, fixture) = world_with(&model);
    let ask = world.terminal(&["ask", "--chat", "c", "count"]).spawn();
    ask.wait_for("[y/c/a/N]");
    world.run(&["chats", "cancel", "c"]).ok();
    assert_mentions(world.run(&["chats", "show", "c", "--json"]).ok(), &["Not run"]);
    assert_eq!(fixture.calls("counter"), 0);
}
