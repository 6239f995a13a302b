//! Tells callers of lost state when no instance is left to do so: after a removal, an eviction, or
//! the end of a daemon.
//!
//! An instance that holds state has a note in the database, which the next instance for the same
//! callers takes over. The note is written with the first call, so it also outlives a crash.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use swb_protocol::Json;

use super::instance::{Instance, State};
use super::owner::Owner;
use super::{Client, Registry};
use crate::config::{Fingerprint, Fingerprinter};

const SUBJECT: &str = "loss";

static THIS_RUN: LazyLock<u64> = LazyLock::new(|| fastrand::u64(..));

/// A client as it can be known again after it reconnects: its name, its workspace and its thread.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct ClientKey(String, Option<String>, #[serde(default)] Option<String>);

#[derive(Serialize, Deserialize)]
struct Loss {
    reason: String,
    /// The clients that used the state.
    users: Vec<ClientKey>,
    /// While this run of the daemon lasts, the state is not lost yet.
    held_by: Option<u64>,
}

impl ClientKey {
    pub fn of(client: &Client) -> Self {
        let origin = client.origin();
        Self(
            origin.name.clone(),
            origin.workspace.as_ref().map(|it| it.display().to_string()),
            client.thread.as_ref().map(|it| it.id.clone()),
        )
    }
}

impl Registry {
    /// Notes that an instance holds state, in case this daemon is killed.
    pub(super) fn note_state_held(&self, instance: &Instance, state: &mut State) {
        // Skipped for a client's own instance, or each shell command would cost a write.
        if !matches!(instance.owner, Owner::Client(_)) {
            let reason = "it ended with an earlier daemon".to_owned();
            let loss = Loss { reason, users: state.stats.past_users(), held_by: Some(*THIS_RUN) };
            state.loss_key = state.loss_key.or_else(|| self.own_key(instance, state));
            self.write_loss(state.loss_key, Some(loss));
        }
    }

    /// Notes any loss of state that the callers of an ended instance have not been told of.
    pub(super) fn note_end(&self, instance: &Instance) {
        let state = instance.state.borrow();
        let reason = match state.retired.filter(|_| state.used) {
            _ if state.is_released => None,
            Some(why) => Some(format!("it {why}")),
            None => state.stats.untold_reset(),
        };
        let users = state.stats.past_users();
        let loss = reason.map(|reason| Loss { reason, users, held_by: None });
        let config = self.services.settings.current();
        let entry = config.server(&instance.name, state.entry.project.as_deref());
        if loss.is_none() {
            self.write_loss(state.loss_key, None);
        } else if entry.is_some_and(|entry| entry.is_allowed()) {
            self.write_loss(state.loss_key.or_else(|| self.own_key(instance, &state)), loss);
        } else {
            // It may come back as another launch.
            self.write_loss(state.loss_key, None);
            self.write_loss(self.key(instance, instance.own_project(&state), None), loss);
        }
    }

    /// Takes over the note of an earlier instance for the same callers, if there is one.
    pub(super) async fn inherit_loss(&self, instance: &Instance) {
        // Whether the server asks for roots is not known until it has run.
        let project: Option<PathBuf> = instance.state.borrow().project.workspace().map(Into::into);
        let launch = Some(launch_key(instance));
        let project = project.as_deref();
        for (roots, launch) in [(project, launch), (project, None), (None, launch), (None, None)] {
            let Some(key) = self.key(instance, roots, launch) else { return };
            let stored = self.services.store.recall(key, SUBJECT).await;
            let loss = stored.and_then(|text| serde_json::from_str::<Loss>(&text).ok());
            if let Some(loss) = loss.filter(|loss| loss.held_by != Some(*THIS_RUN)) {
                self.write_loss(Some(key), None);
                return instance.update_silently(|it| it.stats.inherit(loss.reason, loss.users));
            }
        }
    }

    /// The thread that has the instances of this host's connection. It is `candidate`, unless an
    /// earlier daemon gave them to another, which must be the one to hear of their loss.
    pub async fn first_thread(&self, host: &Client, candidate: String) -> String {
        const SUBJECT: &str = "first thread";
        let Some(owner) = host.host_owner() else { return candidate };
        let mut hash = Fingerprinter::new();
        hash.field(b'h', owner.id.as_bytes());
        let (key, store) = (hash.finish(), &self.services.store);
        store.recall(key, SUBJECT).await.unwrap_or_else(|| {
            store.remember(key, SUBJECT, candidate.clone());
            candidate
        })
    }

    fn write_loss(&self, key: Option<Fingerprint>, loss: Option<Loss>) {
        let store = &self.services.store;
        match (key, loss) {
            (Some(key), Some(loss)) => store.remember(key, SUBJECT, Json::of(&loss).into_text()),
            (Some(key), None) => store.forget(key, SUBJECT),
            (None, _) => {}
        }
    }

    fn own_key(&self, instance: &Instance, state: &State) -> Option<Fingerprint> {
        self.key(instance, instance.own_project(state), Some(launch_key(instance)))
    }

    /// `None` if the instance's callers cannot come back.
    fn key(
        &self,
        instance: &Instance,
        roots: Option<&Path>,
        launch: Option<Fingerprint>,
    ) -> Option<Fingerprint> {
        let mut hash = Fingerprinter::new();
        hash.field(b'n', instance.name.as_bytes());
        match &instance.owner {
            Owner::Call(_) => return None,
            Owner::Client(id) => {
                let client = ClientKey::of(&*self.services.clients.get(*id)?);
                hash.field(b'c', Json::of(&client).text().as_bytes());
            }
            Owner::Host(host) => hash.field(b'h', host.id.as_bytes()),
            Owner::Session(name) => hash.field(b's', name.as_bytes()),
            shared => hash.field(b'w', shared.to_string().as_bytes()),
        }
        hash.field(b'r', roots.map_or(&[], |folder| folder.as_os_str().as_encoded_bytes()));
        hash.field(b'l', launch.as_ref().map_or(&[], |launch| &launch.0));
        Some(hash.finish())
    }
}

impl Instance {
    /// Tells the connected clients that have called it, whose next call will go to an instance that
    /// knows nothing of this one.
    pub(super) fn tell_users_of_loss(&self, why: &str) {
        let state = self.state.borrow();
        let Some(reason) = state.stats.untold_reset().or(state.used.then(|| format!("it {why}")))
        else {
            return;
        };
        for client in state.stats.connected_users() {
            let mut losses = client.untold_losses.lock();
            losses.retain(|(server, _)| *server != self.name);
            losses.push((self.name.clone(), reason.clone()));
        }
    }
}

/// A host or a session finds its instance from any folder.
fn launch_key(instance: &Instance) -> Fingerprint {
    match instance.owner {
        Owner::Host(_) | Owner::Session(_) => instance.launch.declared,
        _ => instance.launch.fingerprint,
    }
}
