//! The client side of MCP, in every revision from 2024-11-05 on.
//!
//! An [`Upstream`] owns a transport and yields a [`Session`]. Under both lies a link, which
//! matches replies to requests. Results are never parsed, and every request ends: with the reply,
//! or with an error that says whether it was sent.

mod abandoned;
mod catalog;
mod checker;
mod connect;
mod cost;
mod defaults;
pub mod elicitation;
mod errors;
pub mod extensions;
mod handshake;
pub mod headers;
mod inbound;
mod lazy_checker;
mod link;
mod liveness;
mod observer;
mod params;
mod reconnect;
mod recovery;
mod request;
pub mod revision;
mod roots;
mod session;
mod stdio;
mod task;
mod trace;
mod watch;

pub use catalog::{Item, Kind, List, TaskSupport, claims_read_only};
pub use checker::ExactChecker;
pub use connect::{StartOptions, Upstream};
pub use errors::{error_code, rpc_error, rpc_error_with};
pub use handshake::{Handshake, implementation};
pub use lazy_checker::forget_unused_checkers;
pub use link::AskedOf;
pub use link::Notice;
pub use observer::{Observer, Question, StrayQuestion, log_line};
pub use params::Params;
pub use reconnect::Reconnect;
pub use request::Request;
pub use roots::ROOTS_SETTLE;
pub use session::Session;
pub use task::TaskState;
pub use watch::Watch;
