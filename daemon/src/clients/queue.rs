//! Keeps one client's calls to one server in the order in which they came. Each has checks to pass
//! first, and a later call's may end sooner.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;
use std::task::{Poll, Waker};

use foldhash::fast::FixedState;
use parking_lot::Mutex;

use super::serial;

#[derive(Default)]
pub struct Queue(Mutex<VecDeque<Waiter>>);

/// A call's place in its line. Dropping it lets the next one go.
pub struct Place {
    queue: Arc<Queue>,
    line: u64,
    number: u64,
}

struct Waiter {
    line: u64,
    number: u64,
    waker: Option<Waker>,
}

impl Queue {
    /// Takes a place behind the others that have joined under `line`.
    pub fn join(self: &Arc<Self>, line: impl Hash) -> Place {
        let (line, number) = (FixedState::default().hash_one(line), serial());
        self.0.lock().push_back(Waiter { line, number, waker: None });
        Place { queue: Arc::clone(self), line, number }
    }
}

impl Place {
    pub fn is_first(&self) -> bool {
        self.queue
            .0
            .lock()
            .iter()
            .find(|it| it.line == self.line)
            .is_none_or(|it| it.number == self.number)
    }

    pub async fn until_first(&self) {
        poll_fn(|context| {
            if self.is_first() {
                return Poll::Ready(());
            }
            if let Some(own) = self.queue.0.lock().iter_mut().find(|it| it.number == self.number) {
                own.waker = Some(context.waker().clone());
            }
            Poll::Pending
        })
        .await;
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        let mut waiters = self.queue.0.lock();
        if let Some(at) = waiters.iter().position(|it| it.number == self.number) {
            waiters.remove(at);
        }
        let next = waiters.iter_mut().find(|it| it.line == self.line);
        if let Some(waker) = next.and_then(|it| it.waker.take()) {
            waker.wake();
        }
    }
}
