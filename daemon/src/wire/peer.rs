//! A connected client and the requests that we are running for it.
//!
//! A request is answered by whoever removes it from `running`, so it gets exactly one reply.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use foldhash::HashMap;
use futures::FutureExt;
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Id, Json, Message};
use tokio::sync::Notify;
use tokio::task::AbortHandle;

use super::{Outbox, Outcome, Reader, Reading, SendError};

/// A client that is this far behind is spared news that the next piece of news replaces.
pub const BEHIND: usize = 256 * 1024;

pub struct Peer {
    pub outbox: Outbox,
    pub reading: Arc<Reading>,
    running: Mutex<HashMap<Id, AbortHandle>>,
    idle: Notify,
}

impl Peer {
    pub fn new() -> Arc<Self> {
        let reading = Arc::default();
        Arc::new(Self {
            outbox: Outbox::new(Reader::Client(Arc::clone(&reading))),
            reading,
            running: Mutex::default(),
            idle: Notify::new(),
        })
    }

    pub fn send(&self, message: Message) {
        if self.outbox.send(message) == Err(SendError::Full) {
            self.outbox.abort();
            self.reading.give_up();
        }
    }

    /// Sends a message that a slow reader can do without.
    pub fn offer(&self, message: Message) {
        if self.outbox.backlog() < BEHIND {
            self.send(message);
        }
    }

    pub fn reply(&self, id: Option<Id>, outcome: Outcome) {
        self.send(Message::Response { id, outcome });
    }

    /// Runs `work` beside the client's other requests, at most `limit` in all, and sends its reply.
    pub fn run<F>(self: &Arc<Self>, id: Id, limit: usize, work: F)
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        let mut running = self.running.lock();
        let refusal = if running.contains_key(&id) {
            ErrorKind::InvalidRequest.error(format!("a request with id {id} is still running"))
        } else if running.len() >= limit {
            ErrorKind::Limit
                .error(format!(
                    "this connection has {limit} requests in flight (limits.requestsInFlight)"
                ))
                .hint("Wait for a reply before sending more.")
        } else {
            let peer = Arc::clone(self);
            let key = id.clone();
            let task = tokio::spawn(async move {
                let outcome = with_bugs_as_errors(work).await;
                if peer.release(&id).is_some() {
                    peer.reply(Some(id), outcome);
                }
            });
            running.insert(key, task.abort_handle());
            return;
        };
        self.reply(Some(id), Err(Json::of(&refusal)));
    }

    /// Stops a request, and says whether it was still owed a reply.
    pub fn cancel(&self, id: &Id) -> bool {
        self.release(id).map(|task| task.abort()).is_some()
    }

    pub fn cancel_all(&self) {
        for (_, task) in self.running.lock().drain() {
            task.abort();
        }
    }

    /// Waits until no request is running.
    pub async fn settled(&self) {
        while !self.running.lock().is_empty() {
            self.idle.notified().await;
        }
    }

    fn release(&self, id: &Id) -> Option<AbortHandle> {
        let mut running = self.running.lock();
        let task = running.remove(id);
        if running.is_empty() {
            self.idle.notify_one();
        }
        task
    }
}

/// A panic in a request's work must not leave its client waiting.
pub fn with_bugs_as_errors(work: impl Future<Output = Outcome>) -> impl Future<Output = Outcome> {
    let bug = || Json::of(&ErrorKind::Internal.error("the daemon hit a bug").hint("See: swb logs"));
    AssertUnwindSafe(work).catch_unwind().map(move |outcome| outcome.unwrap_or_else(|_| Err(bug())))
}
