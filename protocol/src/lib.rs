//! What the daemon and its clients agree on: where the socket is, how messages are framed, and
//! what each method takes and returns. Nothing here does I/O on a connection or needs a runtime.
//!
//! Structs gain fields and enums gain variants between releases. Build params with
//! `..Default::default()` and give each `match` a catch-all arm.

mod error;
mod frame;
mod json;
mod message;
mod method;
mod os;
mod places;
mod suggest;
mod types;

pub use error::{Error, ErrorKind, Result};
pub use frame::{Decoder, FrameError, Framing};
pub use json::{Json, Object};
pub use message::{Id, Message};
pub use method::*;
pub use os::is_own_user;
pub use places::Places;
pub use suggest::suggest;
pub use types::*;

/// The release that this build belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The revision of the native protocol. Additions do not change it.
pub const PROTOCOL_VERSION: u32 = 1;

/// The line that a daemon started with `--detach` writes to stdout once its socket accepts
/// connections, or once it has seen another daemon's socket do so. Any other text is its error.
pub const READY: &str = "ready";

/// Set for every server that a daemon starts. The value is `<instance>:<socket path>`.
pub const SERVER_MARK: &str = "SWB_SERVER_OF";
