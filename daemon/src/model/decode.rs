//! What the decoders share. Any member of a reply may be missing or null, but a reply that never
//! says that it is complete is a failure, so half a tool call cannot run.

use std::ops::ControlFlow;

use swb_protocol::{ChatMessage, Json, Object, Usage};

use super::Delta;
use super::failure::Fault;

/// The message, and the provider's own state if it has any.
pub type Reply = (ChatMessage, Option<Json>);

pub trait Decode: Send {
    /// Takes the data of a stream's next event. It breaks at the last one.
    fn event(
        &mut self,
        data: &str,
        on_delta: &mut dyn FnMut(Delta),
    ) -> Result<ControlFlow<()>, Fault>;

    /// Takes a reply that was not streamed.
    fn whole(&mut self, body: &str, on_delta: &mut dyn FnMut(Delta)) -> Result<(), Fault>;

    fn is_complete(&self) -> bool;

    fn finish(self: Box<Self>) -> Result<Reply, Fault>;
}

/// Opens an event or a whole reply, unless it reports an error. `begun` is whether the server has
/// already shown itself to be a model's.
pub fn chunk(data: &str, begun: bool) -> Result<Object, Fault> {
    let chunk: Object = serde_json::from_str(data).map_err(|error| {
        if begun || error.is_eof() {
            Fault::Cut(format!("its JSON is broken ({error})"))
        } else {
            Fault::Foreign(data.into())
        }
    })?;
    let says_error = |key| chunk.read(key) == Some("error");
    let has_error = present(&chunk, "error").is_some_and(|it| !["{}", "\"\""].contains(&it.text()));
    if has_error || says_error("object") || says_error("type") {
        return Err(Fault::Reported(data.into()));
    }
    Ok(chunk)
}

pub fn unfinished(begun: bool) -> Fault {
    match begun {
        true => Fault::Cut("the stream ended before the message did".into()),
        false => Fault::Foreign(String::new()),
    }
}

pub fn present<'a>(object: &'a Object, key: &str) -> Option<&'a Json> {
    object.get(key).filter(|value| value.text() != "null")
}

/// The member `key` if it is a string. Skipping one that is not Unicode would change the reply.
pub fn string(object: &Object, key: &str) -> Result<Option<String>, Fault> {
    let quoted = object.get(key).filter(|value| value.text().starts_with('"'));
    quoted.map(Json::parse).transpose().map_err(|_| Fault::Cut(format!("its {key} is not Unicode")))
}

/// A call's arguments as text. Some builds of llama.cpp send the object itself.
pub fn arguments(call: &Object) -> Result<String, Fault> {
    let object = || present(call, "arguments").map(Json::to_string);
    Ok(string(call, "arguments")?.or_else(object).unwrap_or_default())
}

/// Servers that do not count tokens send zeros, or an empty object.
pub fn counted(usage: Usage) -> Option<Usage> {
    (usage != Usage::default()).then_some(usage)
}

pub fn reasoning_tokens(counts: &Object, details: &str) -> u64 {
    counts.read::<Object>(details).and_then(|it| it.read("reasoning_tokens")).unwrap_or_default()
}

/// OpenRouter gives a number, Perplexity an object, and DeepInfra an estimate.
pub fn cost(counts: &Object) -> Option<f64> {
    let itemised = || counts.read::<Object>("cost")?.read("total_cost");
    counts.read("cost").or_else(itemised).or_else(|| counts.read("estimated_cost"))
}
