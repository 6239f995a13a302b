//! `--undo`: the bridge that an install added goes, and moved or shared servers return. Whatever the user
//! had before, or has edited since, stays.

use std::path::PathBuf;

use serde_json::Value;
use swb_protocol::{MovedServer, Places, Problem, Result, Severity};

use super::bridge::{self, bridge_entry};
use super::file::EditorFile;
use super::job::Installer;
use super::state::{KeptEntry, MovedEntry, Original};
use super::updates;
use crate::config::files::disk::read_text;
use crate::config::files::outline;
use crate::config::invalid;
use crate::config::policy::trust;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::bridge_command::{BridgeCommand, is_bridge, is_bridge_to};
use crate::config::servers::imports::entries_of;
use crate::editors::Editor;
use crate::setup::draft::Draft;

/// Our name for a server that is back in its editor, and its entry if it was kept for a project.
type Returned = (String, Option<KeptEntry>);

impl Installer<'_> {
    /// If it `is_for_all`, it also covers files that the caller's variables no longer lead to.
    pub(super) fn undo(&mut self, editors: &[&'static Editor], is_for_all: bool) -> Result<()> {
        let recorded_before = self.state.files.len() + self.state.hooked.len();
        let mut returned = Vec::new();
        for editor in editors {
            let known = editor.files(&self.folders);
            let recorded = self.state.files.iter().filter(|(path, file)| {
                known.contains(path) || is_for_all && file.editor == editor.name
            });
            let mut paths: Vec<PathBuf> = recorded.map(|(path, _)| path.clone()).collect();
            if is_for_all && paths.is_empty() {
                continue;
            }
            paths.extend(bridge::files(editor, &self.folders));
            paths.sort();
            paths.dedup();
            self.turn_to(editor).stop_following(&paths)?;
            for file in self.open(paths)? {
                returned.extend(self.revert(file)?);
            }
        }
        if !returned.is_empty() {
            self.remove_returned(&returned)?;
        }
        if self.state.files.len() + self.state.hooked.len() != recorded_before {
            self.plan.write_last(self.state.change());
        }
        if is_for_all {
            self.plan.notes.push(removal_steps(&self.settings.places));
        }
        Ok(())
    }

    /// Returns the servers that are back in the editor.
    fn revert(&mut self, mut file: EditorFile) -> Result<Vec<Returned>> {
        let installed = self.state.files.remove(file.path());

        let Some(installed) = installed else {
            self.warn_of_unrecorded(&file);
            return Ok(Vec::new());
        };
        let merged = bridge_entry(self.editor, &file);
        if let Some(entry) = merged.filter(|entry| BridgeCommand::of(&entry.body).is_some()) {
            file.remove(&entry.path);
            if let Some(text) = &installed.found {
                file.restore(&entry.path, text)?;
            }
        }
        if let Some(text) = installed.found.as_ref().filter(|_| installed.is_sharing())
            && bridge_entry(self.editor, &file).is_none()
        {
            file.restore(&bridge::path_in(self.editor, &file, BRIDGE_NAME), text)?;
        }
        let mut returned = Vec::new();
        let mut exact = installed.exact;
        for MovedEntry { path, text, name, shared, kept } in installed.moved {
            let is_bridged = file.get(&path).map(|now| shared && is_bridge_to(&name, now));
            let stays = match (is_bridged, text) {
                (Some(true), Some(text)) => {
                    let ours = self.our_entry(&name, kept.as_ref());
                    let (editor, vault) = (self.editor.reading(file.path()), self.settings.vault());
                    let update =
                        |entry: &mut Value| updates::carry_over(editor, &ours, &vault, entry);
                    if file.unshare(&path, &text, update)? {
                        exact = None;
                        self.plan.notes.push(format!("{name:?} goes back with the values that you have changed in Switchboard."));
                    }
                    None
                }
                (None, Some(text)) if !shared => file.restore(&path, &text).map(|()| None)?,
                (None, Some(_)) => Some("its entry has been deleted from the editor".to_owned()),
                (Some(false), Some(_)) => {
                    Some("the editor has a server of that name again".to_owned())
                }
                (_, None) => {
                    if is_bridged == Some(true) {
                        file.remove(&path);
                    }
                    returned.push((name, kept));
                    continue;
                }
            };
            let project = kept.as_ref().map(|kept| PathBuf::from(&kept.key));
            if stays.is_none() {
                returned.push((name, kept));
            } else if kept.is_none() {
                self.state.added.remove(&name);
                self.state.amended.remove(&name);
            }
            let report = self.report_on(&path[path.len() - 1], project.as_deref());
            self.plan.servers.push(MovedServer { stays, ..report });
        }
        if !file.diff.is_empty() {
            let exact = exact.filter(|exact| exact.holds_for(&file));
            let after = match exact.and_then(|exact| self.original(&file, exact)) {
                Some(original) => original,
                None => Some(file.text()?),
            };
            self.plan.write(file.path(), file.before.clone(), after, file.diff.clone());
        }
        Ok(returned)
    }

    /// Null if it has gone, or if our file cannot be read.
    fn our_entry(&self, name: &str, kept: Option<&KeptEntry>) -> Value {
        let draft = self.own_draft().map(|it| it.within(kept.map(|kept| kept.key.clone())));
        let mut servers = draft.into_iter().flat_map(|draft| draft.servers());
        servers.find(|it| it.name == name).map(|it| it.body).unwrap_or_default()
    }

    fn warn_of_unrecorded(&mut self, file: &EditorFile) {
        let backups = self.settings.places.data.join("backups");
        let entries = entries_of(self.editor, &file.document);
        for entry in entries.iter().filter(|entry| is_bridge(&entry.body)) {
            let error = (entry.table(&file.document))
                .error("", "it stays, because there is no record that an install added it")
                .hint(format!(
                    "To be rid of it, delete it from that file, or restore the file from {}",
                    backups.display()
                ));
            self.plan.problems.push(Problem::new(Severity::Warning, None, error));
        }
    }

    /// The file as it was before the install, if that can be had. The inner `None` is no file.
    pub(super) fn original(&self, file: &EditorFile, exact: Original) -> Option<Option<String>> {
        let Some(backup) = exact.backup else {
            // To `imports`, a file that vanishes is a fault. A link is the user's, and stays.
            let own = Draft::open(self.settings).ok()?;
            let may_go = own.document.value.get("imports").is_none() && !file.path().is_symlink();
            return may_go.then_some(None);
        };
        let text = read_text(&backup, usize::MAX).ok()?;
        (self.plan.backup_of(file.path(), text.as_deref())? == backup).then_some(text)
    }

    /// Drops our copies of the servers that have returned, unless they are still wanted.
    fn remove_returned(&mut self, returned: &[Returned]) -> Result<()> {
        let mut own = self.open_user_config()?;
        for (name, kept) in returned {
            kept.as_ref().map_or(Ok(()), |kept| own.give_up(name, kept))?;
        }
        let is_returned = |name: &String| returned.iter().any(|it| it.0 == *name && it.1.is_none());
        let declared = outline::servers(&own.draft.document).0;
        for entry in declared.iter().filter(|entry| is_returned(&entry.name)) {
            let name = &entry.name;
            let other = self.state.users_of(name).next().map(|(file, _)| file.editor.clone());
            let why = match other {
                Some(editor) => format!("it is used by {editor} too"),
                None => match self.state.added.remove(name) {
                    None => {
                        for (key, value) in self.state.amended.remove(name).unwrap_or_default() {
                            if entry.body[&key] == value {
                                own.remove_key(&entry.path, &key);
                            }
                        }
                        continue;
                    }
                    Some(hash) if hash != trust::hash(name, &entry.body) => {
                        "it has been edited".to_owned()
                    }
                    Some(_) => {
                        own.remove(name, &entry.body);
                        continue;
                    }
                },
            };
            let kept = invalid(format!("{name:?} also stays in Switchboard, because {why}"));
            self.plan.problems.push(Problem::new(Severity::Warning, Some(name), kept));
        }
        self.save(own)
    }
}

fn removal_steps(places: &Places) -> String {
    let mut folders = Vec::from_iter(places.config.parent());
    folders.extend([&*places.data, &places.logs].into_iter().chain(places.socket.parent()));
    folders.sort();
    folders.dedup_by(|inner, outer| inner.starts_with(outer));
    let folders = Vec::from_iter(folders.iter().map(|it| it.display().to_string())).join(", ");
    format!(
        "To remove Switchboard altogether: empty its part of the keyring with `swb logout` and \
         `swb secret delete`, run `swb daemon stop`, and then delete the swb program and {folders}"
    )
}
