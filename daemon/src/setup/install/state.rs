//! What `--undo` needs to know, kept in `installs.json`. Every release must read every version.
//!
//! A file that cannot be read stops an install, and is never overwritten.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use swb_protocol::{Places, Result};

use super::bridge::bridge_entry;
use super::file::EditorFile;
use super::plan::{Write, sha256};
use crate::config::INSTALLS_FILE;
use crate::config::files::disk::read_text;
use crate::config::files::stored;
use crate::config::servers::bridge_command::is_bridge_to;
use crate::editors::Editor;
use crate::setup::draft::unchanged;

/// Version 2 added shared servers. Since version 3 their copies have been given the scope `host`.
pub const VERSION: u64 = 3;

#[derive(Default, Serialize, Deserialize)]
pub struct InstallState {
    pub version: u64,
    pub files: BTreeMap<PathBuf, InstalledFile>,
    /// The entries that moves have added to our config, each with its hash at the time.
    pub added: BTreeMap<String, String>,
    /// The keys that were added to entries of the user's own, by server.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub amended: BTreeMap<String, Map<String, Value>>,
    /// The settings files that have our hooks, for as long as nothing else has changed them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub hooked: BTreeMap<PathBuf, Original>,
    #[serde(skip)]
    path: PathBuf,
    #[serde(skip)]
    text: Option<String>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct InstalledFile {
    pub editor: String,
    pub moved: Vec<MovedEntry>,
    /// The text of the user's own bridge entry, if the first install found one.
    pub found: Option<String>,
    /// Set for as long as all changes to the file are known to be ours.
    pub exact: Option<Original>,
}

#[derive(Serialize, Deserialize)]
pub struct MovedEntry {
    /// The keys that led to it in the editor's file.
    pub path: Vec<String>,
    /// The entry as the user wrote it. `None` for a server of ours that the editor never had.
    pub text: Option<String>,
    /// Its name in our config.
    pub name: String,
    /// Whether the editor has an entry at `path` that runs the bridge for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub shared: bool,
    /// Set for a server of one project.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<KeptEntry>,
}

/// What an install has put under `projects` in our config.
#[derive(Clone, Serialize, Deserialize)]
pub struct KeptEntry {
    /// The project's key.
    pub key: String,
    /// The hash of the entry as it was written.
    pub written: String,
    /// The adjustment that was there before, if any.
    pub found: Option<Value>,
}

/// What earlier installs have done to a file.
#[derive(Clone, Copy)]
pub struct Earlier {
    pub is_installed: bool,
    pub is_sharing: bool,
}

/// What lets an undo put the file back byte for byte.
#[derive(Serialize, Deserialize)]
pub struct Original {
    /// The file before the first install, or `None` if that created it.
    pub backup: Option<PathBuf>,
    /// The SHA-256 of what we last wrote.
    pub written: String,
}

impl InstallState {
    pub fn read(places: &Places) -> Result<Self> {
        let path = places.data.join(INSTALLS_FILE);
        let Some(text) = read_text(&path, usize::MAX)? else {
            return Ok(Self { path, ..Self::default() });
        };
        let remedy = "Restore it, or move it away and lose the means to return shared servers.";
        let state: Self =
            stored::parse(&text, VERSION).map_err(|it| unchanged(it.explain(&path, remedy)))?;
        Ok(Self { path, text: Some(text), ..state })
    }

    pub fn of(&mut self, editor: &'static Editor, file: &Path) -> &mut InstalledFile {
        let new = || InstalledFile { editor: editor.name.to_owned(), ..InstalledFile::default() };
        self.files.entry(file.to_owned()).or_insert_with(new)
    }

    pub fn earlier(&self, file: &EditorFile) -> Earlier {
        let installed = self.files.get(file.path());
        let mut moved = installed.iter().flat_map(|installed| &installed.moved);
        let is_sharing = moved.any(|moved| self.shares(file, &moved.path));
        Earlier { is_installed: installed.is_some(), is_sharing }
    }

    /// Whether the entry at `path` is still the one that was written for a shared server.
    pub fn shares(&self, file: &EditorFile, path: &[String]) -> bool {
        let mut moved = self.files.get(file.path()).into_iter().flat_map(|it| &it.moved);
        let is_bridged = |name| file.get(path).is_some_and(|entry| is_bridge_to(name, entry));
        moved.any(|moved| moved.shared && moved.path == path && is_bridged(&moved.name))
    }

    /// Whether an editor other than this one shares a server `name` of some project.
    pub fn is_taken_for_a_project(&self, name: &str, editor: &Editor) -> bool {
        let others = self.files.values().filter(|file| file.editor != editor.name);
        others.flat_map(|file| &file.moved).any(|it| it.name == name && it.kept.is_some())
    }

    /// The files whose editor has given us the server `name`, or was given an entry for it.
    pub fn users_of<'a>(
        &'a self,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a InstalledFile, &'a MovedEntry)> {
        let entries =
            self.files.values().flat_map(|file| file.moved.iter().map(move |m| (file, m)));
        entries.filter(move |(_, moved)| moved.name == name && moved.kept.is_none())
    }

    pub fn note_write(
        &mut self,
        editor: &'static Editor,
        file: &EditorFile,
        after: &str,
        backup: Option<PathBuf>,
        earlier: Earlier,
    ) {
        let installed = self.of(editor, file.path());
        let bridge = bridge_entry(editor, file);
        let is_untouched = !earlier.is_installed || (bridge.is_none() && !earlier.is_sharing);
        if is_untouched {
            installed.found = bridge.and_then(|entry| file.original(&entry.path));
        }
        let written = sha256(after);
        installed.exact = match installed.exact.take() {
            Some(exact) if exact.holds_for(file) => Some(Original { written, ..exact }),
            // With no bridge of ours, the file is as an undo should leave it, unless servers are away.
            _ if is_untouched
                && installed.moved.iter().all(|moved| file.get(&moved.path).is_some()) =>
            {
                Some(Original { backup, written })
            }
            _ => None,
        };
    }

    pub fn change(&mut self) -> Write {
        self.version = VERSION;
        let after = Some(format!("{:#}\n", json!(self)));
        Write { file: self.path.clone(), before: self.text.clone(), after }
    }
}

impl InstalledFile {
    pub fn is_sharing(&self) -> bool {
        self.moved.iter().any(|moved| moved.shared)
    }
}

impl Original {
    pub fn holds_for(&self, file: &EditorFile) -> bool {
        file.before.as_deref().is_some_and(|text| sha256(text) == self.written)
    }
}
