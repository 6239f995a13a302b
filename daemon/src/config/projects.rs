//! What the user keeps for single projects: the `projects` of the user's file, and the projects'
//! servers that `imports` links. Unlike a project's own file, these need no approval.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use swb_protocol::{Error, Problem, Severity};

use super::caller::{PROJECT_FILE, project_of};
use super::files::document::Document;
use super::files::outline::{self, Declaration};
use super::files::path_facts::PathFacts;
use super::files::table::Table;
use super::files::template::resolve;
use super::git::Checkout;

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
    /// Why it cannot be used. It still hides the user's server of its name.
    pub fault: Option<Error>,
}

/// A caller's workspace, and the folders that stand for it.
pub struct ProjectFolders {
    pub workspace: PathBuf,
    /// Within a linked worktree, the same folder in the main checkout of its repository.
    pub main_checkout: Option<PathBuf>,
    /// The project that the workspace is, or lies in.
    pub around: Option<PathBuf>,
    home: PathBuf,
}

impl ProjectFolders {
    /// It looks at the disk, so it is for a worker.
    pub fn of(workspace: &Path, home: &Path) -> Self {
        let in_main = |checkout: Checkout| {
            let within = workspace.strip_prefix(&checkout.worktree).ok()?;
            Some(checkout.main_checkout()?.join(within).components().collect())
        };
        Self {
            workspace: workspace.to_owned(),
            main_checkout: Checkout::around(workspace, Some(home)).and_then(in_main),
            around: project_of(workspace, Some(home)),
            home: home.to_owned(),
        }
    }

    /// The project's file. A worktree that lies within its main checkout and has none uses that
    /// checkout's, as Claude Code does.
    #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
    pub fn file(&self) -> PathBuf {
        let own = self.workspace.join(PROJECT_FILE);
        let outer = self.main_checkout.as_ref().filter(|main| self.workspace.starts_with(main));
        let outer = outer.map(|main| main.join(PROJECT_FILE));
        outer.filter(|outer| outer.exists() && !own.exists()).unwrap_or(own)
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
            || self.around.is_none()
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
    let written = keys.find(|key| folder_named(key, document, home) == project);
    written.cloned().unwrap_or_else(|| project.to_string_lossy().into_owned())
}

pub fn read(document: &Arc<Document>, home: &Path, problems: &mut Vec<Problem>) -> Vec<Kept> {
    if outline::is_bare_entry(KEY, &document.value[KEY]) {
        return Vec::new();
    }
    let mut error = |error| problems.push(Problem::new(Severity::Error, None, error));
    let Ok(projects) = Table::root(document).table(KEY).map_err(&mut error) else {
        return Vec::new();
    };
    let mut kept = Vec::new();
    for key in projects.map.keys() {
        let Ok(section) = projects.table(key).map_err(&mut error) else { continue };
        let project = folder_named(key, document, home);
        for container in section.map.keys() {
            // The servers under a misspelt key may be meant as restrictions, so they are refused.
            let fault = match container.as_str() {
                SERVERS => section.table(SERVERS).err(),
                _ => section.unknown_keys(|other| other != container, &[SERVERS]).pop(),
            };
            fault.clone().map(&mut error);
            let members = outline::members(document, &[KEY, key, container]);
            kept.extend(members.into_iter().map(|declared| Kept {
                project: project.clone(),
                key: key.clone(),
                declared,
                document: Arc::clone(document),
                fault: fault.clone(),
            }));
        }
    }
    kept
}

/// Callers come with real folders, so a link in the key is followed.
fn folder_named(key: &str, document: &Document, home: &Path) -> PathBuf {
    let folder = resolve(key, home, document.folder());
    PathFacts::of(&folder).real_path.unwrap_or(folder)
}
