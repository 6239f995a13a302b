//! `swb install`: the bridge in an editor's config, and the editor's servers in ours.
//!
//! An editor has either the merged bridge or an entry for each shared server, so that it never sees
//! a tool twice. A plan is made in memory from the files as they are, and is written whole or not
//! at all. At every step of the writing, each server is declared in at least one file.

mod bridge;
mod check;
mod file;
mod hooks;
mod host_entries;
mod job;
mod json;
mod launch;
mod migration;
mod placing;
mod plan;
mod projects;
mod rules;
mod sharing;
mod state;
mod taking;
mod toml;
mod undo;
mod updates;
mod variables;

use std::sync::Arc;

use swb_protocol::{ErrorKind, InstallParams, InstallResult, Places, Problem, Result, Severity};

use self::bridge::Bridge;
use self::check::Failures;
use self::file::EditorFile;
pub use self::hooks::switched_off_hooks;
pub use self::host_entries::HostEntries;
use self::job::Installer;
pub use self::migration::migrate_installs;
use self::plan::Plan;
use self::rules::Rules;
use self::state::InstallState;
use super::{edit, look};
use crate::clients::Client;
use crate::config::files::table::with_suggestion;
use crate::config::servers::imports::entries_of;
use crate::config::{Caller, Settings, invalid};
use crate::editors::{self, Editor, UserFolders};
use crate::registry::Registry;
use crate::tools::Tools;

/// Edits an editor's config, once the servers that are to leave it have been seen to start. Follow
/// it with a reload.
pub async fn install(
    settings: &Arc<Settings>,
    registry: &Arc<Registry>,
    tools: &Tools,
    client: &Client,
    params: InstallParams,
) -> Result<InstallResult> {
    // What is written below says that the migration is done.
    edit(settings, migration::make_copies_private).await?;
    let caller = client.caller();
    let subject = format!("the config of {:?}", params.editor);
    let preview = {
        let params = params.clone();
        let caller = Arc::clone(&caller);
        look(settings, subject, move |it| make_plan(it, &params, &caller, &Failures::new())).await?
    };
    preview.expect(params.expect.as_deref())?;
    if params.dry_run {
        return Ok(preview.preview());
    }
    let failures = check::start_each(registry, tools, client, &preview.to_check).await;
    edit(settings, move |settings| {
        let mut plan = make_plan(settings, &params, &caller, &Failures::new())?;
        // The check takes time, and what is written must still be part of what was shown.
        plan.expect(Some(&preview.hash()))?;
        if !failures.is_empty() {
            plan = make_plan(settings, &params, &caller, &failures)?;
        }
        plan.apply()
    })
    .await
}

/// Warnings for the editors whose entry for the server `name` leads nowhere once it is removed.
pub fn orphaned_entries(places: &Places, name: &str) -> Vec<Problem> {
    let state = InstallState::read(places).unwrap_or_default();
    let warning = |editor: &str| {
        let error = invalid(format!("{editor} still has an entry for it, which will now fail"))
            .hint(format!("Delete that entry, or run: swb install {editor} --undo"));
        Problem::new(Severity::Warning, Some(name), error)
    };
    let sharing = state.users_of(name).filter(|(_, moved)| moved.shared);
    sharing.map(|(file, _)| warning(&file.editor)).collect()
}

fn make_plan(
    settings: &Settings,
    params: &InstallParams,
    caller: &Caller,
    failures: &Failures,
) -> Result<Plan> {
    let is_merged = params.search || params.profile.is_some();
    if [is_merged, params.share, params.undo].into_iter().filter(|it| *it).count() > 1 {
        return Err(ErrorKind::InvalidParams.error(
            "`share` and `undo` cannot be combined with each other, `search` or `profile`",
        ));
    }
    if params.follow && !params.share {
        return Err(ErrorKind::InvalidParams.error("`follow` needs `share`"));
    }
    let mut job = Installer {
        settings,
        editor: editors::ALL[0],
        caller,
        failures,
        // The caller's variables say where its editor is, as with CODEX_HOME.
        folders: UserFolders::new(caller.env.clone()),
        state: InstallState::read(&settings.places)?,
        plan: Plan::new(&settings.places),
        taken_for_projects: Vec::new(),
        departed: Vec::new(),
    };
    let is_for_all = params.editor.is_empty() && (params.share || params.undo);
    let editors =
        if is_for_all { editors::ALL.into() } else { vec![editor_named(&params.editor)?] };
    if params.undo {
        job.undo(&editors, is_for_all)?;
        return Ok(job.plan);
    }
    for editor in editors {
        match is_for_all {
            true => job.share_if_present(editor, params)?,
            false => job.turn_to(editor).install(params)?,
        }
    }
    if !job.plan.is_empty() {
        job.plan.write_first(job.state.change());
    }
    Ok(job.plan)
}

impl Installer<'_> {
    fn turn_to(&mut self, editor: &'static Editor) -> &mut Self {
        self.editor = editor;
        self.plan.editors.push(editor.name);
        self
    }

    /// An editor whose file cannot be read is left out, so that it does not hold up the others.
    fn share_if_present(&mut self, editor: &'static Editor, params: &InstallParams) -> Result<()> {
        if editor.files(&self.folders).iter().all(|file| !file.exists()) {
            return Ok(());
        }
        if let Err(error) = self.open(bridge::files(editor, &self.folders)) {
            self.plan.problems.push(Problem::new(Severity::Warning, None, error));
            return Ok(());
        }
        let follow = params.follow && editor.reporting.is_ok();
        self.turn_to(editor).install(&InstallParams { follow, ..params.clone() })
    }

    fn install(&mut self, params: &InstallParams) -> Result<()> {
        let editor = self.editor;
        let bridge = Bridge::new(editor, params, self.settings, self.caller)?;
        let mut files = self.open(bridge::files(editor, &self.folders))?;
        let rules =
            self.with_importer(|it| Rules::read(it, editor, self.caller.workspace.as_deref()));
        let earlier: Vec<_> = files.iter().map(|file| self.state.earlier(file)).collect();
        let is_sharing = params.share || earlier.iter().any(|earlier| earlier.is_sharing);
        if is_sharing && (params.search || params.profile.is_some()) {
            let name = editor.name;
            return Err(ErrorKind::InvalidParams
                .error(format!(
                    "{name} shares its servers, so --search or --profile would offer them twice"
                ))
                .hint(format!("First run: swb install {name} --undo")));
        }
        let mut known = self.known_servers();
        // Where files are merged, what is not about one of their own entries goes in the last.
        let first_for_new = if editor.merges_files { files.len() - 1 } else { 0 };
        if is_sharing {
            let size = self.plan.size();
            if params.share {
                self.take_servers(&files, &mut known, &rules)?;
            }
            // An editor with no servers at all is being given its first ones.
            let is_empty = |file: &EditorFile| entries_of(editor, &file.document).is_empty();
            let is_new =
                !params.editor.is_empty() && self.plan.size() == size && files.iter().all(is_empty);
            for (at, file) in files.iter_mut().enumerate() {
                let offer_all =
                    (!params.share || is_new && !known.0.is_empty()) && at >= first_for_new;
                self.share_in(file, &bridge.for_file(file), &known, &rules, offer_all)?;
            }
        } else {
            for (file, earlier) in files.iter_mut().zip(&earlier).skip(first_for_new) {
                bridge::check_rules_hold(editor, file, &known, &rules)?;
                self.plan.problems.extend(bridge.for_file(file).put(
                    file,
                    earlier.is_installed,
                    &known,
                )?);
            }
            self.plan.problems.extend(rules.blocked_bridge_warning());
        }
        for (file, earlier) in files.iter().zip(earlier).filter(|(file, _)| !file.diff.is_empty()) {
            let after = file.text()?;
            let backup = self.plan.backup_of(file.path(), file.before.as_deref());
            self.state.note_write(editor, file, &after, backup, earlier);
            self.plan.write(file.path(), file.before.clone(), Some(after), file.diff.clone());
        }
        if is_sharing { self.follow(params.follow, &known) } else { Ok(()) }
    }
}

fn editor_named(name: &str) -> Result<&'static Editor> {
    Editor::named(name).ok_or_else(|| {
        let names = editors::ALL.map(|editor| editor.name);
        let error = ErrorKind::UnknownName
            .error(format!("{name:?} is not a known editor"))
            .hint(format!("The editors are: {}", names.join(", ")));
        with_suggestion(error, name, names)
    })
}
