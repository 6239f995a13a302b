//! One budget for all the output that waits to be read, on every stream together.
//!
//! Only a stream that has stopped moving, and holds its share or more, can be over it. So large
//! replies to many readers at once go through, and a stalled reader costs nobody else.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tokio::sync::Notify;

static UNSENT: AtomicUsize = AtomicUsize::new(0);
/// How many streams hold some of it.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);
static EXCEEDED: Notify = Notify::const_new();

/// The unsent bytes of one stream.
pub struct Backlog {
    bytes: usize,
    limit: usize,
}

impl Backlog {
    pub fn new(limit: usize) -> Self {
        Self { bytes: 0, limit }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.bytes, bytes);
        HOLDERS.fetch_add(usize::from(bytes > 0).wrapping_sub(usize::from(before > 0)), Relaxed);
        UNSENT.fetch_add(bytes.wrapping_sub(before), Relaxed);
        if UNSENT.load(Relaxed) > self.limit {
            EXCEEDED.notify_waiters();
        }
    }

    /// Whether this stream alone has room for `more`. One message always fits.
    pub fn has_room(&self, more: usize) -> bool {
        self.bytes == 0 || self.bytes + more <= self.limit
    }

    /// Whether all streams together are over the limit, and this one is among the causes.
    pub fn is_excessive(&self) -> bool {
        let holders = HOLDERS.load(Relaxed);
        let unsent = UNSENT.load(Relaxed);
        holders > 1 && unsent > self.limit && self.bytes >= self.limit / holders
    }
}

impl Drop for Backlog {
    fn drop(&mut self) {
        self.set(0);
    }
}

/// Waits until `is_excessive` holds.
pub async fn until(is_excessive: impl Fn() -> bool) {
    while !is_excessive() {
        EXCEEDED.notified().await;
    }
}
