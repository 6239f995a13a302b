//! A client of Switchboard's daemon for Rust programs, and the `swb` command line built on it.
//!
//! [`Client`] connects, starts the daemon if need be, and makes typed requests. An [`Observer`]
//! follows a request's progress, cancels it, and answers the questions that it raises. Methods,
//! params and results are the types of `swb_protocol`.
//!
//! Requests block: no runtime, TLS or database is started for them, because a shell pays for
//! start-up on every call.
//!
//! The default feature `cli` is the command line. A program that needs only the library should
//! set `default-features = false`, which leaves out the terminal and editor dependencies.

#[cfg(feature = "cli")]
mod cli;
mod client;
mod connection;
mod dial;
mod observer;
mod os;
mod reply;
mod upgrade;

pub use client::{Client, ClientBuilder};
pub use observer::Observer;

// Internal: the entry point of `swb`, which may change in any release.
#[cfg(fuzzing)]
pub use cli::ui::markdown::check as fuzz_markdown;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{Outcome, run_cli};
