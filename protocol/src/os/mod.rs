//! What differs between operating systems and matters on both sides of the socket: where things are
//! kept, who may reach them, and how a command line splits into words.

mod places;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use self::places::Places;
pub use self::system::*;

/// Four times a pipe's usual size. More gains little, and comes out of an allowance for all of the
/// user's pipes.
pub const WIDE_PIPE: usize = 256 * 1024;
