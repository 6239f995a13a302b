//! A connected client, as far as servers are concerned.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use crate::config::Caller;

pub struct Client {
    pub id: u64,
    pub name: String,
    pub caller: Caller,
    /// Whether any instance is private to this client, and so must stop when it leaves.
    pub(super) owns_instances: AtomicBool,
}

impl Client {
    pub fn new(name: String, caller: Caller) -> Arc<Self> {
        Arc::new(Self { id: serial(), name, caller, owns_instances: AtomicBool::new(false) })
    }
}

/// A number that nothing else in this run of the daemon has.
pub(super) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
