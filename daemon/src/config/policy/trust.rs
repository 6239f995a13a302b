//! Which project entries the user has approved, as kept in `trust.json`.
//!
//! An approval names a workspace, an entry and a hash of all that the entry says. A file that
//! cannot be read approves nothing and is never overwritten.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use ring::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use swb_protocol::{Places, Result};

use crate::config::files::stored;
use crate::config::projects::ProjectFolders;
use crate::config::write_atomically;

const FILTERS: [&str; 2] = ["includeTools", "excludeTools"];
const MOST_REPLACED: usize = 8;

pub const HINT: &str = "See what it would run, and approve it: swb trust";

#[derive(Default, Serialize, Deserialize)]
pub struct TrustStore {
    version: u64,
    /// Hashes by workspace and entry name.
    workspaces: BTreeMap<String, BTreeMap<String, String>>,
    /// The approvals that those have replaced, the latest first. Worktrees may still have such entries.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    replaced: BTreeMap<String, BTreeMap<String, Vec<String>>>,
    /// The tool filters of approved entries, by hash.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    filters: BTreeMap<String, Map<String, Value>>,
    /// The folders in which a shell may run the servers that take their folder from the caller.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    folders: BTreeSet<String>,
    /// The tools that the user has answered "always" for, by workspace and entry name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    always: BTreeMap<String, BTreeMap<String, Vec<String>>>,
}

impl TrustStore {
    const VERSION: u64 = 1;

    pub fn read(path: &Path) -> Result<Self> {
        let read = stored::read(path, Self::VERSION).map_err(|fault| {
            let mut error = fault.explain(
                path,
                "Repair it, or delete it and run `swb trust` in each project again.",
            );
            error.message += ", so no project is trusted";
            error
        });
        Ok(read?.unwrap_or_default())
    }

    pub fn write(mut self, path: &Path) -> Result<()> {
        self.version = Self::VERSION;
        write_atomically(path, format!("{:#}\n", json!(self)).as_bytes())
    }

    pub fn always_allowed(&self, workspace: &Path, server: &str) -> Vec<String> {
        let tools = self.always.get(&key(workspace)).and_then(|servers| servers.get(server));
        tools.cloned().unwrap_or_default()
    }

    pub fn allow_always(&mut self, workspace: &Path, server: &str, tool: &str) {
        let tools =
            self.always.entry(key(workspace)).or_default().entry(server.into()).or_default();
        tools.retain(|other| other != tool);
        tools.push(tool.to_owned());
    }

    /// An "always" ends with the approval of the entry that it was given for.
    pub fn set_approved(&mut self, workspace: &Path, approved: BTreeMap<String, String>) {
        let before = self.approved(workspace);
        if let Some(servers) = self.always.get_mut(&key(workspace)) {
            servers.retain(|name, _| approved.get(name) == before.get(name));
        }
        self.always.retain(|_, servers| !servers.is_empty());
        let replaced = self.replaced.entry(key(workspace)).or_default();
        for (name, hash) in before.iter().filter(|(name, it)| approved.get(*name) != Some(it)) {
            let hashes = replaced.entry(name.clone()).or_default();
            hashes.insert(0, hash.clone());
            hashes.truncate(MOST_REPLACED);
        }
        replaced.retain(|name, _| approved.get(name).is_some_and(|hash| !hash.is_empty()));
        self.replaced.retain(|_, replaced| !replaced.is_empty());
        self.workspaces.insert(key(workspace), approved);
        self.workspaces.retain(|_, approved| !approved.is_empty());
        let hashes: Vec<_> = self.workspaces.values().flat_map(BTreeMap::values).collect();
        self.filters.retain(|hash, filters| !filters.is_empty() && hashes.contains(&hash));
    }

    pub fn set_folder_trusted(&mut self, folder: &Path, is_trusted: bool) {
        match is_trusted {
            true => self.folders.insert(key(folder)),
            false => self.folders.remove(&key(folder)),
        };
    }

    pub fn projects(&self) -> Vec<PathBuf> {
        self.workspaces.keys().map(PathBuf::from).collect()
    }

    pub fn trusts_folder(&self, folder: &Path) -> bool {
        self.folders.contains(&key(folder))
    }

    /// Remembers what an entry offered when it was approved, so that less can be told from more.
    pub fn note_filters(&mut self, hash: &str, body: &Value) {
        let filters =
            FILTERS.iter().filter_map(|key| Some((key.to_string(), body.get(key)?.clone())));
        self.filters.insert(hash.to_owned(), filters.collect());
    }

    /// Whether an entry of a project's file may run. A worktree has the approvals of its repository's
    /// main checkout, past ones too, unless they have been withdrawn in either.
    pub fn approves(&self, project: &ProjectFolders, name: &str, body: &Value) -> bool {
        let folders = [&project.workspace].into_iter().chain(&project.main_checkout);
        let replaced =
            project.main_checkout.iter().filter_map(|it| self.replaced.get(&key(it))?.get(name));
        let hashes = folders.filter_map(|it| self.approved(it).remove(name));
        let hashes = hashes.chain(replaced.flatten().cloned());
        hashes.take_while(|hash| !hash.is_empty()).any(|hash| self.covers(&hash, name, body))
    }

    /// Whether `body` is the entry that was approved, or that entry with less on offer.
    pub fn covers(&self, approved: &str, name: &str, body: &Value) -> bool {
        const LARGEST: usize = 16 << 10;
        if hash(name, body) == approved {
            return true;
        }
        // Of the rest only the hash is stored, so each form that it may have had is tried.
        let small = body.as_object().filter(|_| body.to_string().len() <= LARGEST);
        let mut forms = Vec::from_iter(small.cloned());
        for key in FILTERS.into_iter().chain(["disabled"]) {
            let noted = self.filters.get(approved).and_then(|filters| filters.get(key));
            let values = wider_values(key, &body[key], noted);
            for form in forms.clone() {
                forms.extend(values.iter().map(|value| {
                    let mut form = form.clone();
                    form.remove(key);
                    form.extend(value.clone().map(|value| (key.to_owned(), value)));
                    form
                }));
            }
        }
        forms.into_iter().any(|form| hash(name, &form.into()) == approved)
    }

    /// The approved hash of each entry, by its name.
    pub fn approved(&self, workspace: &Path) -> BTreeMap<String, String> {
        self.workspaces.get(&key(workspace)).cloned().unwrap_or_default()
    }
}

pub fn path(places: &Places) -> PathBuf {
    places.data.join("trust.json")
}

/// Comments, layout and the order of keys play no part. It is stored, so it must not vary.
pub fn hash(name: &str, body: &Value) -> String {
    let mut entry = json!([name, body]);
    entry.sort_all_objects();
    let digest = digest::digest(&digest::SHA256, entry.to_string().as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// What `key` may have held when the entry offered at least as much as with `value`. `None` is absent.
fn wider_values(key: &str, value: &Value, noted: Option<&Value>) -> Vec<Option<Value>> {
    let items = |list: &Value| match list {
        Value::Null => Vec::new(),
        list => list.as_array().cloned().unwrap_or_else(|| vec![list.clone()]),
    };
    let is_within =
        |some: &Value, all: &Value| items(some).iter().all(|it| items(all).contains(it));
    let mut values = vec![None];
    match key {
        "disabled" => values.push(Some(false.into())),
        "includeTools" => {
            values.extend(
                noted.filter(|it| !value.is_null() && is_within(value, it)).cloned().map(Some),
            );
        }
        _ => values.extend(noted.filter(|it| is_within(it, value)).cloned().map(Some)),
    }
    values
}

/// The real folder, so that re-pointing a link does not carry trust to another project.
#[allow(clippy::disallowed_methods, reason = "the record is read and written on a worker")]
fn key(workspace: &Path) -> String {
    dunce::canonicalize(workspace).as_deref().unwrap_or(workspace).to_string_lossy().into_owned()
}
