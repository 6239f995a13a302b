//! End-to-end tests of the real `swb` binary, a module for each behaviour. See `docs/testing.md`.

mod agent;
mod bad_input;
mod commands;
mod daemon;
mod fidelity;
mod harness;
mod real_servers;
mod rpc;
