//! Reads and watches the config files. All of it blocks, so it runs on workers.
//!
//! The user's files and each project's are read apart, with no lock in common while a file is
//! touched, so a project on a mount that hangs holds up nothing else.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use swb_protocol::{Places, Problem, Result, Severity};
use tokio::sync::Notify;

use super::caller::Env;
use super::files::document::Document;
use super::files::sources::{ClosedFiles, Sources};
use super::files::watch::{ChangeSignal, WatchList, Watcher};
use super::load::Loader;
use super::snapshot::{Config, Layer};
use crate::editors::UserFolders;

/// How long a project waits for the watcher, which another project's mount may have hung.
const WATCHER_WAIT: Duration = Duration::from_secs(1);

pub struct Reader {
    pub signal: Arc<ChangeSignal>,
    /// Raised after each read.
    pub has_read: Notify,
    /// Never held while a file is touched, so the relay thread may take it.
    pub latest: Mutex<Latest>,
    pub vault: Arc<super::files::vault::Vault>,
    places: Places,
    folders: UserFolders,
    closed: Arc<ClosedFiles>,
    user_files: Mutex<Files>,
    user_watcher: Mutex<Watcher>,
    project_watcher: Mutex<Watcher>,
}

/// What the files said when each was last read.
#[derive(Default)]
pub struct Latest {
    pub user: Arc<Config>,
    pub is_user_published: bool,
    pub projects: BTreeMap<PathBuf, ProjectReading>,
    /// When a file that could not be read, or may be in the middle of a save, must be read again.
    pub recheck: Option<Instant>,
    dotenv: Option<Arc<Document>>,
    /// Counts the reads of the user's files, whose limits and variables hold for projects too.
    user_reads: u64,
}

#[derive(Default)]
pub struct ProjectReading {
    /// `None` until the project has had a file.
    pub layer: Option<Layer>,
    pub is_published: bool,
    /// How many clients want to hear of its file, even before there is one.
    pub followers: usize,
    files: Arc<Mutex<Files>>,
}

/// Whether to read files whose metadata is unchanged. File clocks are too coarse to show every edit.
#[derive(Clone, Copy, PartialEq)]
pub enum Reread {
    Always,
    IfStale,
}

#[derive(Default)]
struct Files {
    sources: Sources,
    watched: Arc<WatchList>,
    /// [`Latest::user_reads`] as of the last read.
    read_under: Option<u64>,
}

impl Reader {
    /// `env` is the daemon's own, for finding the home folder and other programs' files.
    pub fn new(places: &Places, env: Arc<Env>) -> Self {
        let signal = Arc::<ChangeSignal>::default();
        let closed = Arc::<ClosedFiles>::default();
        let watcher = || Mutex::new(Watcher::new(signal.clone(), closed.clone()));
        Self {
            has_read: Notify::new(),
            latest: Mutex::default(),
            vault: Arc::default(),
            places: places.clone(),
            folders: UserFolders::new(env),
            user_files: Mutex::default(),
            user_watcher: watcher(),
            project_watcher: watcher(),
            signal,
            closed,
        }
    }

    /// Reads the user's file and all that it names. Returns whether it did. The error names a
    /// file that could not be read just now; the rest has been read.
    pub fn read_user(&self, reread: Reread) -> Result<bool> {
        let files = &mut *self.user_files.lock();
        if reread == Reread::IfStale && !files.is_due() {
            return Ok(false);
        }
        let (mut config, dotenv) = self.load(files, |loader| {
            loader.dotenv = None;
            (loader.user(), loader.dotenv.take())
        });
        config.user.problems.extend(self.watch(&self.user_watcher, files));
        if let Some(mut watcher) = self.project_watcher.try_lock() {
            watcher.prune();
        }
        self.record(files, |latest| {
            latest.user = Arc::new(config);
            latest.is_user_published = false;
            latest.dotenv = dotenv;
            latest.user_reads += 1;
        });
        files.sources.passing_fault.clone().map_or(Ok(true), Err)
    }

    /// Reads the files of a workspace, if it has any or is followed.
    pub fn read_project(&self, workspace: &Path, reread: Reread) {
        let (is_known, user) = {
            let latest = self.latest.lock();
            (latest.projects.contains_key(workspace), Arc::clone(&latest.user))
        };
        if !is_known && !user.may_have_layer_for(workspace, &self.folders.home) {
            return;
        }
        let (files, user_reads) = {
            let latest = &mut *self.latest.lock();
            let project = latest.projects.entry(workspace.to_owned()).or_default();
            (Arc::clone(&project.files), latest.user_reads)
        };
        let files = &mut *files.lock();
        let is_current = files.read_under.replace(user_reads) == Some(user_reads);
        if reread == Reread::IfStale && is_current && !files.is_due() {
            return;
        }
        let mut layer = self.load(files, |loader| loader.project(workspace));
        if let Some(problem) = self.watch(&self.project_watcher, files) {
            tracing::warn!("{}", problem.message);
        }
        self.record(files, |latest| {
            let Some(project) = latest.projects.get_mut(workspace) else { return };
            // Its servers must not stop because the record of trust was out of reach for a moment.
            if files.sources.passing_fault.is_some() && project.layer.is_some() {
                return;
            }
            // A file that has gone leaves an empty layer, so that its servers show as removed.
            layer = layer.take().or_else(|| project.layer.as_ref().map(|_| Layer::default()));
            project.is_published = layer.is_none();
            // The old layer is then freed out of the lock.
            std::mem::swap(&mut project.layer, &mut layer);
        });
    }

    /// Runs `look` on the files as they are now, leaving no trace in what is watched.
    pub fn with_loader<T>(&self, look: impl FnOnce(&mut Loader) -> T) -> T {
        self.load(&mut Files::default(), look)
    }

    fn load<T>(&self, files: &mut Files, read: impl FnOnce(&mut Loader) -> T) -> T {
        let (user, dotenv) = {
            let latest = self.latest.lock();
            (Arc::clone(&latest.user), latest.dotenv.clone())
        };
        files.sources.closed = Arc::clone(&self.closed);
        files.sources.renew(|sources| {
            read(&mut Loader {
                places: &self.places,
                folders: &self.folders,
                vault: &self.vault,
                sources,
                limits: user.limits,
                dotenv,
                user,
            })
        })
    }

    fn watch(&self, watcher: &Mutex<Watcher>, files: &Files) -> Option<Problem> {
        files.watched.set(files.sources.paths().iter().map(PathBuf::as_path));
        let outcome = watcher.try_lock_for(WATCHER_WAIT)?.watch(&files.watched);
        // An edit made between the reading and the watching raised no event.
        if files.sources.is_stale() {
            self.signal.raise();
        }
        outcome.err().map(|error| Problem::new(Severity::Warning, None, error))
    }

    fn record(&self, files: &Files, change: impl FnOnce(&mut Latest)) {
        let latest = &mut *self.latest.lock();
        change(latest);
        latest.recheck = latest.recheck.into_iter().chain(files.sources.next_recheck()).min();
        self.has_read.notify_one();
    }
}

impl Files {
    fn is_due(&self) -> bool {
        self.sources.is_incomplete() || self.sources.is_stale()
    }
}

impl Latest {
    pub fn is_published(&self) -> bool {
        let is_published =
            |project: &ProjectReading| project.is_published || project.layer.is_none();
        self.is_user_published && self.projects.values().all(is_published)
    }

    pub fn to_config(&self) -> Config {
        let layers = self
            .projects
            .iter()
            .filter_map(|(workspace, project)| Some((workspace.clone(), project.layer.clone()?)));
        Config { projects: layers.collect(), ..Config::clone(&self.user) }
    }
}
