//! The client side of MCP, in every revision from 2024-11-05 on.
//!
//! An [`Upstream`] owns a transport and yields a [`Session`]. Under both lies a link, which
//! matches replies to requests. Results are never parsed, and every request ends: with the reply,
//! or with an error that says whether it was sent.

mod audience;
mod catalog;
mod handshake;
pub mod headers;
mod http;
mod inbound;
mod link;
pub mod revision;
mod salvage;
mod session;
mod stdio;
mod upstream;
mod watch;

pub use audience::{Audience, Question, log_line, rpc_error};
pub use catalog::{Item, Kind, List};
pub use handshake::Greeting;
pub use link::{Notice, Request};
pub use session::Session;
pub use upstream::{Plan, Upstream};
pub use watch::Watch;
