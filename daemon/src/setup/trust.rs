//! `swb trust`: shows a project's entries, and stores or withdraws the user's approval of them.

use swb_protocol::{ErrorKind, Result, TrustParams, TrustReport};

use crate::config::policy::trust::{self, TrustStore};
use crate::config::{Caller, Settings, invalid};

/// Reports on the caller's project after any approvals. Follow it with a reload.
pub fn trust(settings: &Settings, params: TrustParams, caller: &Caller) -> Result<TrustReport> {
    let workspace = workspace(caller)?.to_owned();
    let project =
        || settings.with_loader(|loader| loader.project_for_review(&workspace)).unwrap_or_default();
    if params != TrustParams::default() {
        let path = trust::path(&settings.places);
        let mut store = TrustStore::read(&path)?;
        let shown = project().for_review;
        let mut approved = store.approved(&workspace);
        if params.revoke {
            // The names stay, so that calls to them do not pass to the user's own servers.
            approved.extend(
                shown.iter().filter(|it| it.trusted).map(|it| (it.name.clone(), String::new())),
            );
            approved.values_mut().for_each(String::clear);
        }
        for hash in params.approve {
            let entry = shown.iter().find(|entry| entry.hash == hash).ok_or_else(|| {
                invalid("the project's file has changed since it was shown; nothing was approved")
                    .hint("Review it again: swb trust")
            })?;
            store.note_filters(&hash, &entry.entry.parse().unwrap_or_default());
            approved.insert(entry.name.clone(), hash);
        }
        if params.revoke || params.approve_folder {
            store.set_folder_trusted(&workspace, params.approve_folder);
        }
        store.set_approved(&workspace, approved);
        store.write(&path)?;
    }
    let project = project();
    let (entries, problems) = (project.for_review, project.problems);
    Ok(TrustReport { workspace, entries, problems, folder_servers: Vec::new() })
}

pub(super) fn workspace(caller: &Caller) -> Result<&std::path::Path> {
    caller.workspace.as_deref().ok_or_else(|| {
        ErrorKind::InvalidParams
            .error("a project is a workspace, and this client gave no folder")
            .hint("Send `cwd` with `initialize`.")
    })
}
