//! The owner of the current snapshot. Files are read on workers, and what they said is then
//! published in one step, so nothing here blocks.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use parking_lot::RwLock;
use swb_protocol::{Error, Places, ReloadReport, Result};
use tokio::time::{sleep, sleep_until, timeout};

use super::caller::{Env, PROJECT_FILE};
use super::load::Loader;
use super::reader::{Reader, Reread};
use super::servers::entry::Entry;
use super::snapshot::Config;
use crate::blocking;

/// How long a reload waits for the projects of other clients. A later one is published by itself.
const OTHER_PROJECTS_WAIT: Duration = Duration::from_millis(100);
/// Whoever asked for a read has published it within this time, unless it gave up waiting.
const PUBLISHING_TIME: Duration = Duration::from_millis(250);

pub struct Settings {
    pub places: Places,
    pub(super) reader: Arc<Reader>,
    current: RwLock<Arc<Config>>,
    /// Set while the user's own files do not answer.
    silence: RwLock<Option<Error>>,
}

/// Keeps a workspace's project file watched, whether or not it exists.
pub struct ProjectWatch {
    reader: Arc<Reader>,
    workspace: PathBuf,
}

impl Settings {
    /// Reads the files for the first time, which blocks. `env` is the daemon's own.
    pub fn open(places: &Places, env: Arc<Env>) -> Arc<Self> {
        let reader = Arc::new(Reader::new(places, env));
        let _ = reader.read_user(Reread::Always);
        let (current, silence) = Default::default();
        let settings = Self { places: places.clone(), reader, current, silence };
        settings.publish(|_, _| None);
        Arc::new(settings)
    }

    pub fn vault(&self) -> Arc<super::files::vault::Vault> {
        Arc::clone(&self.reader.vault)
    }

    pub fn current(&self) -> Arc<Config> {
        self.current.read().clone()
    }

    /// Why edits are not being applied, if the last reading did not end.
    pub fn silence(&self) -> Option<Error> {
        self.silence.read().clone()
    }

    /// Resolves once a file has changed and its events have settled. For one waiter at a time.
    pub async fn changed(&self) {
        // A file that was in mid-save, or out of reach, is read again at this instant, even with no event.
        let recheck = self.reader.latest.lock().recheck;
        let recheck = async {
            match recheck {
                Some(at) => sleep_until(at.into()).await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            () = recheck => {}
            () = self.reader.signal.settled() => {}
        }
        self.reader.latest.lock().recheck = None;
    }

    /// Resolves a moment after a read, which may have come too late for whoever asked for it.
    pub async fn was_read(&self) {
        self.reader.has_read.notified().await;
        sleep(PUBLISHING_TIME).await;
    }

    /// Reads the user's files and the project file of `workspace`. If the user's were read, so are
    /// all other projects', which depend on them. What does not answer stays as it was.
    pub async fn read(&self, reread: Reread, workspace: Option<&Path>) -> Result<()> {
        let reader = Arc::clone(&self.reader);
        let subject = format!("{}, or a file that it names,", self.places.config.display());
        let user = blocking::run(subject, move || reader.read_user(reread)).await;
        *self.silence.write() = user.as_ref().err().cloned();
        let user = user.flatten();
        let mut others = Vec::new();
        if user != Ok(false) {
            let latest = self.reader.latest.lock();
            others.extend(
                latest.projects.keys().filter(|it| Some(it.as_path()) != workspace).cloned(),
            );
        }
        let others = join_all(others.iter().map(|other| self.read_project(other, reread)));
        let own = async {
            match (workspace, reread) {
                (Some(workspace), Reread::IfStale) => self.enter(workspace).await,
                (Some(workspace), Reread::Always) => self.read_project(workspace, reread).await,
                (None, _) => Ok(()),
            }
        };
        let (own, _) = tokio::join!(own, timeout(OTHER_PROJECTS_WAIT, others));
        user.and(own)
    }

    /// Loads and watches the workspace's project file. One that is new to the daemon is in force at
    /// once, since it can change no running server.
    pub async fn enter(&self, workspace: &Path) -> Result<()> {
        self.read_project(workspace, Reread::IfStale).await?;
        let mut latest = self.reader.latest.lock();
        if !self.current().projects.contains_key(workspace)
            && let Some(project) = latest.projects.get_mut(workspace)
            && let Some(layer) = &project.layer
        {
            Arc::make_mut(&mut self.current.write())
                .projects
                .insert(workspace.to_owned(), layer.clone());
            project.is_published = true;
        }
        Ok(())
    }

    /// Notices the workspace's project file, even one that appears later, while the guard lives.
    pub fn follow(self: &Arc<Self>, workspace: &Path) -> ProjectWatch {
        let workspace = workspace.to_owned();
        self.reader.latest.lock().projects.entry(workspace.clone()).or_default().followers += 1;
        let settings = Arc::clone(self);
        let watch = ProjectWatch { reader: Arc::clone(&self.reader), workspace: workspace.clone() };
        tokio::spawn(async move { settings.read_project(&workspace, Reread::IfStale).await });
        watch
    }

    /// Drops the projects that are neither followed nor in use.
    pub fn forget_projects(&self, in_use: impl Fn(&Path) -> bool) {
        let projects = &mut self.reader.latest.lock().projects;
        projects.retain(|workspace, project| project.followers > 0 || in_use(workspace));
        if self.current().projects.keys().any(|workspace| !projects.contains_key(workspace)) {
            Arc::make_mut(&mut self.current.write())
                .projects
                .retain(|it, _| projects.contains_key(it));
        }
    }

    /// Whether the current snapshot is what the files last said.
    pub fn is_published(&self) -> bool {
        self.reader.latest.lock().is_published()
    }

    /// What the files last said.
    pub fn latest(&self) -> Config {
        self.reader.latest.lock().to_config()
    }

    /// Puts what the files last said in force. For each entry that changed, `keep(old, new)` may
    /// object: the old one then stays under the new one's filters, and the objection becomes a problem.
    pub fn publish(&self, keep: impl Fn(&Entry, &Entry) -> Option<Error>) -> ReloadReport {
        let mut config = {
            let mut latest = self.reader.latest.lock();
            latest.is_user_published = true;
            for project in latest.projects.values_mut() {
                project.is_published = true;
            }
            latest.to_config()
        };
        let report = config.take_over_from(&self.current(), &keep);
        *self.current.write() = Arc::new(config);
        report
    }

    /// Runs `look` on the files as they are now. It blocks, so it is for jobs on a worker.
    pub fn with_loader<T>(&self, look: impl FnOnce(&mut Loader) -> T) -> T {
        self.reader.with_loader(look)
    }

    async fn read_project(&self, workspace: &Path, reread: Reread) -> Result<()> {
        let reader = Arc::clone(&self.reader);
        let subject = workspace.join(PROJECT_FILE).display().to_string();
        let workspace = workspace.to_owned();
        blocking::run(subject, move || reader.read_project(&workspace, reread)).await
    }
}

impl Drop for ProjectWatch {
    fn drop(&mut self) {
        let projects = &mut self.reader.latest.lock().projects;
        let Some(project) = projects.get_mut(&self.workspace) else { return };
        project.followers -= 1;
        if project.followers == 0 && project.layer.is_none() {
            projects.remove(&self.workspace);
        }
    }
}
