//! What only the operating system can do or tell. `unix` and `windows` have the same interface.

pub mod confine;
#[cfg_attr(all(unix, not(target_os = "macos")), path = "keyring/secret_service.rs")]
#[cfg_attr(any(windows, target_os = "macos"), path = "keyring/native.rs")]
pub mod keyring;
mod memory;
#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;

pub use self::memory::{memory_by_tree, own_memory};
pub use self::system::*;
