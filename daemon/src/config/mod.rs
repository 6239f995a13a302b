//! Reads the config files into immutable snapshots. `docs/config.md` describes the format.
//!
//! `files` turns text into documents. From those, each section of `policy`, `servers` and `models`
//! reads itself, and `load` gathers them into a [`Config`]. [`Settings`] owns the current one. An
//! [`Entry`] and a [`Caller`] give a [`Launch`].
//!
//! A fault spoils only the entry or the file that it is in. Nothing here changes a config file.

mod attach;
mod caller;
pub mod files;
pub mod git;
pub mod load;
pub mod misplaced_key;
mod models;
pub mod policy;
mod problem;
pub mod projects;
mod reader;
pub mod server_name;
pub mod servers;
mod settings;
mod snapshot;
#[cfg(test)]
pub mod tests;

pub use self::git::Checkout;
pub use attach::attach;
pub use caller::{Caller, Env, PROJECT_FILE, env_of, project_of, workspace_of};
pub use files::disk::write_atomically;
pub use models::model::{Api, Model};
pub use policy::approvals::{Approval, Approvals};
pub use policy::globs::Globs;
pub use policy::history::Retention;
pub use policy::http::Http;
pub use policy::limits::{Limits, Timeouts};
pub use policy::profiles::Profile;
pub use policy::sampling::Sampling;
pub use problem::{invalid, warning};
pub use reader::Reread;
pub use server_name::ServerName;
pub use servers::entry::{Entry, Pin};
pub use servers::fingerprint::{Fingerprint, Fingerprinter};
pub use servers::launch::{Launch, Program, Remote, RemoteTransport, Target};
pub use servers::oauth::{Grant, OAuth};
pub use servers::sandbox::Sandbox;
pub use servers::scope::Scope;
pub use settings::{ProjectWatch, Settings};
pub use snapshot::{Config, Layer};

/// In the data folder: what `swb install` has done to which editor's file.
pub const INSTALLS_FILE: &str = "installs.json";
