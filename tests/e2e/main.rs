//! End-to-end tests of the real `swb` binary, a module for each behaviour. See `docs/testing.md`.

mod agent;
mod bad_input;
mod chaos;
mod commands;
mod daemon;
mod environment;
mod fidelity;
mod harness;
mod import;
mod limits;
mod real_servers;
mod reload;
mod revisions;
mod rpc;
mod scopes;
mod strays;
mod supervision;
mod trust;
