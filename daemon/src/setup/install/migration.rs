//! Brings `installs.json` up to version 3: the copies that `--share` made get the scope `host`.

use std::sync::Arc;

use swb_protocol::Result;

use super::state::{InstallState, VERSION};
use crate::config::files::outline::{self, Declaration};
use crate::config::policy::trust;
use crate::config::servers::imports::IN_PROJECT;
use crate::config::{Reread, Scope, Settings, write_atomically};
use crate::editors::{Editor, WorkingFolder};
use crate::setup::draft::Draft;

/// Runs the migration if it is due. One that fails, as on a config that cannot be parsed, is tried
/// again when the config is next saved.
pub async fn migrate_installs(settings: &Arc<Settings>) {
    match crate::setup::edit(settings, make_copies_private).await {
        Ok(true) => drop(settings.read(Reread::Always, None).await),
        Ok(false) => {}
        Err(error) => {
            tracing::warn!("cannot give shared servers the scope host: {}", error.message)
        }
    }
}

/// Returns whether the config was changed.
pub(super) fn make_copies_private(settings: &Settings) -> Result<bool> {
    let mut state = InstallState::read(&settings.places)?;
    if state.version >= VERSION || !state.files.values().any(|file| file.is_sharing()) {
        return Ok(false);
    }
    let mut draft = Draft::open(settings)?;
    let mut copies = outline::servers(&draft.document).0;
    copies.retain(|entry| is_copy(&state, entry) && !was_given_a_folder(&state, entry));
    for Declaration { name, path, mut body } in copies {
        let scope = body.as_object_mut().and_then(|keys| keys.remove("scope"));
        // The scope is `host` already if an earlier try got only as far as the config.
        if scope.as_ref().is_some_and(|scope| scope != Scope::Host.as_str()) {
            continue;
        }
        let is_as_added = state.added[&name] == trust::hash(&name, &body);
        body["scope"] = Scope::Host.as_str().into();
        let path: Vec<&str> = path.iter().map(String::as_str).chain(["scope"]).collect();
        draft.set_at(&path, &body["scope"]);
        if is_as_added {
            state.added.insert(name.clone(), trust::hash(&name, &body));
        }
    }
    draft.save()?;
    let record = state.change();
    write_atomically(&record.file, record.after.unwrap_or_default().as_bytes())?;
    Ok(true)
}

fn is_copy(state: &InstallState, entry: &Declaration) -> bool {
    let mut users = state.users_of(&entry.name);
    state.added.contains_key(&entry.name)
        && users.any(|(_, moved)| moved.shared && moved.text.is_some())
}

/// Whether the user has replaced the copy's `${hostFolder}`, which was how to ask for one instance.
fn was_given_a_folder(state: &InstallState, entry: &Declaration) -> bool {
    let had_hosts_folder = state.users_of(&entry.name).any(|(file, moved)| {
        Editor::named(&file.editor).is_some_and(|editor| editor.folder == WorkingFolder::Project)
            && moved.text.as_ref().is_some_and(|text| !text.contains("cwd"))
    });
    had_hosts_folder && entry.body["cwd"].as_str().is_some_and(|cwd| cwd != IN_PROJECT)
}
