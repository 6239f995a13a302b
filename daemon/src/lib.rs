//! The Switchboard daemon. `docs/architecture.md` is the map.
//!
//! This crate exists to build `swb`. Programs talk to a daemon through `swb-client`.

mod auth;
mod chat;
mod check;
mod config;
mod daemon;
mod demo;
mod gateway;
mod lifecycle;
mod logs;
mod mcp;
mod model;
mod naming;
mod net;
mod os;
mod process;
mod registry;
mod rpc;
mod secret;
mod store;
mod tools;
mod wire;
mod worker;

pub use demo::run as demo_server;
pub use lifecycle::run;
