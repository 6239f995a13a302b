//! The last known lists of each launch, in memory over the database.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use swb_protocol::{Error, Json};
use tokio::sync::OnceCell;

use crate::blocking;
use crate::config::{Fingerprint, ServerName};
use crate::store::Store;
use crate::upstream::{Handshake, Kind, List};

const HANDSHAKE: &str = "greeting";
const FAILURE: &str = "failure";
const EXPIRING: &str = "expiring";

pub struct Catalogs {
    store: Store,
    lists: Mutex<HashMap<(Fingerprint, Kind), Cached>>,
}

struct Cached {
    server: ServerName,
    used: Instant,
    /// All who ask while it is being loaded wait for that one load.
    list: Arc<OnceCell<Option<Arc<List>>>>,
}

impl Catalogs {
    pub fn new(store: Store) -> Self {
        Self { store, lists: Mutex::default() }
    }

    pub async fn get(
        &self,
        server: &ServerName,
        fingerprint: Fingerprint,
        kind: Kind,
    ) -> Option<Arc<List>> {
        let cell = {
            let mut lists = self.lists.lock();
            let cached = lists
                .entry((fingerprint, kind))
                .or_insert_with(|| Cached::new(server, OnceCell::new()));
            cached.used = Instant::now();
            Arc::clone(&cached.list)
        };
        let load = async || {
            let stored = self.store.recall_list(fingerprint, kind.method()).await?;
            let size = stored.len();
            let parse = move || {
                Some(List::new(kind, serde_json::from_str(&stored).ok()?, |_| None).shared())
            };
            blocking::compute(size, parse).await
        };
        let loaded = cell.get_or_init(|| Box::pin(load())).await.clone();
        // The server may have listed meanwhile.
        let latest = self.lists.lock().get(&(fingerprint, kind)).and_then(Cached::list);
        latest.or(loaded)
    }

    /// Returns whether the list differs from the cached one.
    pub fn put(
        &self,
        server: &ServerName,
        fingerprint: Fingerprint,
        kind: Kind,
        list: &Arc<List>,
    ) -> bool {
        let cached = Cached::new(server, OnceCell::from(Some(Arc::clone(list))));
        let known = self.lists.lock().insert((fingerprint, kind), cached).and_then(|it| it.list());
        let is_news = known.is_none_or(|known| !Arc::ptr_eq(&known, list) && known != *list);
        if is_news {
            let list = Arc::clone(list);
            self.store.remember_list(fingerprint, kind.method(), server, move || {
                list.to_json().into_text()
            });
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

    /// Drops from memory the lists of launches that are not in use, but for the latest of each server
    /// that `is_configured`. The database still has them.
    pub fn keep_only(&self, in_use: &HashSet<Fingerprint>, is_configured: impl Fn(&str) -> bool) {
        let mut lists = self.lists.lock();
        lists.retain(|_, cached| !matches!(cached.list.get(), Some(None)));
        let mut latest = HashMap::new();
        for ((_, kind), Cached { server, used, .. }) in lists.iter() {
            let known = latest.entry((server.clone(), *kind)).or_insert(*used);
            *known = *used.max(known);
        }
        lists.retain(|(fingerprint, kind), Cached { server, used, .. }| {
            in_use.contains(fingerprint)
                || latest[&(server.clone(), *kind)] == *used && is_configured(server)
        });
    }
}

impl Cached {
    fn new(server: &ServerName, list: OnceCell<Option<Arc<List>>>) -> Self {
        Self { server: server.clone(), used: Instant::now(), list: Arc::new(list) }
    }

    fn list(&self) -> Option<Arc<List>> {
        self.list.get()?.clone()
    }
}
