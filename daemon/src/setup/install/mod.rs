//! `swb install`: the bridge in an editor's config, and the editor's servers in ours.
//!
//! A plan is made in memory from the files as they are, and is written whole or not at all. At
//! every step of the writing, each server is declared in at least one file.

mod bridge;
mod file;
mod job;
mod json;
mod moving;
mod plan;
mod rules;
mod state;
mod toml;
mod undo;

use swb_protocol::{ErrorKind, InstallParams, InstallResult, Result};

use self::bridge::Bridge;
use self::file::EditorFile;
use self::job::Installer;
use self::plan::Plan;
use self::state::InstallState;
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::files::table::with_suggestion;
use crate::config::{Caller, Settings};

/// Edits an editor's config. Follow it with a reload.
pub fn install(
    settings: &Settings,
    params: InstallParams,
    caller: &Caller,
) -> Result<InstallResult> {
    let editor = editor_named(&params.editor)?;
    if params.undo && (params.move_servers || params.search) {
        return Err(ErrorKind::InvalidParams
            .error("`undo` cannot be combined with `moveServers` or `search`"));
    }
    let mut job = Installer {
        settings,
        editor,
        caller,
        // The caller's variables say where its editor is, as with CODEX_HOME.
        folders: UserFolders::new(caller.env.clone()),
        state: InstallState::read(&settings.places)?,
        plan: Plan::new(editor, &settings.places),
    };
    if params.undo {
        job.undo()?;
    } else {
        job.install(&params)?;
    }
    job.plan.finish(params.expect.as_deref(), params.dry_run)
}

impl Installer<'_> {
    fn install(&mut self, params: &InstallParams) -> Result<()> {
        let bridge = Bridge::new(params, &self.settings.places)?;
        let mut files = self.open(bridge::files(self.editor, &self.folders))?;
        let recorded: Vec<_> = self.state.files.keys().cloned().collect();
        let is_ours = |file: &EditorFile| recorded.iter().any(|path| path == file.path());
        for file in &mut files {
            let is_ours = is_ours(file);
            self.plan.problems.extend(bridge.put(self.editor, file, is_ours)?);
        }
        if params.move_servers {
            self.move_servers(&mut files)?;
        }
        for file in files.iter().filter(|file| !file.diff.is_empty()) {
            let after = file.text()?;
            let backup = self.plan.backup_of(file.path(), file.before.as_deref());
            self.state.note_write(self.editor, file, &after, backup, !is_ours(file));
            self.plan.write(file.path(), file.before.clone(), Some(after), file.diff.clone());
        }
        if !self.plan.is_empty() {
            self.plan.write_first(self.state.change());
        }
        Ok(())
    }
}

fn editor_named(name: &str) -> Result<Editor> {
    Editor::named(name).ok_or_else(|| {
        let names = Editor::ALL.map(Editor::name);
        let error = ErrorKind::UnknownName
            .error(format!("{name:?} is not a known editor"))
            .hint(format!("The editors are: {}", names.join(", ")));
        with_suggestion(error, name, names)
    })
}
