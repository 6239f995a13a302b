//! Server entries, from a table in some file to a `Launch` that can be started.

pub mod adjustment;
pub mod bridge_command;
pub mod command;
pub mod entry;
pub mod environment;
pub mod fingerprint;
pub mod headers_command;
pub mod imports;
pub mod inheritance;
mod known_launches;
pub mod launch;
pub mod launch_template;
pub mod mcp_remote;
pub mod oauth;
pub mod restriction;
pub mod sandbox;
pub mod scope;
pub mod tool_rules;
mod watched;
pub mod withholding;
