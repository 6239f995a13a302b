//! Talks to model APIs: a conversation goes in, and the assistant's next message comes out.
//!
//! Each API is a pure request builder and a pure decoder; `exchange` does the I/O for all of
//! them. Nothing here knows of MCP.

mod completions;
mod exchange;
mod failure;

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use swb_protocol::{ChatMessage, ErrorKind, Json, Result};

use crate::config::{Api, Model};
use crate::net::Network;

/// The longest tool name that every provider accepts.
pub const MAX_TOOL_NAME: usize = 64;

pub struct Request<'a> {
    pub model: &'a Model,
    /// Each tool call in it is followed by its result.
    pub history: &'a [Entry],
    pub tools: &'a [ToolSpec],
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub message: ChatMessage,
    pub native: Option<Native>,
}

/// What a provider sent beside the neutral message, such as reasoning and signatures. It goes
/// back unchanged, and to that provider alone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// The endpoint that it came from, which also tells the API.
    pub endpoint: String,
    pub state: Json,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: Option<String>,
    /// The JSON Schema of the arguments.
    pub parameters: Json,
}

/// The next piece of a reply.
#[derive(Debug, PartialEq)]
pub enum Delta {
    Text(String),
    Thinking(String),
    /// The request failed before anything was shown, and is sent again after `wait`.
    Retrying { reason: String, wait: Duration },
}

/// `tool` with its schema adapted for the model's API and host, or why it is unusable there.
pub fn fit(_model: &Model, tool: ToolSpec) -> Result<ToolSpec, String> {
    Ok(tool)
}

/// The most tools that one request may offer.
pub fn max_tools(_model: &Model) -> usize {
    128
}

/// The assistant's next message. Its calls have ids that no other call in the history has.
pub async fn complete(
    network: &Network,
    request: &Request<'_>,
    on_delta: &mut (dyn FnMut(Delta) + Send),
) -> Result<Entry> {
    let model = request.model;
    let mut entry = match model.api {
        Api::Chat => {
            let (outgoing, decoder) =
                (completions::build(request)?, completions::Decoder::default());
            exchange::run(network, model, outgoing, decoder, on_delta).await?
        }
        Api::Responses | Api::Messages => {
            return Err(ErrorKind::Config
                .error(format!("model {:?} uses an API that this release lacks", model.name))
                .hint(r#"Set its "api" to "chat", with the provider's OpenAI-compatible URL."#));
        }
    };
    make_ids_unique(&mut entry.message, request.history);
    Ok(entry)
}

impl From<ChatMessage> for Entry {
    fn from(message: ChatMessage) -> Self {
        Self { message, native: None }
    }
}

/// Gemini may send no id, and some servers count from zero in every reply.
fn make_ids_unique(message: &mut ChatMessage, history: &[Entry]) {
    let earlier = history.iter().flat_map(|entry| &entry.message.tool_calls);
    let mut taken: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
    let mut serial = taken.len();
    for call in &mut message.tool_calls {
        while call.id.is_empty() || !taken.insert(call.id.clone()) {
            serial += 1;
            // Mistral accepts only nine letters and digits.
            call.id = format!("call{serial:05}");
        }
    }
}

#[cfg(test)]
mod tests;
