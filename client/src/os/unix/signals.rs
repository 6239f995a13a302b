//! Ctrl-C, and the signals that a full-screen program must handle itself.

use std::sync::OnceLock;
use std::{io, iter};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::{SigId, flag, low_level};
use swb_protocol::ErrorKind;

use crate::os::interrupt::EXITS;

static SHUTDOWN: OnceLock<SigId> = OnceLock::new();

/// Makes Ctrl-C follow [`EXITS`].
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

/// Catches the signals that would end the process, so that it can restore the terminal first.
pub fn catch_termination() -> io::Result<impl Iterator<Item = i32>> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    survive();
    Ok(iter::from_fn(move || signals.forever().next()))
}

/// Ends the process as `signal` would have, had it not been caught.
pub fn terminate(signal: i32) -> io::Result<()> {
    low_level::emulate_default_handler(signal)
}

/// Stops the process as Ctrl-Z does. Returns when the shell resumes it.
pub fn suspend() -> io::Result<()> {
    low_level::emulate_default_handler(SIGTSTP)
}
