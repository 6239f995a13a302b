//! What is known of a server without starting it.

use std::sync::Arc;

use ring::digest::{SHA256, digest};
use swb_protocol::{Error, Result};
use tokio::time::Instant;

use super::instance::{Instance, Phase};
use super::owner::Owner;
use super::{Client, Registry};
use crate::config::{Entry, Fingerprint, Scope, Target};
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
        if entry.is_attached() || self.is_running(entry, client) {
            client.set_cached_start(entry, None);
            return Ok(None);
        }
        let exact = match client.is_host() {
            true => self.cached_start(entry, client).await,
            false => None,
        };
        Ok(match exact {
            Some(start) => self.catalogs.get(&entry.name, start.catalog, kind).await,
            None if self.is_paused(entry, client)
                || !client.is_host() && self.has_same_code(entry, client).await =>
            {
                self.catalogs.get(&entry.name, launch.fingerprint, kind).await
            }
            None => None,
        })
    }

    /// The handshake of a program that need not be started for this host.
    pub async fn cached_handshake_if_stopped(
        &self,
        entry: &Arc<Entry>,
        host: &Client,
    ) -> Option<Handshake> {
        let launch = host.launch(entry).ok()?;
        if self.is_running(entry, host) {
            return None;
        }
        if self.is_paused(entry, host) {
            return self.known_handshake(entry, host).await;
        }
        // Only a connection shows whether a remote server is up and has our login.
        if matches!(launch.target, Target::Remote(_)) {
            return None;
        }
        self.catalogs.handshake(self.cached_start(entry, host).await?.catalog).await
    }

    /// Whether the request names a session or a host whose instance is there to be joined. It runs
    /// where it does already, so the caller's own folder does not matter.
    pub fn joins(&self, entry: &Arc<Entry>, client: &Client, session: Option<&str>) -> bool {
        let owner = Owner::of(entry, client, session);
        owner.host_to_join().is_some()
            || owner.session_name().is_some()
                && matches!(self.find(entry, &owner, client), Ok(Some(_)))
    }

    /// Whether this host's own instance asks for roots as it starts, and has not been called yet.
    pub fn awaits_roots(&self, entry: &Arc<Entry>, host: &Client) -> bool {
        let will_ask = || host.cached_start(entry).is_some_and(|start| start.asks_for_roots);
        entry.scope == Scope::Host
            && self.instance_for(entry, host).map_or_else(will_ask, |instance| {
                let state = instance.state.borrow();
                state.binding.is_some() && !state.used
            })
    }

    /// Whether `swb stop` has stopped this client's instance, and no call has come since.
    pub fn is_paused(&self, entry: &Arc<Entry>, client: &Client) -> bool {
        self.instance_for(entry, client).is_some_and(|instance| instance.state.borrow().is_paused)
    }

    /// Waits for as long as [`Registry::is_paused`].
    pub async fn until_resumed(&self, entry: &Arc<Entry>, client: &Client) {
        while let Some(instance) =
            self.instance_for(entry, client).filter(|it| it.state.borrow().is_paused)
        {
            instance.until(|state| !state.is_paused || state.retired.is_some()).await;
        }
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
        let key = match client.caller().workspace {
            None if entry.is_per_project() && entry.is_allowed() => any_project(&entry.name),
            _ => {
                let launch = client.launch(entry).ok()?;
                client.cached_start(entry).map_or(launch.fingerprint, |start| start.catalog)
            }
        };
        self.catalogs.handshake(key).await
    }

    pub async fn known_list(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
        kind: Kind,
    ) -> Option<Arc<List>> {
        let launch = client.launch(entry).ok()?;
        let running =
            self.instance_for(entry, client).filter(|it| it.state.borrow().session().is_some());
        if let Some(own) = running.and_then(|it| it.state.borrow().lists[kind as usize].clone()) {
            return Some(own);
        }
        let key = client.cached_start(entry).map_or(launch.fingerprint, |start| start.catalog);
        self.catalogs.get(&entry.name, key, kind).await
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
        !self.is_paused(entry, client)
            && (matches!(launch.target, Target::Remote(_))
                || self.catalogs.is_expiring(launch.fingerprint).await)
    }

    pub fn is_running(&self, entry: &Arc<Entry>, client: &Client) -> bool {
        self.running_session(entry, client).is_some()
    }

    pub(super) fn instance_for(
        &self,
        entry: &Arc<Entry>,
        client: &Client,
    ) -> Option<Arc<Instance>> {
        self.find(entry, &Owner::of(entry, client, None), client).ok()?
    }
}

/// The cache's key for a server that has a launch for each project, whichever that was.
pub(super) fn any_project(server: &str) -> Fingerprint {
    let digest = digest(&SHA256, format!("any project: {server}").as_bytes());
    Fingerprint(std::array::from_fn(|index| digest.as_ref()[index]))
}
