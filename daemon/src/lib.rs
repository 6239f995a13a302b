//! The Switchboard daemon. `docs/architecture.md` is the map.
//!
//! This crate is internal to `swb`, and may change in any release. Programs talk to a daemon
//! through `swb-client`.

#![cfg_attr(test, allow(clippy::disallowed_methods, reason = "tests have no relay thread"))]

mod access;
mod agent;
mod auth;
mod blocking;
mod cleanup;
mod clients;
mod clutter;
mod config;
mod daemon;
mod demo;
mod editors;
#[cfg(any(test, fuzzing))]
pub mod fuzzing;
mod gateway;
mod lifecycle;
mod logs;
mod model;
mod net;
mod os;
mod ownership;
mod process;
mod public_registry;
mod registry;
mod rpc;
mod sandbox;
mod secret;
mod setup;
mod store;
mod tools;
mod upstream;
mod wire;
mod worker;

#[doc(hidden)]
pub use {
    demo::run as demo_server, lifecycle::run, os::confine::enter_if_asked as enter_sandbox_if_asked,
};
