//! Each server's tools and instructions as first seen, so that a change does not go unnoticed.
//!
//! A pin is a file, as trust is: a database that cannot be read must not decide what may run.

mod file;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use swb_protocol::{DefinitionChange, Error, ErrorKind, Json, Places, Result, Review, swb_command};

use self::file::{Definitions, PinFile};
use crate::config::files::disk::hashed_file_name;
use crate::config::git::Checkout;
use crate::config::{Entry, Launch, Pin, ServerName};
use crate::registry::ToolsHandler;
use crate::upstream::{List, claims_read_only};
use crate::{blocking, clutter};

const CLIENTS_REMEMBERED: usize = 64;
const NAMES_SHOWN: usize = 3;
/// The extension of the file beside a pin that names its worktree.
const WORKTREE_NOTE: &str = "worktree";

pub struct Pins {
    folder: PathBuf,
    /// Counts the user's changes to pins. An earlier comparison no longer holds.
    revision: AtomicU64,
}

/// Whose pin it is: a server's name, and the project that declares it.
#[derive(Clone, PartialEq)]
pub struct PinName {
    pub(super) server: ServerName,
    pub(super) project: Option<PathBuf>,
    /// Set for another program of that name, which is held to the pin but must not be its first word.
    pub(super) is_borrowed: bool,
}

/// How a server differs from its pin.
#[derive(Default)]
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

impl PinName {
    pub fn of(entry: &Entry) -> Self {
        Self { server: entry.name.clone(), project: entry.project.clone(), is_borrowed: false }
    }
}

impl Pins {
    pub fn new(places: &Places) -> Arc<Self> {
        Arc::new(Self { folder: places.data.join("pins"), revision: AtomicU64::new(0) })
    }

    pub fn revision(&self) -> u64 {
        self.revision.load(Ordering::Relaxed)
    }

    /// Compares what a server says with its pin, which it becomes if there is none.
    pub async fn compare(
        &self,
        name: &PinName,
        launch: Arc<Launch>,
        tools: Arc<List>,
        instructions: Option<String>,
    ) -> Result<Drift> {
        let PinName { server, is_borrowed, project } = name.clone();
        let job = move |path: &Path| {
            if is_borrowed && PinFile::read(path)?.is_none() {
                return Err(ErrorKind::NotPermitted
                    .error(format!("server {server:?} must match its pin, and has none yet"))
                    .hint(format!(
                        "To pin the configured one, run: {}",
                        swb_command("review", &[&server])
                    )));
            }
            let seen = Definitions::new(instructions, &tools, launch.folder());
            let drift = record(path, &server, launch.circumstances().to_string(), seen)?;
            project.inspect(|project| tie_to_worktree(path, project));
            Ok(drift)
        };
        self.on_file(name, job).await
    }

    /// Compares each list that a running server gives, so that a server is pinned at its first start
    /// and a change shows in the status before anyone asks.
    pub fn follower(self: Arc<Self>) -> ToolsHandler {
        Box::new(move |entry, launch, tools, instructions| {
            let pins = Arc::clone(&self);
            Box::pin(async move {
                if entry.pin != Pin::Off && (!entry.is_attached() || entry.aliases.is_empty()) {
                    let compared =
                        pins.compare(&PinName::of(&entry), launch, tools, instructions).await;
                    let _ = compared.inspect_err(|error| tracing::warn!("{}", error.message));
                }
            })
        })
    }

    /// What differed when the server was last seen, less what `accept` has the hash of.
    pub async fn review(&self, name: &PinName, accept: &[String]) -> Result<Vec<Review>> {
        let server = name.server.to_string();
        let accepted = accept.to_vec();
        let job = move |path: &Path| {
            let Some(mut pin) = PinFile::read(path)? else { return Ok(Vec::new()) };
            for (_, form) in pin.waiting.clone() {
                if accepted.contains(&form.hash(&server)) {
                    pin.accept(form);
                    pin.write(path)?;
                }
            }
            let review = |(_, form): &(_, Definitions)| Review {
                server: server.clone(),
                hash: form.hash(&server),
                changes: pin.closest_to(form).1,
            };
            Ok(pin.waiting.iter().map(review).collect())
        };
        let reviews = self.on_file(name, job).await;
        self.revision.fetch_add(u64::from(!accept.is_empty()), Ordering::Relaxed);
        reviews
    }

    /// Drops the pin of a server that the user has removed or replaced.
    #[allow(clippy::disallowed_methods, reason = "`on_file` runs it on a worker")]
    pub async fn forget(&self, name: &PinName) {
        let _ = self.on_file(name, |path| Ok(std::fs::remove_file(path))).await;
        self.revision.fetch_add(1, Ordering::Relaxed);
    }

    /// Deletes the pins of worktrees that have been deleted.
    #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
    pub async fn tidy(&self) {
        let folder = self.folder.clone();
        let delete = move || {
            for note in
                std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path())
            {
                if note.extension().is_some_and(|it| it == WORKTREE_NOTE)
                    && clutter::has_lost_its_folder(&note)
                {
                    let _ = [note.with_extension("json"), note].map(std::fs::remove_file);
                }
            }
        };
        let _ = blocking::run("the pins of worktrees", delete).await;
    }

    async fn on_file<T: Send + 'static>(
        &self,
        PinName { server, project, .. }: &PinName,
        job: impl FnOnce(&Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let name = hashed_file_name(Json::of(&(&**server, project)).text());
        let path = self.folder.join(name).with_extension("json");
        blocking::run(format!("the pin of server {server:?}"), move || job(&path)).await?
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
        .hint(format!("To see how, and accept it, run: {}", swb_command("review", &[server])))
}

/// Any other project keeps its pins while it is away, as on a disk that is unplugged.
#[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
fn tie_to_worktree(pin: &Path, project: &Path) {
    let note = pin.with_extension(WORKTREE_NOTE);
    if !note.exists()
        && Checkout::around(project, None).is_some_and(|it| it.main_checkout().is_some())
    {
        clutter::tie(&note, project);
    }
}

fn record(path: &Path, server: &str, circumstances: String, seen: Definitions) -> Result<Drift> {
    let Some(mut pin) = PinFile::read(path)? else {
        // With no pin on disk, whatever the server said next would pass as its first word.
        PinFile::new(server, seen).write(path)?;
        return Ok(Drift::default());
    };
    let (accepted, changes) = pin.closest_to(&seen);
    let accepted_instructions = accepted.instructions.clone();
    if pin.set_waiting(circumstances, (!changes.is_empty()).then_some(seen)) {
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
            .then_some(accepted_instructions),
        warned: Mutex::default(),
    })
}
