//! The last known lists of each launch, in memory over the database.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use swb_protocol::{Error, Json};

use crate::blocking;
use crate::config::Fingerprint;
use crate::store::Store;
use crate::upstream::{Handshake, Kind, List};

const HANDSHAKE: &str = "greeting";
const FAILURE: &str = "failure";
const EXPIRING: &str = "expiring";

pub struct Catalogs {
    store: Store,
    lists: Mutex<HashMap<(Fingerprint, Kind), Arc<List>>>,
}

impl Catalogs {
    pub fn new(store: Store) -> Self {
        Self { store, lists: Mutex::default() }
    }

    pub async fn get(&self, fingerprint: Fingerprint, kind: Kind) -> Option<Arc<List>> {
        if let Some(list) = self.lists.lock().get(&(fingerprint, kind)) {
            return Some(Arc::clone(list));
        }
        let stored = self.store.recall(fingerprint, kind.method()).await?;
        let size = stored.len();
        let parse = move || Some(List::new(kind, serde_json::from_str(&stored).ok()?, |_| None));
        let list = blocking::compute(size, parse).await?;
        Some(Arc::clone(self.lists.lock().entry((fingerprint, kind)).or_insert(Arc::new(list))))
    }

    /// Returns whether the list differs from the cached one.
    pub fn put(&self, fingerprint: Fingerprint, kind: Kind, list: &Arc<List>) -> bool {
        let known = self.lists.lock().insert((fingerprint, kind), Arc::clone(list));
        let is_news = known.is_none_or(|known| !Arc::ptr_eq(&known, list) && known != *list);
        if is_news {
            self.store.remember(fingerprint, kind.method(), list.to_json().into_text());
        }
        is_news
    }

    pub async fn handshake(&self, fingerprint: Fingerprint) -> Option<Handshake> {
        serde_json::from_str(&self.store.recall(fingerprint, HANDSHAKE).await?).ok()
    }

    pub fn put_handshake(&self, fingerprint: Fingerprint, handshake: &Handshake) {
        self.store.remember(fingerprint, HANDSHAKE, Json::of(handshake).into_text());
    }

    /// Why the last start failed, if it did.
    pub async fn failure(&self, fingerprint: Fingerprint) -> Option<Error> {
        serde_json::from_str(&self.store.recall(fingerprint, FAILURE).await?).ok()?
    }

    pub fn put_failure(&self, fingerprint: Fingerprint, failure: Option<&Error>) {
        self.store.remember(fingerprint, FAILURE, Json::of(&failure).into_text());
    }

    /// Whether the server has said that its lists hold only for a time.
    pub async fn is_expiring(&self, fingerprint: Fingerprint) -> bool {
        self.store.recall(fingerprint, EXPIRING).await.is_some_and(|stored| stored == "true")
    }

    pub async fn put_expiring(&self, fingerprint: Fingerprint, is_expiring: bool) {
        if self.is_expiring(fingerprint).await != is_expiring {
            self.store.remember(fingerprint, EXPIRING, is_expiring.to_string());
        }
    }

    /// Drops from memory the lists of launches that are not in use. The database still has them.
    pub fn keep_only(&self, in_use: impl Fn(Fingerprint) -> bool) {
        self.lists.lock().retain(|(fingerprint, _), _| in_use(*fingerprint));
    }
}
