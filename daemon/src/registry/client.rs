//! The connected clients, as far as servers are concerned.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use super::Registry;
use super::instance::Owner;
use crate::config::{Caller, Guard};

pub struct Client {
    pub id: u64,
    pub name: String,
    pub caller: Caller,
    /// Whether any instance is private to this client, and so must stop when it leaves.
    pub(super) owns_instances: AtomicBool,
}

/// A client's time at the daemon. What is private to it ends when this is dropped.
pub struct Visit {
    registry: Arc<Registry>,
    pub client: Arc<Client>,
}

impl Registry {
    /// Admits a client, with the config as it is on disk right now: a script that edits the config
    /// and then calls must not race the watcher.
    pub fn admit(self: &Arc<Self>, name: String, caller: Caller) -> Visit {
        let client =
            Arc::new(Client { id: serial(), name, caller, owns_instances: AtomicBool::new(false) });
        self.clients.lock().insert(client.id, Arc::clone(&client));
        let settings = &self.services.settings;
        if settings.is_stale() || self.could_start_held_back(&client.caller) {
            self.reload(Some(&client.caller));
        }
        client.caller.workspace.iter().for_each(|workspace| settings.enter(workspace));
        Visit { registry: Arc::clone(self), client }
    }

    pub fn clients(&self) -> Vec<Arc<Client>> {
        self.clients.lock().values().cloned().collect()
    }

    /// Watches for a project file in the workspace of a client that will stay to hear of it.
    pub fn follow_project(&self, client: &Client) -> Option<Guard> {
        Some(self.services.settings.follow(client.caller.workspace.as_ref()?))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let Self { registry, client } = self;
        registry.clients.lock().remove(&client.id);
        if client.owns_instances.load(Ordering::Relaxed) {
            let owned = registry.all().into_iter().filter(|i| i.owner == Owner::Client(client.id));
            owned.for_each(|instance| instance.retire("was stopped, since its client left"));
        }
    }
}

/// A number that nothing else in this run of the daemon has.
pub(super) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
