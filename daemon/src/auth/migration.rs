//! A login file of release 0.1.0 belongs to a URL. This notes in it which entries have that URL now,
//! so that they keep the login, and an entry that is added later does not get it.

use std::sync::Arc;

use swb_protocol::Severity;

use super::Logins;
use super::key::AccountKey;
use super::token_store::{Slot, TokenStore};
use crate::blocking;
use crate::config::policy::trust::{self, TrustStore};
use crate::config::{Caller, Entry, Settings, Target};

impl Logins {
    /// Until this has worked, every entry with its URL can use such a login.
    pub async fn migrate(&self, settings: &Arc<Settings>) {
        let (store, settings) = (Arc::clone(&self.store), Arc::clone(settings));
        let _ = blocking::run("the folder of logins", move || note_users(&store, &settings)).await;
    }
}

fn note_users(store: &TokenStore, settings: &Settings) {
    let config = settings.current();
    let unclaimed = store.unclaimed();
    // A config that cannot be read would seem to have no entries.
    let is_broken = || {
        config.user.problems.iter().any(|it| it.severity == Severity::Error && it.server.is_none())
    };
    if unclaimed.is_empty() || is_broken() {
        return;
    }
    let mut entries: Vec<Arc<Entry>> = config.user.entries.values().cloned().collect();
    for folder in TrustStore::read(&trust::path(&settings.places)).unwrap_or_default().projects() {
        let layer = settings.with_loader(|loader| loader.project_for_review(&folder));
        entries.extend(
            layer.iter().flat_map(|it| it.entries.values()).filter(|it| it.trusted).cloned(),
        );
    }
    for item in unclaimed {
        let may_use = |entry: &&Arc<Entry>| match entry.target(&Caller::default()) {
            Some(Target::Remote(remote)) => AccountKey::of(&remote).is_some_and(|key| {
                key.client_credentials.is_none() && Slot::Inherited.item(&key) == item
            }),
            // Its URL depends on the caller.
            _ => entry.is_remote(),
        };
        let users = entries.iter().filter(may_use).map(|entry| entry.login.clone()).collect();
        if let Err(error) = store.claim(&item, users) {
            tracing::warn!("cannot note which entries a login is for: {}", error.message);
        }
    }
}
