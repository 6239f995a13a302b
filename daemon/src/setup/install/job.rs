//! One install or undo, while its plan is being made.

use std::path::PathBuf;

use swb_protocol::Result;

use super::file::EditorFile;
use super::plan::Plan;
use super::state::InstallState;
use crate::config::files::disk::read_text;
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::{Caller, Settings};
use crate::setup::draft::Draft;

pub struct Installer<'a> {
    pub settings: &'a Settings,
    pub editor: Editor,
    pub caller: &'a Caller,
    pub folders: UserFolders,
    pub state: InstallState,
    pub plan: Plan,
}

/// Our own config file, open for changes.
pub struct UserConfigEdit {
    pub draft: Draft,
    pub diff: Vec<String>,
    before: Option<String>,
}

impl Installer<'_> {
    pub fn open(&self, paths: Vec<PathBuf>) -> Result<Vec<EditorFile>> {
        let limits = self.settings.current().limits.for_files();
        paths.iter().map(|path| EditorFile::open(path, limits)).collect()
    }

    pub fn open_user_config(&self) -> Result<UserConfigEdit> {
        let limit = self.settings.current().limits.for_user_config().config_bytes;
        let before = read_text(&self.settings.places.config, limit)?;
        Ok(UserConfigEdit { draft: Draft::open(self.settings)?, diff: Vec::new(), before })
    }

    pub fn save(&mut self, UserConfigEdit { draft, diff, before }: UserConfigEdit) -> Result<()> {
        if !diff.is_empty() {
            self.plan.write(&self.settings.places.config, before, Some(draft.text()?), diff);
        }
        Ok(())
    }
}

/// The keys that lead to a server in our own file.
pub fn user_config_path(name: &str) -> [String; 2] {
    ["mcpServers".to_owned(), name.to_owned()]
}
