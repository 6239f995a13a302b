//! What the daemon and its clients agree on: what each method takes and returns, and how it can
//! fail. Nothing here does I/O on a connection or needs a runtime.
//!
//! Structs gain fields and enums gain variants between releases. Build params with
//! `..Default::default()` and give each `match` a catch-all arm.
//!
//! Items that are hidden from these docs are internal to `swb`, and may change in any release.

mod backoff;
mod bom;
mod error;
mod frame;
mod json;
mod lossy;
mod message;
mod method;
mod object;
mod os;
mod scan;
mod shell;
mod suggest;
#[cfg(feature = "typed")]
mod typed;
mod types;

pub use error::{Error, ErrorKind, Result};
pub use json::Json;
pub use message::Id;
pub use method::*;
pub use object::Object;
pub use types::*;

// Internal: public only because both sides of the socket use them.
#[doc(hidden)]
pub use {
    backoff::backoff,
    bom::{split_bom, without_bom},
    frame::{Decoder, FrameError, Framing},
    lossy::Lossy,
    message::Message,
    object::ObjectWriter,
    os::*,
    scan::members as scan_members,
    shell::{quoted, swb_command},
    suggest::suggest,
};

#[cfg(feature = "typed")]
#[doc(hidden)]
pub use typed::{ShellContext, is_url};

/// The release that this build belongs to.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The revision of the native protocol. Additions do not change it.
pub const PROTOCOL_VERSION: u32 = 1;

/// Internal: the line that a daemon started with `--detach` writes to stdout once its socket, or
/// another daemon's, accepts connections. Any other text is its error.
#[doc(hidden)]
pub const READY: &str = "ready";

/// Internal: set for every server that a daemon starts, to `<instance>:<socket path>`.
#[doc(hidden)]
pub const SERVER_MARK: &str = "SWB_SERVER_OF";
