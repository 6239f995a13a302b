//! Finds a folder's git repository, without running git.

#![allow(clippy::disallowed_methods, reason = "all of it runs on a worker")]

use std::path::{Path, PathBuf};

use crate::config::files::disk::read_text;

const LONGEST_POINTER: usize = 8192;

pub struct Checkout {
    pub worktree: PathBuf,
    /// The folder of git's that all the repository's worktrees share.
    pub git_folder: PathBuf,
}

impl Checkout {
    pub fn around(folder: &Path, home: Option<&Path>) -> Option<Self> {
        let worktree = folder.ancestors().find(|it| it.join(".git").exists())?;
        if Some(worktree) == home || worktree.parent().is_none() {
            return None;
        }
        let marker = worktree.join(".git");
        let git_folder =
            shared_git_folder(&marker).or_else(|| dunce::canonicalize(&marker).ok())?;
        Some(Self { worktree: worktree.to_owned(), git_folder })
    }

    /// Whether both are checkouts of one repository, by that repository's own records.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.git_folder == other.git_folder && !self.worktree.join(".git").is_symlink()
    }

    /// For a linked worktree, the checkout that holds the repository.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        let is_linked = self.worktree.join(".git").is_file() && self.git_folder.ends_with(".git");
        self.git_folder
            .parent()
            .filter(|main| is_linked && *main != self.worktree)
            .map(Path::to_owned)
    }
}

/// Follows a linked worktree's `.git` file. It counts only if the repository points back at it.
pub fn shared_git_folder(marker: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let text = read_text(file, LONGEST_POINTER).ok()??;
        dunce::canonicalize(file.with_file_name(text.strip_prefix(prefix)?.trim())).ok()
    };
    let record = follow(marker, "gitdir:").filter(|_| !marker.is_symlink())?;
    if follow(&record.join("gitdir"), "")? != dunce::canonicalize(marker).ok()? {
        return None;
    }
    follow(&record.join("commondir"), "").filter(|shared| record.ancestors().nth(2) == Some(shared))
}
