//! Builds a Chat Completions request. Schemas and arguments go in as the text they came in.

use serde_json::json;
use swb_protocol::{ChatMessage, Json, Object, Result, Role, ToolCall};

use super::State;
use crate::model::exchange::{Outgoing, endpoint};
use crate::model::{Entry, Request, ToolSpec};
use crate::net;

pub fn build(&Request { model, history, tools }: &Request) -> Result<Outgoing> {
    let url = endpoint(model, "/chat/completions")?;
    let mut body = Object::default()
        .with("model", &model.model)
        .with("messages", &messages(history, &net::shown(&url)))
        .with("stream", &model.stream);
    if model.stream {
        body.set("stream_options", &json!({ "include_usage": true }));
    }
    if !tools.is_empty() {
        body.set("tools", &tools.iter().map(tool).collect::<Vec<_>>());
    }
    if let Some(temperature) = model.temperature {
        body.set("temperature", &temperature);
    }
    if let Some(cap) = model.max_tokens {
        body.set(cap_key(url.host_str().unwrap_or_default()), &cap);
    }
    for (key, value) in &model.extra_body {
        if value.is_null() {
            body.remove(key);
        } else {
            body.set(key, value);
        }
    }
    let bearer = model.api_key.iter().map(|key| format!("Bearer {}", key.expose()));
    let headers = bearer.map(|value| ("authorization".into(), value.into())).collect();
    Ok(Outgoing { url, headers, body: body.to_json().into_text() })
}

/// OpenAI's reasoning models refuse the older name, and Mistral refuses the newer.
fn cap_key(host: &str) -> &'static str {
    let openai = host.ends_with(".openai.com") || host.ends_with(".openai.azure.com");
    if openai { "max_completion_tokens" } else { "max_tokens" }
}

fn tool(spec: &ToolSpec) -> Object {
    // OpenAI refuses the whole request over one tool that leaves these out.
    let mut parameters = spec.parameters.members().with("type", "object");
    if !parameters.get("properties").is_some_and(Json::is_object) {
        parameters.set("properties", &Object::default());
    }
    let function = Object::default()
        .with("name", &spec.name)
        .with("description", spec.description.as_deref().unwrap_or_default())
        .with("parameters", &parameters);
    Object::default().with("type", "function").with("function", &function)
}

fn messages(history: &[Entry], endpoint: &str) -> Vec<Object> {
    let is_result = |entry: &Entry| entry.message.role == Role::Tool;
    let mut messages = Vec::new();
    for run in history.chunk_by(|a, b| is_result(a) && is_result(b)) {
        messages.extend(run.iter().map(|entry| message(entry, endpoint)));
        // A tool's message holds text alone, and nothing may come between the results of a round.
        let results = run.iter().filter(|entry| is_result(entry));
        let images: Vec<_> = results.flat_map(|entry| entry.message.images.clone()).collect();
        if !images.is_empty() {
            let caption = ChatMessage::new(Role::User, "The images in the tool results above:");
            messages.push(message(&ChatMessage { images, ..caption }.into(), endpoint));
        }
    }
    messages
}

fn message(Entry { message, native }: &Entry, endpoint: &str) -> Object {
    let plain = Object::default().with("role", &message.role).with("content", &message.content);
    match message.role {
        Role::User if !message.images.is_empty() => {
            let images = message.images.iter().map(|image| {
                let url = format!("data:{};base64,{}", image.mime_type, image.data);
                json!({ "type": "image_url", "image_url": { "url": url } })
            });
            let text = json!({ "type": "text", "text": message.content });
            plain.with("content", &[text].into_iter().chain(images).collect::<Vec<_>>())
        }
        Role::System | Role::User => plain,
        Role::Tool => {
            let result = plain.with("tool_call_id", &message.tool_call_id);
            // This API has no flag for a failure.
            match message.is_error {
                true => result.with("content", &format!("Error: {}", message.content)),
                false => result,
            }
        }
        Role::Assistant => {
            let own = native.as_ref().filter(|native| native.endpoint == endpoint);
            let state: State = own.and_then(|own| own.state.parse().ok()).unwrap_or_default();
            let mut reply = merged(plain, Some(&state.message));
            if !message.tool_calls.is_empty() {
                let calls = message.tool_calls.iter().enumerate();
                let calls = calls.map(|(at, made)| merged(call(made), state.calls.get(at)));
                reply.set("tool_calls", &calls.collect::<Vec<_>>());
            }
            reply
        }
    }
}

fn call(call: &ToolCall) -> Object {
    // Servers that parse the history refuse all of it over one call's broken arguments.
    let sound = Json::from_text(call.arguments.as_str()).is_ok_and(|json| json.is_object());
    let arguments = if sound { &call.arguments } else { "{}" };
    Object::default()
        .with("id", &call.id)
        .with("type", "function")
        .with("function", &json!({ "name": call.name, "arguments": arguments }))
}

fn merged(mut object: Object, extra: Option<&Object>) -> Object {
    for (key, value) in extra.into_iter().flat_map(Object::iter) {
        object.set(key, value);
    }
    object
}
