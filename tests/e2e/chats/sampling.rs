//! A server may spend the user's model only with leave, and only so much.

use super::*;

const ERAS: [&str; 2] = ["legacy", "modern"];

fn stage(era: &str, leave: Value) -> Stage {
    let stage = Stage::with(Model::answering(|_| Reply::text("A haiku.")), |_| ());
    let mut server = stage.fixture.clone().script("rich_server.py").flags(["--era", era]).entry();
    if !leave.is_null() {
        server["sampling"] = leave;
    }
    stage.configure(|config| {
        config["mcpServers"]["fx"] = server;
        config["models"]["cheap"] = json!({"baseUrl": stage.model.url("/v1"), "model": "tiny"});
    });
    stage
}

/// Has the server ask for a sample, and returns the whole reply to that call.
fn sample(stage: &Stage, change: impl FnOnce(&mut Value)) -> String {
    let messages = json!([{"role": "user", "content": {"type": "text", "text": "Write."}}]);
    let mut params = json!({"messages": messages, "systemPrompt": "Be brief.", "maxTokens": 9999});
    change(&mut params);
    let mut client = stage.world.client();
    let id =
        client.start_call("fx.ask", json!({"method": "sampling/createMessage", "params": params}));
    client.reply(id).to_string()
}

#[test]
fn without_leave_the_model_is_not_asked() {
    for (era, leave) in ERAS.into_iter().zip([json!(null), json!(false)]) {
        let stage = stage(era, leave);
        assert_mentions(sample(&stage, |_| ()), &["sampling/createMessage"]);
        assert!(stage.model.requests().is_empty());
    }
}

#[test]
fn with_leave_the_model_answers_within_the_cap() {
    for era in ERAS {
        let chosen = json!({"model": "cheap", "maxTokens": 50});
        for (leave, model, cap) in [(json!(true), "test-model", 1024), (chosen, "tiny", 50)] {
            let stage = stage(era, leave);
            assert_mentions(sample(&stage, |_| ()), &["A haiku.", model, "endTurn"]);
            let request = stage.last_request();
            assert_eq!(json!([request["model"], request["max_tokens"]]), json!([model, cap]));
            assert_eq!(strings(&request["messages"], "content"), ["Be brief.", "Write."]);
            assert!(request["tools"].is_null());
        }
    }
}

#[test]
fn what_cannot_be_sampled_is_refused_with_the_reason() {
    for era in ERAS {
        let stage = stage(era, json!(true));
        let content = |content| json!([{"role": "user", "content": content}]);
        for (key, value, reason) in [
            ("tools", json!([{"name": "t"}]), "with tools"),
            ("messages", json!("text"), "not valid"),
            ("messages", content(json!({"type": "audio", "data": ""})), "audio"),
            ("systemPrompt", json!("x".repeat(1 << 20)), "at most 1048576 bytes"),
        ] {
            assert_mentions(sample(&stage, |params| params[key] = value), &[reason]);
        }
        assert!(stage.model.requests().is_empty());
    }
}

#[test]
fn one_call_may_sample_only_so_often() {
    let stage = Stage::with(Model::answering(|_| Reply::text("A haiku.")), |config| {
        config["mcpServers"]["fx"]["sampling"] = json!({"maxRequests": 2});
        let flags = config["mcpServers"]["fx"]["args"].as_array_mut().unwrap();
        flags.extend([json!("--era"), json!("modern")]);
    });
    // The server gives this same reply to each answer, for ever.
    let messages = json!([{"role": "user", "content": {"type": "text", "text": "Again."}}]);
    let question = json!({"method": "sampling/createMessage", "params": {"messages": messages}});
    let result = json!({"resultType": "input_required", "inputRequests": {"q": question}});
    let mut client = stage.world.client();
    for calls in [1, 2] {
        let id = client.start_call("fx.raw", json!({"members": format!("\"result\":{result}")}));
        assert_mentions(client.reply(id), &["sampling.maxRequests"]);
        assert_eq!(stage.model.requests().len(), 2 * calls);
    }
}

#[test]
fn a_misspelt_cap_fails_the_entry() {
    let stage = stage("legacy", json!({"maxToken": 5}));
    stage.world.run(&["call", "fx.ask"]).fails(2, &["maxTokens"]);
}
