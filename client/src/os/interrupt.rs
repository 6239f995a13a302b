//! Ctrl-C exits with 130 at once, unless a running request has to be cancelled first.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use signal_hook::consts::SIGINT;
use signal_hook::{SigId, flag, low_level};
use swb_protocol::ErrorKind;

/// Whether the next Ctrl-C exits. Each Ctrl-C sets it, so the second one always does.
static EXITS: LazyLock<Arc<AtomicBool>> = LazyLock::new(|| Arc::new(AtomicBool::new(true)));

static SHUTDOWN: OnceLock<SigId> = OnceLock::new();

/// Restores the earlier behaviour when it is dropped.
pub struct DeferGuard(bool);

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
pub fn defer() -> DeferGuard {
    DeferGuard(EXITS.swap(false, Ordering::SeqCst))
}

/// Whether Ctrl-C was pressed since [`defer`].
pub fn requested() -> bool {
    EXITS.load(Ordering::SeqCst)
}

/// Ends the process as `signal` would have, had it not been caught.
pub fn terminate(signal: i32) -> io::Result<()> {
    low_level::emulate_default_handler(signal)
}

impl Drop for DeferGuard {
    fn drop(&mut self) {
        EXITS.store(self.0, Ordering::SeqCst);
    }
}
