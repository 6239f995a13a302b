//! The record of which project entries the user has approved.
//!
//! An approval names a workspace, an entry and a hash of all that the entry says. A record that
//! cannot be read approves nothing and is never overwritten.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ring::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swb_protocol::{ErrorKind, Places, Result, Severity, TrustParams, TrustReport};

use crate::config::files::sources;
use crate::config::{Caller, Limits, Settings, invalid, write_atomically};

impl Settings {
    /// Reports on the caller's project after any approvals. Follow it with a reload.
    pub fn trust(&self, params: TrustParams, caller: &Caller) -> Result<TrustReport> {
        let workspace = caller.workspace.clone().ok_or_else(|| {
            ErrorKind::InvalidParams
                .error("trust is given to a workspace, and this client gave no folder")
                .hint("Send `cwd` with `initialize`.")
        })?;
        let project = || self.inspect(|loader| loader.project(&workspace)).unwrap_or_default();
        if params.revoke || !params.approve.is_empty() {
            let path = path(&self.places);
            let mut record = Record::read(&path)?;
            let shown = project().shown;
            let mut approved = record.approved(&workspace);
            if params.revoke {
                approved.clear();
            }
            for hash in params.approve {
                let entry = shown.iter().find(|entry| entry.hash == hash).ok_or_else(|| {
                    invalid(
                        "the project's file has changed since it was shown; nothing was approved",
                    )
                    .hint("Review it again: swb trust")
                })?;
                approved.insert(entry.name.clone(), hash);
            }
            record.workspaces.insert(key(&workspace), approved);
            record.workspaces.retain(|_, approved| !approved.is_empty());
            write_atomically(&path, format!("{:#}\n", json!(record)).as_bytes())?;
        }
        let mut project = project();
        // The report itself says which entries are not trusted.
        project.problems.retain(|problem| {
            problem.severity == Severity::Error || problem.hint.as_deref() != Some(HINT)
        });
        Ok(TrustReport { workspace, entries: project.shown, problems: project.problems })
    }
}

pub const HINT: &str = "See what it would run, and approve it: swb trust";

#[derive(Serialize, Deserialize)]
pub struct Record {
    version: u64,
    /// Hashes by workspace and entry name.
    workspaces: BTreeMap<String, BTreeMap<String, String>>,
}

impl Default for Record {
    fn default() -> Self {
        Self { version: Self::VERSION, workspaces: BTreeMap::new() }
    }
}

impl Record {
    const VERSION: u64 = 1;

    pub fn read(path: &Path) -> Result<Self> {
        let Some(text) = sources::read_text(path, Limits::default().config_bytes)? else {
            return Ok(Self::default());
        };
        let damaged = |error: serde_json::Error| {
            invalid(format!("{} is damaged, so no project is trusted: {error}", path.display()))
                .hint("Repair it, or delete it and run `swb trust` in each project again.")
        };
        let value: Value = serde_json::from_str(&text).map_err(damaged)?;
        if value["version"].as_u64().is_some_and(|version| version > Self::VERSION) {
            let file = path.display();
            return Err(invalid(format!(
                "{file} is from a newer release, so no project is trusted"
            ))
            .hint("Upgrade swb, then run: swb daemon restart"));
        }
        serde_json::from_value(value).map_err(damaged)
    }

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

/// The real folder, so that re-pointing a link does not carry trust to another project.
fn key(workspace: &Path) -> String {
    workspace.canonicalize().as_deref().unwrap_or(workspace).to_string_lossy().into_owned()
}
