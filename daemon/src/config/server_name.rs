//! What a server may be called.

use std::sync::Arc;

use swb_protocol::Result;

use super::problem::invalid;

pub type ServerName = Arc<str>;

/// The name of the entry that runs `swb mcp` in an editor's file.
pub const BRIDGE_NAME: &str = "switchboard";

pub fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(invalid("a server's name cannot be blank or hold control characters"));
    }
    Ok(())
}
