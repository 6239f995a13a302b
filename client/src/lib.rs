//! Switchboard's command line, and [`Client`] for other Rust programs.
//!
//! Requests block: no runtime, TLS or database is started for them, because a shell pays for
//! start-up on every call. Params and results are the types of `swb_protocol`.

mod cli;
mod client;
mod connection;
mod dial;
mod os;
mod reply;

pub use client::Client;

// Internal: the entry point of `swb`, which may change in any release.
#[doc(hidden)]
pub use cli::{Outcome, run_cli};
