//! The parts of a running daemon, wired together.

use std::collections::HashMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use swb_protocol::{Places, ReloadReport};
use tokio_util::sync::CancellationToken;

use crate::chat::Agent;
use crate::config::{Caller, Env, Settings};
use crate::logs::Logs;
use crate::net::Network;
use crate::process::Spawner;
use crate::registry::{Client, Registry, Services};
use crate::store::Store;
use crate::tools::Tools;

pub struct Daemon {
    pub places: Places,
    /// The environment that the daemon started in, for clients that bring none.
    pub env: Arc<Env>,
    pub started: Instant,
    pub settings: Arc<Settings>,
    pub logs: Logs,
    pub store: Store,
    pub registry: Arc<Registry>,
    pub tools: Arc<Tools>,
    pub agent: Agent,
    /// Cancelled to ask the daemon to stop.
    pub stop: CancellationToken,
    clients: Mutex<HashMap<u64, Arc<Client>>>,
}

/// A client's time at the daemon. What is private to it ends when this is dropped.
pub struct Visit {
    daemon: Arc<Daemon>,
    pub client: Arc<Client>,
}

impl Daemon {
    pub fn new(places: Places, env: Env, logs: Logs) -> io::Result<Arc<Self>> {
        let store = Store::open(&places.database)?;
        let network = Network::new(&env);
        let env = Arc::new(env);
        let settings = Settings::open(&places, Arc::clone(&env));
        let registry = Registry::new(Services {
            settings: Arc::clone(&settings),
            spawner: Spawner::new(std::env::current_exe()?, places.socket.clone()),
            network: network.clone(),
            logs: logs.clone(),
            store: store.clone(),
        });
        let tools = Tools::new(Arc::clone(&settings), Arc::clone(&registry));
        let agent = Agent::new(Arc::clone(&tools), Arc::clone(&settings), network);
        let (started, stop, clients) = (Instant::now(), CancellationToken::new(), Mutex::default());
        Ok(Arc::new(Self {
            places,
            env,
            started,
            settings,
            logs,
            store,
            registry,
            tools,
            agent,
            stop,
            clients,
        }))
    }

    /// Admits a client, with the config as it is on disk right now: a script that edits the config
    /// and then calls must not race the watcher.
    pub fn admit(self: &Arc<Self>, name: String, caller: Caller) -> Visit {
        let client = Client::new(name, caller);
        self.clients.lock().insert(client.id, Arc::clone(&client));
        if self.settings.is_stale() {
            self.reload();
        }
        client.caller.workspace.iter().for_each(|workspace| self.settings.enter(workspace));
        Visit { daemon: Arc::clone(self), client }
    }

    pub fn client_count(&self) -> usize {
        self.clients.lock().len()
    }

    pub fn reload(&self) -> ReloadReport {
        self.settings
            .forget_projects(|root| self.has_client_in(root) || self.registry.serves(root));
        let report = self.registry.reload();
        let ReloadReport { added, changed, removed, .. } = &report;
        tracing::info!("config read: added {added:?}, changed {changed:?}, removed {removed:?}");
        report.problems.iter().for_each(|problem| tracing::warn!("{}", problem.message));
        report
    }

    /// Applies each edit of the config files. It never ends.
    pub async fn follow_config(&self) {
        loop {
            self.settings.changed().await;
            self.reload();
        }
    }

    fn has_client_in(&self, workspace: &Path) -> bool {
        self.clients
            .lock()
            .values()
            .any(|client| client.caller.workspace.as_deref() == Some(workspace))
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        self.daemon.clients.lock().remove(&self.client.id);
        self.daemon.registry.leave(&self.client);
    }
}
