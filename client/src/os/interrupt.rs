//! Ctrl-C. It exits with 130 at once, except that a running request gets to cancel itself first.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use signal_hook::consts::SIGINT;
use signal_hook::{SigId, flag, low_level};
use swb_protocol::ErrorKind;

/// Whether the next Ctrl-C exits. Each Ctrl-C sets it, so the second one always does.
static EXITS: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));

static SHUTDOWN: OnceLock<SigId> = OnceLock::new();

/// Restores the earlier behaviour when it is dropped.
pub struct Scope(bool);

pub fn install() {
    let status = ErrorKind::Cancelled.exit_code().into();
    // Without the handlers the signal ends the process, and hanging up cancels too.
    let _ = flag::register_conditional_shutdown(SIGINT, status, EXITS.clone())
        .map(|id| SHUTDOWN.set(id))
        .and_then(|_| flag::register(SIGINT, EXITS.clone()));
}

/// From now on Ctrl-C never exits, however often it is pressed. It still cancels a request.
pub fn survive() {
    if let Some(id) = SHUTDOWN.get() {
        low_level::unregister(*id);
    }
}

/// Makes the first Ctrl-C set [`requested`] instead of exiting.
pub fn defer() -> Scope {
    Scope(EXITS.swap(false, Ordering::SeqCst))
}

/// Whether Ctrl-C was pressed since [`defer`].
pub fn requested() -> bool {
    EXITS.load(Ordering::SeqCst)
}

impl Drop for Scope {
    fn drop(&mut self) {
        EXITS.store(self.0, Ordering::SeqCst);
    }
}
