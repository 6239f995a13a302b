//! What a server may be called.

use std::sync::Arc;

use swb_protocol::Result;

use super::problem::invalid;

pub type ServerName = Arc<str>;

/// The name of the entry that runs `swb mcp` in an editor's file.
pub const BRIDGE_NAME: &str = "switchboard";

const LONGEST_NAME: usize = 1024;

pub fn check_name(name: &str) -> Result<()> {
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err(invalid("a server's name cannot be blank or hold control characters"));
    }
    if name.len() > LONGEST_NAME {
        return Err(invalid(format!("a server's name cannot be longer than {LONGEST_NAME} bytes")));
    }
    Ok(())
}

/// The ways to read `text` as a server's name, alone or with `separator` and the rest after it. The
/// longest name comes first. A text of any length has few of them, since a name is short.
pub fn readings(text: &str, separator: char) -> impl Iterator<Item = (&str, Option<&str>)> {
    let head = &text[..text.floor_char_boundary(LONGEST_NAME + 1)];
    let halves = head.rmatch_indices(separator).map(|(at, _)| (&text[..at], Some(&text[at + 1..])));
    [(text, None)].into_iter().chain(halves)
}
