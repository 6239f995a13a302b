//! What a server said at its last good start, from which a host is answered until it makes a call.
//!
//! Codex never lists again, so this must be what a start would give now. Only what an instance
//! said before its first call is kept, for a day, under keys that cover the code that it ran.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};
use swb_protocol::Json;
use tokio::time::{Instant, timeout_at};

use super::instance::Instance;
use super::start_keys::StartKeys;
use super::{Client, Registry};
use crate::clients::CachedStart;
use crate::config::{Entry, Fingerprint, Fingerprinter, Target};
use crate::upstream::{Kind, List, Session};
use crate::{blocking, process};

const SUBJECT: &str = "good start";
/// The code that a launch ran when its lists were last cached.
const CODE_SUBJECT: &str = "code";
const GOOD_FOR: Duration = Duration::from_secs(24 * 3600);
const LONGEST_WAIT: Duration = Duration::from_secs(5);

#[derive(Serialize, Deserialize)]
struct GoodStart {
    at: SystemTime,
    catalog: Fingerprint,
    /// The worktree or workspace that it ran for.
    place: Option<PathBuf>,
    pushes: bool,
    asks_for_roots: bool,
    /// Set on a key that several folders share, once it is known that their lists differ.
    differs_by_folder: bool,
}

impl Registry {
    /// The start that this host can be answered from while `entry` is not running. `None` means
    /// that the server must be started.
    pub(super) async fn cached_start(
        &self,
        entry: &Arc<Entry>,
        host: &Client,
    ) -> Option<CachedStart> {
        let launch = host.launch(entry).ok()?;
        if let Some(known) = host.cached_start(entry).filter(|_| !entry.is_eager) {
            return Some(known);
        }
        self.note_run_by_host(entry, host).await;
        let is_paused = self.is_paused(entry, host);
        if entry.is_eager && !is_paused || self.catalogs.failure(launch.fingerprint).await.is_some()
        {
            return None;
        }
        let caller = host.caller_for(entry);
        let subject = process::subject(&entry.name, &launch);
        let keys = blocking::run(subject, move || StartKeys::of(&launch, &caller)).await.ok()??;
        let mut found = self.start_under(&keys).await;
        if found.is_none() && host.has_seen_edit(entry) {
            self.await_another_hosts_start(&keys, host).await;
            found = self.start_under(&keys).await;
        }
        let start = found.filter(|start| !start.pushes || is_paused)?;
        let cached = CachedStart { catalog: start.catalog, asks_for_roots: start.asks_for_roots };
        if !start.pushes {
            host.set_cached_start(entry, Some(cached));
        }
        Some(cached)
    }

    /// Whether a start would run the code that gave this client's cached lists.
    pub(super) async fn has_same_code(&self, entry: &Arc<Entry>, client: &Client) -> bool {
        let Ok(launch) = client.launch(entry) else { return false };
        if !matches!(launch.target, Target::Program(_)) {
            return true;
        }
        let listed = self.services.store.recall(launch.fingerprint, CODE_SUBJECT).await;
        let caller = client.caller_for(entry);
        let subject = process::subject(&entry.name, &launch);
        match blocking::run(subject, move || StartKeys::of(&launch, &caller)).await {
            Ok(keys) => {
                keys.is_some_and(|keys| listed.is_none_or(|it| it == keys.code.to_string()))
            }
            // A start would hang on the same disk.
            Err(_) => true,
        }
    }

    async fn start_under(&self, keys: &StartKeys) -> Option<GoodStart> {
        self.good_starts(keys).await.into_iter().find(|start| {
            let is_fresh = start.at.elapsed().is_ok_and(|age| age < GOOD_FOR);
            start.pushes || is_fresh && !start.differs_by_folder
        })
    }

    /// After an edit every host lists again at once. The first starts the server, and the others
    /// wait a while for what it says.
    async fn await_another_hosts_start(&self, keys: &StartKeys, host: &Client) {
        let mut first = (host.id, Instant::now() + LONGEST_WAIT);
        self.first_starts.send_if_modified(|starts| {
            starts.retain(|_, (_, until)| *until > Instant::now());
            first = *starts.entry(keys.repository.unwrap_or(keys.folder)).or_insert(first);
            false
        });
        if first.0 != host.id {
            let mut starts = self.first_starts.subscribe();
            let ended = starts.wait_for(|starts| keys.all().all(|key| !starts.contains_key(&key)));
            let _ = timeout_at(first.1, ended).await;
        }
    }

    fn end_first_start(&self, keys: &StartKeys) {
        self.first_starts.send_modify(|starts| keys.all().for_each(|key| _ = starts.remove(&key)));
    }

    /// Remembers what a session lists. It is a task of its own, so that its requests go out ahead
    /// of a call that waits for the start, and so that it outlasts a host that leaves at once.
    pub(super) fn note_good_start(
        self: &Arc<Self>,
        instance: &Arc<Instance>,
        session: &Arc<Session>,
        keys: &StartKeys,
    ) {
        self.services.store.remember(
            instance.launch.fingerprint,
            CODE_SUBJECT,
            keys.code.to_string(),
        );
        let (registry, instance) = (Arc::clone(self), Arc::clone(instance));
        let (session, keys) = (Arc::clone(session), keys.clone());
        self.supervisors.spawn(async move {
            if let Ok(lists) = try_join_all(Kind::ALL.map(|kind| session.list(kind))).await {
                registry.write_good_start(&instance, &session, &keys, lists).await;
            }
        });
    }

    pub(super) fn forget_good_starts(&self, keys: &StartKeys) {
        keys.all().for_each(|key| self.services.store.forget(key, SUBJECT));
        self.end_first_start(keys);
    }

    async fn write_good_start(
        &self,
        instance: &Instance,
        session: &Session,
        keys: &StartKeys,
        lists: Vec<Arc<List>>,
    ) {
        let handshake = Json::of(&session.handshake);
        let items = lists.iter().flat_map(|list| list.items());
        let size = items.map(|item| item.raw.text().len()).sum();
        let (said, place) = (lists.clone(), keys.place.clone());
        let summarise = move || {
            let texts = said.iter().map(|list| list.to_json()).chain([handshake]);
            let place = place.map(|place| place.display().to_string());
            let mut hash = Fingerprinter::new();
            let mut names_its_folder = false;
            for text in texts {
                hash.field(b'l', text.text().as_bytes());
                names_its_folder |= place.as_ref().is_some_and(|place| text.text().contains(place));
            }
            (hash.finish(), names_its_folder)
        };
        let (catalog, names_its_folder) = blocking::compute(size, summarise).await;
        self.catalogs.put_handshake(catalog, &session.handshake);
        for (kind, list) in Kind::ALL.into_iter().zip(&lists) {
            self.catalogs.put(&instance.name, catalog, kind, list);
        }
        let (pushes, asks_for_roots) =
            instance.update_silently(|state| (state.pushes, state.binding.is_some()));
        for key in keys.all() {
            let place = keys.place.clone();
            let is_shared_by_folders = key != keys.folder;
            let follows_roots = key == keys.anywhere && asks_for_roots;
            self.services.store.revise(key, SUBJECT, move |earlier| {
                let earlier = earlier.as_deref().and_then(GoodStart::parse);
                let was_seen_to_differ = earlier.as_ref().is_some_and(|earlier| {
                    earlier.differs_by_folder
                        || earlier.place != place && earlier.catalog != catalog
                });
                let start = GoodStart {
                    at: SystemTime::now(),
                    catalog,
                    place,
                    pushes: pushes || earlier.is_some_and(|earlier| earlier.pushes),
                    asks_for_roots,
                    differs_by_folder: is_shared_by_folders
                        && (was_seen_to_differ || names_its_folder || follows_roots),
                };
                Json::of(&start).into_text()
            });
        }
        self.end_first_start(keys);
        if self.good_starts(keys).await.iter().any(|start| start.pushes) {
            instance.state.send_if_modified(|state| !std::mem::replace(&mut state.pushes, true));
        }
    }

    /// The narrowest first.
    async fn good_starts(&self, keys: &StartKeys) -> Vec<GoodStart> {
        let stored = self.services.store.recall_all(keys.all().collect(), SUBJECT).await;
        stored.iter().filter_map(|text| GoodStart::parse(text)).collect()
    }
}

impl GoodStart {
    fn parse(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}
