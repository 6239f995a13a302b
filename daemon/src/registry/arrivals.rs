//! What a client's coming and going means for the instances.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Registry;
use super::instance::Instance;
use crate::clients::{Arrival, Client, Project};
use crate::clutter;
use crate::config::{Entry, ProjectWatch};

/// Keeps a client connected. Dropping it stops the instances that are private to that client.
pub struct ClientGuard {
    registry: Arc<Registry>,
    pub client: Arc<Client>,
    _subfolder: Option<ProjectWatch>,
}

impl Registry {
    /// Admits a client, with the config as it is on disk right now: a script that edits the config
    /// and then calls must not race the watcher.
    pub async fn admit(self: &Arc<Self>, arrival: Arrival, project: Project) -> ClientGuard {
        let client = self.services.clients.add(arrival, project);
        let caller = client.caller();
        let settings = &self.services.settings;
        let config = settings.current();
        let may_have_rules = !config.followed.is_empty() || !config.kept.is_empty();
        let subfolder = client.subfolder().filter(|_| may_have_rules).map(Path::to_owned);
        let _subfolder = subfolder.as_deref().map(|folder| settings.follow(folder));
        let guard = ClientGuard { registry: Arc::clone(self), client, _subfolder };
        if let Some(folder) = &subfolder {
            let _ = settings.enter(folder).await;
        }
        self.catch_up(&caller).await;
        self.services.secrets.unlock(&caller.env).await;
        guard
    }

    /// Replaces the servers that a client brought, and waits until the earlier ones are gone.
    pub async fn attach(&self, client: &Client, entries: Vec<Arc<Entry>>) {
        let earlier = self.instances_of_attached(client);
        *client.attached.lock() = entries.into();
        for instance in &earlier {
            instance.release("was stopped, since its client brought other servers");
        }
        for instance in earlier {
            instance.until_gone().await;
        }
    }

    /// Those of named sessions too, since no other client has these servers.
    fn instances_of_attached(&self, client: &Client) -> Vec<Arc<Instance>> {
        let attached = Arc::clone(&client.attached.lock());
        let mut instances = if attached.is_empty() { Vec::new() } else { self.all() };
        instances.retain(|it| {
            attached.iter().any(|own| own.attachment == it.state.borrow().entry.attachment)
        });
        instances
    }
}

impl Drop for ClientGuard {
    fn drop(&mut self) {
        let Self { registry, client, .. } = self;
        registry.services.clients.remove(client.id);
        // An instance that ends with the daemon leaves a note for its host, which will reconnect.
        if client.owns_instances.load(Ordering::Relaxed) && !registry.stopping.is_cancelled() {
            for instance in registry.all().iter().filter(|it| it.owner.client() == Some(client.id))
            {
                instance.release("was stopped, since its client left");
            }
        }
        for instance in registry.instances_of_attached(client) {
            instance.release("was stopped, since its client left");
        }
        registry.evict_excess();
        clutter::left_in_memory();
    }
}
