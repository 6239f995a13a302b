//! What the user keeps for single projects: the `projects` of the user's file, and the projects'
//! servers that `imports` links. Unlike a project's own file, these need no approval.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use swb_protocol::{Problem, Severity};

use super::caller::project_of;
use super::files::document::Document;
use super::files::outline::{self, Declaration};
use super::files::table::Table;
use super::files::template::resolve;
use super::git::Checkout;
use super::problem::warning;

pub const KEY: &str = "projects";
const SERVERS: &str = "mcpServers";

/// A server, or an adjustment of one, that holds in one project alone.
#[derive(Clone, Debug)]
pub struct Kept {
    pub project: PathBuf,
    /// The project's key in the user's file, which edits of this server go under.
    pub key: String,
    pub declared: Declaration,
    pub document: Arc<Document>,
}

/// A caller's workspace, and the folders that stand for it.
pub struct ProjectFolders {
    pub workspace: PathBuf,
    /// For a linked worktree, the main checkout of its repository.
    pub main_checkout: Option<PathBuf>,
    is_project: bool,
    home: PathBuf,
}

impl ProjectFolders {
    /// It looks at the disk, so it is for a worker.
    pub fn of(workspace: &Path, home: &Path) -> Self {
        let checkout =
            Checkout::around(workspace, Some(home)).filter(|it| it.worktree == workspace);
        Self {
            workspace: workspace.to_owned(),
            main_checkout: checkout.and_then(|it| it.main_checkout()),
            is_project: project_of(workspace, Some(home)).is_some(),
            home: home.to_owned(),
        }
    }

    /// The workspace and any main checkout. The home folder's files are the user's, and no project's.
    pub fn checkouts(&self) -> impl Iterator<Item = &Path> {
        let all = [&self.workspace].into_iter().chain(&self.main_checkout);
        all.map(PathBuf::as_path).filter(|it| *it != self.home)
    }

    /// Whether what is kept for `project` holds here. A folder with no repository reaches the
    /// folders below it, up to the next project.
    pub fn is_covered_by(&self, project: &Path) -> bool {
        self.workspace == project
            || self.main_checkout.as_deref() == Some(project)
            || !self.is_project
                && self.workspace.starts_with(project)
                && !self.home.starts_with(project)
    }
}

/// The keys that lead to the servers that are kept under `key`.
pub fn container(key: &str) -> [&str; 3] {
    [KEY, key, SERVERS]
}

/// The key that the user's file has for a project, or else the one to give it.
pub fn key_for(project: &Path, document: &Document, home: &Path) -> String {
    let mut keys = document.value[KEY].as_object().into_iter().flat_map(|all| all.keys());
    let written = keys.find(|key| resolve(key, home, document.folder()) == project);
    written.cloned().unwrap_or_else(|| project.to_string_lossy().into_owned())
}

pub fn read(document: &Arc<Document>, home: &Path, problems: &mut Vec<Problem>) -> Vec<Kept> {
    if outline::is_bare_entry(KEY, &document.value[KEY]) {
        return Vec::new();
    }
    let mut kept = Vec::new();
    let mut read_all = || {
        let projects = Table::root(document).table(KEY)?;
        for key in projects.map.keys() {
            let section = projects.table(key)?;
            section.table(SERVERS)?;
            let unknown = section.unknown_keys(|_| false, &[SERVERS]);
            problems.extend(unknown.into_iter().map(|error| warning(None, error)));
            let project = resolve(key, home, document.folder());
            kept.extend(outline::members(document, &container(key)).into_iter().map(|declared| {
                Kept {
                    project: project.clone(),
                    key: key.clone(),
                    declared,
                    document: Arc::clone(document),
                }
            }));
        }
        Ok(())
    };
    let fault = read_all().err();
    problems.extend(fault.map(|error| Problem::new(Severity::Error, None, error)));
    kept
}
