//! The requests in flight between a host and one daemon. It does no I/O.
//!
//! A request gets one reply, from the daemon or from [`InFlight::close`], unless it is cancelled.
//! An answer reaches only the daemon that asked.

use std::collections::{HashMap, HashSet};
use std::mem;

use swb_protocol::{ErrorKind, Id, Message, Object};

use super::envelope::{self, Envelope};
use super::replay::{self, HostSetup, LISTEN, Step, notification};
use super::{refusal, request};

pub const CANCELLED: &str = "notifications/cancelled";
const ACKNOWLEDGED: &str = "notifications/subscriptions/acknowledged";
const SUBSCRIPTION_ID: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Default)]
pub struct InFlight {
    /// How many connections came before this one.
    generation: u64,
    closed: bool,
    requests: HashSet<Id>,
    /// Open `subscriptions/listen` requests. They are kept for the next daemon instead of failed,
    /// because a host would retry at once, which would undo `swb daemon stop`.
    listens: HashMap<Id, Listen>,
    replayed: HashMap<Id, Step>,
    /// The daemon's ids for its questions, by the ids that the host was given.
    questions: HashMap<Id, Id>,
}

/// What becomes of a message.
pub enum Disposition {
    Pass,
    Replace(Vec<Message>),
}

struct Listen {
    params: Object,
    acknowledged: bool,
}

impl InFlight {
    /// The state of the next connection, and what to send on it first.
    pub fn carry_over(&mut self, setup: &HostSetup) -> (Self, Vec<Message>) {
        let listens = mem::take(&mut self.listens);
        let mut next = Self { generation: self.generation + 1, listens, ..Self::default() };
        let mut opening = Vec::new();
        for (number, step) in setup.steps().enumerate() {
            let id = Id::Text(format!("swb-replay-{number}"));
            opening.push(request(id.clone(), step.method, step.params.to_json()));
            next.replayed.insert(id, step);
        }
        for (id, listen) in &next.listens {
            opening.push(request(id.clone(), LISTEN, listen.params.to_json()));
        }
        (next, opening)
    }

    /// Tracks a message from the host. `None` if the daemon has gone.
    pub fn track_from_host(&mut self, envelope: &Envelope, frame: &[u8]) -> Option<Disposition> {
        match (&envelope.id, envelope.method.as_deref()) {
            (None, Some(CANCELLED)) => {
                if let Some(id) = envelope::params(frame).read("requestId") {
                    self.remove(&id);
                }
            }
            _ if self.closed => return None,
            (Some(id), Some(LISTEN)) => {
                let listen = Listen { params: envelope::params(frame), acknowledged: false };
                self.listens.insert(id.clone(), listen);
            }
            (Some(id), Some(_)) => _ = self.requests.insert(id.clone()),
            (Some(id), None) => {
                if let Some(Message::Response { outcome, .. }) = envelope::open(frame) {
                    let asked = self.questions.remove(id);
                    let answer = asked.map(|id| Message::Response { id: Some(id), outcome });
                    return Some(Disposition::Replace(answer.into_iter().collect()));
                }
            }
            (None, _) => {}
        }
        Some(Disposition::Pass)
    }

    /// Tracks a message from the daemon.
    pub fn track_from_daemon(&mut self, envelope: Envelope, frame: &[u8]) -> Disposition {
        let replacement = match (envelope.id, envelope.method.as_deref()) {
            (Some(id), None) => self.reply(&id, frame),
            (Some(_), Some(_)) => self.question(frame),
            (None, Some(CANCELLED)) => self.withdrawal(envelope::params(frame)),
            (None, Some(ACKNOWLEDGED)) => self.acknowledgement(&envelope::params(frame)),
            (None, _) => None,
        };
        replacement.map_or(Disposition::Pass, Disposition::Replace)
    }

    /// Forgets a request, and says whether it was still open.
    pub fn remove(&mut self, id: &Id) -> bool {
        self.requests.remove(id) || self.listens.remove(id).is_some()
    }

    pub fn is_listening(&self) -> bool {
        !self.listens.is_empty()
    }

    /// Cancels what would never end by itself.
    pub fn stop_listening(&mut self) -> Vec<Message> {
        self.listens.drain().map(|(id, _)| cancellation(&id)).collect()
    }

    /// The daemon has gone. Returns what the host must be told.
    pub fn close(&mut self) -> Vec<Message> {
        self.closed = true;
        let lost = ErrorKind::OutcomeUnknown.error(
            "the Switchboard daemon hung up before it replied, so the outcome is unknown: \
             the request may have run. Check before you repeat it.",
        );
        let lost = lost.hint(
            "It stopped, or too much output went unread (limits.unsentBytes). \
             The next request connects again. See: swb logs",
        );
        let withdrawals = self.questions.drain().map(|(id, _)| cancellation(&id));
        withdrawals.chain(self.requests.drain().map(|id| refusal(Some(id), &lost))).collect()
    }

    fn reply(&mut self, id: &Id, frame: &[u8]) -> Option<Vec<Message>> {
        if self.remove(id) {
            return None;
        }
        let step = self.replayed.remove(id)?;
        Some(match envelope::open(frame) {
            Some(Message::Response { outcome: Ok(result), .. }) => step.missed(&result),
            Some(Message::Response { outcome: Err(error), .. }) => step.failed(&error),
            _ => Vec::new(),
        })
    }

    fn question(&mut self, frame: &[u8]) -> Option<Vec<Message>> {
        let Message::Request { id, method, params } = envelope::open(frame)? else { return None };
        let alias = self.alias(&id);
        self.questions.insert(alias.clone(), id);
        Some(vec![Message::Request { id: alias, method, params }])
    }

    fn withdrawal(&mut self, params: Object) -> Option<Vec<Message>> {
        let alias = self.alias(&params.read("requestId")?);
        self.questions.remove(&alias);
        Some(vec![notification("cancelled", &params.with("requestId", &alias))])
    }

    fn acknowledgement(&mut self, params: &Object) -> Option<Vec<Message>> {
        let id = params.read::<Object>("_meta")?.read(SUBSCRIPTION_ID)?;
        let reopened = mem::replace(&mut self.listens.get_mut(&id)?.acknowledged, true);
        reopened.then(|| replay::missed_by_listener(params))
    }

    /// Every daemon numbers its questions from one, so the host gets ids that differ by connection.
    fn alias(&self, id: &Id) -> Id {
        Id::Text(format!("swb-{}-{id}", self.generation))
    }
}

fn cancellation(id: &Id) -> Message {
    notification("cancelled", &Object::default().with("requestId", id))
}
