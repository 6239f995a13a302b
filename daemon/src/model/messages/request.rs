//! Builds a Messages request, marked so that the provider caches the tools, the system text and
//! the history.

use serde_json::json;
use swb_protocol::{ChatMessage, Json, Object, Role};

use crate::model::conversation::{Conversation, SentMessage};
use crate::model::layout::{Part, parts};
use crate::model::provider::Provider;
use crate::model::{PDF, ToolSpec};

pub fn build(conversation: &Conversation) -> Object {
    let Conversation { system, tools, turns, .. } = conversation;
    let mut body = Object::default().with("max_tokens", &max_tokens(conversation));
    if !tools.is_empty() {
        body.set("tools", &cached(tools.iter().copied().map(tool).collect()));
    }
    if !system.is_empty() {
        body.set("system", &cached(vec![text(system)]));
    }
    // Results belong to the user, and so open the message that follows their calls.
    let is_reply = |turn: &SentMessage| turn.message.role == Role::Assistant;
    let runs: Vec<_> = turns.chunk_by(|a, b| is_reply(a) == is_reply(b)).collect();
    let messages = runs.iter().enumerate().map(|(at, run)| {
        if is_reply(&run[0]) {
            return message("assistant", &run.iter().flat_map(reply).collect::<Vec<_>>());
        }
        let blocks = run.iter().flat_map(|turn| input(&turn.message)).collect();
        // The mark before the last finds the previous request's entry, however long the round was.
        message("user", &if runs.len() - at <= 3 { cached(blocks) } else { blocks })
    });
    body.with("messages", &messages.collect::<Vec<_>>())
}

/// The API has no default, and thinking counts towards it.
pub fn max_tokens(Conversation { model, provider, output_cap, .. }: &Conversation) -> u32 {
    let usual = if *provider == Provider::Anthropic && model.stream { 32_000 } else { 8192 };
    let room = model.context_window.map_or(usual, |window| window.div_ceil(4));
    model.max_tokens.unwrap_or(output_cap.unwrap_or(usual).min(room))
}

fn cached(mut blocks: Vec<Object>) -> Vec<Object> {
    if let Some(last) = blocks.last_mut() {
        last.set("cache_control", &json!({ "type": "ephemeral" }));
    }
    blocks
}

fn tool(spec: &ToolSpec) -> Object {
    spec.introduced(Object::default()).with("input_schema", &spec.parameters)
}

fn message(role: &str, blocks: &[impl serde::Serialize]) -> Object {
    Object::default().with("role", role).with("content", blocks)
}

fn block(kind: &str) -> Object {
    Object::default().with("type", kind)
}

fn text(text: &str) -> Object {
    block("text").with("text", text)
}

fn input(message: &ChatMessage) -> Vec<Object> {
    let images = message.images.iter().map(|image| {
        let source = block("base64").with("media_type", &image.mime_type).with("data", &image.data);
        block(if image.mime_type == PDF { "document" } else { "image" }).with("source", &source)
    });
    let blocks = || [text(&message.content)].into_iter().chain(images).collect::<Vec<_>>();
    if message.role != Role::Tool {
        return blocks();
    }
    let mut result = block("tool_result").with("tool_use_id", &message.tool_call_id);
    match message.images.is_empty() {
        true => result.set("content", &message.content),
        false => result.set("content", &blocks()),
    }
    if message.is_error {
        result.set("is_error", &true);
    }
    vec![result]
}

fn reply(turn: &SentMessage) -> Vec<Json> {
    let parts = parts(&turn.message, turn.native, turn.signed).into_iter();
    let blocks = parts.map(|part| match part {
        Part::Text(words, _) => text(words).to_json(),
        Part::Call(call, _) => {
            let input = Json::from_text(call.arguments.as_str()).unwrap_or_default();
            block("tool_use")
                .with("id", &call.id)
                .with("name", &call.name)
                .with("input", &input)
                .to_json()
        }
        Part::Verbatim(block) => block,
    });
    blocks.collect()
}
