//! What depends on the operating system: signals, descriptors, the terminal and the desktop.
//!
//! Only this module calls rustix or signal-hook. It knows nothing of the rest of the crate.

#[cfg(feature = "cli")]
pub mod desktop;
#[cfg(feature = "cli")]
pub mod interrupt;
#[cfg(feature = "cli")]
pub mod pipe;
#[cfg(feature = "cli")]
pub mod tty;

use std::io;

/// Whether a failed read proves that the peer never read what we sent last. Linux resets a local
/// socket only when the peer closes it with our last bytes unread.
pub fn peer_left_data_unread(error: &io::Error) -> bool {
    cfg!(target_os = "linux") && error.kind() == io::ErrorKind::ConnectionReset
}
