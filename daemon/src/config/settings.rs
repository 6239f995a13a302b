//! The owner of the current snapshot, and of all that is needed to make the next one.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use swb_protocol::{Error, Places, Problem, ReloadReport, Severity};

use super::caller::{Env, PROJECT_FILE};
use super::files::document::Document;
use super::files::editors::UserFolders;
use super::files::sources::Sources;
use super::files::watch::{ChangeSignal, Watcher};
use super::load::Loader;
use super::servers::entry::Entry;
use super::snapshot::{Config, Layer};

pub struct Settings {
    pub places: Places,
    folders: UserFolders,
    current: RwLock<Arc<Config>>,
    signal: Arc<ChangeSignal>,
    /// Held while a snapshot is made, so that they follow one another.
    state: Mutex<State>,
}

/// Keeps a workspace's project file watched, whether or not it exists.
pub struct ProjectWatch {
    settings: Arc<Settings>,
    workspace: PathBuf,
}

impl Settings {
    /// `env` is the daemon's own, for finding the home folder and other programs' files.
    pub fn open(places: &Places, env: Arc<Env>) -> Arc<Self> {
        let signal = Arc::new(ChangeSignal::default());
        let sources = Sources::default();
        let state = State {
            watcher: Watcher::new(signal.clone(), sources.closed.clone()),
            sources,
            dotenv: None,
            followers: HashMap::new(),
        };
        let settings = Self {
            places: places.clone(),
            folders: UserFolders::new(env),
            current: RwLock::default(),
            signal,
            state: Mutex::new(state),
        };
        settings.reload(|_, _| None);
        Arc::new(settings)
    }

    pub fn current(&self) -> Arc<Config> {
        self.current.read().clone()
    }

    /// Resolves once a file has changed and its events have settled. For one waiter at a time.
    pub async fn changed(&self) {
        let recheck = self.state.lock().sources.next_recheck();
        match recheck {
            Some(at) => {
                // A file in mid-save is read again at that instant, even with no event.
                let _ = tokio::time::timeout_at(at.into(), self.signal.settled()).await;
            }
            None => self.signal.settled().await,
        }
    }

    /// Whether any file has changed since it was read.
    pub fn is_stale(&self) -> bool {
        self.state.lock().sources.is_stale()
    }

    /// Reads the files again. For each entry that changed, `keep(old, new)` may object: the old
    /// one then stays in force under the new one's filters, and the objection becomes a problem.
    /// `keep` may call [`Settings::current`] and no other method here.
    pub fn reload(&self, keep: impl Fn(&Entry, &Entry) -> Option<Error>) -> ReloadReport {
        let state = &mut *self.state.lock();
        let old = self.current();
        let workspaces: BTreeSet<_> = old.projects.keys().chain(state.followers.keys()).collect();
        let (mut config, dotenv) = state.sources.renew(|sources| {
            let mut loader = self.loader(sources, None);
            let mut config = loader.user(&old);
            for workspace in workspaces {
                let emptied = || old.projects.contains_key(workspace).then(Layer::default);
                let project = loader.project(workspace).or_else(emptied);
                if let Some(project) = project {
                    config.projects.insert(workspace.clone(), project);
                }
            }
            (config, loader.dotenv)
        });
        state.dotenv = dotenv;
        state.watcher.reset();
        if let Err(error) = self.watch(state) {
            config.user.problems.push(Problem::new(Severity::Warning, None, error));
        }
        let report = config.take_over_from(&old, &keep);
        *self.current.write() = Arc::new(config);
        report
    }

    /// Loads and watches the workspace's project file, if it has one that is not known yet.
    pub fn enter(&self, workspace: &Path) {
        if !self.current().projects.contains_key(workspace) && workspace.join(PROJECT_FILE).exists()
        {
            self.load_project(&mut self.state.lock(), workspace);
        }
    }

    /// As [`Settings::enter`], and also notices a project file that appears while the guard lives.
    pub fn follow(self: &Arc<Self>, workspace: &Path) -> ProjectWatch {
        let state = &mut *self.state.lock();
        let followers = state.followers.entry(workspace.to_owned()).or_default();
        *followers += 1;
        if *followers == 1 {
            self.load_project(state, workspace);
        }
        ProjectWatch { settings: self.clone(), workspace: workspace.to_owned() }
    }

    /// Drops the projects that are neither followed nor in use.
    pub fn forget_projects(&self, in_use: impl Fn(&Path) -> bool) {
        let mut unused: Vec<_> =
            self.current().projects.keys().filter(|path| !in_use(path)).cloned().collect();
        let state = &mut *self.state.lock();
        unused.retain(|workspace| !state.followers.contains_key(workspace));
        if unused.is_empty() {
            return;
        }
        let mut config = Config::clone(&self.current());
        for workspace in unused {
            config.projects.remove(&workspace);
            state.sources.forget(&workspace.join(PROJECT_FILE));
        }
        *self.current.write() = Arc::new(config);
        self.watch_or_log(state);
    }

    /// Runs `look` on the files as they are now, leaving no trace in what is watched.
    pub fn with_loader<T>(&self, look: impl FnOnce(&mut Loader) -> T) -> T {
        let dotenv = self.state.lock().dotenv.clone();
        look(&mut self.loader(&mut Sources::default(), dotenv))
    }

    fn loader<'a>(&'a self, sources: &'a mut Sources, dotenv: Option<Arc<Document>>) -> Loader<'a> {
        let limits = self.current().limits;
        Loader { places: &self.places, folders: &self.folders, sources, limits, dotenv }
    }

    fn load_project(&self, state: &mut State, workspace: &Path) {
        let old = self.current();
        if old.projects.contains_key(workspace) {
            return;
        }
        // Reading a file that other entries share would hide its change from `is_stale`.
        if state.sources.is_stale() {
            self.signal.raise();
        }
        let project = self.loader(&mut state.sources, state.dotenv.clone()).project(workspace);
        if let Some(project) = project {
            let mut config = Config::clone(&old);
            config.projects.insert(workspace.to_owned(), project);
            *self.current.write() = Arc::new(config);
        }
        self.watch_or_log(state);
    }

    fn watch(&self, state: &mut State) -> Result<(), Error> {
        let result = state.watcher.watch(state.sources.paths());
        // An edit made between the reading and the watching raised no event.
        if state.sources.is_stale() {
            self.signal.raise();
        }
        result
    }

    fn watch_or_log(&self, state: &mut State) {
        if let Err(error) = self.watch(state) {
            tracing::warn!("{}", error.message);
        }
    }
}

impl Drop for ProjectWatch {
    fn drop(&mut self) {
        let state = &mut *self.settings.state.lock();
        let Some(followers) = state.followers.get_mut(&self.workspace) else { return };
        *followers -= 1;
        if *followers == 0 {
            state.followers.remove(&self.workspace);
            if !self.settings.current().projects.contains_key(&self.workspace) {
                state.sources.forget(&self.workspace.join(PROJECT_FILE));
                self.settings.watch_or_log(state);
            }
        }
    }
}

struct State {
    sources: Sources,
    dotenv: Option<Arc<Document>>,
    followers: HashMap<PathBuf, usize>,
    watcher: Watcher,
}
