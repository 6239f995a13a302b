//! Switchboard's command line, and [`Client`] for other Rust programs.
//!
//! Everything here blocks: no runtime, TLS or database is started, because a shell pays for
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

pub use cli::{Outcome, run_cli};
pub use client::Client;
