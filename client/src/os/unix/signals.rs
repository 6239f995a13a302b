//! The signals that a full-screen program must handle itself.

use std::{io, iter};

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP};
use signal_hook::iterator::Signals;
use signal_hook::low_level::emulate_default_handler;

/// Catches the signals that would end the process, so that it can restore the terminal first.
pub fn catch_termination() -> io::Result<impl Iterator<Item = i32>> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM])?;
    crate::os::interrupt::survive();
    Ok(iter::from_fn(move || signals.forever().next()))
}

/// Stops the process as Ctrl-Z does. Returns when the shell resumes it.
pub fn suspend() -> io::Result<()> {
    emulate_default_handler(SIGTSTP)
}
