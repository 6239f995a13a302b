//! The parts of a running daemon, wired together.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use swb_protocol::{Places, Problem, Severity};
use tokio::sync::broadcast::error::RecvError;
use tokio_util::sync::CancellationToken;

use crate::access::Access;
use crate::access::pins::Pins;
use crate::agent::{Agent, TurnServices};
use crate::auth::{Logins, SecretStore};
use crate::clients::Clients;
use crate::config::{Caller, Settings, warning};
use crate::gateway::{Gateway, http};
use crate::logs::Logs;
use crate::model::ModelClient;
use crate::net::Network;
use crate::process::Spawner;
use crate::registry::{Event, Registry, Services};
use crate::store::Store;
use crate::tools::Tools;
use crate::{blocking, sandbox, setup, wire};

pub struct Daemon {
    pub places: Places,
    /// The variables and the umask that the daemon started with, for clients that bring none.
    pub starter: Caller,
    pub started: Instant,
    pub settings: Arc<Settings>,
    pub logs: Logs,
    pub store: Store,
    pub secrets: Arc<SecretStore>,
    pub logins: Arc<Logins>,
    pub clients: Arc<Clients>,
    pub network: Network,
    pub registry: Arc<Registry>,
    pub tools: Arc<Tools>,
    pub agent: Arc<Agent>,
    pub gateway: Arc<Gateway>,
    pub http: http::Listener,
    /// Cancelled to ask the daemon to stop.
    pub stop: CancellationToken,
}

impl Daemon {
    pub async fn new(places: Places, starter: Caller, logs: Logs) -> io::Result<Arc<Self>> {
        let env = Arc::clone(&starter.env);
        let store = Store::open(&places)?;
        wire::spool::set_folder(places.machine_data().to_owned());
        let network = Network::new(&env);
        let settings = Settings::open(&places, Arc::clone(&env));
        setup::migrate_installs(&settings).await;
        settings.publish(|_, _| None);
        let secrets = Arc::new(SecretStore::new(&places, &env, settings.vault()));
        let logins = Arc::new(Logins::new(&places, &env, network.clone()));
        logins.migrate(&settings).await;
        let own = places.clone();
        let _ = blocking::run("its sandboxes' stand-ins", move || sandbox::remove_leftovers(&own))
            .await;
        let clients = Clients::new(&places);
        let pins = Pins::new(&places);
        let access = Access::new(Arc::clone(&settings), Arc::clone(&pins));
        let registry = Registry::new(Services {
            clients: Arc::clone(&clients),
            on_tools: pins.follower(),
            secrets: Arc::clone(&secrets),
            settings: Arc::clone(&settings),
            spawner: Arc::new(Spawner::new(&places)?),
            network: network.clone(),
            logins: Arc::clone(&logins),
            logs: logs.clone(),
            store: store.clone(),
        });
        let models = ModelClient::new(network.clone());
        let tools = Tools::new(
            Arc::clone(&settings),
            access,
            Arc::clone(&registry),
            models.clone(),
            store.clone(),
        );
        let stop = CancellationToken::new();
        let services = TurnServices {
            tools: Arc::clone(&tools),
            settings: Arc::clone(&settings),
            models,
            store: store.clone(),
        };
        let agent = Agent::new(services, stop.clone());
        let gateway = Gateway::new(
            Arc::clone(&tools),
            Arc::clone(&registry),
            Arc::clone(&settings),
            store.clone(),
            Arc::clone(&clients),
        );
        let http = http::Listener::new(Arc::clone(&gateway), starter.clone(), &places.data);
        http.reconcile().await;
        let started = Instant::now();
        Ok(Arc::new(Self {
            places,
            starter,
            started,
            settings,
            logs,
            store,
            secrets,
            logins,
            clients,
            network,
            registry,
            tools,
            agent,
            gateway,
            http,
            stop,
        }))
    }

    /// Adds what is wrong with the database, the HTTP listener and the spool.
    pub async fn add_faults(&self, problems: &mut Vec<Problem>) {
        let faults = [
            self.settings.silence(),
            self.store.check().await.err(),
            self.http.status().and_then(Result::err),
        ];
        for fault in faults.into_iter().flatten() {
            if problems.iter().all(|known| known.message != fault.message) {
                problems.push(Problem::new(Severity::Error, None, fault));
            }
        }
        let warnings = [self.store.left_behind().await, wire::spool::fault()];
        problems.extend(warnings.into_iter().flatten().map(|it| warning(None, it)));
    }

    /// Applies each edit of the config files. It never ends.
    pub async fn follow_config(&self) {
        let mut events = self.registry.events();
        let edits = async {
            loop {
                self.settings.changed().await;
                setup::migrate_installs(&self.settings).await;
                let _ = self.registry.reload(None).await;
            }
        };
        let late_reads = async {
            loop {
                self.settings.was_read().await;
                if !self.settings.is_published() {
                    self.registry.apply(None).await;
                }
            }
        };
        let listener = async {
            loop {
                if let Ok(Event::ConfigRead(_)) | Err(RecvError::Lagged(_)) = events.recv().await {
                    self.http.reconcile().await;
                }
            }
        };
        tokio::join!(edits, late_reads, listener, self.http.retry_while_down());
    }
}
