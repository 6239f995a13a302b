//! The requests that were cancelled or timed out, and that the server may still be working on.
//!
//! A question over stdio does not say which request it is about. While one of these may be its
//! cause, it must not go to another client.

use std::collections::HashMap;
use std::time::Duration;

use tokio::time::Instant;

/// A server need not answer a cancelled request, so silence this long is taken as its end.
const DOUBT: Duration = Duration::from_secs(60);
/// One that was waiting for an answer gets an error for it, and ends or asks again at once.
const DOUBT_AFTER_QUESTION: Duration = Duration::from_secs(2);

/// Each request's client, and until when it counts.
#[derive(Default)]
pub struct Abandoned(HashMap<u64, (u64, Instant)>);

impl Abandoned {
    pub fn insert(&mut self, id: u64, client: u64, was_asking: bool) {
        let now = Instant::now();
        if self.0.len() == self.0.capacity() {
            self.0.retain(|_, (_, until)| *until > now);
        }
        let doubt = if was_asking { DOUBT_AFTER_QUESTION } else { DOUBT };
        self.0.insert(id, (client, now + doubt));
    }

    /// The server has shown that it is still at work on this one.
    pub fn heard(&mut self, id: u64) {
        if let Some((_, until)) = self.0.get_mut(&id) {
            *until = Instant::now() + DOUBT;
        }
    }

    pub fn remove(&mut self, id: u64) {
        self.0.remove(&id);
    }

    pub fn has_other_than(&self, client: u64) -> bool {
        let now = Instant::now();
        self.0.values().any(|(owner, until)| *owner != client && *until > now)
    }
}
