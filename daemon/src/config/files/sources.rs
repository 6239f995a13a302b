//! The files that the config was read from.
//!
//! A file that turns broken, empty or missing goes on giving its last good content. So, for a
//! moment, does one that may be half saved. Only a project's file is given up when it stays away.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use serde_json::Value;
use swb_protocol::{Error, Problem, Result, Severity};

use super::document::{Document, Format, is_toml, without_bom};
use crate::config::servers::dialect;
use crate::config::{Limits, PROJECT_FILE, invalid};

/// The longest that a save is taken to last.
const SAVE_TIME: Duration = Duration::from_secs(1);
/// The longest that an editor is taken to keep a file out of the way while it saves.
const ABSENCE: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Sources {
    files: HashMap<(PathBuf, Format), Source>,
    pub finished: Arc<Finished>,
}

/// Each file as its last writer left it, where the system tells when a writer closes a file.
#[derive(Default)]
pub struct Finished(Mutex<HashMap<PathBuf, Stamp>>);

pub struct Reading {
    /// The last good content. `None` with no error means that the file is absent or blank.
    pub document: Option<Arc<Document>>,
    pub error: Option<Error>,
    pub exists: bool,
}

impl Sources {
    pub fn read(&mut self, path: &Path, format: Format, limits: &Limits) -> Reading {
        let source = self.files.entry((path.to_owned(), format)).or_default();
        let stamp = Stamp::of(path);
        if source.settled_under != Some(*limits) || source.stamp != stamp || source.doubt.is_some()
        {
            let replaced = stamp.zip(source.stamp).is_some_and(|(new, old)| new.file != old.file);
            let may_be_open = !replaced && !self.finished.has(stamp);
            if source.stamp != stamp {
                source.doubt = None;
            }
            source.refresh(path, format, limits, may_be_open);
            source.stamp = stamp;
            source.settled_under = stamp.is_some_and(Stamp::is_settled).then_some(*limits);
        }
        source.in_use = true;
        Reading {
            document: source.good.clone(),
            error: source.error.clone(),
            exists: stamp.is_some(),
        }
    }

    /// Notices changes to a file that is read elsewhere. Call it before reading.
    pub fn track(&mut self, path: &Path) {
        let source = self.files.entry((path.to_owned(), Format::Text)).or_default();
        *source = Source { stamp: Stamp::of(path), in_use: true, ..Source::default() };
    }

    pub fn is_stale(&self) -> bool {
        self.files.iter().any(|((path, _), source)| source.stamp != Stamp::of(path))
            || self.files.values().any(|source| {
                source
                    .doubt
                    .is_some_and(|end| end <= Instant::now() || self.finished.has(source.stamp))
            })
    }

    /// When a file that may be in the middle of a save must be read again.
    pub fn next_review(&self) -> Option<Instant> {
        self.files.values().filter_map(|source| source.doubt).min()
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(|(path, _)| path.as_path())
    }

    pub fn forget(&mut self, path: &Path) {
        self.files.retain(|(known, _), _| known != path);
    }

    /// Runs `load`, then forgets every file that it did not read.
    pub fn renew<T>(&mut self, load: impl FnOnce(&mut Self) -> T) -> T {
        self.files.values_mut().for_each(|source| source.in_use = false);
        let loaded = load(self);
        self.files.retain(|_, source| source.in_use);
        loaded
    }
}

impl Finished {
    pub fn note(&self, path: &Path) {
        self.0.lock().extend(Stamp::of(path).map(|stamp| (path.to_owned(), stamp)));
    }

    fn has(&self, stamp: Option<Stamp>) -> bool {
        self.0.lock().values().any(|finished| Some(*finished) == stamp)
    }
}

impl Reading {
    pub fn report(self, problems: &mut Vec<Problem>) -> Option<Arc<Document>> {
        problems.extend(self.error.map(|error| Problem::new(Severity::Error, None, error)));
        self.document
    }
}

/// The file's text, or `None` if there is no such file.
pub fn read_text(path: &Path, limit: usize) -> Result<Option<String>> {
    let unreadable = |error: io::Error| invalid(format!("cannot read {}: {error}", path.display()));
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(error)),
        // Opening a pipe would stall the whole daemon.
        Ok(metadata) if !metadata.is_file() => {
            return Err(invalid(format!("{} is not a regular file", path.display())));
        }
        Ok(_) => {}
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() > limit {
        return Err(too_large(path, limit));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| {
        invalid(format!("{} is not UTF-8 text", path.display())).hint("Save it as UTF-8.")
    })
}

pub fn is_blank(text: &str) -> bool {
    without_bom(text).trim().is_empty()
}

/// Parses a file. The user's own is also held to the size that it sets for itself.
pub fn parse(path: &Path, text: &str, format: Format, limits: &Limits) -> Result<Document> {
    let mut document = Document::parse(path, text, format, limits)?;
    let own_limit = document.value.pointer("/limits/configBytes").and_then(|limit| limit.as_u64());
    match (format, own_limit) {
        (Format::Own, Some(limit @ 1..)) if text.len() as u64 > limit => {
            return Err(too_large(path, limit as usize));
        }
        (Format::Servers, _) => dialect::trim(&mut document),
        _ => {}
    }
    Ok(document)
}

fn too_large(path: &Path, limit: usize) -> Error {
    invalid(format!("{} is larger than limits.configBytes ({limit} bytes)", path.display()))
        .hint("Shorten the file or raise the limit.")
}

#[derive(Default)]
struct Source {
    stamp: Option<Stamp>,
    /// The limits of the last reading, if an equal stamp proves that it still holds.
    settled_under: Option<Limits>,
    good: Option<Arc<Document>>,
    error: Option<Error>,
    /// Until when the file's present state is put down to a save in progress.
    doubt: Option<Instant>,
    in_use: bool,
}

impl Source {
    fn refresh(&mut self, path: &Path, format: Format, limits: &Limits, may_be_open: bool) {
        let patience = if path.exists() { SAVE_TIME } else { ABSENCE };
        let end = self.doubt.take().unwrap_or_else(|| Instant::now() + patience);
        let doubt = (Instant::now() < end).then_some(end);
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
                self.doubt = doubt;
                doubt.map_or(Ok(None), |_| Err(lost("missing")))
            }
            Ok(None) => Err(lost("missing")),
            Err(error) => Err(error),
        };
        // Half of a JSON file never parses, but half of any other may.
        let has_end = matches!(format, Format::Own | Format::Servers) && !is_toml(path);
        let looks_cut = |new: &Document| {
            !has_end && self.good.as_ref().is_some_and(|old| lacks_part(&new.value, &old.value))
        };
        match result {
            Ok(Some(new)) if may_be_open && doubt.is_some() && looks_cut(&new) => {
                self.doubt = doubt
            }
            Ok(document) => (self.good, self.error) = (document.map(Arc::new), None),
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

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    file: (u64, u64),
    length: u64,
    modified: SystemTime,
    changed: (i64, i64),
}

impl Stamp {
    fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok()?;
        Some(Self {
            file: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            modified: metadata.modified().ok()?,
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        })
    }

    /// File clocks are coarse, so a second write soon after the first may leave the same stamp.
    fn is_settled(self) -> bool {
        self.modified.elapsed().is_ok_and(|age| age > Duration::from_secs(2))
    }
}
