//! End-to-end tests of the real `swb` binary, a module for each behaviour. See `docs/testing.md`.

mod agent;
mod bad_input;
mod bridge;
mod chaos;
mod commands;
mod daemon;
mod environment;
mod extensions;
mod fidelity;
mod gateway;
mod harness;
mod import;
mod install;
mod limits;
mod questions;
mod real_servers;
mod reload;
mod revisions;
mod rpc;
mod scopes;
mod strays;
mod supervision;
mod trust;
