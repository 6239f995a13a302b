//! Shows a link's messages to the clients that have asked to see them, with secrets blanked.

use swb_protocol::{Json, Message, Object};

use super::inbound::Addressee;
use super::link::Link;
use crate::config::files::credentials::is_credential_name;
use crate::secret::HIDDEN;

/// Deeper than this, only the secrets that are known by their value are blanked.
const DEEPEST: usize = 16;
const LONGEST_SHOWN: usize = 64 * 1024;

impl Link {
    /// Traces a message that may be about a request. Another client's are none of a tracer's business.
    pub(super) fn trace(&self, sent: bool, message: &Message, parent: Option<u64>) {
        if self.server_log.is_traced() {
            let request = match message {
                Message::Response { id, .. } if !sent => id.as_ref().and_then(|id| id.as_u64()),
                _ => parent,
            };
            match self.addressee(request) {
                Addressee::One(_, observer) => {
                    self.trace_for(Some(observer.client_id()), sent, message)
                }
                Addressee::Nobody => self.trace_for(None, sent, message),
                Addressee::Several | Addressee::InDoubt => {}
            }
        }
    }

    /// Traces a message of `client`, or one that is for nobody in particular.
    pub(super) fn trace_for(&self, client: Option<u64>, sent: bool, message: &Message) {
        if !self.server_log.is_traced() {
            return;
        }
        let mut text = message.clone().into_text();
        if text.len() <= LONGEST_SHOWN
            && let Ok(json) = Json::from_text(&*text)
        {
            text = self.blanked(&json, DEEPEST).into_text();
        } else {
            text = format!("(a message of {} bytes)", text.len());
        }
        self.server_log.trace(client, sent, &self.server_log.redact(&text));
    }

    fn blanked(&self, value: &Json, depth: usize) -> Json {
        let Some(depth) = depth.checked_sub(1) else { return value.clone() };
        if let Ok(text) = value.parse::<String>() {
            // A structured result is repeated as text.
            let inner = Json::from_text(&*text).ok().filter(Json::is_object);
            let inner = inner.map(|inner| self.blanked(&inner, depth).into_text());
            Json::of(
                &inner
                    .filter(|it| it.contains(HIDDEN))
                    .unwrap_or_else(|| self.server_log.redact(&text)),
            )
        } else if let Ok(items) = value.parse::<Vec<Json>>() {
            Json::of(&items.iter().map(|item| self.blanked(item, depth)).collect::<Vec<_>>())
        } else if let Ok(mut members) = value.parse::<Object>() {
            for (key, member) in members.clone().iter() {
                match is_credential_name(key) && member.text().starts_with('"') {
                    true => members.set(key, HIDDEN),
                    false => members.set(key, &self.blanked(member, depth)),
                }
            }
            members.to_json()
        } else {
            value.clone()
        }
    }
}
