//! Puts a history from any API into a form that every API accepts: one system text, then messages
//! that begin and end on the user's side, with no blank text, broken arguments or unfit call id.
//!
//! Adding to a history never changes the form of what precedes its last reply, so providers'
//! caches and signatures keep matching.

use std::borrow::Cow;

use ring::digest::{SHA256, digest};
use swb_protocol::{ChatMessage, Image, Json, Role};
use url::Url;

use super::binding::BindingHasher;
use super::lessons::{Lessons, Omit};
use super::provider::Provider;
use super::{Ending, ModelMessage, Native, PDF, Request, ToolSpec};
use crate::config::files::disk::hashed_file_name;
use crate::config::{Api, Model};
use crate::net;

/// The settings that reasoning models refuse.
pub const SAMPLING: [&str; 3] = ["temperature", "top_p", "top_k"];

pub struct Conversation<'a> {
    pub model: &'a Model,
    pub provider: Provider,
    pub omit: Omit,
    pub output_cap: Option<u32>,
    pub system: String,
    pub turns: Vec<SentMessage<'a>>,
    /// In the order given, except where the API caches them by prefix on request.
    pub tools: Vec<&'a ToolSpec>,
    endpoint: String,
    /// The ids of the attachments that this model has refused, in this request or an earlier one.
    refused: Vec<&'a String>,
    /// What the reply will be bound to.
    binding: Option<String>,
}

pub struct SentMessage<'a> {
    pub message: Cow<'a, ChatMessage>,
    /// Its state, if that came from this endpoint.
    pub native: Option<&'a Native>,
    /// Whether the signed or encrypted part of that state is good for this request.
    pub signed: bool,
}

impl<'a> Conversation<'a> {
    pub(super) fn new(
        &Request { model, history, tools }: &Request<'a>,
        url: &Url,
        lessons: &Lessons,
        left_out: &'a [String],
    ) -> Self {
        let endpoint = net::without_user_or_query(url);
        let natives = history.iter().filter_map(|entry| entry.native.as_ref());
        let own = natives.filter(|it| it.endpoint == endpoint && it.model == model.model);
        let is_refused = |tool: &ToolSpec| lessons.tools.iter().any(|(refused, _)| refused == tool);
        let system = history.iter().map(|entry| &entry.message);
        let system = system.filter(|it| it.role == Role::System && !is_blank(&it.content));
        let mut conversation = Self {
            model,
            provider: Provider::of(model),
            omit: lessons.omit,
            output_cap: lessons.output_cap,
            system: system.map(|it| it.content.as_str()).collect::<Vec<_>>().join("\n\n"),
            turns: Vec::with_capacity(history.len()),
            tools: tools.iter().filter(|tool| !is_refused(tool)).collect(),
            refused: own.flat_map(|it| &it.left_out).chain(left_out).collect(),
            endpoint,
            binding: None,
        };
        for entry in history.iter() {
            conversation.push(entry);
        }
        conversation.give_the_floor();
        if model.api == Api::Messages {
            conversation.tools.sort_by_key(|tool| &tool.name);
        }
        conversation.drop_stale_thinking();
        conversation
    }

    /// Which of the parts that could be left out are in the request.
    pub fn carried(&self) -> Omit {
        let extra = |key: &&str| self.model.extra_body.contains_key(*key);
        let sampling = self.model.temperature.is_some() || SAMPLING.iter().any(extra);
        Omit {
            thinking: self.turns.iter().any(|turn| turn.signed),
            encryption: self.asks_for_encryption(),
            sampling: sampling && !self.omit.sampling,
            breaks: self
                .turns
                .windows(2)
                .any(|two| two.iter().all(|it| it.message.role == Role::User)),
        }
    }

    /// Models without reasoning refuse the wish. The known ones are spared the failed request.
    pub fn asks_for_encryption(&self) -> bool {
        let is_plain = ["gpt-3", "gpt-4"].iter().any(|family| self.model.model.starts_with(family));
        self.model.api == Api::Responses && !is_plain && !self.omit.encryption
    }

    /// What is kept beside the reply, whose decoder gave `state`.
    pub fn native(self, state: Option<Json>, left_out: &[String]) -> Option<Native> {
        (state.is_some() || self.omit.thinking || !left_out.is_empty()).then(|| Native {
            left_out: left_out.to_vec(),
            endpoint: self.endpoint,
            model: self.model.model.clone(),
            binding: self.binding,
            restart: self.omit.thinking,
            state: state.unwrap_or_default(),
        })
    }

    fn push(&mut self, ModelMessage { message, native }: &'a ModelMessage) {
        let says_nothing = is_blank(&message.content) && message.tool_calls.is_empty();
        match message.role {
            Role::System => return,
            Role::Assistant if says_nothing && !self.resumes(message, native.as_ref()) => return,
            Role::Assistant => self.give_the_floor(),
            Role::User | Role::Tool => {}
        }
        let message = self.repaired(message);
        match self.turns.last_mut().map(|turn| &mut turn.message) {
            Some(last)
                if self.omit.breaks && last.role == Role::User && message.role == Role::User =>
            {
                let last = last.to_mut();
                last.content.extend(["\n\n", &message.content]);
                last.images.extend_from_slice(&message.images);
            }
            _ => {
                let native = native.as_ref().filter(|native| native.endpoint == self.endpoint);
                self.turns.push(SentMessage { message, native, signed: false });
            }
        }
    }

    /// Whether this reply was paused here, and so goes back as it is for the provider to go on.
    fn resumes(&self, reply: &ChatMessage, native: Option<&Native>) -> bool {
        let is_from_here = native.is_some_and(|native| native.endpoint == self.endpoint);
        let has_content = is_from_here || !is_blank(&reply.content);
        self.model.api == Api::Messages && Ending::of(reply) == Ending::Paused && has_content
    }

    /// Makes sure that the assistant has something to answer.
    fn give_the_floor(&mut self) {
        let has_ended = |turn: &SentMessage| {
            turn.message.role == Role::Assistant && !self.resumes(&turn.message, turn.native)
        };
        if self.turns.last().is_none_or(has_ended) {
            let message = Cow::Owned(ChatMessage::new(Role::User, "Continue."));
            self.turns.push(SentMessage { message, native: None, signed: false });
        }
    }

    fn repaired(&self, original: &'a ChatMessage) -> Cow<'a, ChatMessage> {
        let mut message = Cow::Borrowed(original);
        // From here on a PDF is among the images, and each API's request tells it by its type.
        if !original.documents.is_empty() || !original.images.is_empty() && !self.refused.is_empty()
        {
            let ChatMessage { content, images, documents, .. } = message.to_mut();
            images.append(documents);
            let refused = images.extract_if(.., |it| self.refused.contains(&&attachment_id(it)));
            content.extend(refused.map(|image| placeholder(&image)));
        }
        if original.role != Role::Assistant && is_blank(&message.content) {
            let text = if message.images.is_empty() { "(empty)" } else { "(image)" };
            message.to_mut().content = text.into();
        }
        if let Some(id) = original.tool_call_id.as_deref().and_then(|id| self.other_id(id)) {
            message.to_mut().tool_call_id = Some(id);
        }
        for (at, call) in original.tool_calls.iter().enumerate() {
            if let Some(id) = self.other_id(&call.id) {
                message.to_mut().tool_calls[at].id = id;
            }
            // Providers refuse a whole history over one call that some model got wrong.
            if !Json::from_text(call.arguments.as_str()).is_ok_and(|json| json.is_object()) {
                message.to_mut().tool_calls[at].arguments = "{}".into();
            }
            if !is_word(&call.name, super::MAX_TOOL_NAME) {
                message.to_mut().tool_calls[at].name = "invalid_tool_name".into();
            }
        }
        message
    }

    /// A stand-in for an id that this provider would refuse. Others are left alone, because some
    /// servers keep a name or a signature in them.
    fn other_id(&self, id: &str) -> Option<String> {
        let fits = match (self.model.api, self.provider) {
            (_, Provider::Mistral) => {
                id.len() == 9 && id.bytes().all(|b| b.is_ascii_alphanumeric())
            }
            (Api::Messages | Api::Responses, _) => is_word(id, 64),
            (Api::Chat, Provider::OpenAi) => is_word(id, 40),
            (Api::Chat, _) => !id.is_empty(),
        };
        (!fits).then(|| {
            let hash = digest(&SHA256, id.as_bytes());
            hash.as_ref()[..9]
                .iter()
                .filter_map(|&b| char::from_digit(u32::from(b) % 36, 36))
                .collect()
        })
    }

    /// Leaves `signed` set on the latest replies only, back to the first whose thinking is stale.
    /// A provider lets the oldest thinking go, but not one block from the middle.
    fn drop_stale_thinking(&mut self) {
        // DeepSeek binds nothing, and refuses a history that lacks any of its thinking.
        let binds = self.model.api == Api::Messages && self.provider != Provider::DeepSeek;
        let mut binding = binds.then(|| BindingHasher::new(&self.system, &self.tools));
        let any_model = matches!(self.provider, Provider::Anthropic | Provider::DeepSeek);
        let mut start = if self.omit.thinking { self.turns.len() } else { 0 };
        for (at, turn) in self.turns.iter().enumerate() {
            if let Some(native) = turn.native {
                let holds = (any_model || native.model == self.model.model)
                    && native.binding == binding.as_ref().map(BindingHasher::hash);
                if !holds {
                    start = start.max(at + 1);
                } else if native.restart {
                    start = start.max(at);
                }
            }
            if let Some(binding) = &mut binding {
                binding.push(&turn.message);
            }
        }
        for turn in &mut self.turns[start..] {
            turn.signed = turn.native.is_some();
        }
        self.binding = binding.as_ref().map(BindingHasher::hash);
    }
}

/// The user's message that carries the images of `results`, for APIs whose results hold text alone.
pub fn images_of(results: &[SentMessage]) -> Option<ChatMessage> {
    let results = results.iter().filter(|turn| turn.message.role == Role::Tool);
    let images: Vec<_> = results.flat_map(|turn| turn.message.images.clone()).collect();
    let caption = || ChatMessage::new(Role::User, "The images in the tool results above:");
    (!images.is_empty()).then(|| ChatMessage { images, ..caption() })
}

/// Whether both are results, between which no other message may come.
pub fn same_round(a: &SentMessage, b: &SentMessage) -> bool {
    a.message.role == Role::Tool && b.message.role == Role::Tool
}

/// A result's text, for APIs that have no flag for a failure.
pub fn result_text(result: &ChatMessage) -> Cow<'_, str> {
    match result.is_error {
        true => format!("Error: {}", result.content).into(),
        false => result.content.as_str().into(),
    }
}

pub fn data_url(image: &Image) -> String {
    format!("data:{};base64,{}", image.mime_type, image.data)
}

fn placeholder(image: &Image) -> String {
    let kind = if image.mime_type == PDF { "A PDF" } else { "An image" };
    format!("\n[{kind} ({}) is left out, because the model refused it.]", image.mime_type)
}

fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

fn is_word(text: &str, longest: usize) -> bool {
    (1..=longest).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_' || b == b'-')
}

/// What a chat remembers an image or a PDF by.
pub fn attachment_id(attachment: &Image) -> String {
    hashed_file_name(&attachment.data)
}
