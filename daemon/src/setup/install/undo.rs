//! `--undo`: the bridge that an install added goes, and moved or shared servers return. Whatever the user
//! had before, or has edited since, stays.

use std::path::PathBuf;

use swb_protocol::{MovedServer, Problem, Result, Severity};

use super::bridge::{self, bridge_entry};
use super::file::EditorFile;
use super::job::Installer;
use super::state::{MovedEntry, Original};
use crate::config::files::disk::read_text;
use crate::config::files::outline;
use crate::config::invalid;
use crate::config::policy::trust;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::bridge_command::{BridgeCommand, is_bridge, is_bridge_to};
use crate::config::servers::imports::entries_of;
use crate::setup::draft::Draft;

impl Installer<'_> {
    pub(super) fn undo(&mut self) -> Result<()> {
        let known = self.editor.files(&self.folders);
        let recorded = self.state.files.keys().filter(|path| known.contains(path));
        let mut paths: Vec<PathBuf> = recorded.cloned().collect();
        let was_installed = !paths.is_empty();
        paths.extend(bridge::files(self.editor, &self.folders));
        paths.sort();
        paths.dedup();
        let mut returned = Vec::new();
        for file in self.open(paths)? {
            returned.extend(self.revert(file)?);
        }
        if !returned.is_empty() {
            self.remove_returned(&returned)?;
        }
        if was_installed {
            self.plan.write_last(self.state.change());
        }
        Ok(())
    }

    /// Returns our names for the servers that are back in the editor.
    fn revert(&mut self, mut file: EditorFile) -> Result<Vec<String>> {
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
        for MovedEntry { path, text, name, shared } in installed.moved {
            let is_bridged = file.get(&path).map(|now| shared && is_bridge_to(&name, now));
            let stays = match (is_bridged, text) {
                (Some(true), Some(text)) => file.unshare(&path, &text).map(|()| None)?,
                (None, Some(text)) if !shared => file.restore(&path, &text).map(|()| None)?,
                (None, Some(_)) => Some("its entry has been deleted from the editor".to_owned()),
                (Some(false), Some(_)) => {
                    Some("the editor has a server of that name again".to_owned())
                }
                (_, None) => {
                    if is_bridged == Some(true) {
                        file.remove(&path);
                    }
                    returned.push(name);
                    continue;
                }
            };
            if stays.is_some() {
                self.state.added.remove(&name);
                self.state.amended.remove(&name);
            } else {
                returned.push(name);
            }
            self.plan.servers.push(MovedServer {
                name: path.last().cloned().unwrap_or_default(),
                stays,
                runs: None,
            });
        }
        if !file.diff.is_empty() {
            let exact = installed.exact.filter(|exact| exact.holds_for(&file));
            let after = match exact.and_then(|exact| self.original(&file, exact)) {
                Some(original) => original,
                None => Some(file.text()?),
            };
            self.plan.write(file.path(), file.before.clone(), after, file.diff.clone());
        }
        Ok(returned)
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
    fn original(&self, file: &EditorFile, exact: Original) -> Option<Option<String>> {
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
    fn remove_returned(&mut self, returned: &[String]) -> Result<()> {
        let mut own = self.open_user_config()?;
        let declared = outline::servers(&own.draft.document).0;
        for entry in declared.iter().filter(|entry| returned.contains(&entry.name)) {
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
