//! The Switchboard daemon. `docs/architecture.md` is the map.

mod config;
mod secret;
