//! An entry's `sampling` key: whether the server may ask the user's model, and how much.

use std::num::NonZeroU32;

use swb_protocol::Result;

use crate::config::files::table::Table;

const KEYS: &[&str] = &["model", "maxTokens", "maxRequests"];

#[derive(Clone, Debug, PartialEq)]
pub struct Sampling {
    pub model: Option<String>,
    /// For each answer.
    pub max_tokens: u32,
    /// For each call to the server.
    pub max_requests: u32,
}

impl Sampling {
    pub fn read(entry: &Table) -> Result<Option<Self>> {
        let usual = Self { model: None, max_tokens: 1024, max_requests: 4 };
        if !entry.get("sampling").is_some_and(|value| value.is_object()) {
            return Ok(entry.flag("sampling")?.unwrap_or(false).then_some(usual));
        }
        let table = entry.table("sampling")?;
        // Ignoring a misspelt cap would lift it.
        if let Some(error) = table.unknown_keys(|_| false, KEYS).pop() {
            return Err(error);
        }
        let number = |key| table.number::<NonZeroU32>(key, "a whole number above zero");
        Ok(Some(Self {
            model: table.text("model")?,
            max_tokens: number("maxTokens")?.map_or(usual.max_tokens, NonZeroU32::get),
            max_requests: number("maxRequests")?.map_or(usual.max_requests, NonZeroU32::get),
        }))
    }
}
