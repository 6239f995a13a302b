//! `--follow`: the hooks by which an editor reports which of its agents makes each call. There is one
//! for each shared server, and the user's own hooks are left as they are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use swb_protocol::{ErrorKind, Problem, Result};

use super::file::EditorFile;
use super::job::Installer;
use super::placing::{KnownServer, KnownServers};
use super::plan::sha256;
use super::state::{MovedEntry, Original};
use crate::config::files::document::{Document, Format};
use crate::config::projects::ProjectFolders;
use crate::config::servers::imports::Importer;
use crate::config::{Caller, Settings, invalid, warning};
use crate::editors::{self, REPORT_TOOL, Reporting, UserFolders};

/// Two instances of these cannot run in one folder, unless they are given this flag.
const BROWSERS: [&str; 3] = ["@playwright/mcp", "playwright-mcp", "chrome-devtools-mcp"];
const OWN_PROFILE: &str = "--isolated";

impl Installer<'_> {
    /// Gives each shared server a hook, if that `is_asked_for` now or has been before.
    pub(super) fn follow(&mut self, is_asked_for: bool, known: &KnownServers) -> Result<()> {
        let name = self.editor.name;
        let reporting = match &self.editor.reporting {
            Ok(reporting) => reporting,
            Err(why) if is_asked_for => {
                let message = format!("--follow cannot be used with {name}: {why}");
                return Err(ErrorKind::InvalidParams.error(message).hint("Leave it out."));
            }
            Err(_) => return Ok(()),
        };
        let mut servers = self.shared_names();
        match self.open_settings(reporting) {
            Ok(file) if is_asked_for || !our_hooks(&file, reporting).is_empty() => {
                self.plan.problems.extend(shared_browser_profiles(
                    known.0.iter().chain(&self.taken_for_projects),
                ));
                self.leave_out_namesakes(&mut servers);
                self.set_hooks(file, reporting, &servers)
            }
            Err(error) if is_asked_for => Err(error),
            _ => {
                let offer = format!(
                    "To give each sub-agent its own instances, in its own worktree: \
                     swb install {name} --share --follow"
                );
                self.plan.notes.extend((!servers.is_empty()).then_some(offer));
                Ok(())
            }
        }
    }

    /// `files` are the editor's own, which its settings lie beside wherever variables put them now.
    pub(super) fn stop_following(&mut self, files: &[PathBuf]) -> Result<()> {
        let Ok(reporting) = &self.editor.reporting else { return Ok(()) };
        for path in BTreeSet::from_iter(files.iter().map(|it| self.settings_beside(it, reporting)))
        {
            match EditorFile::open(&path, self.settings.current().limits.for_files()) {
                Ok(file) => self.set_hooks(file, reporting, &BTreeSet::new())?,
                Err(error) if self.state.hooked.contains_key(&path) => return Err(error),
                Err(_) => {}
            }
        }
        Ok(())
    }

    /// The shared servers by their names in the editor.
    fn shared_names(&self) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        for (path, file) in self.state.files.iter().filter(|it| it.1.editor == self.editor.name) {
            let limits = self.settings.current().limits.for_files();
            let text = self.plan.text_after(path, &limits).unwrap_or_default();
            let after = Document::parse(path, &text, Format::Servers, &limits).ok();
            // The user may have removed an entry in the editor.
            let is_there = |moved: &&MovedEntry| {
                let find = |it: &Document| {
                    moved.path.iter().try_fold(&it.value, |outer, key| outer.get(key)).is_some()
                };
                after.as_ref().is_none_or(find)
            };
            let shared = file.moved.iter().filter(|it| it.shared).filter(is_there);
            names.extend(shared.filter_map(|it| it.path.last().cloned()));
        }
        names
    }

    /// A hook goes by name, so a project's server of that name that stays in the editor would get the reports.
    fn leave_out_namesakes(&mut self, names: &mut BTreeSet<String>) {
        for server in self.plan.servers.iter().filter(|it| it.editor == self.editor.name) {
            if server.stays.is_some() && names.remove(&server.name) {
                let note = format!(
                    "Sub-agents cannot be followed for {:?}, since a server of that name stays in the editor.",
                    server.name
                );
                self.plan.notes.push(note);
            }
        }
    }

    fn set_hooks(
        &mut self,
        mut file: EditorFile,
        reporting: &Reporting,
        servers: &BTreeSet<String>,
    ) -> Result<()> {
        let present = our_hooks(&file, reporting);
        let wanted = Vec::from_iter(servers.iter().map(|server| (reporting.hook)(server)));
        if present == wanted {
            return Ok(());
        }
        file.replace_items(&reporting.list.map(str::to_owned), is_ours, &wanted)?;
        let mut after = Some(file.text()?);
        let path = file.path().to_owned();
        let exact = self.state.hooked.remove(&path).filter(|exact| exact.holds_for(&file));
        let backup = match exact {
            Some(exact) if wanted.is_empty() => {
                after = self.original(&file, exact).unwrap_or(after);
                None
            }
            Some(exact) => Some(exact.backup),
            None => present.is_empty().then(|| self.plan.backup_of(&path, file.before.as_deref())),
        };
        if let Some((backup, after)) = backup.zip(after.as_deref()) {
            self.state.hooked.insert(path.clone(), Original { backup, written: sha256(after) });
        }
        self.plan.write(&path, file.before, after, file.diff);
        Ok(())
    }

    fn open_settings(&self, reporting: &Reporting) -> Result<EditorFile> {
        let path = self.settings_beside(&self.editor.files(&self.folders)[0], reporting);
        EditorFile::open(&path, self.settings.current().limits.for_files())
    }

    fn settings_beside(&self, file: &Path, reporting: &Reporting) -> PathBuf {
        (self.editor.settings.folder)(file, &self.folders.home).join(reporting.file)
    }
}

/// A warning for each setting that keeps our hooks from running, for the caller's project.
pub fn switched_off_hooks(settings: &Settings, caller: &Caller) -> Vec<Problem> {
    let folders = UserFolders::new(caller.env.clone());
    let project =
        ProjectFolders::of(caller.workspace.as_ref().unwrap_or(&folders.home), &folders.home);
    let mut problems = Vec::new();
    for editor in editors::ALL {
        let Ok(reporting) = &editor.reporting else { continue };
        let (of_user, of_project) = settings.with_loader(|loader| {
            let mut importer = Importer { folders: &folders, ..loader.importer() };
            let of_user = importer.editor_rules(editor, &editor.files(&folders), &mut Vec::new());
            let of_project = importer.project_rules(&of_user, &project, &mut Vec::new());
            (of_user, of_project)
        });
        let files = Vec::from_iter(of_user.settings(&of_project));
        if files.iter().all(|(_, content)| hooks_in(content, reporting).is_empty()) {
            continue;
        }
        for key in reporting.off_switches {
            // Of the files that set it, the one nearest to the project decides.
            let deciding = files.iter().rfind(|(_, content)| content.get(key).is_some());
            if let Some((file, _)) = deciding.filter(|(_, content)| content[key] == true) {
                let error = invalid(format!(
                    "hooks are switched off by `{key}` in {}, so the sub-agents of {} share its instances",
                    file.display(),
                    editor.name
                ));
                problems.push(warning(None, error.hint("Remove that setting.")));
            }
        }
    }
    problems
}

fn our_hooks(file: &EditorFile, reporting: &Reporting) -> Vec<Value> {
    hooks_in(&file.document.value, reporting)
}

fn hooks_in(settings: &Value, Reporting { list: [outer, inner], .. }: &Reporting) -> Vec<Value> {
    settings[outer][inner]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|it| is_ours(it))
        .cloned()
        .collect()
}

/// An item to which the user has added a hook of their own is theirs.
fn is_ours(item: &Value) -> bool {
    matches!(item["hooks"].as_array().map(Vec::as_slice), Some([only]) if only["tool"] == REPORT_TOOL)
}

fn shared_browser_profiles<'a>(servers: impl Iterator<Item = &'a KnownServer>) -> Vec<Problem> {
    let needs_flag = |body: &Value| {
        let text = body.to_string();
        BROWSERS.iter().any(|it| text.contains(it))
            && !text.contains(OWN_PROFILE)
            && !text.contains("PLAYWRIGHT_MCP_ISOLATED")
    };
    let warn = |name: &str| {
        let error = invalid(format!(
            "two browsers cannot use one profile, so {name:?} will fail for a second agent in one folder"
        ));
        let hint = format!("Add \"{OWN_PROFILE}\" to its `args` in Switchboard's config.");
        warning(Some(name), error.hint(hint))
    };
    servers.filter(|it| needs_flag(&it.body)).map(|it| warn(&it.name)).collect()
}
