//! The batches of revision 2025-03-26. The daemon gets a batch's messages one by one, and their
//! replies are gathered here, so that the host gets them as one.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use swb_protocol::Framing::Lines;
use swb_protocol::{Id, Message};

use super::wire;

/// The way to the host's stdin.
#[derive(Default)]
pub struct HostOutput(Mutex<Vec<Batch>>);

struct Batch {
    awaited: HashSet<Id>,
    replies: Vec<Vec<u8>>,
}

impl HostOutput {
    pub fn expect_batch(&self, awaited: HashSet<Id>) {
        if !awaited.is_empty() {
            self.batches().push(Batch { awaited, replies: Vec::new() });
        }
    }

    pub fn is_batched(&self, id: &Id) -> bool {
        self.batches().iter().any(|batch| batch.awaited.contains(id))
    }

    /// `reply_to` is the id of the request that `frame` answers, if it is a reply.
    pub fn deliver(&self, reply_to: Option<&Id>, frame: &[u8]) {
        let mut batches = self.batches();
        let place = reply_to.and_then(|id| batches.iter_mut().position(|it| it.awaited.remove(id)));
        let Some(place) = place else {
            drop(batches);
            return wire::deliver(Lines, frame);
        };
        batches[place].replies.push(frame.to_vec());
        if batches[place].awaited.is_empty() {
            let replies = batches.remove(place).replies.join(&b',');
            drop(batches);
            wire::deliver(Lines, &[b"[", replies.as_slice(), b"]"].concat());
        }
    }

    /// Sends messages that the bridge wrote itself.
    pub fn deliver_own(&self, messages: impl IntoIterator<Item = Message>) {
        for message in messages {
            let reply_to = match &message {
                Message::Response { id, .. } => id.clone(),
                _ => None,
            };
            self.deliver(reply_to.as_ref(), message.into_text().as_bytes());
        }
    }

    fn batches(&self) -> MutexGuard<'_, Vec<Batch>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}
