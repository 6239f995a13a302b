//! Talks to model APIs: a conversation goes in, and the assistant's next message comes out.
//!
//! Each API is a pure request builder and a pure decoder; `exchange` does the I/O for all of
//! them. Only what an endpoint has refused is remembered, and nothing here knows of MCP.

mod attachments;
mod attempt;
mod binding;
mod check;
mod complaint;
mod completions;
mod conversation;
mod decode;
mod exchange;
mod failure;
mod keys;
mod layout;
mod lessons;
mod messages;
mod provider;
mod responses;
mod retry;
mod retry_headers;
mod schema;
mod stop;
mod think_tags;
mod window;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use swb_protocol::{ChatMessage, Error, ErrorKind, Image, Json, Object, Result, Role};

use self::attempt::{Attempt, OwnedRequest};
pub use self::check::list;
use self::conversation::Conversation;
use self::decode::Decode;
pub use self::keys::Aliases;
use self::lessons::Lessons;
use self::retry::{Retries, Sent};
pub use self::schema::fit;
pub use self::stop::Ending;
use crate::config::{Api, Model};
use crate::net::Network;

/// The longest tool name that every provider accepts.
pub const MAX_TOOL_NAME: usize = 64;
pub const PDF: &str = "application/pdf";

/// The way to every model. Clones share the connections, and what each endpoint has refused.
#[derive(Clone)]
pub struct ModelClient {
    network: Network,
    /// By the endpoint, and the provider's name for the model.
    lessons: Arc<Mutex<HashMap<(String, String), Lessons>>>,
    /// What is known of each model's context.
    windows: Arc<Mutex<HashMap<window::Key, Option<u32>>>>,
}

struct Request<'a> {
    pub model: &'a Model,
    /// Each tool call in it is followed by its result. It may have been made on any API.
    pub history: &'a [ModelMessage],
    /// As [`fit`] gave them.
    pub tools: &'a [ToolSpec],
}

/// One message of a conversation.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelMessage {
    pub message: ChatMessage,
    pub native: Option<Native>,
}

/// What a provider sent beside the neutral message, such as reasoning and signatures. It goes
/// back unchanged, and to that provider alone.
///
/// This is a stored format: members may be added, with defaults, and never changed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Native {
    /// The endpoint that it came from, which also tells the API.
    endpoint: String,
    /// The provider's name for the model that made it.
    model: String,
    /// A hash of all that came before it, on an API that binds thinking to that.
    #[serde(skip_serializing_if = "Option::is_none")]
    binding: Option<String>,
    /// The provider had refused the earlier thinking, which is therefore never sent again.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    restart: bool,
    /// The ids of the attachments that the provider refused, which are not sent to it again.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    left_out: Vec<String>,
    /// A `completions::State`, a list of `layout::Piece`, or null.
    state: Json,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ToolSpec {
    pub name: String,
    pub description: Option<String>,
    /// The JSON Schema of the arguments.
    pub parameters: Json,
}

impl ToolSpec {
    /// `entry` with this tool's name, and its description unless that is blank.
    fn introduced(&self, entry: Object) -> Object {
        let entry = entry.with("name", &self.name);
        match self.description.as_ref().filter(|text| !text.trim().is_empty()) {
            Some(text) => entry.with("description", text),
            None => entry,
        }
    }
}

/// The next piece of a reply.
#[derive(Debug, PartialEq)]
pub enum Delta {
    Text(String),
    Thinking(String),
    /// The provider refuses this tool, so it was not offered.
    SetAside {
        tool: String,
        reason: String,
    },
    /// The provider refuses an image or a PDF, so it was not sent.
    LeftOut {
        reason: String,
    },
    /// The request failed before any text was shown, and is sent again after `wait`.
    Retrying {
        reason: String,
        wait: Duration,
    },
}

impl ModelClient {
    pub fn new(network: Network) -> Self {
        Self { network, lessons: Arc::default(), windows: Arc::default() }
    }

    /// The model's context in tokens: the least of what its entry says and what its provider has
    /// shown. The provider's list is asked once, for an entry that says nothing.
    pub async fn window(&self, model: &Model) -> Option<u32> {
        let key = window::key(model);
        if model.context_window.is_none() && !self.windows.lock().contains_key(&key) {
            let listed = Box::pin(window::listed(&self.network, model)).await;
            self.windows.lock().entry(key.clone()).or_insert(listed);
        }
        let learned = self.windows.lock().get(&key).copied().flatten();
        model.context_window.into_iter().chain(learned).min()
    }

    /// The assistant's next message. Its calls have ids that no other call in the history has.
    /// The history is shared with a worker, since a copy would cost as much as the chat is long.
    ///
    /// The error's kind is `Limit` exactly when the request overflows the model's context.
    pub async fn complete(
        &self,
        model: &Model,
        history: &Arc<Vec<ModelMessage>>,
        tools: &[ToolSpec],
        on_delta: &mut (dyn FnMut(Delta) + Send),
    ) -> Result<ModelMessage> {
        let url = exchange::endpoint(model, path(model.api))?;
        let key = (url.to_string(), model.model.clone());
        let mut retries = Retries::new(self.lessons.lock().get(&key).cloned().unwrap_or_default());
        let mut last_refusal = String::new();
        let owned = OwnedRequest::new(model, history, tools, url.clone());
        loop {
            let attempt = Attempt {
                request: Arc::clone(&owned),
                lessons: retries.lessons.clone(),
                left_out: retries.attachments.left_out.clone(),
            };
            let (body, mut decoder) =
                attempt.with_conversation(|sent, attempt| open(&sent, &attempt.lessons)).await;
            let body = bytes::Bytes::from(body);
            let post = exchange::request(&self.network, model, Method::POST, &url).await?;
            let mut has_shown_text = false;
            let mut show = |delta| {
                has_shown_text |= matches!(delta, Delta::Text(_));
                on_delta(delta);
            };
            let mut sorter = think_tags::Sorter::default();
            let mut sort = |delta| match delta {
                Delta::Text(piece) => sorter.push(&piece, &mut show),
                other => show(other),
            };
            let read =
                exchange::run(post.body(body.clone()), model.stream, &mut *decoder, &mut sort);
            let fault = match read.await.and_then(|()| decoder.finish()) {
                Ok((mut message, state)) => {
                    sorter.finish(&mut show);
                    let usage = message.usage.unwrap_or_default();
                    let conclude = move |sent: Conversation, attempt: &Attempt| {
                        (window::of_cut_prompt(&sent, usage), sent.native(state, &attempt.left_out))
                    };
                    let (cut_to, native) = attempt.with_conversation(conclude).await;
                    if let Some(window) = cut_to {
                        return Err(self.cut_prompt(model, window, usage.input_tokens));
                    }
                    think_tags::separate(&mut message);
                    if !attempt.left_out.is_empty() {
                        on_delta(Delta::LeftOut { reason: last_refusal });
                    }
                    make_ids_unique(&mut message, history);
                    let refused = retries.lessons.tools.iter();
                    for (tool, reason) in refused.filter(|(tool, _)| tools.contains(tool)) {
                        on_delta(Delta::SetAside {
                            tool: tool.name.clone(),
                            reason: reason.clone(),
                        });
                    }
                    self.lessons.lock().insert(key, retries.lessons.lasting());
                    return Ok(ModelMessage { message, native });
                }
                Err(fault) => fault,
            };
            if fault.complaint().is_some_and(|complaint| complaint.is_filtered()) {
                let words = fault.quoted(model);
                let (finish_reason, finish_detail) = (Some("refusal".into()), Some(words));
                return Ok(ChatMessage {
                    finish_reason,
                    finish_detail,
                    ..ChatMessage::new(Role::Assistant, "")
                }
                .into());
            }
            if fault.certificate().is_some() {
                self.network.reload_certificates();
            }
            let judge = move |conversation: Conversation, attempt: &Attempt| {
                let sent = Sent { conversation: &conversation, body: &body };
                let retry = retries.after(&fault, &attempt.request.url, &sent, SystemTime::now());
                (retries, fault, retry)
            };
            let (fault, retry);
            (retries, fault, retry) = attempt.with_conversation(judge).await;
            if retries.attachments.left_out != attempt.left_out {
                last_refusal = fault.quoted(model);
            }
            let error = fault.explain(model, &url);
            let Some(retry) = retry.filter(|_| !has_shown_text) else { return Err(error) };
            let reason = match retry.without {
                Some(part) => format!("model {:?} refused {part}", model.name),
                None => error.message,
            };
            on_delta(Delta::Retrying { reason, wait: retry.wait });
            tokio::time::sleep(retry.wait).await;
        }
    }

    /// The error, as for an overflow, for a provider that has cut the prompt. Ollama does that
    /// without a word.
    fn cut_prompt(&self, model: &Model, window: u32, tokens_read: u64) -> Error {
        self.windows.lock().insert(window::key(model), Some(window));
        ErrorKind::Limit.error(format!(
            "the context of model {:?} is full: it read only {tokens_read} tokens, and cut the rest",
            model.name
        ))
    }
}

/// The most tools that one request may offer. OpenAI's limit serves for all who imitate it.
pub fn max_tools(model: &Model) -> usize {
    match model.api {
        Api::Chat | Api::Responses => 128,
        Api::Messages => 512,
    }
}

pub fn decoder(api: Api) -> Box<dyn Decode> {
    match api {
        Api::Chat => Box::<completions::Decoder>::default(),
        Api::Responses => Box::<responses::Decoder>::default(),
        Api::Messages => Box::<messages::Decoder>::default(),
    }
}

impl ModelMessage {
    /// Whether the provider refused this attachment, so that the reply was made without it.
    pub fn was_made_without(&self, attachment: &Image) -> bool {
        self.native
            .as_ref()
            .is_some_and(|it| it.left_out.contains(&conversation::attachment_id(attachment)))
    }
}

impl From<ChatMessage> for ModelMessage {
    fn from(message: ChatMessage) -> Self {
        Self { message, native: None }
    }
}

fn path(api: Api) -> &'static str {
    match api {
        Api::Chat => "/chat/completions",
        Api::Responses => "/responses",
        Api::Messages => "/messages",
    }
}

/// The body of the request, and the decoder for its reply.
fn open(conversation: &Conversation, lessons: &Lessons) -> (String, Box<dyn Decode>) {
    let model = conversation.model;
    let mut body = match model.api {
        Api::Chat => completions::build(conversation),
        Api::Responses => responses::build(conversation),
        Api::Messages => messages::build(conversation),
    };
    lessons.apply_to(&mut body);
    body.set("model", &model.model);
    body.set("stream", &model.stream);
    if let Some(temperature) = &model.temperature {
        body.set("temperature", temperature);
    }
    for (key, value) in &model.extra_body {
        if value.is_null() {
            body.remove(key);
        } else {
            body.set(key, value);
        }
    }
    if conversation.omit.sampling {
        body.retain(|key| !conversation::SAMPLING.contains(&key));
    }
    (body.to_json().into_text(), decoder(model.api))
}

/// Gemini may send no id, and some servers count from zero in every reply.
fn make_ids_unique(message: &mut ChatMessage, history: &[ModelMessage]) {
    if message.tool_calls.is_empty() {
        return;
    }
    let earlier = history.iter().flat_map(|entry| &entry.message.tool_calls);
    let mut taken: HashSet<String> = earlier.map(|call| call.id.clone()).collect();
    let mut serial = taken.len();
    for call in &mut message.tool_calls {
        while call.id.is_empty() || !taken.insert(call.id.clone()) {
            serial += 1;
            call.id = format!("call{serial:05}");
        }
    }
}

#[cfg(test)]
mod tests;
