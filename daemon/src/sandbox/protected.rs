//! Finds the files in a writable folder that git, an editor, an agent or a shell would later run
//! outside the sandbox.

use std::collections::{BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;

use crate::config::files::disk::read_text;

/// A project gets an empty stand-in for each of these that it lacks.
const SETTINGS_FOLDERS: [&str; 8] =
    [".claude", ".codex", ".cursor", ".gemini", ".idea", ".opencode", ".vscode", ".zed"];
pub const PROJECT_FILE: &str = ".mcp.json";
#[rustfmt::skip]
const OTHER_SETTINGS: [&str; 24] = [
    PROJECT_FILE, ".qwen", ".copilot", ".windsurf", ".devcontainer", "opencode.json", "opencode.jsonc",
    ".claude.json", ".gitconfig", ".gitmodules", ".githooks", ".husky", ".pre-commit-config.yaml",
    ".envrc", ".npmrc", ".ripgreprc", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv",
    ".zprofile", ".ssh", ".config",
];
const IN_GIT_FOLDER: [&str; 5] = ["hooks", "config", "config.worktree", "commondir", "gitdir"];
const NOT_SEARCHED: [&str; 4] = ["node_modules", "target", ".venv", "venv"];
const DEEPEST: usize = 3;
const MOST_FOLDERS: usize = 20_000;
const LONGEST_GIT_CONFIG: usize = 1 << 20;

#[derive(Default)]
pub struct Protected {
    /// What is to be read-only. Some of it does not exist.
    pub paths: BTreeSet<PathBuf>,
    /// Those of `paths` that the server must not be able to make either.
    pub reserved: Vec<PathBuf>,
    /// Files that would send git to another folder for its settings, and that git never makes there.
    pub forbidden: Vec<PathBuf>,
    roots: Vec<PathBuf>,
    /// The folders that were searched, and when each had last changed.
    searched: Mutex<Vec<(PathBuf, Option<SystemTime>)>>,
}

impl Protected {
    /// Adds what is in `root`, which is a real path, and in the folders near it.
    pub fn search(&mut self, root: &Path) {
        self.roots.push(root.to_owned());
        let is_project = [".git", PROJECT_FILE].iter().any(|name| root.join(name).exists());
        if is_project {
            self.reserved
                .extend(SETTINGS_FOLDERS.iter().chain([&PROJECT_FILE]).map(|it| root.join(it)));
        }
        // These are watched for, in case the user makes one later.
        self.paths.extend(SETTINGS_FOLDERS.iter().chain(&OTHER_SETTINGS).map(|it| root.join(it)));
        self.paths.extend(Some(root.join(".git")).filter(|it| !it.exists()));
        let mut pending = VecDeque::from([(root.to_owned(), 0)]);
        for _ in 0..MOST_FOLDERS {
            let Some((folder, depth)) = pending.pop_front() else { break };
            if is_git_folder(&folder) {
                self.add_git_folder(&folder);
                continue;
            }
            self.searched.get_mut().push((folder.clone(), changed_at(&folder)));
            for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
                let (name, is_folder) =
                    (entry.file_name(), entry.file_type().is_ok_and(|it| it.is_dir()));
                let name = name.to_str().unwrap_or_default();
                // A worktree's `.git` is a file that names its repository.
                if SETTINGS_FOLDERS.contains(&name)
                    || OTHER_SETTINGS.contains(&name)
                    || name == ".git" && !is_folder
                {
                    self.paths.insert(entry.path());
                } else if is_folder
                    && (name == ".git" || depth < DEEPEST && !NOT_SEARCHED.contains(&name))
                {
                    pending.push_back((entry.path(), depth + 1));
                }
            }
        }
    }

    /// Whether a reserved path has gone, as after `git clean`, or a new search would protect more.
    pub fn is_out_of_date(&self) -> bool {
        if self.reserved.iter().any(|path| !path.exists()) {
            return true;
        }
        let mut searched = self.searched.lock();
        if searched.iter().all(|(folder, then)| changed_at(folder) == *then) {
            return false;
        }
        let mut now = Self::default();
        self.roots.iter().for_each(|root| now.search(root));
        let has_more = now.paths.difference(&self.paths).any(|path| path.exists());
        if !has_more {
            *searched = now.searched.into_inner();
        }
        has_more
    }

    /// The rest of the folder stays writable, so that git can commit.
    fn add_git_folder(&mut self, folder: &Path) {
        self.paths.extend(IN_GIT_FOLDER.map(|name| folder.join(name)));
        self.paths.extend(run_from_elsewhere(folder));
        if !folder.join("commondir").exists() {
            self.reserved.push(folder.join("hooks"));
            self.forbidden.push(folder.join("commondir"));
        }
        // A submodule's name may have several parts.
        let mut pending = vec![folder.join("worktrees"), folder.join("modules")];
        while let Some(parent) = pending.pop() {
            let entries = fs::read_dir(parent).into_iter().flatten().flatten();
            for inner in
                entries.filter(|it| it.file_type().is_ok_and(|it| it.is_dir())).map(|it| it.path())
            {
                if is_git_folder(&inner) {
                    self.add_git_folder(&inner)
                } else {
                    pending.push(inner)
                }
            }
        }
    }
}

/// The scripts that a repository's hooks are links to, and the hooks and settings that its config names.
fn run_from_elsewhere(git_folder: &Path) -> Vec<PathBuf> {
    let hooks = fs::read_dir(git_folder.join("hooks")).into_iter().flatten().flatten();
    let links = hooks.map(|it| it.path()).filter(|it| it.is_symlink());
    let config = read_text(&git_folder.join("config"), LONGEST_GIT_CONFIG).ok().flatten();
    let named = config.iter().flat_map(|text| text.lines()).filter_map(|line| {
        let (key, value) = line.split_once('=')?;
        let base = match &*key.trim().to_lowercase() {
            "hookspath" => git_folder.parent()?,
            "path" => git_folder,
            _ => return None,
        };
        Some(base.join(value.trim().trim_matches('"')))
    });
    links.chain(named).filter_map(|path| path.canonicalize().ok()).collect()
}

fn changed_at(folder: &Path) -> Option<SystemTime> {
    folder.metadata().ok()?.modified().ok()
}

fn is_git_folder(folder: &Path) -> bool {
    let has = |name| folder.join(name).exists();
    folder.ends_with(".git") || has("HEAD") && (has("objects") || has("commondir"))
}
