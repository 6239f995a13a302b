//! One budget for all that waits in memory to be read: on sockets and pipes, in HTTP replies and as
//! tasks' results. Once half of it is used, whoever holds more than an equal share of that half
//! has the rest of its output [spooled](super::spool).

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// The config's limits are kept here, so that an edit holds for streams that are open already.
static UNSENT_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);
static MESSAGE_LIMIT: AtomicUsize = AtomicUsize::new(usize::MAX);

static IN_MEMORY: AtomicUsize = AtomicUsize::new(0);
/// How many shares are not empty.
static HOLDERS: AtomicUsize = AtomicUsize::new(0);

/// What one stream, reply or result has in memory.
#[derive(Default)]
pub struct Share(usize);

pub fn set_limits(unsent_bytes: usize, message_bytes: usize) {
    UNSENT_LIMIT.store(unsent_bytes, Relaxed);
    MESSAGE_LIMIT.store(message_bytes, Relaxed);
}

pub fn unsent_limit() -> usize {
    UNSENT_LIMIT.load(Relaxed)
}

pub fn message_limit() -> usize {
    MESSAGE_LIMIT.load(Relaxed)
}

pub fn is_spent() -> bool {
    IN_MEMORY.load(Relaxed) > unsent_limit()
}

pub fn is_half_spent() -> bool {
    IN_MEMORY.load(Relaxed) > unsent_limit() / 2
}

impl Share {
    pub fn set(&mut self, bytes: usize) {
        let before = std::mem::replace(&mut self.0, bytes);
        HOLDERS.fetch_add(usize::from(bytes > 0).wrapping_sub(usize::from(before > 0)), Relaxed);
        IN_MEMORY.fetch_add(bytes.wrapping_sub(before), Relaxed);
    }

    pub fn grow(&mut self, bytes: usize) {
        self.set(self.0 + bytes);
    }

    pub fn shrink(&mut self, bytes: usize) {
        self.set(self.0 - bytes);
    }

    pub fn is_exceeded(&self) -> bool {
        is_half_spent() && self.0 > unsent_limit() / 2 / HOLDERS.load(Relaxed).max(1)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.set(0);
    }
}
