//! What a host has set up with one daemon, and what the next daemon and the host must be told.
//!
//! Only requests with no effect on a server's state are ever sent again.

use std::collections::BTreeSet;

use swb_protocol::{Json, Message, Object};

use super::envelope;

pub const INITIALIZE: &str = "initialize";
pub const LISTEN: &str = "subscriptions/listen";
const SET_LEVEL: &str = "logging/setLevel";
const SUBSCRIBE: &str = "resources/subscribe";
const UNSUBSCRIBE: &str = "resources/unsubscribe";
const LISTS: [&str; 3] = ["tools", "resources", "prompts"];
const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

/// A legacy host's session. A modern host has none: each of its requests stands alone.
#[derive(Default)]
pub struct HostSetup {
    handshake: Option<Object>,
    log_level: Option<String>,
    subscriptions: BTreeSet<String>,
}

/// One request that the bridge makes in the host's name.
pub struct Step {
    pub method: &'static str,
    pub params: Object,
}

impl HostSetup {
    /// Takes note of a request that the host has sent.
    pub fn note(&mut self, method: &str, frame: &[u8]) {
        let text = |key| envelope::params(frame).read::<String>(key);
        match method {
            INITIALIZE => self.handshake = Some(envelope::params(frame)),
            SET_LEVEL => {
                let level = text("level").filter(|level| LOG_LEVELS.contains(&level.as_str()));
                self.log_level = level.or(self.log_level.take());
            }
            SUBSCRIBE => self.subscriptions.extend(text("uri")),
            UNSUBSCRIBE => {
                if let Some(uri) = text("uri") {
                    self.subscriptions.remove(&uri);
                }
            }
            _ => {}
        }
    }

    pub fn has_subscriptions(&self) -> bool {
        !self.subscriptions.is_empty()
    }

    /// Only one revision of MCP has batches.
    pub fn takes_batches(&self) -> bool {
        self.handshake.as_ref().and_then(|it| it.read("protocolVersion")) == Some("2025-03-26")
    }

    pub fn steps(&self) -> impl Iterator<Item = Step> {
        let step = |method, key, value| Step { method, params: Object::default().with(key, value) };
        let handshake = self.handshake.clone().map(|params| Step { method: INITIALIZE, params });
        let level = self.log_level.iter().map(move |level| step(SET_LEVEL, "level", level));
        let uris = self.subscriptions.iter().map(move |uri| step(SUBSCRIBE, "uri", uri));
        handshake.into_iter().chain(level).chain(uris)
    }
}

impl Step {
    /// The warning for a host whose subscription could not be renewed.
    pub fn failed(&self, error: &Json) -> Vec<Message> {
        let Some(uri) = self.params.read::<String>("uri") else { return Vec::new() };
        let why: String = error.members().read("message").unwrap_or_default();
        let text = format!("the subscription to {uri} has ended with the daemon: {why}");
        let params = Object::default().with("level", "warning").with("data", &text);
        vec![notification("message", &params)]
    }

    /// What the host may have missed while no daemon ran, once this step has given `result`.
    pub fn missed(&self, result: &Json) -> Vec<Message> {
        match self.method {
            INITIALIZE => {
                let offered: Object = result.members().read("capabilities").unwrap_or_default();
                list_changes(|list| offered.get(list).is_some(), &Object::default())
            }
            SUBSCRIBE => vec![notification("resources/updated", &self.params)],
            _ => Vec::new(),
        }
    }
}

/// As [`Step::missed`], for a reopened `subscriptions/listen` and its acknowledgement.
pub fn missed_by_listener(acknowledged: &Object) -> Vec<Message> {
    let filter: Object = acknowledged.read("notifications").unwrap_or_default();
    let mut tag = acknowledged.clone();
    tag.retain(|key| key == "_meta");
    let mut notices =
        list_changes(|list| filter.read(&format!("{list}ListChanged")) == Some(true), &tag);
    for uri in filter.read::<Vec<String>>("resourceSubscriptions").unwrap_or_default() {
        notices.push(notification("resources/updated", &tag.clone().with("uri", &uri)));
    }
    notices
}

/// `name` is what follows `notifications/`.
pub fn notification(name: &str, params: &Object) -> Message {
    let params = (!params.is_empty()).then(|| params.to_json());
    Message::Notification { method: format!("notifications/{name}"), params }
}

fn list_changes(wanted: impl Fn(&str) -> bool, params: &Object) -> Vec<Message> {
    let lists = LISTS.into_iter().filter(|list| wanted(list));
    lists.map(|list| notification(&format!("{list}/list_changed"), params)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_still_holds_is_replayed_and_the_handshake_comes_first() {
        let mut setup = HostSetup::default();
        for (method, params) in [
            (SUBSCRIBE, r#"{"uri":"a://1"}"#),
            (INITIALIZE, r#"{"capabilities":{}}"#),
            (SUBSCRIBE, r#"{"uri":"a://2"}"#),
            (SET_LEVEL, r#"{"level":"error"}"#),
            (SET_LEVEL, r#"{"level":"loud"}"#),
            (UNSUBSCRIBE, r#"{"uri":"a://1"}"#),
            ("tools/call", r#"{"name":"pay"}"#),
        ] {
            let frame = format!(r#"{{"id":1,"method":"{method}","params":{params}}}"#);
            setup.note(method, frame.as_bytes());
        }
        let steps = setup.steps().map(|step| format!("{} {}", step.method, step.params.to_json()));
        let expected = [
            r#"initialize {"capabilities":{}}"#,
            r#"logging/setLevel {"level":"error"}"#,
            r#"resources/subscribe {"uri":"a://2"}"#,
        ];
        assert_eq!(steps.collect::<Vec<_>>(), expected);
    }
}
