//! What a server sends: replies, notices, questions, and text that is none of these.
//!
//! A reply that cannot be read fails its own request, so that none is left waiting.

use std::sync::Arc;

use swb_protocol::{ErrorKind, FrameError, Id, Json, Message, Object};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::audience::log_line;
use super::link::Link;
use super::{Audience, Kind, Question, rpc_error};

/// Who a question or a log message belongs to.
enum Addressee {
    One(u64, Arc<dyn Audience>),
    Nobody,
    Several,
}

impl Link {
    /// `parent` is the request whose HTTP response carried the message.
    pub fn receive(self: &Arc<Self>, bytes: &[u8], parent: Option<u64>) {
        let text = String::from_utf8_lossy(bytes);
        match Message::parse(&text) {
            Ok(message) => self.dispatch(message, parent),
            // Revision 2025-03-26 allows batches.
            Err(_) if let Some(batch) = batch(&text) => {
                batch.into_iter().for_each(|message| self.dispatch(message, parent));
            }
            Err((_, error)) => {
                self.transcript.record("stdout", &text);
                if let Some(id) = reply_id(&text, &text) {
                    self.fail(id, &format!("sent a reply that cannot be read ({})", error.message));
                }
            }
        }
    }

    pub fn receive_oversized(&self, error: &FrameError) {
        self.transcript.record("swb", &format!("dropped: {error}"));
        if let FrameError::TooLarge { head, tail, .. } = error
            && let Some(id) = reply_id(head, tail)
        {
            self.fail(id, &format!("sent a reply that was dropped: {error}"));
        }
    }

    pub fn forget(&self, kind: Kind) {
        self.lists.lock()[kind as usize] = Arc::default();
    }

    fn fail(&self, id: u64, what: &str) {
        self.finish(id, Err(self.error(ErrorKind::OutcomeUnknown, what)));
    }

    fn dispatch(self: &Arc<Self>, message: Message, parent: Option<u64>) {
        match message {
            Message::Response { id, outcome } => {
                // An error with no id can only be about the request that carried it, or the only one.
                let unnamed = id.is_none() && outcome.is_err();
                let implied = || parent.or_else(|| self.only_request().filter(|_| unnamed));
                if let Some(id) = id.and_then(|id| id.as_u64()).or_else(implied) {
                    self.finish(id, outcome.map_err(|error| self.refusal(error)));
                }
            }
            Message::Notification { method, params } => {
                self.notice(&method, params.unwrap_or_default().members(), parent);
            }
            Message::Request { id, method, params } => {
                self.question(id, Question { server: self.server.clone(), method, params }, parent);
            }
        }
    }

    fn only_request(&self) -> Option<u64> {
        let open = self.open.lock();
        open.keys().next().copied().filter(|_| open.len() == 1)
    }

    fn notice(&self, method: &str, params: Object, parent: Option<u64>) {
        match method.strip_prefix("notifications/").unwrap_or(method) {
            "progress" => {
                let id = params.read::<Id>("progressToken").and_then(|id| id.as_u64());
                if let Some(audience) = id.and_then(|id| self.heard(id)) {
                    audience.progress(&self.server, params);
                }
            }
            "message" => {
                let (level, message) = log_line(&params);
                self.transcript.record(&level, &message);
                if let Addressee::One(_, audience) = self.addressee(parent) {
                    audience.log(&self.server, params);
                }
            }
            "cancelled" => {
                let withdrawn = params.read::<Id>("requestId");
                for open in self.open.lock().values_mut() {
                    open.questions.retain(|(id, _)| Some(id) != withdrawn.as_ref());
                }
            }
            other => {
                let changed = other.strip_suffix("/list_changed");
                for kind in Kind::ALL.into_iter().filter(|k| Some(k.capability()) == changed) {
                    self.forget(kind);
                    self.lists_changed.notify_one();
                }
            }
        }
    }

    /// Restarts a request's time-out, and returns its audience.
    fn heard(&self, id: u64) -> Option<Arc<dyn Audience>> {
        let mut requests = self.open.lock();
        let open = requests.get_mut(&id)?;
        open.heard = Instant::now();
        open.audience.clone()
    }

    fn question(self: &Arc<Self>, id: Id, question: Question, parent: Option<u64>) {
        let addressee = match question.method.as_str() {
            Question::ELICITATION | Question::SAMPLING | Question::ROOTS => self.addressee(parent),
            _ => Addressee::Nobody,
        };
        let (keep_asking, withdrawn) = oneshot::channel();
        if let Addressee::One(request, _) = &addressee
            && let Some(open) = self.open.lock().get_mut(request)
        {
            open.questions.retain(|(_, question)| !question.is_closed());
            open.questions.push((id.clone(), keep_asking));
        }
        let link = Arc::clone(self);
        tokio::spawn(async move {
            let outcome = match addressee {
                Addressee::One(request, audience) => {
                    let outcome = tokio::select! {
                        outcome = audience.answer(question) => outcome,
                        _ = withdrawn => Err(rpc_error(-32603, "the request that this was about has ended")),
                    };
                    link.heard(request);
                    outcome
                }
                Addressee::Nobody => question.decline(),
                Addressee::Several => {
                    let reason = "several clients have calls open, so Switchboard cannot tell whom to ask; \
                                  set \"exclusive\": true or \"scope\": \"client\" for this server";
                    link.transcript
                        .record("swb", &format!("refused {}: {reason}", question.method));
                    Err(rpc_error(-32603, reason))
                }
            };
            link.tell(Message::Response { id: Some(id), outcome }).await;
        });
    }

    /// With no `parent` to go by, the one client that has requests open. Never a guess.
    fn addressee(&self, parent: Option<u64>) -> Addressee {
        let requests = self.open.lock();
        let candidates =
            requests.iter().filter(|(id, _)| parent.is_none_or(|parent| parent == **id));
        let mut found = Addressee::Nobody;
        for (&id, audience) in
            candidates.filter_map(|(id, open)| Some((id, open.audience.as_ref()?)))
        {
            match &found {
                Addressee::One(_, other) if other.client_id() != audience.client_id() => {
                    return Addressee::Several;
                }
                Addressee::One(newer, _) if *newer > id => {}
                _ => found = Addressee::One(id, Arc::clone(audience)),
            }
        }
        found
    }
}

fn batch(text: &str) -> Option<Vec<Message>> {
    let parts: Vec<Json> = serde_json::from_str(text).ok()?;
    parts.iter().map(|part| Message::parse(part.text()).ok()).collect()
}

/// The id of a reply that cannot be parsed. SDKs put it before the result or at the very end.
fn reply_id(head: &str, tail: &str) -> Option<u64> {
    let number_after = |text: &str| {
        let text = text.trim_start().strip_prefix(':')?.trim_start().trim_start_matches('"');
        let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit())?);
        Some((digits.parse::<u64>().ok()?, rest.matches(['}', ']']).count()))
    };
    let body =
        ["\"result\"", "\"error\"", "\"method\""].iter().filter_map(|key| head.find(key)).min();
    let (envelope, rest) = head.split_at(body.unwrap_or(head.len()));
    if rest.starts_with("\"method\"")
        || !(head.contains("\"jsonrpc\"") || tail.contains("\"jsonrpc\""))
    {
        return None;
    }
    let in_front = envelope.split_once("\"id\"").and_then(|(_, after)| number_after(after));
    let behind =
        || number_after(tail.rsplit_once("\"id\"")?.1).filter(|(_, closers)| *closers == 1);
    in_front.or_else(behind).map(|(id, _)| id)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_broken_reply_is_traced_to_its_request_and_no_other() {
        for (text, id) in [
            (r#"{"jsonrpc": "2.0", "id": 7, "result": {"id": 3, "x": NaN}}"#, Some(7)),
            (r#"{"result":{"id":3,"x":NaN},"jsonrpc":"2.0","id":7}"#, Some(7)),
            (r#"{"result":{"x":NaN},"id":"7","jsonrpc":"2.0"}"#, Some(7)),
            (r#"working...{"jsonrpc":"2.0","id":7,"result":{}}"#, Some(7)),
            (r#"{"jsonrpc":"2.0","id":7}"#, Some(7)),
            (r#"{"jsonrpc":"2.0","result":{"x":NaN,"id":3}}"#, None),
            (r#"got {"jsonrpc":"2.0","id":7,"method":"tools/call"}"#, None),
            (r#"{"level":"info","id":7,"result":NaN}"#, None),
        ] {
            assert_eq!(reply_id(text, text), id, "{text}");
        }
    }
}
