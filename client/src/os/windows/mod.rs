//! Windows.

#[cfg(feature = "cli")]
pub mod pipe;
#[cfg(feature = "cli")]
pub mod signals;
pub mod socket;
#[cfg(feature = "cli")]
pub mod tty;

use std::os::windows::process::CommandExt;
use std::process::Command;

use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

/// Prepares the command that starts the daemon, which does the detaching itself.
pub fn hide_window(daemon: &mut Command) {
    daemon.creation_flags(CREATE_NO_WINDOW);
}

/// What to do about a daemon that does not answer.
pub fn advice_on_silence(pid: Option<u32>) -> String {
    match pid {
        Some(pid) => format!("To end it and its servers, run: taskkill /F /PID {pid}"),
        None => "End swb.exe in the Task Manager.".to_owned(),
    }
}
