//! The config files, read into immutable snapshots. `docs/config.md` describes the format.
//!
//! A file's text becomes a `document`, kept by `sources` for as long as no better one comes.
//! `load` turns documents into a [`Config`] of [`Entry`] values, and an entry and a [`Caller`]
//! give a [`Launch`]. [`Settings`] owns the current snapshot. A fault spoils only the entry or
//! the file that it is in.

mod approvals;
mod attach;
mod command;
mod dialect;
mod document;
mod dotenv;
mod edit;
mod entry;
mod history;
mod http;
mod import;
mod install;
mod launch;
mod limits;
mod load;
mod model;
mod models;
mod oauth;
mod outline;
mod programs;
mod recipe;
mod sampling;
mod settings;
mod snapshot;
mod sources;
mod table;
mod template;
#[cfg(test)]
mod tests;
mod trust;
mod watch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind};

pub use approvals::{Approvals, Globs, Verdict};
pub use edit::write_atomically;
pub use entry::{Entry, Scope};
pub use history::Retention;
pub use http::Http;
pub use launch::*;
pub use limits::{Limits, Timeouts};
pub use model::{Api, Model};
pub use oauth::{Grant, OAuth};
pub use sampling::Sampling;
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

fn invalid(message: impl Into<String>) -> Error {
    ErrorKind::Config.error(message)
}
