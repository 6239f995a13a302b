//! The client that a request comes from, as far as the config depends on it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The name of a workspace's own config file.
pub const PROJECT_FILE: &str = ".mcp.json";

pub type Env = BTreeMap<String, String>;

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
