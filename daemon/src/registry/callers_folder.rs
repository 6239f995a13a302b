//! Whether a program that takes its folder from the caller may run in a shell's folder.
//!
//! `python -m` and `npx` run what they find in their folder, so in a fresh clone they would run the
//! clone's code. Until a folder is trusted, the client's launch names an empty one instead.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Json};

use super::{Client, Registry};
use crate::blocking;
use crate::config::policy::folder_trust;
use crate::config::{Entry, Fingerprint, Fingerprinter};

const SUBJECT: &str = "run by a host";

impl Registry {
    /// Finds out whether `entry` may run in the client's folder. If so, its launch then says so.
    pub async fn check_folder(&self, entry: &Entry, client: &Client) -> bool {
        client.may_run_in_its_folder(entry) || Box::pin(self.look_up_folder(entry, client)).await
    }

    async fn look_up_folder(&self, entry: &Entry, client: &Client) -> bool {
        let caller = client.caller();
        let is_trusted = match caller.workspace.clone() {
            // With no folder, the program runs in the home folder.
            None => true,
            Some(folder) if self.services.settings.current().links_file_of(&folder) => true,
            Some(folder) if self.run_by_hosts(&folder).await.contains(&*entry.name) => true,
            Some(folder) => {
                let settings = Arc::clone(&self.services.settings);
                let subject = format!("the records of trust in {}", folder.display());
                let look = move || folder_trust::is_trusted(&folder, &caller, &settings.places);
                blocking::run(subject, look).await.unwrap_or(false)
            }
        };
        if is_trusted {
            client.allow_its_folder(&entry.name);
        } else {
            let empty = self.services.clients.empty_folder.clone();
            #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
            let _ = blocking::run("the empty folder", || std::fs::create_dir_all(empty)).await;
        }
        is_trusted
    }

    /// Notes that a host has this server in its project. By itself, it would have run it there.
    pub(super) async fn note_run_by_host(&self, entry: &Entry, host: &Client) {
        let caller = host.caller();
        let Some(folder) = caller.workspace.as_deref() else { return };
        if !host.is_host() || !entry.takes_callers_folder() {
            return;
        }
        let name = entry.name.to_string();
        if !self.run_by_hosts(folder).await.contains(&name) {
            self.services.store.revise(key(folder), SUBJECT, |stored| {
                let mut servers = servers_in(stored);
                servers.insert(name);
                Json::of(&servers).into_text()
            });
        }
    }

    /// Forgets that hosts have run servers in `folder`, and what any shell was allowed.
    pub fn distrust_folder(&self, folder: &Path) {
        self.services.store.forget(key(folder), SUBJECT);
        self.services.clients.all().iter().for_each(|client| client.doubt_its_folder());
    }

    async fn run_by_hosts(&self, folder: &Path) -> BTreeSet<String> {
        servers_in(self.services.store.recall(key(folder), SUBJECT).await)
    }
}

pub fn untrusted_folder(entry: &Entry, client: &Client) -> Error {
    let folder = client.caller().workspace.clone().unwrap_or_default();
    let mut error = ErrorKind::NotPermitted
        .error(format!(
            "server {:?} would run in {}, and may run code from there, but that folder is not trusted",
            entry.name,
            folder.display()
        ))
        .hint("If you trust its files, run there: swb trust");
    error.needs_folder_trust = true;
    error
}

fn servers_in(stored: Option<String>) -> BTreeSet<String> {
    stored.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default()
}

fn key(folder: &Path) -> Fingerprint {
    let mut hash = Fingerprinter::new();
    hash.field(b'd', folder.as_os_str().as_encoded_bytes());
    hash.finish()
}
