//! The Switchboard daemon. `docs/architecture.md` is the map.

mod config;
pub mod demo;
mod model;
mod naming;
mod net;
mod secret;
