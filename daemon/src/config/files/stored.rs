//! The JSON files that Switchboard keeps for itself. Each has a `version`, and one that cannot be
//! read is never taken for empty, so it is never overwritten.

use std::path::Path;

use serde::de::DeserializeOwned;
use serde_json::Value;
use swb_protocol::Error;

use super::disk::read_text;
use crate::config::invalid;

const LARGEST: usize = 256 << 20;

pub enum Fault {
    Unreadable(Error),
    /// The parser's own words are left out, since they could quote a secret.
    Damaged,
    Newer,
}

/// Reads a file whose version is `latest` or earlier. `None` if there is no such file.
pub fn read<T: DeserializeOwned>(path: &Path, latest: u64) -> Result<Option<T>, Fault> {
    let Some(text) = read_text(path, LARGEST).map_err(Fault::Unreadable)? else { return Ok(None) };
    parse(&text, latest).map(Some)
}

pub fn parse<T: DeserializeOwned>(text: &str, latest: u64) -> Result<T, Fault> {
    let value: Value = serde_json::from_str(text).map_err(|_| Fault::Damaged)?;
    if value["version"].as_u64() > Some(latest) {
        return Err(Fault::Newer);
    }
    serde_json::from_value(value).map_err(|_| Fault::Damaged)
}

impl Fault {
    /// `remedy` says what to do about a damaged file.
    pub fn explain(self, path: &Path, remedy: &str) -> Error {
        let file = path.display();
        match self {
            Self::Unreadable(error) => error,
            Self::Damaged => invalid(format!("{file} is damaged")).hint(remedy),
            Self::Newer => invalid(format!("{file} is from a newer release"))
                .hint("Upgrade swb, then run: swb daemon restart"),
        }
    }
}
