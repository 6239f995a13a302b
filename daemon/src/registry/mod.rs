//! Which instances of which servers exist.
//!
//! An instance is known by its server's name, its launch, its owner and, once its server has asked
//! for them, its roots. The table sits behind a short synchronous lock: insert, unlock, then wait.

mod catalogs;
mod client;
mod events;
mod eviction;
mod folders;
mod instance;
mod known;
mod lease;
mod logins;
mod losses;
pub mod pins;
mod program_lookups;
mod project;
mod reconcile;
mod roots;
mod stats;
mod status;
mod supervisor;

use std::mem::{discriminant, take};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Result};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use self::catalogs::Catalogs;
pub use self::client::{Client, ClientGuard};
use self::events::Recipients;
pub use self::events::{Event, ServerEvent};
use self::instance::{Instance, Owner, Starter};
use self::lease::InstanceHandle;
pub use self::lease::Lease;
pub use self::project::{Project, Roots};
use self::supervisor::Supervisor;
use crate::auth::Logins;
use crate::config::{Caller, Config, Entry, Launch, Scope, ServerName, Settings};
use crate::logs::Logs;
use crate::net::Network;
use crate::process::Spawner;
use crate::store::Store;
use crate::upstream::{Kind, List};

const QUEUED_EVENTS: usize = 512;

pub struct Registry {
    pub pins: Arc<pins::Pins>,
    services: Services,
    /// Retired instances stay here until their processes are gone.
    instances: Mutex<HashMap<ServerName, Vec<Arc<Instance>>>>,
    clients: Mutex<HashMap<u64, Arc<Client>>>,
    /// Edited entries that are not in force, because their server's caller could not start them.
    held_back: Mutex<Vec<Arc<Entry>>>,
    /// The config as of the last reload that was asked for.
    reported: Mutex<Arc<Config>>,
    events: broadcast::Sender<Event>,
    /// Changed by each reload. Supervisors watch this, so that other `events` do not wake them.
    reloads: watch::Sender<()>,
    catalogs: Catalogs,
    supervisors: TaskTracker,
    /// Cancelled when the daemon stops, which does not wait for running calls.
    stopping: CancellationToken,
}

/// What starting a server draws on.
pub struct Services {
    pub settings: Arc<Settings>,
    pub spawner: Arc<Spawner>,
    pub network: Network,
    pub logins: Logins,
    pub secrets: Arc<crate::auth::SecretStore>,
    pub logs: Logs,
    pub store: Store,
}

impl Registry {
    pub fn new(services: Services) -> Arc<Self> {
        Arc::new(Self {
            pins: pins::Pins::new(&services.settings.places),
            catalogs: Catalogs::new(services.store.clone()),
            reported: Mutex::new(services.settings.current()),
            services,
            clients: Mutex::default(),
            held_back: Mutex::default(),
            events: broadcast::Sender::new(QUEUED_EVENTS),
            reloads: watch::Sender::default(),
            instances: Mutex::default(),
            supervisors: TaskTracker::new(),
            stopping: CancellationToken::new(),
        })
    }

    /// The instance of `entry` that is this client's to use. Nothing starts until it is leased.
    pub fn claim(
        self: &Arc<Self>,
        entry: &Arc<Entry>,
        client: &Client,
        session: Option<&str>,
    ) -> Result<InstanceHandle<'_>> {
        if self.stopping.is_cancelled() {
            return Err(ErrorKind::Unreachable.error("the daemon is stopping").hint("Try again."));
        }
        let launch = client.launch(entry)?;
        let owner =
            session.map_or_else(|| owner(entry, client), |name| Owner::Session(name.into()));
        if let Owner::Client(_) = owner {
            client.owns_instances.store(true, Ordering::Relaxed);
        }
        let instance = self.find(entry, &launch, &owner, client).unwrap_or_else(|| {
            let starter = Starter {
                caller: Caller::clone(&client.caller()),
                project: client.project(),
                binding: None,
            };
            let instance = self.create(entry, launch, owner, starter);
            self.evict_excess();
            instance
        });
        Ok(InstanceHandle { registry: self, instance })
    }

    pub fn logs(&self) -> &Logs {
        &self.services.logs
    }

    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }

    /// The longest that any running call gets to finish.
    pub fn drain_timeout(&self) -> Duration {
        let default = self.services.settings.current().limits.timeouts.drain;
        let own = self.all().into_iter().map(|it| it.state.borrow().entry.timeouts.drain);
        own.max().unwrap_or(default)
    }

    /// Stops every server, and waits until all their processes are gone.
    pub async fn stop(&self) {
        self.stopping.cancel();
        let _ = self.events.send(Event::Stopping);
        for instance in self.all().iter() {
            instance.retire("was stopped with the daemon");
        }
        self.supervisors.close();
        self.supervisors.wait().await;
        self.services.logins.finish_renewals().await;
    }

    fn announce(&self, instance: &Arc<Instance>, change: ServerEvent) {
        let server = instance.name.clone();
        let recipients = Recipients(instance.owner.clone(), Arc::downgrade(instance));
        let _ = self.events.send(Event::Server { server, recipients, change });
    }

    /// Puts a list from a live server in the cache.
    fn cache_list(&self, instance: &Arc<Instance>, kind: Kind, list: &Arc<List>) {
        if self.catalogs.put(instance.launch.fingerprint, kind, list) {
            let announced =
                instance.update_silently(|state| take(&mut state.announced[kind as usize]));
            let event =
                if announced { ServerEvent::ListChanged } else { ServerEvent::ListRefreshed };
            self.announce(instance, event(kind));
        }
    }

    fn all(&self) -> Vec<Arc<Instance>> {
        self.instances.lock().values().flatten().cloned().collect()
    }

    /// The instance that serves this client, running or not.
    fn find(
        &self,
        entry: &Entry,
        launch: &Launch,
        owner: &Owner,
        client: &Client,
    ) -> Option<Arc<Instance>> {
        let project = client.project();
        self.find_where(entry, launch, owner, |instance| instance.serves(&project))
    }

    fn find_where(
        &self,
        entry: &Entry,
        launch: &Launch,
        owner: &Owner,
        fits: impl Fn(&Instance) -> bool,
    ) -> Option<Arc<Instance>> {
        let table = self.instances.lock();
        table
            .get(&entry.name)?
            .iter()
            .find(|other| other.runs(launch, owner) && fits(other))
            .cloned()
    }

    fn create(
        self: &Arc<Self>,
        entry: &Arc<Entry>,
        launch: Arc<Launch>,
        owner: Owner,
        mut starter: Starter,
    ) -> Arc<Instance> {
        // One that is known to ask for roots is bound from the first, so no other project joins it.
        let bound =
            self.find_where(entry, &launch, &owner, |other| other.state.borrow().binding.is_some());
        if let (None, Some(sibling)) = (&starter.binding, bound) {
            let known = sibling.state.borrow().binding.clone();
            starter.binding =
                known.map(|known| sibling.binding_for(&starter.project, known.has_own_folder));
        }
        let mut table = self.instances.lock();
        // An instance that belongs to another client or workspace is none of this one's business.
        let replaces = |other: &&Arc<Instance>| {
            let same_server =
                other.name == entry.name || other.launch.fingerprint == launch.fingerprint;
            let same_scope = discriminant(&other.owner) == discriminant(&owner);
            let named = [&other.owner, &owner].iter().any(|o| matches!(o, Owner::Session(_)));
            same_server && (other.owner == owner || !same_scope && !named) && other.is_retired()
        };
        let predecessors = table.values().flatten().filter(replaces).cloned().collect();
        let instance = Instance::new(Arc::clone(entry), launch, owner, starter);
        table.entry(entry.name.clone()).or_default().push(Arc::clone(&instance));
        self.supervisors.spawn(Supervisor::run(
            Arc::clone(self),
            Arc::clone(&instance),
            predecessors,
        ));
        instance
    }

    fn forget(&self, instance: &Arc<Instance>) {
        let mut table = self.instances.lock();
        if let Some(namesakes) = table.get_mut(&instance.name) {
            namesakes.retain(|other| !Arc::ptr_eq(other, instance));
            if namesakes.is_empty() {
                table.remove(&instance.name);
            }
        }
    }
}

fn owner(entry: &Entry, client: &Client) -> Owner {
    match entry.scope {
        Scope::User => Owner::User,
        Scope::Workspace => Owner::Workspace(client.caller().workspace.clone()),
        Scope::Client => Owner::Client(client.id),
        Scope::Call => Owner::Call(client::serial()),
    }
}
