//! One file of the config, and what it last said.
//!
//! A file that turns broken, empty or missing goes on giving its last good content. So, for a
//! moment, does one that may be half saved. Only a project's file is given up when it stays away.

#![allow(clippy::disallowed_methods, reason = "files are read on a worker")]

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use serde_json::Value;
use swb_protocol::{Error, Result, without_bom};

use super::disk::{read_text, too_large};
use super::document::{Document, FileLimits, Format, is_toml};
use crate::config::caller::PROJECT_FILE;
use crate::config::invalid;
use crate::editors::Editor;

/// The longest that a save is taken to last.
const SAVE_TIME: Duration = Duration::from_secs(1);
/// The longest that an editor is taken to keep a file out of the way while it saves.
const RENAME_TIME: Duration = Duration::from_millis(500);

pub fn is_blank(text: &str) -> bool {
    without_bom(text).trim().is_empty()
}

/// Parses a file. The user's own is also held to the size that it sets for itself.
pub fn parse(path: &Path, text: &str, format: Format, limits: &FileLimits) -> Result<Document> {
    let mut document = Document::parse(path, text, format, limits)?;
    let own_limit = document.value.pointer("/limits/configBytes").and_then(|limit| limit.as_u64());
    match (format, own_limit) {
        (Format::UserConfig, Some(limit @ 1..)) if text.len() as u64 > limit => {
            return Err(too_large(path, limit as usize));
        }
        (Format::Servers, _) if Editor::at(path).is_some() => {
            let keys = Editor::needed_keys().chain(["approvals", "projects", "sandbox"]);
            document.retain(&Vec::from_iter(keys));
        }
        _ => {}
    }
    Ok(document)
}

#[derive(Clone, Default)]
pub struct Source {
    pub stamp: Option<FileStamp>,
    /// The limits that it was last read under. `None` if it must be read again even with an
    /// equal stamp.
    pub settled_under: Option<FileLimits>,
    pub good: Option<Arc<Document>>,
    pub error: Option<Error>,
    /// Until this instant, a file that looks cut short or is missing is taken to be in mid-save.
    pub saving_until: Option<Instant>,
    pub in_use: bool,
}

impl Source {
    pub fn refresh(&mut self, path: &Path, format: Format, limits: &FileLimits, may_be_open: bool) {
        let grace = if path.exists() { SAVE_TIME } else { RENAME_TIME };
        let end = self.saving_until.take().unwrap_or_else(|| Instant::now() + grace);
        let saving_until = (Instant::now() < end).then_some(end);
        let lost = |state: &str| {
            let nothing = if format == Format::Dotenv { "a comment" } else { "{}" };
            let error = invalid(format!("{} is {state}", path.display()));
            match format {
                Format::Text => error,
                _ => error.hint(format!("To clear it, save it with only {nothing} in it.")),
            }
        };
        let result = match read_text(path, limits.config_bytes) {
            Ok(Some(text)) if !is_blank(&text) => parse(path, &text, format, limits).map(Some),
            Ok(_) if self.good.is_none() => Ok(None),
            Ok(Some(_)) => Err(lost("empty")),
            // Deleting it, or checking out another branch, is how a project drops its servers.
            Ok(None) if path.ends_with(PROJECT_FILE) => {
                self.saving_until = saving_until;
                saving_until.map_or(Ok(None), |_| Err(lost("missing")))
            }
            Ok(None) => Err(lost("missing")),
            Err(error) => Err(error),
        };
        // Half of a JSON file never parses, but half of any other may.
        let has_end = matches!(format, Format::UserConfig | Format::Servers) && !is_toml(path);
        let looks_cut = |new: &Document| {
            !has_end && self.good.as_ref().is_some_and(|old| lacks_part(&new.value, &old.value))
        };
        match result {
            Ok(Some(new)) if may_be_open && saving_until.is_some() && looks_cut(&new) => {
                self.saving_until = saving_until
            }
            Ok(document) => {
                self.good = document.map(Arc::new);
                self.error = None;
            }
            Err(mut error) => {
                if self.good.is_some() {
                    error.message.push_str("; its last good content stays in force");
                }
                self.error = Some(error);
            }
        }
    }
}

/// Whether `new` has lost one of the keys of `old`, or the end of one of its texts.
fn lacks_part(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().any(|(key, old)| new.get(key).is_none_or(|new| lacks_part(new, old)))
        }
        (Value::String(new), Value::String(old)) => new != old && old.starts_with(new),
        _ => false,
    }
}

/// The metadata that changes when a file does.
#[derive(Clone, Copy, PartialEq)]
pub struct FileStamp {
    pub file: (u64, u64),
    length: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl FileStamp {
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            file: crate::os::file_identity(&metadata),
            length: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: crate::os::change_time(&metadata),
        })
    }

    /// File clocks are coarse, so a second write soon after the first may leave the same stamp.
    pub fn is_settled(self) -> bool {
        self.modified.elapsed().is_ok_and(|age| age > Duration::from_secs(2))
    }
}
