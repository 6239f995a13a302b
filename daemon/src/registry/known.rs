//! What is known of a server without starting it.

use std::sync::Arc;

use ring::digest::{SHA256, digest};
use swb_protocol::{Error, Result};
use tokio::time::Instant;

use super::instance::{Instance, Phase};
use super::{Client, Registry, owner};
use crate::config::{Entry, Fingerprint, Target};
use crate::upstream::{Handshake, Kind, List, Session};

impl Registry {
    /// The cached list of a server that is not running. `None` means: ask the server.
    pub async fn cached_list_if_stopped(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
        kind: Kind,
    ) -> Result<Option<Arc<List>>> {
        let launch = client.launch(entry)?;
        // A client's own server may be one that its author has just edited.
        if entry.attached || self.is_running(entry, client) {
            return Ok(None);
        }
        Ok(self.catalogs.get(launch.fingerprint, kind).await)
    }

    /// When the start that this client would have to wait for began, if one is under way.
    pub fn starting_since(&self, entry: &Arc<Entry>, client: &Client) -> Option<Instant> {
        let instance = self.instance_for(entry, client)?;
        let state = instance.state.borrow();
        matches!(state.phase, Phase::Starting).then_some(state.since)
    }

    /// What a server said of itself when it last started. For a client that has no project yet,
    /// that is in whichever project it last did.
    pub async fn known_handshake(&self, entry: &Arc<Entry>, client: &Client) -> Option<Handshake> {
        if let Some(session) = self.running_session(entry, client) {
            return Some(session.handshake.clone());
        }
        let caller = client.caller();
        let key = match caller.workspace {
            None if entry.is_per_project() && entry.is_allowed() => any_project(&entry.name),
            _ => entry.launch(&caller).ok()?.fingerprint,
        };
        self.catalogs.handshake(key).await
    }

    pub async fn known_list(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
        kind: Kind,
    ) -> Option<Arc<List>> {
        self.catalogs.get(client.launch(entry).ok()?.fingerprint, kind).await
    }

    /// Why a server's last start failed, if it did, even under an earlier daemon.
    pub async fn known_failure(&self, entry: &Arc<Entry>, client: &Client) -> Option<Error> {
        let launch = client.launch(entry).ok().filter(|_| !self.is_running(entry, client))?;
        self.catalogs.failure(launch.fingerprint).await
    }

    /// Asks a server that happens to be running. It takes no lease, so it cannot start one.
    pub async fn list_if_running(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
        kind: Kind,
    ) -> Option<Arc<List>> {
        let instance = self.instance_for(entry, client)?;
        let session = instance.state.borrow().session().cloned()?;
        session.list(kind).await.ok().inspect(|list| self.cache_list(&instance, kind, list))
    }

    pub fn running_session(&self, entry: &Arc<Entry>, client: &Client) -> Option<Arc<Session>> {
        self.instance_for(entry, client)?.state.borrow().session().cloned()
    }

    /// Whether a server's lists may have changed while it was stopped: it is remote, or it has
    /// said that they expire.
    pub async fn may_have_changed(&self, entry: &Arc<Entry>, client: &Client) -> bool {
        let Ok(launch) = client.launch(entry) else { return false };
        matches!(launch.target, Target::Remote(_))
            || self.catalogs.is_expiring(launch.fingerprint).await
    }

    fn is_running(&self, entry: &Arc<Entry>, client: &Client) -> bool {
        self.running_session(entry, client).is_some()
    }

    pub(super) fn instance_for(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
    ) -> Option<Arc<Instance>> {
        let launch = client.launch(entry).ok()?;
        self.find(entry, &launch, &owner(entry, client), client)
    }
}

/// The cache's key for a server that has a launch for each project, whichever that was.
pub(super) fn any_project(server: &str) -> Fingerprint {
    let digest = digest(&SHA256, format!("any project: {server}").as_bytes());
    Fingerprint(std::array::from_fn(|index| digest.as_ref()[index]))
}
