//! The part of `--share` for servers of single projects. Each stays that project's.
//!
//! A server in the editor's own record of a project is copied under `projects` in our config. One in
//! the project's `.mcp.json` is read from there, since that file is the team's and is never changed:
//! an entry in the editor's record takes its place.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use swb_protocol::{Result, sharing_in_words};

use super::file::EditorFile;
use super::job::{Installer, UserConfigEdit};
use super::placing::KnownServer;
use super::rules::Rules;
use super::state::{KeptEntry, MovedEntry};
use super::taking::place_of;
use super::{bridge, launch};
use crate::config::policy::trust::{self, TrustStore};
use crate::config::projects::{self, ProjectFolders};
use crate::config::servers::adjustment;
use crate::config::servers::imports::{IN_PROJECT, ImportedServer};
use crate::config::{Entry, PROJECT_FILE, Scope};

/// What a project's server is to be here.
struct Arrival {
    /// The project's key in our config.
    key: String,
    /// An entry, or an adjustment of the one in the project's file.
    kept: Value,
    entry: Entry,
}

impl Installer<'_> {
    /// `in_records` are the servers that `file` keeps for projects.
    pub(super) fn take_projects(
        &mut self,
        in_records: Vec<ImportedServer>,
        file: &EditorFile,
        rules: &Rules,
        own: &mut UserConfigEdit,
    ) -> Result<()> {
        self.drop_departed(file, own)?;
        let mut folders = Vec::from_iter(rules.projects.iter().map(|it| self.folder_of_record(it)));
        folders.sort();
        folders.dedup();
        let in_files = folders.iter().flat_map(|it| self.servers_in_files_of(it));
        let in_files = Vec::from_iter(in_files.filter(|it| file.get(&path_for(it)).is_none()));
        for server in in_records.into_iter().chain(in_files) {
            let Some(project) = server.project.as_deref().filter(|it| it.is_dir()) else {
                continue;
            };
            let (name, path) = (&server.declared.name, path_for(&server));
            if self.state.shares(file, &path) {
                continue;
            }
            let mut report = self.report_on(name, Some(project));
            match self.judge_for_project(&server, project, file, rules, own) {
                Ok(Arrival { key, kept, entry }) => {
                    report.runs = Some(sharing_in_words(entry.scope.as_str()).to_owned());
                    self.plan.to_check.push((place_of(&server), entry));
                    let earlier = self.take_record(file.path(), &path);
                    let found = own.kept_for_project(&key, name).cloned();
                    if found.as_ref() != Some(&kept) {
                        own.set_for_project(&key, name, Some(&kept))?;
                    }
                    // An entry of the user's own is not recorded, since it may hold a secret.
                    let is_users = earlier.is_none() && found.as_ref() == Some(&kept);
                    let written = if is_users { String::new() } else { trust::hash(name, &kept) };
                    let found = earlier.map_or(found.filter(|_| !is_users), |it| it.found);
                    let (text, kept) =
                        (file.original(&path), Some(KeptEntry { key, written, found }));
                    let moved = MovedEntry { path, text, name: name.clone(), shared: true, kept };
                    self.state.of(self.editor, file.path()).moved.push(moved);
                    self.taken_for_projects
                        .push(KnownServer::new(name.clone(), server.declared.body.clone()));
                }
                Err(why) => report.stays = Some(why),
            }
            self.plan.servers.push(report);
        }
        Ok(())
    }

    /// Gives up the servers that their project's file no longer has.
    fn drop_departed(&mut self, file: &EditorFile, own: &mut UserConfigEdit) -> Result<()> {
        let has_departed = |moved: &&MovedEntry| {
            let in_file = || self.servers_in_files_of(Path::new(&moved.path[1]));
            moved.kept.is_some()
                && moved.text.is_none()
                && self.state.shares(file, &moved.path)
                && in_file().iter().all(|it| it.declared.name != moved.name)
        };
        let moved = self.state.files.get(file.path()).into_iter().flat_map(|it| &it.moved);
        let departed = moved.filter(has_departed).map(|it| (it.path.clone(), it.name.clone()));
        for (path, name) in Vec::from_iter(departed) {
            if let Some(kept) = self.take_record(file.path(), &path) {
                own.give_up(&name, &kept)?;
            }
            self.departed.push(path);
        }
        Ok(())
    }

    /// The editor's record of a main checkout holds in its worktrees too.
    fn folder_of_record(&self, folder: &Path) -> PathBuf {
        let project = ProjectFolders::of(folder, &self.folders.home);
        project
            .main_checkout
            .filter(|_| self.editor.has_project_records)
            .unwrap_or(project.workspace)
    }

    fn servers_in_files_of(&self, folder: &Path) -> Vec<ImportedServer> {
        let files = self.editor.project_files.iter().map(|file| folder.join(file));
        let servers = files.flat_map(|file| self.servers_in(&file.to_string_lossy()));
        servers.filter(|server| server.project.is_some()).collect()
    }

    fn take_record(&mut self, file: &Path, path: &[String]) -> Option<KeptEntry> {
        let moved = &mut self.state.files.get_mut(file)?.moved;
        moved.remove(moved.iter().position(|earlier| earlier.path == path)?).kept
    }

    /// The error is why the server stays in the editor.
    fn judge_for_project(
        &self,
        server: &ImportedServer,
        project: &Path,
        file: &EditorFile,
        rules: &Rules,
        own: &UserConfigEdit,
    ) -> Result<Arrival, String> {
        let (name, source) = (&server.declared.name, &server.document.path);
        if !self.editor.has_project_records {
            let source = source.display();
            return Err(format!(
                "a team may share its file, and the editor has no place for your own entry; see swb import {source}"
            ));
        }
        if self.folders.home.starts_with(project) {
            return Err("its folder is not a project".to_owned());
        }
        self.may_leave(server, rules)?;
        if let Some((other, _)) =
            self.state.users_of(name).find(|it| it.0.editor != self.editor.name)
        {
            return Err(format!(
                "{} shares another server of that name, and would get this one",
                other.editor
            ));
        }
        bridge::lasting_route_to(name, self.editor, file, rules).map_or(Ok(()), Err)?;
        let folders = ProjectFolders::of(project, &self.folders.home);
        let in_project = self.with_importer(|it| rules.in_project(it, &folders));
        rules.why_not_in_project(&in_project, &server.subject()).map_or(Ok(()), Err)?;

        let key = projects::key_for(project, &own.draft.document, &self.folders.home);
        let found = own.kept_for_project(&key, name);
        let is_adjustment = found.is_none_or(adjustment::is_adjustment_for_project);
        let mut wanted =
            launch::without_editor_limits(&launch::settle(self.editor, &server.declared.body));
        wanted["scope"] = Scope::Host.as_str().into();
        let is_teams = source.ends_with(PROJECT_FILE);
        let needs_folder = wanted.get("command").is_some() && wanted.get("cwd").is_none();
        let mut kept = wanted.clone();
        if is_teams {
            self.check_trusted(server, &folders)?;
            kept = json!({"scope": wanted["scope"]});
            wanted.get("inheritEnv").inspect(|all| kept["inheritEnv"] = Value::clone(all));
        }
        if needs_folder {
            (kept["cwd"], wanted["cwd"]) = (IN_PROJECT.into(), IN_PROJECT.into());
        }
        match found {
            Some(Value::Object(keys)) if is_adjustment => {
                keys.iter().for_each(|(key, value)| kept[key] = value.clone());
                adjustment::apply(&kept, &mut wanted);
            }
            Some(ours) if launch::is_same_server(ours, &wanted) => {
                (kept, wanted) = (ours.clone(), ours.clone());
            }
            Some(ours) if !self.is_outdated_copy(file.path(), &path_for(server), ours) => {
                return Err("Switchboard keeps another server of that name for the project".into());
            }
            _ => {}
        }
        let entry = self.runnable(Some(project), name, &wanted, &own.draft.document)?;
        match entry.disabled {
            true => Err("it is disabled in Switchboard".to_owned()),
            false => Ok(Arrival { key, kept, entry }),
        }
    }

    /// Whether `ours` is our copy of what the editor had at this place before, with no edits since.
    fn is_outdated_copy(&self, file: &Path, path: &[String], ours: &Value) -> bool {
        let mut moved = self.state.files.get(file).into_iter().flat_map(|it| &it.moved);
        moved.any(|it| {
            it.path == path
                && it.kept.as_ref().is_some_and(|kept| kept.written == trust::hash(&it.name, ours))
        })
    }

    fn check_trusted(
        &self,
        server: &ImportedServer,
        project: &ProjectFolders,
    ) -> Result<(), String> {
        let store =
            TrustStore::read(&trust::path(&self.settings.places)).map_err(|it| it.message)?;
        let written = server.declared.path.iter().fold(&server.document.value, |it, key| &it[key]);
        match store.approves(project, &server.declared.name, written) {
            true => Ok(()),
            false => {
                Err("Switchboard does not trust it yet; run `swb trust` there, and share again"
                    .into())
            }
        }
    }
}

/// The keys that lead to the entry that stands for the server in the editor's user-level file.
fn path_for(server: &ImportedServer) -> Vec<String> {
    if !server.subject().is_in_project_file {
        return server.declared.path.clone();
    }
    let project = server.project.as_deref().unwrap_or(Path::new(""));
    let key = project.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    ["projects", &key, "mcpServers", &server.declared.name].map(str::to_owned).into()
}
