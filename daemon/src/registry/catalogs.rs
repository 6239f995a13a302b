//! The last known lists of each launch, in memory over the database.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::Fingerprint;
use crate::mcp::{Kind, List};
use crate::store::Store;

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
        let list = List::new(kind, serde_json::from_str(&stored).ok()?, |_| None);
        Some(Arc::clone(self.lists.lock().entry((fingerprint, kind)).or_insert(Arc::new(list))))
    }

    pub fn put(&self, fingerprint: Fingerprint, kind: Kind, list: &Arc<List>) {
        let known = self.lists.lock().insert((fingerprint, kind), Arc::clone(list));
        if known.is_none_or(|known| !Arc::ptr_eq(&known, list) && known != *list) {
            self.store.remember(fingerprint, kind.method(), list.to_json().into_text());
        }
    }

    /// Frees the memory of the others. The database still has them.
    pub fn keep_only(&self, in_use: impl Fn(Fingerprint) -> bool) {
        self.lists.lock().retain(|(fingerprint, _), _| in_use(*fingerprint));
    }
}
