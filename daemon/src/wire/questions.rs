//! The requests that we have made of a client.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use swb_protocol::{Id, Json, Message};
use tokio::sync::oneshot;

use super::Outcome;

pub struct Questions {
    /// `None` once the client can no longer answer.
    open: Mutex<Option<HashMap<u64, oneshot::Sender<Outcome>>>>,
    next_id: AtomicU64,
    /// The message that tells the client that a question no longer matters.
    withdrawal: fn(Id) -> Message,
}

struct Asking<'a> {
    questions: &'a Questions,
    id: u64,
    send: &'a (dyn Fn(Message) + Sync),
}

impl Questions {
    pub fn new(withdrawal: fn(Id) -> Message) -> Self {
        Self { open: Mutex::new(Some(HashMap::new())), next_id: AtomicU64::new(1), withdrawal }
    }

    /// `None` means that the client has stopped answering. Dropping this withdraws the question.
    pub async fn ask(
        &self,
        method: &str,
        params: Option<Json>,
        send: &(dyn Fn(Message) + Sync),
    ) -> Option<Outcome> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (answer, answered) = oneshot::channel();
        self.open.lock().as_mut()?.insert(id, answer);
        let _asking = Asking { questions: self, id, send };
        send(Message::Request { id: id.into(), method: method.to_owned(), params });
        answered.await.ok()
    }

    pub fn take_answer(&self, id: &Id, outcome: Outcome) {
        if let Some(answer) = id.as_u64().and_then(|id| self.take(id)) {
            let _ = answer.send(outcome);
        }
    }

    /// The client will send nothing more, so no question can be answered.
    pub fn close(&self) {
        self.open.lock().take();
    }

    pub fn is_closed(&self) -> bool {
        self.open.lock().is_none()
    }

    fn take(&self, id: u64) -> Option<oneshot::Sender<Outcome>> {
        self.open.lock().as_mut()?.remove(&id)
    }
}

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        if self.questions.take(self.id).is_some() {
            (self.send)((self.questions.withdrawal)(self.id.into()));
        }
    }
}
