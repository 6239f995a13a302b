//! Stops an instance when a folder that it works in is gone, as a deleted git worktree is.
//!
//! Nothing is polled. The config's watcher follows each such folder, and reloads when it goes.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use file_id::{FileId, get_file_id};

use super::Registry;
use super::instance::{Instance, State};
use super::owner::Owner;
use crate::config::ProjectWatch;
use crate::{blocking, clutter};

impl Registry {
    /// Ends once a folder of the instance has gone. One that was never there does not count, since
    /// a host's roots may name a folder on another machine.
    pub(super) async fn folder_gone(&self, instance: &Instance) {
        let settings = &self.services.settings;
        let mut reloads = self.reloads();
        let mut seen: HashMap<PathBuf, (FileId, ProjectWatch)> = HashMap::new();
        loop {
            let folders = self.folders(instance, &instance.state.borrow());
            seen.retain(|folder, _| folders.contains(folder));
            let seen_before = seen.len();
            for folder in &folders {
                match (seen.get(folder), identify(folder).await) {
                    (None, Ok(id)) => {
                        seen.insert(folder.clone(), (id, settings.follow(folder)));
                        let _ = settings.enter(folder).await;
                    }
                    (Some(_), Err(error)) if error.kind() == ErrorKind::NotFound => return,
                    // A process stays in its deleted folder when another takes that name.
                    (Some((first, _)), Ok(id))
                        if *first != id && instance.launch.folder() == Some(folder) =>
                    {
                        return;
                    }
                    _ => {}
                }
            }
            // A new one may have gone before its watch began, so it is looked at again.
            if seen.len() == seen_before {
                tokio::select! {
                    _ = reloads.changed() => {}
                    () = instance.until(|state| self.folders(instance, state) != folders) => {}
                }
            }
        }
    }

    /// Retires the instance, and applies any edit that was held back for its sake.
    pub(super) async fn retire_for_folder(self: &Arc<Self>, instance: &Instance) {
        instance.update_silently(|state| state.is_ended_for_good = true);
        instance.retire("was stopped, since its folder is gone");
        clutter::left_on_disk();
        if !self.held_back.lock().is_empty() {
            self.apply(None).await;
        }
    }

    fn folders(&self, instance: &Instance, state: &State) -> BTreeSet<PathBuf> {
        let is_per_project = match instance.owner {
            Owner::Call(_) => return BTreeSet::new(),
            Owner::Session(_) | Owner::Host(_) => false,
            Owner::Workspace(_) => true,
            _ => state.entry.is_per_project(),
        };
        // Servers run in the config's folder for want of a better one, and do not depend on it.
        let default_cwd = self.services.settings.places.config.parent();
        let folders = [
            instance.launch.folder().filter(|cwd| Some(*cwd) != default_cwd),
            state.entry.project.as_deref(),
            state.caller.workspace.as_deref().filter(|_| is_per_project),
            instance.own_project(state),
            instance.owner.thread().and_then(|thread| thread.folder.as_deref()),
        ];
        folders.into_iter().flatten().map(Path::to_owned).collect()
    }
}

#[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
async fn identify(folder: &Path) -> io::Result<FileId> {
    let subject = format!("the folder {}", folder.display());
    let folder = folder.to_owned();
    blocking::run(subject, move || get_file_id(folder)).await.map_err(|_| ErrorKind::TimedOut)?
}
