//! The requests that go out. None of them is sent.

use swb_protocol::Image;

use super::*;

const OPENAI: &str = "https://api.openai.com/v1";
const ANTHROPIC: &str = "https://api.anthropic.com/v1";

/// Adds `reply` to `history` as `complete` would, and then the user's next message.
fn answer(model: &Model, history: &mut Vec<ModelMessage>, omit: Omit, (message, state): Reply) {
    let native = prepared(&Request { model, history, tools: &[] }, omit).native(state, &[]);
    // It spends its life in the database.
    let native = serde_json::from_str(&serde_json::to_string(&native).unwrap()).unwrap();
    history.extend([ModelMessage { message, native }, say(Role::User, "And?")]);
}

fn whole(api: Api, reply: &Value) -> Reply {
    let mut decoder = decoder(api);
    decoder.whole(&reply.to_string(), &mut drop).unwrap();
    decoder.finish().unwrap()
}

fn thought(signature: &str) -> Reply {
    let thinking = json!({ "type": "thinking", "thinking": "", "signature": signature });
    whole(Api::Messages, &json!({ "content": [thinking, { "type": "text", "text": "Hi" }] }))
}

fn signatures(model: &Model, history: &[ModelMessage], tools: &[ToolSpec]) -> String {
    let sent = body(model, history, tools);
    let messages = sent["messages"].as_array().unwrap().iter();
    messages.filter_map(|message| message["content"][0]["signature"].as_str()).collect()
}

/// A history with all that some provider refuses.
fn untidy() -> Vec<ModelMessage> {
    let id = "functions.f:0";
    let images = vec![Image { mime_type: "image/png".into(), data: "AA==".into() }];
    let tool_calls = vec![call(id, "f", "{\"a"), call("b", "no such", "")];
    let result = |id: &str| ChatMessage {
        tool_call_id: Some(id.into()),
        ..ChatMessage::new(Role::Tool, "")
    };
    vec![
        say(Role::System, "Be brief."),
        say(Role::Assistant, "So far"),
        say(Role::User, "One"),
        say(Role::Assistant, " "),
        say(Role::System, "Be kind."),
        say(Role::User, "Two"),
        ChatMessage { tool_calls, ..ChatMessage::new(Role::Assistant, "\n") }.into(),
        ChatMessage { images, ..result(id) }.into(),
        ChatMessage { is_error: true, ..result("b") }.into(),
        say(Role::User, "Three"),
    ]
}

fn each<'a>(list: &'a Value, key: &str) -> Vec<&'a str> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap_or("-")).collect()
}

#[test]
fn any_history_is_valid_for_chat_completions() {
    let at = |url| {
        let request = Request { model: &model(Api::Chat, url), history: &untidy(), tools: &[] };
        let (sent, _) = open(
            &prepared(&request, Omit { breaks: true, ..Omit::default() }),
            &Lessons::default(),
        );
        serde_json::from_str::<Value>(&sent).unwrap()["messages"].take()
    };
    let sent = &at(ELSEWHERE);
    assert_eq!(
        each(sent, "role").join(" "),
        "system user assistant user assistant tool tool user user"
    );
    let texts = [
        "Be brief.\n\nBe kind.",
        "Continue.",
        "So far",
        "One\n\nTwo",
        "-",
        "(image)",
        "Error: (empty)",
        "-",
        "Three",
    ];
    assert_eq!(each(sent, "content"), texts);
    assert_eq!(each(&sent[4]["tool_calls"], "id"), ["functions.f:0", "b"]);
    assert_eq!(sent[4]["tool_calls"][0]["function"]["arguments"], "{}");
    assert_eq!(sent[4]["tool_calls"][1]["function"]["name"], "invalid_tool_name");
    assert_eq!(sent[7]["content"][1]["image_url"]["url"], "data:image/png;base64,AA==");

    let mistral = at("https://api.mistral.ai/v1");
    assert_eq!(each(&mistral, "role")[6..8], ["tool", "assistant"]);
    assert_eq!(each(&mistral[4]["tool_calls"], "id"), each(&mistral, "tool_call_id")[5..7]);
    assert!(each(&mistral[4]["tool_calls"], "id").iter().all(|id| id.len() == 9));
    assert_eq!(at("https://api.deepseek.com")[4]["reasoning_content"], "");
    let gemini = at("https://generativelanguage.googleapis.com/v1beta/openai");
    let signature = &gemini[4]["tool_calls"][0]["extra_content"]["google"]["thought_signature"];
    assert_eq!(signature, "skip_thought_signature_validator");
}

#[test]
fn any_history_is_valid_for_responses() {
    let sent = body(&model(Api::Responses, OPENAI), &untidy(), &[tool("f", &json!({}))]);
    let ids = each(&sent["input"], "call_id");
    let input = &sent["input"];
    assert_eq!(each(input, "role").join(" "), "user assistant user user - - - - user");
    assert_eq!(ids[4..6], ids[6..8]);
    assert_eq!(input[6]["output"][1]["image_url"], "data:image/png;base64,AA==");
    assert_eq!(sent["instructions"], "Be brief.\n\nBe kind.");
    assert_eq!([&sent["store"], &sent["tools"][0]["strict"]], [false, false]);
    assert_eq!(sent["include"], json!(["reasoning.encrypted_content"]));

    let input = &body(&model(Api::Responses, ELSEWHERE), &untidy(), &[])["input"];
    assert_eq!([&input[6]["output"], &input[8]["content"][1]["type"]], ["(image)", "input_image"]);
}

#[test]
fn any_history_is_valid_for_messages_and_is_marked_for_caching() {
    let tools = [tool("g", &json!({})), tool("f", &json!({}))];
    let sent = body(&model(Api::Messages, ANTHROPIC), &untidy(), &tools);
    assert_eq!(each(&sent["messages"], "role").join(" "), "user assistant user assistant user");
    let calls = &sent["messages"][3]["content"];
    let results = &sent["messages"][4]["content"];
    assert_eq!(each(results, "type"), ["tool_result", "tool_result", "text"]);
    assert_eq!(each(calls, "id"), each(results, "tool_use_id")[..2]);
    assert!(each(calls, "id")[0].chars().all(|c| c.is_ascii_alphanumeric()));
    assert_eq!([&calls[0]["input"], &results[1]["is_error"]], [&json!({}), &json!(true)]);
    assert_eq!(results[0]["content"][1]["source"]["data"], "AA==");
    assert_eq!(each(&sent["tools"], "name"), ["f", "g"]);
    for marked in [&sent["tools"][1], &sent["system"][0], &results[2]] {
        assert_eq!(marked["cache_control"]["type"], "ephemeral");
    }
    assert_eq!(sent.to_string().matches("cache_control").count(), 4);
}

#[test]
fn refused_images_become_placeholders() {
    for api in APIS {
        let request = Request { model: &model(api, ELSEWHERE), history: &untidy(), tools: &[] };
        let images = request.history.iter().flat_map(|it| &it.message.images);
        let left_out: Vec<_> = images.map(conversation::attachment_id).collect();
        let (url, lessons) = (ELSEWHERE.parse().unwrap(), Lessons::default());
        let (sent, _) = open(&Conversation::new(&request, &url, &lessons, &left_out), &lessons);
        assert!(sent.contains("An image (image/png)") && !sent.contains("AA=="), "{sent}");
    }
}

#[test]
fn settings_take_the_form_that_the_host_accepts() {
    for (api, url, key) in [
        (Api::Chat, OPENAI, "max_completion_tokens"),
        (Api::Chat, ELSEWHERE, "max_tokens"),
        (Api::Responses, OPENAI, "max_output_tokens"),
        (Api::Messages, ANTHROPIC, "max_tokens"),
    ] {
        let mut model = Model { max_tokens: Some(9), ..model(api, url) };
        model
            .extra_body
            .extend([("stream_options".into(), Value::Null), ("seed".into(), 1.into())]);
        let sent = body(&model, &[], &[]);
        assert_eq!([&sent[key], &sent["seed"]], [9, 1], "{api:?}");
        for absent in ["tools", "stream_options", "temperature", "thinking", "tool_choice"] {
            assert_eq!(sent.get(absent), None, "{api:?}");
        }
    }
}

#[test]
fn chat_state_goes_back_to_its_provider_and_signatures_to_their_model() {
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let call = json!({ "id": "a", "function": { "name": "f" }, "extra_content": signature });
    let reply = decode_deltas([
        json!({ "reasoning_content": "Let me ", "content": null, "tool_calls": null }),
        json!({ "reasoning_content": "see.", "tool_calls": [call] }),
    ]);
    let own = model(Api::Chat, ELSEWHERE);
    let mut history = Vec::new();
    answer(&own, &mut history, Omit::default(), reply);
    for (model, reasoning, signature) in [
        (own.clone(), json!("Let me see."), signature),
        (Model { model: "other".into(), ..own }, json!("Let me see."), Value::Null),
        (model(Api::Chat, "http://two.invalid/v1"), Value::Null, Value::Null),
    ] {
        let sent = &body(&model, &history, &[])["messages"][1];
        assert_eq!(sent["reasoning_content"], reasoning);
        assert_eq!(sent["tool_calls"][0]["extra_content"], signature);
    }
}

#[test]
fn reasoning_items_go_back_in_place_to_their_model() {
    let reasoning =
        json!({ "type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln" });
    let output = json!([
        reasoning,
        { "type": "reasoning", "id": "rs_2", "summary": [] },
        { "type": "message", "id": "msg_1", "phase": "commentary", "content": [{ "text": "Hi" }] },
        { "type": "function_call", "id": "fc_1", "call_id": "a", "name": "f", "arguments": "{}" },
    ]);
    let own = model(Api::Responses, OPENAI);
    let mut history = Vec::new();
    answer(&own, &mut history, Omit::default(), whole(own.api, &json!({ "output": output })));
    let sent = &body(&own, &history, &[])["input"];
    assert_eq!(
        [&sent[1], &sent[2]["phase"], &sent[3]["call_id"]],
        [&reasoning, &json!("commentary"), &json!("a")]
    );
    for other in [Model { model: "other".into(), ..own }, model(Api::Messages, OPENAI)] {
        assert!(!body(&other, &history, &[]).to_string().contains("c2ln"));
    }
}

#[test]
fn thinking_blocks_go_back_untouched_and_in_order() {
    let content = json!([
        { "type": "thinking", "thinking": "", "signature": "a" },
        { "type": "text", "text": "小明" },
        { "type": "redacted_thinking", "data": "b" },
        { "type": "tool_use", "id": "c", "name": "f", "input": { "z": 1, "a": 2 } },
        { "type": "text", "text": "Done" },
    ]);
    let own = model(Api::Messages, ANTHROPIC);
    let mut history = Vec::new();
    answer(&own, &mut history, Omit::default(), whole(own.api, &json!({ "content": content })));
    assert_eq!(body(&own, &history, &[])["messages"][1]["content"], content);
}

#[test]
fn thinking_is_replayed_only_while_its_binding_holds() {
    let own = model(Api::Messages, ANTHROPIC);
    let mut history = vec![say(Role::System, "A"), say(Role::User, "Go")];
    answer(&own, &mut history, Omit::default(), thought("1"));
    answer(&own, &mut history, Omit::default(), thought("2"));
    assert_eq!(signatures(&own, &history, &[]), "12");
    assert_eq!(signatures(&Model { model: "other".into(), ..own.clone() }, &history, &[]), "12");
    assert_eq!(signatures(&model(Api::Messages, ELSEWHERE), &history, &[]), "");
    assert_eq!(signatures(&own, &history, &[tool("new", &json!({}))]), "");
    let compacted = [&[history[0].clone(), say(Role::User, "Summary")], &history[4..]].concat();
    assert_eq!(signatures(&own, &compacted, &[]), "");

    history[0] = say(Role::System, "B");
    answer(&own, &mut history, Omit::default(), thought("3"));
    assert_eq!(signatures(&own, &history, &[]), "3");
    // The first two hold again, but only the oldest blocks may be missing.
    history[0] = say(Role::System, "A");
    answer(&own, &mut history, Omit::default(), thought("4"));
    assert_eq!(signatures(&own, &history, &[]), "4");
    // Once refused, earlier thinking stays out.
    answer(&own, &mut history, Omit { thinking: true, ..Omit::default() }, thought("5"));
    assert_eq!(signatures(&own, &history, &[]), "5");
}

#[test]
fn the_stored_form_of_provider_state_does_not_change() {
    let mut history = vec![say(Role::System, "A"), say(Role::User, "Go")];
    answer(&model(Api::Messages, ANTHROPIC), &mut history, Omit::default(), thought("1"));
    let stored = json!({
        "endpoint": "https://api.anthropic.com/v1/messages",
        "model": "m",
        "binding": "kYTPPAGwtlYRNihr0YXZqg",
        "state": [
            { "thinking": { "type": "thinking", "thinking": "", "signature": "1" } },
            { "text": { "bytes": 2, "extra": {} } },
        ],
    });
    assert_eq!(json!(history[2].native), stored);
}
