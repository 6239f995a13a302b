//! The ledger of tokens and cost.

use super::*;

#[test]
fn every_turn_is_counted_by_kind_model_and_client_and_no_text_is_kept() {
    let model = Model::answering(|request| {
        if request.body.to_string().contains("\"tool\"") {
            return Reply::error(400, "the second round fails");
        }
        let calls =
            request.body.to_string().contains("Call").then(
                || json!([{"id": "1", "function": {"name": "fx_counter", "arguments": "{}"}}]),
            );
        let usage = json!({"prompt_tokens": 100, "completion_tokens": 10, "cost": 0.25,
            "prompt_tokens_details": {"cached_tokens": 40}, "completion_tokens_details": {"reasoning_tokens": 3}});
        let choice =
            json!({"message": {"content": "Hello.", "tool_calls": calls}, "finish_reason": "stop"});
        Reply::http(
            200,
            "application/json",
            json!({"choices": [choice], "usage": usage}).to_string(),
        )
    });
    let stage = Stage::with(model, |_| ());
    stage.world.run(&["ask", "--no-tools", "An unstored question."]).ok();
    stage.world.run(&["ask", "--no-tools", "--chat", "c", "A stored question."]).ok();
    let mut client = stage.world.client();
    let failing = client.send("chats/ask", json!({"question": "Call it.", "noTools": true}));
    client.error(failing, "model_error");
    stage.world.run(&["daemon", "restart"]).ok();

    let report = stage.world.run(&["usage", "--since", "1h", "--json"]).json();
    let expected = json!({"turns": 3, "inputTokens": 300, "outputTokens": 30, "cachedTokens": 120,
        "reasoningTokens": 9, "cost": 0.75});
    assert_eq!(report["total"], expected);
    assert_eq!(strings(&report["models"], "name"), ["scripted"]);
    assert_eq!([&report["clients"][0]["turns"], &report["clients"][1]["turns"]], [2, 1]);
    assert_mentions(stage.world.run(&["usage"]).ok(), &["scripted", "300", "0.7500"]);
    stage.world.run(&["daemon", "stop"]).ok();
    let database = std::fs::read(stage.world.path("swb/swb.db")).unwrap();
    assert!(!String::from_utf8_lossy(&database).contains("unstored"));
}
