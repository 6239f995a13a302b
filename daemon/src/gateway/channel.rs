//! The way to a host, and the messages that the gateway sends of its own accord.

use std::sync::Arc;

use swb_protocol::{Message, Object};

use super::http::EventSender;
use crate::wire::Peer;

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// Where messages for a host go.
#[derive(Clone)]
pub enum ReplyChannel {
    Socket(Arc<Peer>),
    /// One HTTP response.
    Stream(EventSender),
}

impl ReplyChannel {
    /// For questions and change notices, which must arrive.
    pub fn send(&self, message: Message) {
        match self {
            Self::Socket(peer) => peer.send(message),
            Self::Stream(stream) => stream.send(message),
        }
    }

    /// Whether the host has hung up on the HTTP response that this feeds.
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Stream(stream) if stream.is_closed())
    }

    /// For progress and logs, which a slow reader can do without.
    pub fn offer(&self, message: Message) {
        match self {
            Self::Socket(peer) => peer.offer(message),
            Self::Stream(stream) => stream.offer(message),
        }
    }
}

/// `name` is what follows `notifications/`.
pub fn notification(name: &str, params: &Object) -> Message {
    let params = (!params.is_empty()).then(|| params.to_json());
    Message::Notification { method: format!("notifications/{name}"), params }
}

pub fn elicitation_complete(id: &str) -> Message {
    notification("elicitation/complete", &Object::default().with("elicitationId", id))
}

/// The params of a log message of our own.
pub fn warning(text: &str) -> Object {
    Object::default().with("level", "warning").with("logger", "switchboard").with("data", text)
}

/// Whether a log message is at the level `least` or above. An unknown level is the lowest.
pub fn reaches(params: &Object, least: &str) -> bool {
    let rank = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
    rank(params.read("level").unwrap_or("info")) >= rank(least)
}

pub fn is_log_level(level: &str) -> bool {
    LOG_LEVELS.contains(&level)
}
