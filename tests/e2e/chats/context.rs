//! The model is shown what fits its window, and the record keeps everything.

use super::*;

/// The bytes of messages that the small model takes: about 4,000 tokens.
const ROOM: usize = 16_000;

/// A model that refuses more than `ROOM`, writes notes on request, and otherwise follows `script`.
fn small(window: Option<u32>, script: impl Fn(&Value) -> Reply + Send + Sync + 'static) -> Stage {
    let model = Model::answering(move |request| match &request.body {
        body if overflows(body) => {
            let message = "This model's maximum context length is 4096 tokens.";
            let error = json!({"error": {"code": "context_length_exceeded", "message": message}});
            Reply::http(400, "application/json", error.to_string())
        }
        body if body["tools"].is_null() => Reply::text("The notes."),
        body if !is_valid(body["messages"].as_array().unwrap()) => Reply::error(400, "invalid"),
        body => script(body),
    });
    Stage::with(model, |config| {
        config["mcpServers"]["fx"]["includeTools"] = json!(["huge"]);
        if let Some(tokens) = window {
            config["models"]["scripted"]["contextWindow"] = json!(tokens);
        }
    })
}

fn overflows(request: &Value) -> bool {
    request["messages"].to_string().len() > ROOM
}

fn refusals(stage: &Stage) -> usize {
    stage.model.requests().iter().filter(|request| overflows(&request.body)).count()
}

/// The call that a result which was cut short suggests.
fn read_on(result: &str) -> Option<String> {
    let (_, arguments) = result.split_once("call read-more with ")?;
    Some(format!("read-more {}", arguments.strip_suffix(".]")?))
}

#[test]
fn a_long_result_is_capped_and_can_be_paged_in_a_later_turn() {
    let stage = Stage::new();
    stage.configure(|config| config["limits"]["resultBytes"] = json!(1000));
    let text = format!("{}the end", "数".repeat(500));
    let result = stage.ask(&format!("fx_echo {}", json!({"value": text})));
    assert_eq!([&result["messages"][2]["content"], &stage.record()[2]["content"]], [&text, &text]);
    let offers = |at: usize| stage.model.requests()[at].tool_names().contains(&"read-more");
    assert_eq!([offers(0), offers(1)], [false, true]);

    stage.world.run(&["daemon", "restart"]).ok();
    let next = read_on(&stage.results()[0]).unwrap();
    stage.ask(&format!(r#"{next} & read-more {{"call_id": "none", "offset": 0}}"#));
    let results = stage.results();
    let part = |at: usize| results[at].split_once("\n\n[").unwrap().0;
    assert_eq!([part(0), part(1)].concat(), text);
    assert_mentions(&results[2], &["no result"]);
}

#[test]
fn a_result_larger_than_the_window_can_be_read_to_its_end() {
    let stage = small(Some(4000), |request| {
        let last = request["messages"].as_array().unwrap().last().unwrap();
        let content = last["content"].as_str().unwrap();
        match read_on(content) {
            Some(next) => calling(&next),
            None if last["role"] == "tool" => Reply::text(content.lines().last().unwrap()),
            None => calling(r#"fx_huge {"size": 40000}"#),
        }
    });
    for chat in [json!("c"), json!(null)] {
        let params = json!({"chat": chat, "question": "Read it all."});
        let result = stage.world.client().request("chats/ask", params);
        assert_eq!(result["answer"], "[End of the result.]");
        // This is after several compactions.
        assert_mentions(&stage.last_request()["messages"][0], &["The notes.", "Read it all."]);
    }
    assert_eq!(refusals(&stage), 0);
}

#[test]
fn a_long_chat_is_compacted_before_it_overflows_or_once_it_has() {
    for window in [Some(4000), None] {
        let stage = small(window, obey);
        let questions: Vec<_> =
            (0..12).map(|n| format!("{} turn {n}.", "w".repeat(3000))).collect();
        let costs: Vec<_> =
            questions.iter().map(|it| stage.ask(it)["usage"]["outputTokens"].take()).collect();
        assert_eq!(refusals(&stage) == 0, window.is_some());
        assert!(costs.iter().any(|tokens| tokens != 5), "summaries are paid for too");

        stage.world.run(&["daemon", "restart"]).ok();
        stage.ask("And now?");
        let shown = stage.last_request()["messages"].to_string();
        assert!(shown.contains("The notes.") && !shown.contains("turn 0."));
        let asked = |request: &Value| request["tools"].is_null() && !overflows(request);
        let mut summaries = stage.model.requests().into_iter().filter(|it| asked(&it.body));
        assert!(summaries.any(|request| request.body.to_string().contains("turn 0.")));
        let record = stage.record();
        let kept: Vec<_> = strings(&record, "content").into_iter().step_by(2).take(12).collect();
        assert_eq!(kept, questions);
    }
}

#[test]
fn a_result_that_overflows_an_unknown_window_is_cut_to_fit() {
    let stage = small(None, |request| match request["messages"].to_string().contains("xxx") {
        true => Reply::text("Seen."),
        false => calling(r#"fx_huge {"size": 50000}"#),
    });
    assert_eq!(stage.ask("Fetch it.")["answer"], "Seen.");
    assert!(refusals(&stage) > 0);
    assert_mentions(&stage.last_request()["messages"], &["Fetch it.", "of 50000"]);
    assert_eq!(stage.record()[2]["content"], "x".repeat(50_000));
    assert_eq!(stage.fixture.calls("huge"), 1);
}

#[test]
fn a_question_that_can_never_fit_fails_and_does_not_block_the_chat() {
    let stage = small(None, obey);
    let ask = stage.world.swb(&["ask", "--chat", "c", "Sum up."]);
    ask.feed(&"word ".repeat(20_000)).fails(1, &["contextWindow"]);
    assert_eq!(stage.model.requests().len(), 1);
    assert_eq!(stage.ask("Never mind.")["answer"], "All done.");
}
