//! Each server's tools and instructions as first seen, so that a change does not go unnoticed.
//!
//! A pin is a file, as trust is: a database that cannot be read must not decide what may run.

mod file;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use foldhash::HashMap;
use parking_lot::Mutex;
use swb_protocol::{DefinitionChange, Error, ErrorKind, Json, Places, Result, Review};

use self::file::{Definitions, PinFile};
use crate::blocking;
use crate::config::files::disk::hashed_file_name;
use crate::config::{Entry, ServerName};
use crate::upstream::{List, claims_read_only};

/// More than one is kept, since each instance of a server may have its own list.
const COMPARISONS_KEPT: usize = 16;
const CLIENTS_REMEMBERED: usize = 64;
const NAMES_SHOWN: usize = 3;

pub struct Pins {
    folder: PathBuf,
    /// The latest comparisons of each server, by its name and its project.
    compared: Mutex<HashMap<Key, Vec<Comparison>>>,
}

type Key = (ServerName, Option<PathBuf>);
type Comparison = (Weak<List>, Option<String>, Result<Arc<Drift>>);

/// How a server differs from its pin.
pub struct Drift {
    /// `None` if it does not.
    pub summary: Option<Error>,
    /// The tools that are new or have changed.
    tools: HashSet<String>,
    /// Those of them that were accepted as read-only.
    were_read_only: HashSet<String>,
    /// The accepted instructions, if they have changed.
    pub earlier_instructions: Option<Option<String>>,
    warned: Mutex<Vec<u64>>,
}

impl Pins {
    pub fn new(places: &Places) -> Arc<Self> {
        Arc::new(Self { folder: places.data.join("pins"), compared: Mutex::default() })
    }

    /// Compares what a server says with its pin, which it becomes if there is none.
    pub async fn compare(
        self: &Arc<Self>,
        entry: &Entry,
        tools: &Arc<List>,
        instructions: &Option<String>,
    ) -> Result<Arc<Drift>> {
        let key = key(entry);
        let is_same = |(list, text, _): &&Comparison| {
            list.as_ptr() == Arc::as_ptr(tools) && text == instructions
        };
        if let Some((.., drift)) =
            self.compared.lock().get(&key).and_then(|all| all.iter().find(is_same))
        {
            return drift.clone();
        }
        let pins = Arc::clone(self);
        let tools = Arc::clone(tools);
        let instructions = instructions.clone();
        let job = move |path: &Path| {
            let drift =
                record(path, &key.0, Definitions::new(instructions.clone(), &tools)).map(Arc::new);
            let mut compared = pins.compared.lock();
            let latest = compared.entry(key).or_default();
            latest.truncate(COMPARISONS_KEPT - 1);
            latest.insert(0, (Arc::downgrade(&tools), instructions, drift.clone()));
            drift
        };
        Box::pin(self.on_file(entry, job)).await
    }

    /// The outcome of the latest comparison in this run.
    pub fn latest(&self, entry: &Entry) -> Option<Arc<Drift>> {
        self.compared.lock().get(&key(entry))?.first()?.2.clone().ok()
    }

    /// What differed when the server was last seen. It is accepted if its hash is among `accept`.
    pub async fn review(&self, entry: &Entry, accept: &[String]) -> Result<Option<Review>> {
        let server = entry.name.to_string();
        let accept = accept.to_vec();
        let is_accepting = !accept.is_empty();
        let job = move |path: &Path| {
            let Some(PinFile { accepted, seen: Some(seen), .. }) = PinFile::read(path)? else {
                return Ok(None);
            };
            let hash = seen.hash(&server);
            if accept.contains(&hash) {
                return PinFile::new(&server, seen).write(path).map(|()| None);
            }
            Ok(Some(Review { server, hash, changes: accepted.changes_to(&seen) }))
        };
        let review = self.on_file(entry, job).await;
        if is_accepting {
            self.compared.lock().remove(&key(entry));
        }
        review
    }

    /// Drops the pin of a server that the user has removed or replaced.
    #[allow(clippy::disallowed_methods, reason = "`on_file` runs it on a worker")]
    pub async fn forget(&self, entry: &Entry) {
        let _ = self.on_file(entry, |path| Ok(std::fs::remove_file(path))).await;
        self.compared.lock().remove(&key(entry));
    }

    async fn on_file<T: Send + 'static>(
        &self,
        entry: &Entry,
        job: impl FnOnce(&Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let path = self
            .folder
            .join(hashed_file_name(Json::of(&(&*entry.name, &entry.project)).text()))
            .with_extension("json");
        blocking::run(format!("the pin of server {:?}", entry.name), move || job(&path)).await?
    }
}

impl Drift {
    /// Whether a call of `tool` would go by something that was not accepted.
    pub fn affects(&self, tool: &str) -> bool {
        self.earlier_instructions.is_some() || self.tools.contains(tool)
    }

    /// Whether a `readOnlyHint` on `tool` is one that was accepted.
    pub fn backs_read_only(&self, tool: &str) -> bool {
        !self.tools.contains(tool) || self.were_read_only.contains(tool)
    }

    /// The summary, unless this client has had it.
    pub fn news_for(&self, client: u64) -> Option<Error> {
        let summary = self.summary.as_ref()?;
        let mut warned = self.warned.lock();
        (!warned.contains(&client)).then(|| {
            warned.truncate(CLIENTS_REMEMBERED - 1);
            warned.insert(0, client);
            summary.clone()
        })
    }
}

pub fn summary(server: &str, changes: &[DefinitionChange]) -> Error {
    let phrase = |change: &DefinitionChange| match (&change.tool, &change.before, &change.after) {
        (None, ..) => "its instructions differ".to_owned(),
        (Some(tool), None, _) => format!("{tool:.64} is new"),
        (Some(tool), _, None) => format!("{tool:.64} is gone"),
        (Some(tool), ..) => format!("{tool:.64} differs"),
    };
    let mut phrases: Vec<_> = changes.iter().take(NAMES_SHOWN).map(phrase).collect();
    phrases.extend(
        changes
            .len()
            .checked_sub(NAMES_SHOWN)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more")),
    );
    ErrorKind::NotPermitted
        .error(format!("server {server:?} has changed since it was pinned: {}", phrases.join(", ")))
        .hint(format!("To see how, and accept it, run: swb review {server}"))
}

fn record(path: &Path, server: &str, seen: Definitions) -> Result<Drift> {
    let stored = PinFile::read(path)?;
    let is_first = stored.is_none();
    let mut pin = stored.unwrap_or_else(|| PinFile::new(server, seen.clone()));
    let changes = pin.accepted.changes_to(&seen);
    let seen = (!changes.is_empty()).then_some(seen);
    if is_first || pin.seen != seen {
        pin.seen = seen;
        // A full disk must not hide a change, or stop a server that has none.
        let _ = pin.write(path).inspect_err(|error| tracing::warn!("{}", error.message));
    }
    let present = changes.iter().filter(|change| change.after.is_some());
    let was_read_only =
        |change: &&DefinitionChange| change.before.as_ref().is_some_and(claims_read_only);
    Ok(Drift {
        summary: (!changes.is_empty()).then(|| summary(server, &changes)),
        tools: present.clone().filter_map(|change| change.tool.clone()).collect(),
        were_read_only: present
            .filter(was_read_only)
            .filter_map(|change| change.tool.clone())
            .collect(),
        earlier_instructions: changes
            .iter()
            .any(|it| it.tool.is_none())
            .then_some(pin.accepted.instructions),
        warned: Mutex::default(),
    })
}

fn key(entry: &Entry) -> Key {
    (entry.name.clone(), entry.project.clone())
}
