//! The keys under which a good start is remembered. Two starts have one key if they run the same
//! code in the same way, so that the second would list what the first did.

#![allow(clippy::disallowed_methods, reason = "all of it runs on a worker")]

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::git::Checkout;
use swb_protocol::VERSION;

use super::code_files::{code_files, small_file};
use crate::config::{Caller, Fingerprint, Fingerprinter, Launch, Target};

#[derive(Clone)]
pub struct StartKeys {
    /// For callers in this workspace.
    pub folder: Fingerprint,
    /// For callers in any worktree of its repository.
    pub repository: Option<Fingerprint>,
    /// For all callers that have this very launch.
    pub anywhere: Fingerprint,
    /// Stands for the code alone.
    pub code: Fingerprint,
    /// The caller's worktree, or else its workspace.
    pub place: Option<PathBuf>,
}

impl StartKeys {
    /// `None` if there is no telling what code it runs.
    pub fn of(launch: &Launch, caller: &Caller) -> Option<Self> {
        let files = match &launch.target {
            Target::Program(program) => code_files(program, caller)?,
            _ => Vec::new(),
        };
        let stamps: Vec<_> = files.iter().map(|file| (file, stamp(file))).collect();
        let mut code = Fingerprinter::new();
        stamps.iter().for_each(|(_, stamp)| code.field(b'S', stamp));
        let key = |mut hash: Fingerprinter, workspace: Option<&Path>| {
            launch.add_to(&mut hash);
            hash.field(b'V', VERSION.as_bytes());
            hash.field(b'W', workspace.map_or(&[], |it| it.as_os_str().as_encoded_bytes()));
            for (file, stamp) in &stamps {
                hash.field(b'F', file.as_os_str().as_encoded_bytes());
                hash.exact_field(b'S', stamp);
            }
            hash.finish()
        };
        let workspace = caller.workspace.as_deref();
        let checkout = workspace.and_then(|it| Checkout::around(it, caller.home()));
        let repository = checkout.as_ref().map(|Checkout { worktree, git_folder }| {
            let main = git_folder.parent().filter(|_| git_folder.ends_with(".git"));
            let mut hash = Fingerprinter::apart_from(&[worktree, main.unwrap_or(git_folder)]);
            hash.exact_field(b'R', git_folder.as_os_str().as_encoded_bytes());
            key(hash, workspace)
        });
        Some(Self {
            folder: key(Fingerprinter::new(), Some(workspace.unwrap_or(Path::new("-")))),
            repository,
            code: code.finish(),
            anywhere: key(Fingerprinter::new(), None),
            place: checkout.map(|it| it.worktree).or(caller.workspace.clone()),
        })
    }

    /// The narrowest first.
    pub fn all(&self) -> impl Iterator<Item = Fingerprint> {
        [Some(self.folder), self.repository, Some(self.anywhere)].into_iter().flatten()
    }
}

fn stamp(file: &Path) -> Vec<u8> {
    small_file(file).unwrap_or_else(|| {
        let facts = fs::metadata(file).map(|it| (it.len(), it.modified().ok()));
        format!("{:?}", facts.ok()).into_bytes()
    })
}
