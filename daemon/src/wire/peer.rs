//! A connected client: the requests that we are running for it, and those that we have made of it.
//!
//! A request is answered by whoever removes it from `running`, so it gets exactly one reply.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use futures::FutureExt;
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Id, Json, Message, Result};
use tokio::sync::{Notify, oneshot};
use tokio::task::AbortHandle;
use tokio_util::sync::CancellationToken;

use super::{Outbox, SendError};

/// A client that is this far behind is spared news that the next piece of news replaces.
const BEHIND: usize = 256 * 1024;

/// A result, or a JSON-RPC error object.
type Outcome = Result<Json, Json>;

pub struct Peer {
    pub outbox: Outbox,
    /// Cancelled when the client has left more unread than the limit allows.
    pub overflowed: CancellationToken,
    running: Mutex<HashMap<Id, AbortHandle>>,
    idle: Notify,
    /// `None` once the client can no longer answer.
    asked: Mutex<Option<HashMap<u64, oneshot::Sender<Outcome>>>>,
    next_question: AtomicU64,
}

/// Tells the client that a question no longer matters, unless it has been answered.
struct Asking<'a> {
    peer: &'a Peer,
    id: u64,
    withdrawal: fn(Id) -> Message,
}

impl Peer {
    pub fn new(unsent_limit: usize) -> Arc<Self> {
        Arc::new(Self {
            outbox: Outbox::new(unsent_limit),
            overflowed: CancellationToken::new(),
            running: Mutex::default(),
            idle: Notify::new(),
            asked: Mutex::new(Some(HashMap::new())),
            next_question: AtomicU64::new(1),
        })
    }

    pub fn send(&self, message: Message) {
        if self.outbox.send(message) == Err(SendError::Full) {
            self.outbox.abort();
            self.overflowed.cancel();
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
            let (peer, key) = (Arc::clone(self), id.clone());
            let task = tokio::spawn(async move {
                let outcome = AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| {
                    Err(Json::of(
                        &ErrorKind::Internal.error("the daemon hit a bug").hint("See: swb logs"),
                    ))
                });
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
        self.running.lock().drain().for_each(|(_, task)| task.abort());
    }

    /// Waits until no request is running.
    pub async fn settled(&self) {
        while !self.running.lock().is_empty() {
            self.idle.notified().await;
        }
    }

    /// Makes a request of the client. `None` means that it has stopped answering.
    pub async fn ask(
        &self,
        method: &str,
        params: Option<Json>,
        withdrawal: fn(Id) -> Message,
    ) -> Option<Outcome> {
        let id = self.next_question.fetch_add(1, Ordering::Relaxed);
        let (answer, answered) = oneshot::channel();
        self.asked.lock().as_mut()?.insert(id, answer);
        let _asking = Asking { peer: self, id, withdrawal };
        self.send(Message::Request { id: id.into(), method: method.to_owned(), params });
        answered.await.ok()
    }

    pub fn take_answer(&self, id: &Id, outcome: Outcome) {
        if let Some(answer) = id.as_u64().and_then(|id| self.take_question(id)) {
            let _ = answer.send(outcome);
        }
    }

    /// The client will send nothing more, so no question can be answered.
    pub fn stop_asking(&self) {
        self.asked.lock().take();
    }

    fn take_question(&self, id: u64) -> Option<oneshot::Sender<Outcome>> {
        self.asked.lock().as_mut()?.remove(&id)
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

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if self.peer.take_question(self.id).is_some() {
            self.peer.send((self.withdrawal)(self.id.into()));
        }
    }
}
