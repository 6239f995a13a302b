//! Ctrl-C exits with 130 at once, unless a running request has to be cancelled first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

pub use super::signals::{install, survive};

/// Whether the next Ctrl-C exits. Each Ctrl-C sets it, so the second one always does.
pub(super) static EXITS: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(true.into()));

/// Restores the earlier behaviour when it is dropped.
pub struct DeferGuard(bool);

/// Makes the first Ctrl-C set [`requested`] instead of exiting.
pub fn defer() -> DeferGuard {
    DeferGuard(EXITS.swap(false, Ordering::SeqCst))
}

/// Whether Ctrl-C was pressed since [`defer`].
pub fn requested() -> bool {
    EXITS.load(Ordering::SeqCst)
}

impl Drop for DeferGuard {
    fn drop(&mut self) {
        EXITS.store(self.0, Ordering::SeqCst);
    }
}
