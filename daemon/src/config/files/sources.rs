//! The files that the config was read from.
//!
//! A file that turns broken, empty or missing goes on giving its last good content. So, for a
//! moment, does one that may be half saved. Only a project's file is given up when it stays away.

#![allow(clippy::disallowed_methods, reason = "files are read on a worker")]

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde_json::Value;
use swb_protocol::{Error, Problem, Result, Severity, without_bom};

use super::disk::{read_text, too_large};
use super::document::{Document, FileLimits, Format, is_toml};
use crate::config::caller::PROJECT_FILE;
use crate::config::invalid;
use crate::editors::Editor;

/// The longest that a save is taken to last.
const SAVE_TIME: Duration = Duration::from_secs(1);
/// The longest that an editor is taken to keep a file out of the way while it saves.
const RENAME_TIME: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Sources {
    files: HashMap<(PathBuf, Format), Source>,
    pub closed: Arc<ClosedFiles>,
}

/// Each file as its last writer left it, where the system tells when a writer closes a file.
#[derive(Default)]
pub struct ClosedFiles(Mutex<HashMap<PathBuf, FileStamp>>);

pub struct ReadResult {
    /// The last good content. `None` with no error means that the file is absent or blank.
    pub document: Option<Arc<Document>>,
    pub error: Option<Error>,
    pub exists: bool,
}

impl Sources {
    pub fn read(&mut self, path: &Path, format: Format, limits: &FileLimits) -> ReadResult {
        let source = self.files.entry((path.to_owned(), format)).or_default();
        let stamp = FileStamp::of(path);
        if source.settled_under != Some(*limits)
            || source.stamp != stamp
            || source.saving_until.is_some()
        {
            let replaced = stamp.zip(source.stamp).is_some_and(|(new, old)| new.file != old.file);
            let may_be_open = !replaced && !self.closed.has(stamp);
            if source.stamp != stamp {
                source.saving_until = None;
            }
            source.refresh(path, format, limits, may_be_open);
            source.stamp = stamp;
            source.settled_under = stamp.is_some_and(FileStamp::is_settled).then_some(*limits);
        }
        source.in_use = true;
        ReadResult {
            document: source.good.clone(),
            error: source.error.clone(),
            exists: stamp.is_some(),
        }
    }

    /// Notices changes to a file that is read elsewhere. Call it before reading.
    pub fn track(&mut self, path: &Path) {
        let source = self.files.entry((path.to_owned(), Format::Text)).or_default();
        *source = Source { stamp: FileStamp::of(path), in_use: true, ..Source::default() };
    }

    /// The files in a folder, in order, or else the path itself. A file that is added later makes
    /// these sources stale.
    pub fn files_at(&mut self, path: &Path) -> Vec<PathBuf> {
        if !path.is_file() {
            self.track(path);
        }
        let Ok(entries) = path.read_dir() else { return vec![path.to_owned()] };
        let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
        files.retain(|file| file.is_file());
        files.sort();
        files
    }

    pub fn is_stale(&self) -> bool {
        self.files.iter().any(|((path, _), source)| source.stamp != FileStamp::of(path))
            || self.files.values().any(|source| {
                source
                    .saving_until
                    .is_some_and(|end| end <= Instant::now() || self.closed.has(source.stamp))
            })
    }

    /// When a file that may be in the middle of a save must be read again.
    pub fn next_recheck(&self) -> Option<Instant> {
        self.files.values().filter_map(|source| source.saving_until).min()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(|(path, _)| path.as_path())
    }

    /// Runs `load`, then forgets every file that it did not read.
    pub fn renew<T>(&mut self, load: impl FnOnce(&mut Self) -> T) -> T {
        for source in self.files.values_mut() {
            source.in_use = false;
        }
        let loaded = load(self);
        self.files.retain(|_, source| source.in_use);
        loaded
    }
}

impl ClosedFiles {
    pub fn note(&self, path: &Path) {
        if let Some(stamp) = FileStamp::of(path) {
            self.0.lock().insert(path.to_owned(), stamp);
        }
    }

    fn has(&self, stamp: Option<FileStamp>) -> bool {
        self.0.lock().values().any(|closed| Some(*closed) == stamp)
    }
}

impl ReadResult {
    /// The document, with any error added to `problems`.
    pub fn report(self, problems: &mut Vec<Problem>) -> Option<Arc<Document>> {
        problems.extend(self.error.map(|error| Problem::new(Severity::Error, None, error)));
        self.document
    }
}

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

#[derive(Default)]
struct Source {
    stamp: Option<FileStamp>,
    /// The limits that it was last read under. `None` if it must be read again even with an
    /// equal stamp.
    settled_under: Option<FileLimits>,
    good: Option<Arc<Document>>,
    error: Option<Error>,
    /// Until this instant, a file that looks cut short or is missing is taken to be in mid-save.
    saving_until: Option<Instant>,
    in_use: bool,
}

impl Source {
    fn refresh(&mut self, path: &Path, format: Format, limits: &FileLimits, may_be_open: bool) {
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
struct FileStamp {
    file: (u64, u64),
    length: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl FileStamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            file: crate::os::file_identity(&metadata),
            length: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: crate::os::change_time(&metadata),
        })
    }

    /// File clocks are coarse, so a second write soon after the first may leave the same stamp.
    fn is_settled(self) -> bool {
        self.modified.elapsed().is_ok_and(|age| age > Duration::from_secs(2))
    }
}
