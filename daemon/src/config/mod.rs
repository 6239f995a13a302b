//! The config files, read into immutable snapshots. `docs/config.md` describes the format.
//!
//! A file's text becomes a `document`, kept by `sources` for as long as no better one comes.
//! `load` turns documents into a [`Config`] of [`Entry`] values, and an entry and a [`Caller`]
//! give a [`Launch`]. [`Settings`] owns the current snapshot. A fault spoils only the entry or
//! the file that it is in.

pub mod files;
pub mod load;
mod models;
pub mod policy;
pub mod servers;
mod settings;
mod snapshot;
#[cfg(test)]
pub mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind};

pub use crate::setup::edit::write_atomically;
pub use models::model::{Api, Model};
pub use policy::approvals::{Approvals, Globs, Verdict};
pub use policy::history::Retention;
pub use policy::http::Http;
pub use policy::limits::{Limits, Timeouts};
pub use policy::sampling::Sampling;
pub use servers::entry::{Entry, Scope};
pub use servers::launch::*;
pub use servers::oauth::{Grant, OAuth};
pub use settings::{Guard, Settings};
pub use snapshot::Config;

pub type Env = BTreeMap<String, String>;

pub type ServerName = Arc<str>;

/// The client on whose behalf an entry's variables are filled in.
#[derive(Clone, Default)]
pub struct Caller {
    pub env: Arc<Env>,
    pub workspace: Option<PathBuf>,
}

/// The nearest folder at or above `cwd` that has a project file or a repository, or else `cwd`.
pub fn workspace_of(cwd: &Path) -> PathBuf {
    let is_root = |folder: &&Path| [PROJECT_FILE, ".git"].iter().any(|m| folder.join(m).exists());
    cwd.ancestors().find(is_root).unwrap_or(cwd).to_owned()
}

const PROJECT_FILE: &str = ".mcp.json";

pub fn invalid(message: impl Into<String>) -> Error {
    ErrorKind::Config.error(message)
}
