//! Linux and macOS.

#[cfg(feature = "cli")]
pub mod pipe;
#[cfg(feature = "cli")]
pub mod signals;
pub mod socket;
#[cfg(feature = "cli")]
pub mod tty;

use std::process::Command;

/// Prepares the command that starts the daemon, which does the detaching itself.
pub fn hide_window(_daemon: &mut Command) {}

/// What to do about a daemon that does not answer.
pub fn advice_on_silence(pid: Option<u32>) -> String {
    match pid {
        Some(pid) => format!(
            "If it is suspended, run: kill -CONT {pid}. To end it and its servers: kill -9 {pid}"
        ),
        None => "It may be suspended. Find it with: pgrep -l swb".to_owned(),
    }
}
