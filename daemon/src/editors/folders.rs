//! The folders in which programs keep a user's files.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::os;

/// The user's folders, as one set of variables gives them.
#[derive(Clone)]
pub struct UserFolders {
    pub home: PathBuf,
    env: Arc<BTreeMap<String, String>>,
}

impl UserFolders {
    pub fn new(env: Arc<BTreeMap<String, String>>) -> Self {
        let home = env.get(os::HOME).filter(|home| !home.is_empty()).map(PathBuf::from);
        Self { home: home.or_else(std::env::home_dir).unwrap_or_else(|| "/".into()), env }
    }

    /// The absolute path that a variable holds.
    pub(super) fn named_by(&self, variable: &str) -> Option<PathBuf> {
        self.env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
    }

    /// The folder that a variable names, or else this one in the home folder.
    pub(super) fn movable(&self, variable: &str, usual: &str) -> PathBuf {
        self.named_by(variable).unwrap_or_else(|| self.home.join(usual))
    }

    pub(super) fn xdg_config(&self) -> PathBuf {
        self.movable("XDG_CONFIG_HOME", ".config")
    }

    /// Where desktop programs keep their settings.
    pub(super) fn apps(&self) -> PathBuf {
        match std::env::consts::OS {
            "macos" => self.home.join("Library/Application Support"),
            "windows" => self.movable("APPDATA", "AppData/Roaming"),
            _ => self.xdg_config(),
        }
    }

    /// A path in the user's folder of each build of VS Code.
    pub(super) fn in_vscode(&self, path: &str) -> [PathBuf; 2] {
        ["Code", "Code - Insiders"].map(|build| self.apps().join(build).join("User").join(path))
    }
}
