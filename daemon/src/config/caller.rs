//! The client that a request comes from, as far as the config depends on it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::servers::withholding::Withholding;
use crate::os;

/// The name of a workspace's own config file.
pub const PROJECT_FILE: &str = ".mcp.json";

pub type Env = BTreeMap<String, String>;

/// The client on whose behalf an entry's variables are filled in.
#[derive(Clone, Default)]
pub struct Caller {
    pub env: Arc<Env>,
    pub umask: Option<u32>,
    pub workspace: Option<PathBuf>,
    /// Where an MCP host started its bridge, which is where it would have started a server.
    pub host_folder: Option<PathBuf>,
    /// What a host that sees one server has declared of extensions, as part of its capabilities.
    pub extensions: swb_protocol::Object,
    /// Set behind a host that keeps variables from its bridge.
    pub withholding: Option<Arc<Withholding>>,
}

impl Caller {
    pub fn home(&self) -> Option<&Path> {
        self.env.get(os::HOME).map(Path::new)
    }

    /// Makes it the host as it would be if it had been started in `folder`.
    pub fn move_host_to(&mut self, folder: &Path) {
        self.host_folder = Some(folder.to_owned());
        for name in ["PWD", "CLAUDE_PROJECT_DIR"] {
            if let Some(value) = Arc::make_mut(&mut self.env).get_mut(name) {
                *value = folder.to_string_lossy().into_owned();
            }
        }
    }
}

/// Variables under the names that the config looks them up by.
pub fn env_of(variables: impl IntoIterator<Item = (String, String)>) -> Env {
    variables.into_iter().map(|(name, value)| (os::variable_name(&name).into(), value)).collect()
}

/// The nearest folder at or above `cwd` that has a project file or a repository. The home folder
/// and `/` are never a project, even with a repository of dotfiles.
#[allow(clippy::disallowed_methods, reason = "it asserts that it is on a worker")]
pub fn project_of(cwd: &Path, home: Option<&Path>) -> Option<PathBuf> {
    crate::blocking::assert_off_relay();
    let is_root = |folder: &&Path| [PROJECT_FILE, ".git"].iter().any(|m| folder.join(m).exists());
    let nearest = cwd.ancestors().find(is_root)?;
    (Some(nearest) != home && nearest.parent().is_some()).then(|| nearest.to_owned())
}

/// The project that `cwd` is in, or else `cwd` itself.
pub fn workspace_of(cwd: &Path, home: Option<&Path>) -> PathBuf {
    project_of(cwd, home).unwrap_or_else(|| cwd.to_owned())
}
