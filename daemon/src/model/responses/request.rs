//! Builds a Responses request. The provider stores nothing, so reasoning travels encrypted.

use serde_json::{Value, json};
use swb_protocol::{ChatMessage, Json, Object, Role};

use crate::model::conversation::{
    Conversation, SentMessage, data_url, images_of, result_text, same_round,
};
use crate::model::layout::{Part, parts};
use crate::model::provider::Provider;
use crate::model::{PDF, ToolSpec};

pub fn build(conversation: &Conversation) -> Object {
    let Conversation { model, provider, system, tools, turns, .. } = conversation;
    // llama.cpp and others take text alone as a call's output.
    let rich_results = *provider == Provider::OpenAi;
    let mut input = Vec::new();
    for run in turns.chunk_by(same_round) {
        for turn in run {
            match turn.message.role {
                Role::System | Role::User => input.push(user(&turn.message)),
                Role::Assistant => input.extend(reply(turn)),
                Role::Tool => input.push(result(&turn.message, rich_results)),
            }
        }
        if !rich_results {
            input.extend(images_of(run).as_ref().map(user));
        }
    }
    let mut body = Object::default().with("input", &input).with("store", &false);
    if conversation.asks_for_encryption() {
        body.set("include", &["reasoning.encrypted_content"]);
    }
    if !system.is_empty() {
        body.set("instructions", system);
    }
    if !tools.is_empty() {
        body.set("tools", &tools.iter().copied().map(tool).collect::<Vec<_>>());
    }
    if let Some(cap) = &model.max_tokens {
        body.set("max_output_tokens", cap);
    }
    body
}

fn item(kind: &str) -> Object {
    Object::default().with("type", kind)
}

fn tool(spec: &ToolSpec) -> Object {
    spec.introduced(item("function"))
        .with("parameters", &spec.parameters)
        // Left out, it is taken as true where possible, which makes every argument required.
        .with("strict", &false)
}

fn content(text: &str, message: &ChatMessage) -> Vec<Value> {
    let images = message.images.iter();
    let images = images.map(|it| match it.mime_type == PDF {
        true => {
            json!({ "type": "input_file", "filename": "document.pdf", "file_data": data_url(it) })
        }
        false => json!({ "type": "input_image", "image_url": data_url(it), "detail": "auto" }),
    });
    [json!({ "type": "input_text", "text": text })].into_iter().chain(images).collect()
}

fn user(message: &ChatMessage) -> Json {
    item("message")
        .with("role", "user")
        .with("content", &content(&message.content, message))
        .to_json()
}

fn result(message: &ChatMessage, rich: bool) -> Json {
    let result = item("function_call_output").with("call_id", &message.tool_call_id);
    let text = result_text(message);
    match rich && !message.images.is_empty() {
        true => result.with("output", &content(&text, message)).to_json(),
        false => result.with("output", &text).to_json(),
    }
}

fn reply(turn: &SentMessage) -> Vec<Json> {
    let parts = parts(&turn.message, turn.native, turn.signed).into_iter();
    let items = parts.map(|part| match part {
        Part::Text(text, extra) => said(text, extra),
        Part::Call(call, extra) => extra
            .with("type", "function_call")
            .with("call_id", &call.id)
            .with("name", &call.name)
            .with("arguments", &call.arguments)
            .to_json(),
        Part::Verbatim(item) => item,
    });
    items.collect()
}

/// A message of the assistant's, with the provider's `extra` members.
pub(super) fn said(text: &str, extra: Object) -> Json {
    let content = [json!({ "type": "output_text", "text": text, "annotations": [] })];
    extra.with("type", "message").with("role", "assistant").with("content", &content).to_json()
}
