//! Switchboard's command line, and [`Client`] for other Rust programs.
//!
//! Requests block: no runtime, TLS or database is started for them, because a shell pays for
//! start-up on every call. Params and results are the types of `swb_protocol`.

mod acp;
mod bridge;
mod chat;
mod cli;
mod client;
mod commands;
mod completions;
mod connection;
mod dial;
mod form;
mod input;
mod link;
mod manual;
mod results;
mod terminal;
mod top;

pub use client::Client;

// Internal: the entry point of `swb`, which may change in any release.
#[doc(hidden)]
pub use cli::{Outcome, run_cli};
