//! What the tests of this layer share.

mod decoding;
mod exchanges;
mod requests;
mod schemas;

use serde_json::{Value, json};
use swb_protocol::{Role, ToolCall};

use super::decode::Reply;
use super::failure::Fault;
use super::lessons::Omit;
use super::*;
use crate::net;

const KEY: &str = "sk-very-secret";
const APIS: [Api; 3] = Api::ALL;
/// Only ever the address in a request that is built and not sent.
const ELSEWHERE: &str = "http://one.invalid/v1";

fn model(api: Api, base_url: &str) -> Model {
    Model {
        name: "local".into(),
        api,
        base_url: base_url.into(),
        model: "m".into(),
        api_key: Some(KEY.into()),
        temperature: None,
        max_tokens: None,
        context_window: None,
        system_prompt: None,
        stream: true,
        headers: Vec::new(),
        tls: Default::default(),
        ca_bundles: Vec::new(),
        extra_body: Default::default(),
    }
}

fn recording(name: &str) -> String {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/model-streams");
    std::fs::read_to_string(format!("{folder}/{name}")).unwrap()
}

fn prepared<'a>(request: &Request<'a>, omit: Omit) -> Conversation<'a> {
    let url = exchange::endpoint(request.model, path(request.model.api)).unwrap();
    Conversation::new(request, &url, &Lessons { omit, ..Lessons::default() }, &[])
}

fn body(model: &Model, history: &[ModelMessage], tools: &[ToolSpec]) -> Value {
    let (body, _) =
        open(&prepared(&Request { model, history, tools }, Omit::default()), &Lessons::default());
    serde_json::from_str(&body).unwrap()
}

/// Also checks that the deltas add up to the message.
fn decode(api: Api, stream: &[u8], chunk_size: usize) -> Result<Reply, Fault> {
    let mut decoder = decoder(api);
    let mut text = String::new();
    let mut thinking = String::new();
    for data in net::replay(stream, chunk_size, usize::MAX) {
        let _ = decoder.event(&data?, &mut |delta| match delta {
            Delta::Text(piece) => text += &piece,
            Delta::Thinking(piece) => thinking += &piece,
            Delta::Retrying { .. } | Delta::SetAside { .. } | Delta::LeftOut { .. } => {
                unreachable!()
            }
        })?;
    }
    decoder.finish().inspect(|(message, _)| {
        assert_eq!(message.content, text);
        assert_eq!(message.thinking.clone().unwrap_or_default(), thinking);
    })
}

fn sse(events: &Value) -> String {
    events.as_array().unwrap().iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn decode_deltas(deltas: impl IntoIterator<Item = Value>) -> Reply {
    let events = deltas.into_iter().map(|delta| json!({ "choices": [{ "delta": delta }] }));
    decode(Api::Chat, (sse(&events.collect()) + "data: [DONE]").as_bytes(), usize::MAX).unwrap()
}

fn say(role: Role, text: &str) -> ModelMessage {
    ChatMessage::new(role, text).into()
}

fn call(id: &str, name: &str, arguments: &str) -> ToolCall {
    ToolCall {
        id: id.into(),
        name: name.into(),
        arguments: arguments.into(),
        ..ToolCall::default()
    }
}

fn tool(name: &str, schema: &Value) -> ToolSpec {
    ToolSpec { name: name.into(), description: None, parameters: Json::of(schema) }
}
