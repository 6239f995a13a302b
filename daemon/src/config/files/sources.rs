//! The files that the config was read from.
//!
//! What could not be read for a passing reason is due to be read again, with no change to it.

#![allow(clippy::disallowed_methods, reason = "files are read on a worker")]

use std::any::Any;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use swb_protocol::{Error, ErrorKind, Problem, Result, Severity, backoff};

use super::document::{Document, FileLimits, Format};
use super::source::{FileStamp, Source};
use crate::blocking;

/// How long a part may take to be read, if what it last said can stand in, and if it cannot.
pub const PART_WAIT: Duration = Duration::from_secs(2);
const FIRST_PART_WAIT: Duration = Duration::from_secs(4);
const FIRST_RETRY: Duration = Duration::from_secs(1);
const SLOWEST_RETRY: Duration = Duration::from_secs(30);
const MOST_CLOSED_FILES: usize = 256;

#[derive(Clone, Default)]
pub struct Sources {
    files: HashMap<(PathBuf, Format), Source>,
    pub closed: Arc<ClosedFiles>,
    /// A fault of the last reading that may pass by itself.
    pub passing_fault: Option<Error>,
    parts: HashMap<String, Part>,
    /// How many readings in a row have had to be repeated, and when the next is due.
    retry: Option<(u32, Instant)>,
}

/// Files that are read apart from the others, so that their disk may hang.
#[derive(Clone, Default)]
struct Part {
    /// A reading that ends late is still left here. `None` until one has ended.
    latest: Arc<Mutex<Option<PartReading>>>,
    is_silent: bool,
    in_use: bool,
}

#[derive(Clone)]
struct PartReading {
    sources: Arc<Sources>,
    outcome: Arc<dyn Any + Send + Sync>,
}

/// Each file as its last writer left it, where the system tells when a writer closes a file.
#[derive(Default)]
pub struct ClosedFiles(Mutex<HashMap<PathBuf, FileStamp>>);

#[derive(Clone)]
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
        let (document, error) = (source.good.clone(), source.error.clone());
        if let Some(error) = error.as_ref().filter(|error| error.kind == ErrorKind::Unreachable) {
            source.settled_under = None;
            self.note_fault(error);
        }
        ReadResult { document, error, exists: stamp.is_some() }
    }

    /// Runs `read` with files of its own, which may be on any disk. If they do not answer, that is a
    /// problem, and what `read` last gave stands in. It fails if there is no such thing.
    pub fn read_apart<T: Clone + Send + Sync + 'static>(
        &mut self,
        subject: &str,
        problems: &mut Vec<Problem>,
        read: impl FnOnce(&mut Self) -> T + Send + 'static,
    ) -> Result<T> {
        let part = self.parts.entry(subject.to_owned()).or_default();
        let earlier = part.latest.lock().clone();
        let limit = if earlier.is_some() { PART_WAIT } else { FIRST_PART_WAIT };
        let mut own = earlier.as_ref().map(|it| Self::clone(&it.sources)).unwrap_or_default();
        own.closed = Arc::clone(&self.closed);
        let latest = Arc::clone(&part.latest);
        let outcome = blocking::apart(limit, subject, move || {
            let outcome = own.renew(read);
            let reading =
                PartReading { sources: Arc::new(own), outcome: Arc::new(outcome.clone()) };
            *latest.lock() = Some(reading);
            outcome
        });
        (part.in_use, part.is_silent) = (true, outcome.is_err());
        outcome.or_else(|mut late| {
            let Some(earlier) = earlier.and_then(|it| it.outcome.downcast_ref::<T>().cloned())
            else {
                return Err(late);
            };
            late.message.push_str("; what it last said stays in force");
            problems.push(Problem::new(Severity::Error, None, late));
            Ok(earlier)
        })
    }

    /// Takes note of why a file could not be read, here or elsewhere.
    pub fn note_fault(&mut self, error: &Error) {
        if error.kind == ErrorKind::Unreachable {
            self.passing_fault.get_or_insert_with(|| error.clone());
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
        let has_news = |(subject, part): (&String, &Part)| {
            let sources = part.sources().unwrap_or_default();
            // That it has fallen silent is news, and so is that it answers again.
            match blocking::apart(PART_WAIT, subject, move || sources.has_changed()) {
                Ok(has_changed) => has_changed || part.is_silent,
                Err(_) => !part.is_silent,
            }
        };
        self.has_changed() || self.parts.iter().any(has_news)
    }

    /// Whether some file has to be read again, even if it does not change.
    pub fn is_incomplete(&self) -> bool {
        self.passing_fault.is_some() || self.answering_parts().any(|part| part.is_incomplete())
    }

    fn has_changed(&self) -> bool {
        self.files.iter().any(|((path, _), source)| source.stamp != FileStamp::of(path))
            || self.files.values().any(|source| {
                source
                    .saving_until
                    .is_some_and(|end| end <= Instant::now() || self.closed.has(source.stamp))
            })
    }

    /// When a file that could not be read, or may be in the middle of a save, must be read again.
    pub fn next_recheck(&self) -> Option<Instant> {
        let saves = self.files.values().filter_map(|source| source.saving_until);
        let of_parts = self.answering_parts().filter_map(|part| part.next_recheck());
        saves.chain(of_parts).chain(self.retry.map(|(_, due)| due)).min()
    }

    /// All that can be watched without a wait.
    pub fn paths(&self) -> Vec<PathBuf> {
        let own = self.files.keys().map(|(path, _)| path.clone());
        own.chain(self.answering_parts().flat_map(|part| part.paths())).collect()
    }

    /// Runs `load`, then forgets every file that it did not read.
    pub fn renew<T>(&mut self, load: impl FnOnce(&mut Self) -> T) -> T {
        self.files.values_mut().for_each(|source| source.in_use = false);
        self.parts.values_mut().for_each(|part| part.in_use = false);
        self.passing_fault = None;
        let loaded = load(self);
        self.files.retain(|_, source| source.in_use);
        self.parts.retain(|_, part| part.in_use);
        let failures = self.retry.take().map_or(0, |(failures, _)| failures);
        if self.passing_fault.is_some() || self.parts.values().any(|part| part.is_silent) {
            let due = Instant::now() + backoff(FIRST_RETRY, SLOWEST_RETRY, failures);
            self.retry = Some((failures.saturating_add(1), due));
        }
        loaded
    }

    fn answering_parts(&self) -> impl Iterator<Item = Arc<Self>> {
        let answering = self.parts.values().filter(|part| !part.is_silent);
        answering.filter_map(Part::sources)
    }
}

impl Part {
    fn sources(&self) -> Option<Arc<Sources>> {
        Some(Arc::clone(&self.latest.lock().as_ref()?.sources))
    }
}

impl ClosedFiles {
    pub fn note(&self, path: &Path) {
        if let Some(stamp) = FileStamp::of(path) {
            let mut files = self.0.lock();
            // Only a save of a moment ago is asked about.
            if files.len() >= MOST_CLOSED_FILES {
                files.retain(|_, stamp| !stamp.is_settled());
            }
            files.insert(path.to_owned(), stamp);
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
