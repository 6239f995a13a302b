//! `swb install`: the bridge in an editor's config, and the editor's servers in ours.
//!
//! A plan is made in memory from the files as they are, and is written whole or not at all. At
//! every step of the writing, each server is declared in at least one file.

mod bridge;
mod file;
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
use self::plan::Plan;
use self::state::Record;
use crate::config::files::editors::{App, Machine};
use crate::config::files::table::with_suggestion;
use crate::config::{Caller, Settings};

/// The bridge's name in every editor.
pub const BRIDGE: &str = "switchboard";

impl Settings {
    /// Edits an editor's config. Follow it with a reload.
    pub fn install(&self, params: InstallParams, caller: &Caller) -> Result<InstallResult> {
        let app = editor(&params.editor)?;
        if params.undo && (params.move_servers || params.search) {
            return Err(ErrorKind::InvalidParams
                .error("`undo` cannot be combined with `moveServers` or `search`"));
        }
        let mut job = Job {
            settings: self,
            app,
            caller,
            // The caller's variables say where its editor is, as with CODEX_HOME.
            machine: Machine::new(caller.env.clone()),
            record: Record::read(&self.places)?,
            plan: Plan::new(app, &self.places),
        };
        if params.undo { job.undo() } else { job.install(&params) }?;
        job.plan.finish(params.expect.as_deref(), params.dry_run)
    }
}

/// One request, while its plan is being made.
struct Job<'a> {
    settings: &'a Settings,
    app: App,
    caller: &'a Caller,
    machine: Machine,
    record: Record,
    plan: Plan,
}

impl Job<'_> {
    fn install(&mut self, params: &InstallParams) -> Result<()> {
        let bridge = Bridge::new(params, &self.settings.places)?;
        let mut files = self.open(bridge::files(self.app, &self.machine))?;
        let recorded: Vec<_> = self.record.files.keys().cloned().collect();
        let is_ours = |file: &EditorFile| recorded.iter().any(|path| path == file.path());
        for file in &mut files {
            let is_ours = is_ours(file);
            self.plan.problems.extend(bridge.put(self.app, file, is_ours)?);
        }
        if params.move_servers {
            self.move_servers(&mut files)?;
        }
        for file in files.iter().filter(|file| !file.diff.is_empty()) {
            let after = file.text()?;
            let backup = self.plan.backup_of(file.path(), file.before.as_deref());
            self.record.note_write(self.app, file, &after, backup, !is_ours(file));
            self.plan.write(file.path(), file.before.clone(), Some(after), file.diff.clone());
        }
        if !self.plan.is_empty() {
            self.plan.write_first(self.record.change());
        }
        Ok(())
    }

    fn open(&self, paths: Vec<std::path::PathBuf>) -> Result<Vec<EditorFile>> {
        let limits = self.settings.current().limits;
        paths.iter().map(|path| EditorFile::open(path, limits)).collect()
    }
}

fn editor(name: &str) -> Result<App> {
    App::named(name).ok_or_else(|| {
        let names = App::ALL.map(App::name);
        let error = ErrorKind::UnknownName
            .error(format!("{name:?} is not a known editor"))
            .hint(format!("The editors are: {}", names.join(", ")));
        with_suggestion(error, name, names)
    })
}
