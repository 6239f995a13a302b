//! The size of a model's context, and whether a provider has cut a prompt to fit it in silence.

use std::time::Duration;

use reqwest::Method;
use serde_json::Value;
use swb_protocol::Usage;

use super::conversation::Conversation;
use super::exchange::{endpoint, request, send, text};
use crate::config::Model;
use crate::net::Network;

const LIST_WAIT: Duration = Duration::from_secs(3);
/// Where OpenRouter, vLLM, Groq, Anthropic, Mistral and llama.cpp give it in their lists.
#[rustfmt::skip]
const PLACES: [&str; 6] = [
    "/context_length", "/max_model_len", "/context_window", "/max_input_tokens",
    "/max_context_length", "/meta/n_ctx",
];
const SMALLEST: u32 = 2048;
/// A lower count is a stand-in from a server that does not count.
const LEAST_REAL_COUNT: u64 = 128;

/// A model's base URL, its name there, and its entry's own window, an edit of which starts afresh.
pub type Key = (String, String, Option<u32>);

pub fn key(model: &Model) -> Key {
    (model.base_url.clone(), model.model.clone(), model.context_window)
}

/// The window that the provider's list of models gives, if it has both.
pub async fn listed(network: &Network, model: &Model) -> Option<u32> {
    let asked =
        request(network, model, Method::GET, &endpoint(model, "/models").ok()?).await.ok()?;
    let body = tokio::time::timeout(LIST_WAIT, async { text(send(asked).await?).await });
    let body: Value = serde_json::from_str(&body.await.ok()?.ok()?).ok()?;
    let served = body["data"].as_array()?;
    // llama.cpp serves its one model under any name.
    let only = served.first().filter(|it| served.len() == 1 && it["meta"].is_object());
    let entry = served.iter().find(|it| it["id"] == model.model).or(only)?;
    let tokens = PLACES.iter().find_map(|place| entry.pointer(place)?.as_u64())?;
    u32::try_from(tokens).ok().filter(|tokens| *tokens >= 512)
}

/// The window that the provider seems to have, if it has counted fewer tokens than it must have
/// been sent.
pub fn of_cut_prompt(sent: &Conversation, usage: Usage) -> Option<u32> {
    let counted = u32::try_from(usage.input_tokens)
        .ok()
        .filter(|_| usage.input_tokens >= LEAST_REAL_COUNT)?;
    let messages = || sent.turns.iter().map(|turn| &*turn.message);
    let texts = || {
        let calls = messages().flat_map(|it| &it.tool_calls).map(|call| &call.arguments);
        let tools = sent.tools.iter().flat_map(|it| it.description.iter().chain([&it.name]));
        messages().map(|it| &it.content).chain(calls).chain(tools).chain([&sent.system])
    };
    // Providers render schemas in shorter forms, so their words do not count towards the fewest.
    let schemas = sent.tools.iter().map(|tool| tool.parameters.text().len());
    let bytes: usize = texts().map(String::len).chain(schemas).sum();
    if bytes / 2 < counted.max(SMALLEST) as usize {
        return None;
    }
    let is_stated = sent.model.context_window.is_some_and(|window| window > counted + 1);
    // A prompt that was cut fills the window, which is a power of two, to the brim.
    let is_full = counted >= SMALLEST - 1
        && counted.next_power_of_two() - counted <= 1
        && bytes / if is_stated { 5 } else { 4 } > counted as usize;
    let own_replies =
        messages().filter(|it| it.model.as_ref().is_some_and(|it| **it == *sent.model.name));
    let earlier = own_replies.filter_map(|it| u32::try_from(it.usage?.input_tokens).ok()).max();
    // A count also falls with a provider that leaves out what it has cached.
    let may_be_cached = is_stated && earlier.is_some_and(|earlier| earlier > counted);
    let fewest: usize = texts().map(|text| fewest_tokens(text)).sum();
    let is_short = fewest > (counted + counted / 8).max(SMALLEST * 3 / 4) as usize;
    let most_read = earlier.filter(|_| !is_full).unwrap_or(0).max(counted).max(SMALLEST);
    (is_full || is_short && !may_be_cached).then(|| most_read.checked_next_power_of_two())?
}

/// No tokenizer joins two words, or more than a few characters of a script that has no spaces.
fn fewest_tokens(text: &str) -> usize {
    let words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.map(|word| word.len().div_ceil(12)).sum()
}
