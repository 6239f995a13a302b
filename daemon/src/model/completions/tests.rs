//! Recorded replies, the quirks of compatible servers, and the requests that go out.

use serde_json::{Value, json};
use swb_protocol::{ChatMessage, Image, Json, Role, ToolCall, Usage};

use super::{Decoder, build};
use crate::config::Model;
use crate::model::failure::Fault;
use crate::model::tests::model;
use crate::model::{Delta, Entry, Native, Request, ToolSpec};
use crate::net;

type Decoded = Result<(ChatMessage, Option<Json>), Fault>;

fn recording(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/model-streams");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

fn decode(stream: &[u8], chunk_size: usize) -> Decoded {
    let (mut decoder, mut streamed) = (Decoder::default(), String::new());
    for data in net::replay(stream, chunk_size, usize::MAX) {
        let _ = decoder.event(&data?, &mut |delta| {
            if let Delta::Text(text) = delta {
                streamed += &text;
            }
        })?;
    }
    decoder.finish().inspect(|(message, _)| assert_eq!(message.content, streamed))
}

fn decode_deltas(deltas: impl IntoIterator<Item = Value>) -> (ChatMessage, Option<Json>) {
    let event = |delta| format!("data: {}\n\n", json!({ "choices": [{ "delta": delta }] }));
    let stream = deltas.into_iter().map(event).collect::<String>() + "data: [DONE]";
    decode(stream.as_bytes(), usize::MAX).unwrap()
}

fn gist(message: &ChatMessage) -> String {
    let calls = message.tool_calls.iter().map(|call| format!("{}{}", call.name, call.arguments));
    message.content.clone() + &calls.collect::<Vec<_>>().join(" ")
}

fn body(model: &Model, history: &[Entry], tools: &[ToolSpec]) -> Value {
    serde_json::from_str(&build(&Request { model, history, tools }).unwrap().body).unwrap()
}

#[test]
fn recordings_decode_the_same_at_any_chunk_boundary() {
    let thinking = " city located in the northern part of the country. Paris is known for its \
                    historical landmarks, art, fashion, and culture.";
    for (name, expected, output_tokens) in [
        ("llama-server/chat-final-answer", "The sum is 42.", 8),
        ("llama-server/chat-tool-call", r#"add{"a": 18, "b": 24}"#, 36),
        (
            "llama-server/chat-parallel-tool-call",
            r#"add{"a": 3, "b": 5} multiply{"a": 8, "b": 12}"#,
            69,
        ),
        ("llama-server/chat-thinking", thinking, 40),
        ("ollama/chat-q1-stream-turn1", r#"add{"a":18,"b":24}"#, 36),
        ("ollama/chat-q1-stream-turn2", "The sum of 18 and 24 is 42.", 16),
        ("ollama/chat-q2-stream-turn1", r#"add{"a":3,"b":5} multiply{"a":12}"#, 51),
        ("ollama/chat-q2-stream-turn2", "The result of (3 + 5) x 12 is 48.", 19),
        (
            "ollama/chat-q3-stream-turn1",
            r#"profile_get_user_hobby{"name":"小明"} learning_add{"a":8,"b":9}"#,
            63,
        ),
        ("ollama/chat-q3-stream-turn2", "小明喜欢篮球，另外请计算 8 加 9。", 35),
    ] {
        let stream = recording(&format!("{name}.sse"));
        let whole = decode(stream.as_bytes(), usize::MAX).unwrap();
        assert_eq!(gist(&whole.0), expected);
        assert_eq!(whole.0.usage.unwrap().output_tokens, output_tokens, "{name}");
        // Size 1 puts a boundary at every byte; the others vary what shares a chunk.
        for size in [1, 2, 3, 7, 64, 251, 1024] {
            assert_eq!(decode(stream.as_bytes(), size).unwrap(), whole, "{name} by {size}");
        }
    }
}

#[test]
fn a_stream_cut_anywhere_before_its_finish_reason_fails() {
    let stream = recording("ollama/chat-q3-stream-turn1.sse");
    for end in 0..stream.find(r#""finish_reason":"tool_calls""#).unwrap() {
        assert!(decode(&stream.as_bytes()[..end], usize::MAX).is_err(), "cut at {end}");
    }
}

#[test]
fn a_reply_need_not_be_streamed() {
    let mut decoder = Decoder::default();
    decoder.whole(&recording("llama-server/chat-tool-call-nostream.json"), &mut drop).unwrap();
    let (message, state) = decoder.finish().unwrap();
    assert_eq!(gist(&message), r#"add{"a": 18, "b": 24}"#);
    assert_eq!(
        message.usage,
        Some(Usage { input_tokens: 269, output_tokens: 36, cached_tokens: 0 })
    );
    assert_eq!(state, None);
}

#[test]
fn pieces_find_their_calls() {
    // Each piece is [index, id, name, arguments].
    for (quirk, pieces, expected) in [
        (
            "interleaved",
            json!([
                [0, "a", "f", "{"],
                [1, "b", "g", "["],
                [0, null, null, "}"],
                [1, null, null, "]"]
            ]),
            "f{} g[]",
        ),
        (
            "always index 0",
            json!([[0, "a", "f", ""], [0, "b", "f", "{"], [0, null, null, "}"]]),
            "f f{}",
        ),
        (
            "no index, empty id",
            json!([[null, "", "f", "{}"], [null, "", "f", "{}"], [null, "", "g", ""]]),
            "f{} f{} g",
        ),
        (
            "ids alone",
            json!([[null, "a", "f", "{"], [null, "b", "g", "{}"], [null, "a", null, "}"]]),
            "f{} g{}",
        ),
        ("one id for all", json!([[0, "a", "f", "{}"], [1, "a", "f", "{}"]]), "f{} f{}"),
        (
            "repeated head",
            json!([[0, "a", "f", "{\"x\":"], [0, "a", "f", "{}}"], [0, "a", "f", ""]]),
            r#"f{"x":{}}"#,
        ),
        ("an id per piece", json!([[0, "a", "f", "{"], [0, "b", "", "}"]]), "f{}"),
        ("late name", json!([[0, "a", null, null], [0, null, "f", "{}"]]), "f{}"),
        ("object arguments", json!([[0, "a", "f", { "x": 1 }]]), r#"f{"x":1}"#),
    ] {
        let (message, _) = decode_deltas(pieces.as_array().unwrap().iter().map(|piece| {
            let function = json!({ "name": piece[2], "arguments": piece[3] });
            json!({ "tool_calls": [{ "index": piece[0], "id": piece[1], "function": function }] })
        }));
        assert_eq!(gist(&message), expected, "{quirk}");
        assert_eq!(message.finish_reason.unwrap(), "tool_calls", "{quirk}");
    }
}

#[test]
fn provider_state_goes_back_to_its_provider_alone() {
    let signature = json!({ "google": { "thought_signature": "c2ln" } });
    let call = json!({ "id": "a", "function": { "name": "f" }, "extra_content": signature });
    let (message, state) = decode_deltas([
        json!({ "reasoning_content": "Let me ", "content": null, "tool_calls": null }),
        json!({ "reasoning_content": "see.", "tool_calls": [call] }),
    ]);
    assert_eq!(message.thinking.as_deref(), Some("Let me see."));
    let endpoint = "http://one.invalid/v1/chat/completions".into();
    let history = [Entry { message, native: Some(Native { endpoint, state: state.unwrap() }) }];

    let same = &body(&model("http://one.invalid/v1"), &history, &[])["messages"][0];
    assert_eq!(same["reasoning_content"], "Let me see.");
    assert_eq!(same["tool_calls"][0]["extra_content"], signature);
    let other = &body(&model("http://two.invalid/v1"), &history, &[])["messages"][0];
    let call =
        json!({ "id": "a", "type": "function", "function": { "name": "f", "arguments": "{}" } });
    assert_eq!(*other, json!({ "role": "assistant", "content": "", "tool_calls": [call] }));
}

#[test]
fn images_follow_all_the_results_of_their_round() {
    let image = Image { mime_type: "image/png".into(), data: "AA==".into() };
    let tool_calls = vec![ToolCall::default(); 2];
    let history = [
        ChatMessage { tool_calls, ..ChatMessage::new(Role::Assistant, "") },
        ChatMessage { images: vec![image], ..ChatMessage::new(Role::Tool, "shot") },
        ChatMessage { is_error: true, ..ChatMessage::new(Role::Tool, "no") },
    ];
    let sent = &body(&model("http://one.invalid"), &history.map(Entry::from), &[])["messages"];
    assert_eq!([&sent[1]["content"], &sent[2]["content"]], ["shot", "Error: no"]);
    assert_eq!(sent[3]["content"][1]["image_url"]["url"], "data:image/png;base64,AA==");
}

#[test]
fn settings_take_the_form_that_the_host_accepts() {
    let mut model = Model { max_tokens: Some(9), ..model("https://api.openai.com/v1") };
    model.extra_body.extend([("stream_options".into(), Value::Null), ("seed".into(), 1.into())]);
    let tools = [ToolSpec { name: "f".into(), description: None, parameters: Json::default() }];
    let parameters = json!({ "type": "object", "properties": {} });
    let function = json!({ "name": "f", "description": "", "parameters": parameters });
    let expected = json!({
        "model": "m", "messages": [], "stream": true, "max_completion_tokens": 9, "seed": 1,
        "tools": [{ "type": "function", "function": function }],
    });
    assert_eq!(body(&model, &[], &tools), expected);

    model.base_url = "http://one.invalid/v1".into();
    let elsewhere = body(&model, &[], &[]);
    assert_eq!((&elsewhere["max_tokens"], elsewhere.get("tools")), (&json!(9), None));
}
