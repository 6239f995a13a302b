//! Writes config files: the user's own, editors', and the trust file.
//!
//! Each edit starts from the file as it is on disk, keeps its comments and layout, and replaces it
//! in one step. A file that cannot be parsed is left alone. `config` reads the result at the next
//! reload, and knows nothing of this module.

#![allow(clippy::disallowed_methods, reason = "all of it runs on a worker, through `jobs`")]

mod cst;
mod draft;
mod edit;
mod import;
mod install;
mod jobs;
pub mod plain_keys;
mod scope;
mod switch;
#[cfg(test)]
mod tests;
mod trust;

pub use edit::{add, add_model, allow, remove, remove_from_project};
pub use import::import;
pub use install::{HostEntries, install, migrate_installs, switched_off_hooks};
pub use jobs::{edit, look};
pub use scope::set_scope;
pub use switch::switch;
pub use trust::trust;
