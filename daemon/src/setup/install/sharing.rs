//! `--share`: each server has an entry of its own name in the editor, which runs the bridge for
//! that server alone. These entries take the place of the merged bridge.

use serde_json::{Value, json};
use swb_protocol::{Problem, Result, Severity};

use super::bridge::{self, Bridge};
use super::file::{EditorFile, declaration};
use super::job::Installer;
use super::placing::{KnownServer, KnownServers};
use super::rules::Rules;
use super::state::MovedEntry;
use super::variables;
use crate::config::files::outline::Declaration;
use crate::config::invalid;
use crate::config::servers::bridge_command::is_bridge_to;
use crate::config::servers::imports::entries_of;

impl Installer<'_> {
    /// Writes the entries of the servers that are recorded as shared. With `offer_all`, or in place
    /// of the merged bridge, the rest of our servers get entries too.
    pub(super) fn share_in(
        &mut self,
        file: &mut EditorFile,
        bridge: &Bridge,
        known: &KnownServers,
        rules: &Rules,
        offer_all: bool,
    ) -> Result<()> {
        let editor = self.editor;
        self.departed.retain(|path| file.remove(path).is_none());
        let Some(installed) = self.state.files.get_mut(file.path()) else {
            return if offer_all {
                self.offer_the_rest(file, bridge, known, rules)
            } else {
                Ok(())
            };
        };
        let merged =
            bridge::replaceable(editor, file, rules).filter(|_| !installed.moved.is_empty());
        if let Some(merged) = &merged {
            file.remove(&merged.path);
        }
        for moved in &mut installed.moved {
            let present = file.get(&moved.path).cloned();
            if moved.kept.is_some() {
                let is_new = self.taken_for_projects.iter().any(|it| it.name == moved.name);
                share_for_project(file, bridge, moved, present, is_new)?;
                continue;
            }
            let Some(server) = known.get(&moved.name) else { continue };
            let old = match (present, &moved.text) {
                (Some(old), _) if moved.shared && is_bridge_to(&moved.name, &old) => {
                    self.plan.problems.extend(overridden_variables(&old, server));
                    let new = bridge.refreshed(&old, server);
                    file.update(&declaration(&moved.path, old), &new)?;
                    continue;
                }
                // It has just been taken, unless the user has put another server in its place.
                (Some(old), _) if moved.shared && file.original(&moved.path) == moved.text => {
                    if server.shared_as.is_none() {
                        continue;
                    }
                    old
                }
                // It was moved behind the merged bridge, and gets its name and its keys back.
                (None, Some(text)) if !moved.shared && merged.is_some() => {
                    moved.shared = true;
                    file.put_back(&moved.path, text)?
                }
                _ => continue,
            };
            let new = bridge.in_place_of(&old, server);
            file.update(&declaration(&moved.path, old), &new)?;
        }
        if offer_all || merged.is_some() {
            self.offer_the_rest(file, bridge, known, rules)?;
        }
        if merged.is_some() {
            let error = invalid(
                "the entry \"switchboard\" goes, or the editor would see tools twice; each server \
                 that it offered gets an entry of its own, apart from those of a project's .mcp.json",
            );
            let hint = format!("After adding a server, run: swb install {}", editor.name);
            self.plan.problems.push(Problem::new(Severity::Warning, None, error.hint(hint)));
        }
        Ok(())
    }

    /// Adds an entry for each of our servers that the editor does not have.
    fn offer_the_rest(
        &mut self,
        file: &mut EditorFile,
        bridge: &Bridge,
        known: &KnownServers,
        rules: &Rules,
    ) -> Result<()> {
        let editor = self.editor;
        let mut theirs = entries_of(editor, &file.document);
        let mut others = if editor.merges_files { editor.files(&self.folders) } else { Vec::new() };
        others.retain(|other| other != file.path());
        for other in self.open(others)? {
            theirs.extend(entries_of(editor, &other.document));
        }
        let in_other_files = self.state.files.iter().filter(|(path, it)| {
            editor.merges_files && it.editor == editor.name && *path != file.path()
        });
        let shared_there =
            Vec::from_iter(in_other_files.flat_map(|it| &it.1.moved).map(|it| it.name.clone()));
        let moved = &mut self.state.of(editor, file.path()).moved;
        for server in known.0.iter().filter(|server| !server.is_disabled()) {
            let name = &server.name;
            let is_kept = |entry: &Declaration| {
                let link = (file.path().to_owned(), entry.name.clone());
                let body = editor.reading(file.path()).translate(&entry.body).map(|it| it.body);
                let twin = known.twin_of(&link, &body.unwrap_or_default().into());
                twin.is_some_and(|twin| twin.name == *name)
            };
            if moved.iter().any(|moved| moved.name == *name && moved.kept.is_none())
                || shared_there.contains(name)
                || theirs.iter().any(is_kept)
                || bridge::lasting_route_to(name, editor, file, rules).is_some()
            {
                continue;
            }
            let is_free = |path: &Vec<String>| {
                theirs.iter().all(|it| Some(&it.name) != path.last())
                    && moved.iter().all(|moved| moved.path != *path)
            };
            let paths =
                [name.clone(), format!("{name}-swb")].map(|it| bridge::path_in(editor, file, &it));
            if let Some(path) = paths.into_iter().find(is_free) {
                file.add(&path, &bridge.in_place_of(&json!({}), server))?;
                moved.push(MovedEntry {
                    path,
                    text: None,
                    name: name.clone(),
                    shared: true,
                    kept: None,
                });
            }
        }
        Ok(())
    }
}

/// `present` is what the editor has at the server's place. It is the server's own entry, or nothing,
/// if the server `is_new` here.
fn share_for_project(
    file: &mut EditorFile,
    bridge: &Bridge,
    moved: &MovedEntry,
    present: Option<Value>,
    is_new: bool,
) -> Result<()> {
    let server = KnownServer::new(moved.name.clone(), Value::Null);
    let (new, old) = match present {
        Some(old) if is_bridge_to(&moved.name, &old) => (bridge.refreshed(&old, &server), old),
        _ if !is_new || file.original(&moved.path) != moved.text => return Ok(()),
        Some(old) => (bridge.in_place_of(&old, &server), old),
        None => return file.add(&moved.path, &bridge.in_place_of(&json!({}), &server)),
    };
    file.update(&declaration(&moved.path, old), &new)
}

/// Warnings for variables that the user has set in the editor's entry, where our copy sets them too.
fn overridden_variables(entry: &Value, server: &KnownServer) -> Vec<Problem> {
    let ours = &server.body["env"];
    let written = variables::written_in(entry)
        .filter(|(_, name, value)| ours.get(name).is_some_and(|ours| ours != *value));
    let warning = |(_, name, _)| {
        let error = invalid(format!("{name} in the editor's entry has no effect"))
            .hint("The server's entry in Switchboard's config sets it too. Change it there.");
        Problem::new(Severity::Warning, Some(&server.name), error)
    };
    written.map(warning).collect()
}
