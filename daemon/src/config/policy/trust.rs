//! Which project entries the user has approved, as kept in `trust.json`.
//!
//! An approval names a workspace, an entry and a hash of all that the entry says. A file that
//! cannot be read approves nothing and is never overwritten.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ring::digest;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use swb_protocol::{Places, Result};

use super::limits::Limits;
use crate::config::files::disk::read_text;
use crate::config::invalid;

pub const HINT: &str = "See what it would run, and approve it: swb trust";

#[derive(Serialize, Deserialize)]
pub struct TrustStore {
    version: u64,
    /// Hashes by workspace and entry name.
    workspaces: BTreeMap<String, BTreeMap<String, String>>,
}

impl Default for TrustStore {
    fn default() -> Self {
        Self { version: Self::VERSION, workspaces: BTreeMap::new() }
    }
}

impl TrustStore {
    const VERSION: u64 = 1;

    pub fn read(path: &Path) -> Result<Self> {
        let Some(text) = read_text(path, Limits::default().config_bytes)? else {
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

    pub fn set_approved(&mut self, workspace: &Path, approved: BTreeMap<String, String>) {
        self.workspaces.insert(key(workspace), approved);
        self.workspaces.retain(|_, approved| !approved.is_empty());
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

/// Whether `body` is the entry that was approved, or that entry with less on offer: disabled, with
/// an `includeTools` that it lacked, or with more at the end of `excludeTools`.
pub fn covers(approved: &str, name: &str, body: &Value) -> bool {
    /// Only the hash is stored, so each earlier form is tried, within bounds.
    const MOST_ADDED: usize = 64;
    const LARGEST: usize = 16 << 10;
    if hash(name, body) == approved {
        return true;
    }
    let excluded = body["excludeTools"].as_array().map(Vec::as_slice).unwrap_or_default();
    let shorter =
        (0..excluded.len()).rev().take(MOST_ADDED).map(|end| Some(json!(excluded[..end])));
    let earlier_values = [
        (
            "disabled",
            if body["disabled"] == true { vec![None, Some(false.into())] } else { vec![] },
        ),
        ("includeTools", vec![None]),
        ("excludeTools", shorter.chain([None]).collect()),
    ];
    let mut forms =
        Vec::from_iter(body.as_object().filter(|_| body.to_string().len() <= LARGEST).cloned());
    for (key, values) in earlier_values.iter().filter(|(key, _)| body.get(key).is_some()) {
        for form in forms.clone() {
            forms.extend(values.iter().map(|value| {
                let mut form = form.clone();
                form.remove(*key);
                form.extend(value.clone().map(|value| (key.to_string(), value)));
                form
            }));
        }
    }
    forms.into_iter().any(|form| hash(name, &form.into()) == approved)
}

/// The real folder, so that re-pointing a link does not carry trust to another project.
#[allow(clippy::disallowed_methods, reason = "the record is read and written on a worker")]
fn key(workspace: &Path) -> String {
    dunce::canonicalize(workspace).as_deref().unwrap_or(workspace).to_string_lossy().into_owned()
}
