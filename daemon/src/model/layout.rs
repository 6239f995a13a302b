//! The order of a reply's parts, for the APIs whose reply is a list. With the neutral message it
//! gives that list back, so no text or call is stored twice.

use serde::{Deserialize, Serialize};
use swb_protocol::{ChatMessage, Json, Object, Role, ToolCall, Usage};

use super::Native;
use super::decode::Reply;
use super::stop::{finish_detail, finish_reason};

/// One part of a reply. This is a stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Piece {
    /// The next `bytes` of the message's text, and the members that only the provider understands.
    Text { bytes: usize, extra: Object },
    /// The message's next call.
    Call { extra: Object },
    /// A thinking block or a reasoning item, as it came.
    Thinking(Json),
    /// A part of any other kind, as it came.
    Other(Json),
}

/// A [`Piece`] with its content.
pub enum Part<'a> {
    Text(&'a str, Object),
    Call(&'a ToolCall, Object),
    Verbatim(Json),
}

/// Takes a reply's parts in order.
#[derive(Default)]
pub struct Layout {
    text: String,
    thinking: String,
    calls: Vec<ToolCall>,
    pieces: Vec<Piece>,
    /// Why the reply is not whole, in the provider's words.
    pub explanation: Option<String>,
}

impl Layout {
    pub fn text(&mut self, text: &str, extra: Object) {
        self.text.push_str(text);
        self.pieces.push(Piece::Text { bytes: text.len(), extra });
    }

    pub fn call(&mut self, call: ToolCall, extra: Object) {
        self.calls.push(call);
        self.pieces.push(Piece::Call { extra });
    }

    /// `part` is what goes back to the provider, if anything may.
    pub fn thinking(&mut self, text: &str, part: Option<Json>) {
        self.thinking.push_str(text);
        self.pieces.extend(part.map(Piece::Thinking));
    }

    pub fn other(&mut self, part: Json) {
        self.pieces.push(Piece::Other(part));
    }

    pub fn finish(self, said: Option<&str>, usage: Option<Usage>) -> Reply {
        let has_state = self.pieces.iter().any(|piece| match piece {
            Piece::Text { extra, .. } | Piece::Call { extra } => !extra.is_empty(),
            Piece::Thinking(_) | Piece::Other(_) => true,
        });
        let message = ChatMessage {
            thinking: Some(self.thinking).filter(|text| !text.is_empty()),
            finish_reason: Some(finish_reason(said, &self.calls)),
            finish_detail: finish_detail(said, self.explanation),
            tool_calls: self.calls,
            usage,
            ..ChatMessage::new(Role::Assistant, self.text)
        };
        (message, has_state.then(|| Json::of(&self.pieces)))
    }
}

/// The parts of an assistant's message: as they came if `native` describes it, or else its text
/// and then its calls. Providers refuse blank text, and thinking that leads to nothing.
pub fn parts<'a>(
    message: &'a ChatMessage,
    native: Option<&Native>,
    thinking: bool,
) -> Vec<Part<'a>> {
    let pieces = native.and_then(|native| native.state.parse().ok());
    let mut parts =
        pieces.and_then(|pieces| restore(message, pieces, thinking)).unwrap_or_else(|| {
            let calls = message.tool_calls.iter().map(|call| Part::Call(call, Object::default()));
            [Part::Text(&message.content, Object::default())].into_iter().chain(calls).collect()
        });
    parts.retain(|part| !matches!(part, Part::Text(text, _) if text.trim().is_empty()));
    parts
}

fn restore(message: &ChatMessage, mut pieces: Vec<Piece>, thinking: bool) -> Option<Vec<Part<'_>>> {
    while pieces.pop_if(|piece| matches!(piece, Piece::Thinking(_))).is_some() {}
    let mut text = message.content.as_str();
    let mut calls = message.tool_calls.iter();
    let mut parts = Vec::new();
    for piece in pieces {
        parts.push(match piece {
            Piece::Text { bytes, extra } => {
                let head;
                (head, text) = text.split_at_checked(bytes)?;
                Part::Text(head, extra)
            }
            Piece::Call { extra } => Part::Call(calls.next()?, extra),
            Piece::Thinking(_) if !thinking => continue,
            Piece::Thinking(part) | Piece::Other(part) => Part::Verbatim(part),
        });
    }
    (text.is_empty() && calls.next().is_none()).then_some(parts)
}
