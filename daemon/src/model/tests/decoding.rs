//! Recorded replies, and the quirks of each API's servers.

use super::*;

fn gist(message: &ChatMessage) -> String {
    let calls = message.tool_calls.iter().map(|call| format!("{}{}", call.name, call.arguments));
    message.content.clone() + &calls.collect::<Vec<_>>().join(" ")
}

/// Each recording, its text and calls, and its output tokens.
fn recordings() -> Vec<(String, &'static str, u64)> {
    let thinking = " city located in the northern part of the country. Paris is known for its \
                    historical landmarks, art, fashion, and culture.";
    let add = r#"add{"a":18,"b":24}"#;
    let sum = "The sum of 18 and 24 is 42.";
    let hobby = r#"profile_get_user_hobby{"name":"小明"} learning_add{"a":8,"b":9}"#;
    let mut all: Vec<_> = [
        ("chat-q1-stream-turn1", add, 36),
        ("chat-q1-stream-turn2", sum, 16),
        ("chat-q2-stream-turn1", r#"add{"a":3,"b":5} multiply{"a":12}"#, 51),
        ("chat-q2-stream-turn2", "The result of (3 + 5) x 12 is 48.", 19),
        ("chat-q3-stream-turn1", hobby, 63),
        ("chat-q3-stream-turn2", "小明喜欢篮球，另外请计算 8 加 9。", 35),
        ("messages-q1-stream-turn1", add, 36),
        ("messages-q1-stream-turn2", "The result of adding 18 and 24 is 42.", 17),
        ("responses-q1-stream-turn1", r#"add{"b":24,"a":18}"#, 36),
        ("responses-q1-stream-turn2", "The result of adding 18 and 24 is 42.", 17),
    ]
    .map(|(name, gist, tokens)| (format!("ollama/{name}.sse"), gist, tokens))
    .into();
    for api in APIS {
        let scenes = [
            ("final-answer", "The sum is 42.", 8),
            ("tool-call", r#"add{"a": 18, "b": 24}"#, 36),
            ("parallel-tool-call", r#"add{"a": 3, "b": 5} multiply{"a": 8, "b": 12}"#, 69),
            ("thinking", thinking, 40),
        ];
        let file = |scene| format!("llama-server/{}-{scene}.sse", api.name());
        all.extend(scenes.map(|(scene, gist, tokens)| (file(scene), gist, tokens)));
    }
    all
}

fn api_of(file: &str) -> Api {
    APIS.into_iter().find(|api| file.contains(&format!("/{}-", api.name()))).unwrap()
}

#[test]
fn recordings_decode_the_same_at_any_chunk_boundary() {
    for (name, expected, output_tokens) in recordings() {
        let api = api_of(&name);
        let stream = recording(&name);
        let whole = decode(api, stream.as_bytes(), usize::MAX).unwrap();
        assert_eq!(gist(&whole.0), expected, "{name}");
        assert_eq!(whole.0.usage.unwrap().output_tokens, output_tokens, "{name}");
        assert_eq!(whole.0.thinking.is_some(), name.contains("thinking"), "{name}");
        // Size 1 puts a boundary at every byte; the others vary what shares a chunk.
        for size in [1, 2, 3, 7, 64, 251, 1024] {
            assert_eq!(decode(api, stream.as_bytes(), size).unwrap(), whole, "{name} by {size}");
        }
    }
}

#[test]
fn a_stream_cut_anywhere_before_its_ending_fails() {
    for (name, ending) in [
        ("ollama/chat-q3-stream-turn1.sse", r#""finish_reason":"tool_calls""#),
        ("ollama/messages-q1-stream-turn1.sse", r#""stop_reason":"tool_use""#),
        ("llama-server/responses-tool-call.sse", r#""type":"response.completed""#),
    ] {
        let stream = recording(name);
        for end in 0..stream.find(ending).unwrap() {
            let cut = decode(api_of(name), &stream.as_bytes()[..end], usize::MAX);
            assert!(cut.is_err(), "{name} cut at {end}");
        }
    }
}

#[test]
fn a_reply_need_not_be_streamed_and_its_input_tokens_include_the_cached() {
    for api in APIS {
        let mut decoder = decoder(api);
        let reply = recording(&format!("llama-server/{}-tool-call-nostream.json", api.name()));
        decoder.whole(&reply, &mut drop).unwrap();
        let (message, state) = decoder.finish().unwrap();
        assert_eq!(gist(&message).replace(' ', ""), r#"add{"a":18,"b":24}"#);
        let usage = message.usage.unwrap();
        assert_eq!((usage.input_tokens, usage.output_tokens, state), (269, 36, None), "{api:?}");
    }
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
fn each_quirk_of_a_stream_gives_the_right_message() {
    let chat = |delta: Value, reason: &str| json!({ "choices": [{ "delta": delta, "finish_reason": reason }] });
    let calls = json!({ "tool_calls": [{ "function": { "name": "f", "arguments": "{\"a" } }] });
    let start =
        |block: Value| json!({ "type": "content_block_start", "index": 0, "content_block": block });
    let text = start(json!({ "type": "text", "text": "Hi" }));
    let stop =
        |reason: &str| json!({ "type": "message_delta", "delta": { "stop_reason": reason } });
    let end = |response: Value| json!({ "type": "response.completed", "response": response });
    let words = json!({ "type": "response.output_text.delta", "delta": "Hi" });
    let item = |index: u8, name: &str| {
        let item = json!({ "type": "function_call", "call_id": name, "name": name });
        json!({ "type": "response.output_item.added", "output_index": index, "item": item })
    };
    let piece = |index: u8, delta: &str| json!({ "type": "response.function_call_arguments.delta", "output_index": index, "delta": delta });
    let said = |part: Value| json!({ "output": [{ "type": "message", "content": [part] }] });
    let cut =
        json!({ "status": "incomplete", "incomplete_details": { "reason": "max_output_tokens" } });
    for (api, quirk, events, expected) in [
        (Api::Chat, "stop with cut calls", json!([chat(calls, "stop")]), "f{\"a|tool_calls"),
        (
            Api::Chat,
            "tool_calls with none",
            json!([chat(json!({ "content": "Hi", "tool_calls": [] }), "tool_calls")]),
            "Hi|stop",
        ),
        (Api::Chat, "a filter", json!([chat(json!(null), "content_filter")]), "|refusal"),
        (
            Api::Chat,
            "an empty old name",
            json!([chat(json!({ "reasoning_content": "", "reasoning": "Hm" }), "length")]),
            "Hm|length",
        ),
        (
            Api::Chat,
            "no counts",
            json!([chat(json!({}), "stop"), { "choices": [], "usage": {} }]),
            "|stop",
        ),
        (
            Api::Messages,
            "pings and news",
            json!([{ "type": "ping" }, text, { "type": "new" }, stop("end_turn")]),
            "Hi|stop",
        ),
        (
            Api::Messages,
            "no input deltas",
            json!([
                start(json!({ "type": "tool_use", "name": "f", "input": {} })),
                stop("end_turn")
            ]),
            "f{}|tool_calls",
        ),
        (Api::Messages, "out of tokens", json!([text, stop("max_tokens")]), "Hi|length"),
        (
            Api::Messages,
            "out of context",
            json!([text, stop("model_context_window_exceeded")]),
            "Hi|length",
        ),
        (Api::Messages, "a refusal", json!([text, stop("refusal")]), "Hi|refusal"),
        (
            Api::Responses,
            "an empty final list",
            json!([words, end(json!({ "output": [] }))]),
            "Hi|stop",
        ),
        (Api::Responses, "no deltas", json!([end(said(json!({ "text": "Hi" })))]), "Hi|stop"),
        (Api::Responses, "a refusal", json!([end(said(json!({ "refusal": "No" })))]), "No|stop"),
        (Api::Responses, "out of tokens", json!([words, end(cut)]), "Hi|length"),
        (
            Api::Responses,
            "interleaved",
            json!([item(0, "f"), item(1, "g"), piece(0, "{}"), piece(1, "[]"), end(json!({}))]),
            "f{} g[]|tool_calls",
        ),
    ] {
        let stream = format!(": keep-alive\n\n{}", sse(&events));
        let (message, _) = decode(api, stream.as_bytes(), 1).unwrap();
        let thinking = message.thinking.as_deref().unwrap_or_default();
        let reason = &message.finish_reason;
        let found = format!("{thinking}{}|{}", gist(&message), reason.as_deref().unwrap());
        assert_eq!((found.as_str(), message.usage), (expected, None), "{api:?}: {quirk}");
    }
}

#[test]
fn counts_are_cumulative_and_include_what_was_cached() {
    let usage = json!({ "input_tokens": 1, "cache_read_input_tokens": 20, "cache_creation_input_tokens": 300, "output_tokens": 2 });
    let events = json!([
        { "type": "message_start", "message": { "usage": usage } },
        { "type": "message_delta", "usage": { "input_tokens": null, "output_tokens": 7 } },
        { "type": "message_stop" },
    ]);
    let usage = decode(Api::Messages, sse(&events).as_bytes(), 9).unwrap().0.usage.unwrap();
    assert_eq!([usage.input_tokens, usage.cached_tokens, usage.output_tokens], [321, 20, 7]);
}
