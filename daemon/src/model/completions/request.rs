//! Builds a Chat Completions request. Schemas and arguments go in as the text they came in.

use serde_json::json;
use swb_protocol::{ChatMessage, Object, Role, ToolCall};

use super::State;
use crate::model::conversation::{
    Conversation, SentMessage, data_url, images_of, result_text, same_round,
};
use crate::model::provider::Provider;
use crate::model::{PDF, ToolSpec};

pub fn build(conversation: &Conversation) -> Object {
    let Conversation { model, provider, tools, .. } = conversation;
    let mut body = Object::default().with("messages", &messages(conversation));
    if model.stream {
        body.set("stream_options", &json!({ "include_usage": true }));
    }
    if !tools.is_empty() {
        body.set("tools", &tools.iter().copied().map(tool).collect::<Vec<_>>());
    }
    // OpenAI's reasoning models refuse the older name, and Mistral refuses the newer.
    let key = if *provider == Provider::OpenAi { "max_completion_tokens" } else { "max_tokens" };
    if let Some(cap) = &model.max_tokens {
        body.set(key, cap);
    }
    body
}

fn tool(spec: &ToolSpec) -> Object {
    let function = spec.introduced(Object::default()).with("parameters", &spec.parameters);
    Object::default().with("type", "function").with("function", &function)
}

fn messages(Conversation { system, turns, provider, .. }: &Conversation) -> Vec<Object> {
    let mut messages = Vec::new();
    if !system.is_empty() {
        messages.push(plain(Role::System, system));
    }
    for run in turns.chunk_by(same_round) {
        messages.extend(run.iter().map(|turn| {
            match turn.message.role {
                Role::System | Role::User => user(&turn.message),
                Role::Assistant => assistant(turn, *provider),
                Role::Tool => plain(Role::Tool, &result_text(&turn.message))
                    .with("tool_call_id", &turn.message.tool_call_id),
            }
        }));
        messages.extend(images_of(run).as_ref().map(user));
    }
    if *provider == Provider::Mistral {
        // It refuses a user's message straight after a result.
        for at in (1..messages.len()).rev() {
            let roles = [at - 1, at].map(|at| messages[at].read("role"));
            if roles == [Some(Role::Tool), Some(Role::User)] {
                messages.insert(at, plain(Role::Assistant, "I have the results."));
            }
        }
    }
    messages
}

fn plain(role: Role, text: &str) -> Object {
    Object::default().with("role", &role).with("content", text)
}

fn user(message: &ChatMessage) -> Object {
    if message.images.is_empty() {
        return plain(Role::User, &message.content);
    }
    let images = message.images.iter();
    let images =
        images.map(|it| match it.mime_type == PDF {
            true => json!({ "type": "file", "file": { "filename": "document.pdf", "file_data": data_url(it) } }),
            false => json!({ "type": "image_url", "image_url": { "url": data_url(it) } }),
        });
    let parts = [json!({ "type": "text", "text": message.content })].into_iter().chain(images);
    Object::default().with("role", "user").with("content", &parts.collect::<Vec<_>>())
}

fn assistant(SentMessage { message, native, signed }: &SentMessage, provider: Provider) -> Object {
    let mut state: State = native.and_then(|own| own.state.parse().ok()).unwrap_or_default();
    if !signed {
        // Reasoning in plain text suits any of the provider's models.
        state.message.retain(|key| matches!(key, "reasoning_content" | "reasoning"));
        state.calls.clear();
    }
    let mut reply = plain(Role::Assistant, &message.content);
    if message.content.trim().is_empty() {
        reply.set("content", &());
    }
    if state.message.read("reasoning") == Some("") {
        state.message.remove("reasoning");
    }
    if provider == Provider::DeepSeek {
        // It wants this member even on what another provider wrote.
        reply.set("reasoning_content", "");
    }
    reply.extend(state.message);
    let mut calls: Vec<_> = message.tool_calls.iter().map(call).collect();
    if let (Some(first), Provider::Gemini) = (calls.first_mut(), provider) {
        // Its own signature, if there is one, takes the place of this stand-in.
        let signature = json!({ "thought_signature": "skip_thought_signature_validator" });
        first.set("extra_content", &json!({ "google": signature }));
    }
    for (call, extra) in calls.iter_mut().zip(state.calls) {
        call.extend(extra);
    }
    if !calls.is_empty() {
        reply.set("tool_calls", &calls);
    }
    reply
}

fn call(call: &ToolCall) -> Object {
    let function = Object::default().with("name", &call.name).with("arguments", &call.arguments);
    Object::default().with("id", &call.id).with("type", "function").with("function", &function)
}
