//! What depends on the operating system: the socket, signals, stdio and the terminal.
//!
//! `unix` and `windows` have the same interface. Neither knows the rest of the crate.

#[cfg(feature = "cli")]
pub mod interrupt;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use self::system::*;

/// Keeps a long wait from holding on to a process whose reader has gone.
#[cfg(feature = "cli")]
pub fn exit_when_stdout_closes() {
    std::thread::spawn(|| {
        if pipe::wait_for_stdout_to_close() {
            std::process::exit(0);
        }
    });
}
