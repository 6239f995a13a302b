//! Tells what kind of message some bytes are, without copying their payload.

use swb_protocol::{Id, Message, Object};

/// A request has both, a notification only a method, and a reply only an id.
#[derive(Debug, Default, PartialEq)]
pub struct Envelope {
    pub id: Option<Id>,
    pub method: Option<String>,
}

impl Envelope {
    /// What cannot be read has neither, and is left for the daemon to refuse.
    pub fn of(frame: &[u8]) -> Self {
        let (id, method) = str::from_utf8(frame).ok().and_then(Message::peek).unwrap_or_default();
        Self { id, method }
    }

    /// The daemon writes a reply's id first, so a result of any size need not be read.
    pub fn of_daemon(frame: &[u8]) -> Self {
        result_id(frame).map_or_else(|| Self::of(frame), |id| Self { id: Some(id), method: None })
    }
}

/// The whole message, for the few that a bridge has to look into.
pub fn open(frame: &[u8]) -> Option<Message> {
    Message::parse(&String::from_utf8_lossy(frame)).ok()
}

/// The params of a request or a notification.
pub fn params(frame: &[u8]) -> Object {
    match open(frame) {
        Some(Message::Request { params, .. } | Message::Notification { params, .. }) => {
            params.unwrap_or_default().members()
        }
        _ => Object::default(),
    }
}

fn result_id(frame: &[u8]) -> Option<Id> {
    let rest = frame.strip_prefix(br#"{"jsonrpc":"2.0","id":"#)?;
    let mut values = serde_json::Deserializer::from_slice(rest).into_iter();
    let id = values.next()?.ok()?;
    rest[values.byte_offset()..].starts_with(br#","result":"#).then_some(id)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use swb_protocol::Json;

    use super::*;

    #[test]
    fn a_request_that_the_daemon_takes_is_tracked() {
        let frame = "\u{feff} {\"cut\\ud83d\":0,\"id\":1,\"method\":\"m\"}";
        let expected = Envelope { id: Some(1.into()), method: Some("m".into()) };
        assert_eq!(Envelope::of(frame.as_bytes()), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn the_short_cut_agrees_with_a_full_reading(
            id in prop_oneof![any::<u64>().prop_map(Id::from), any::<String>().prop_map(Id::Text)],
            text: String,
        ) {
            let payload = Json::of(&Object::default().with("id", &0).with("method", &text));
            let reply = Message::Response { id: Some(id.clone()), outcome: Ok(payload.clone()) };
            let reply = reply.into_text();
            prop_assert_eq!(result_id(reply.as_bytes()), Some(id.clone()));
            prop_assert_eq!(Envelope::of(reply.as_bytes()), Envelope::of_daemon(reply.as_bytes()));

            let question = crate::cli::bridge::request(id.clone(), &text, payload).into_text();
            let expected = Envelope { id: Some(id), method: Some(text) };
            prop_assert_eq!(Envelope::of_daemon(question.as_bytes()), expected);
        }
    }
}
