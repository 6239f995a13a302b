//! Which instances of which servers exist.
//!
//! An instance is known by its server's name, its launch, its owner and, once its server has asked
//! for them, its roots. The table sits behind a short synchronous lock: insert, unlock, then wait.

mod arrivals;
mod callers_folder;
mod catalogs;
mod code_files;
mod control;
mod events;
mod eviction;
mod folders;
mod good_starts;
mod instance;
mod known;
mod lease;
mod losses;
mod owner;
mod program_lookups;
mod reconcile;
mod roots;
mod start_keys;
mod stats;
mod status;
mod supervisor;
mod vigil;

use std::mem::{discriminant, take};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use foldhash::HashMap;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Problem, Result};
use tokio::sync::{broadcast, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use self::arrivals::ClientGuard;
pub use self::callers_folder::untrusted_folder;
use self::catalogs::Catalogs;
pub use self::events::{Event, Recipients, ServerEvent};
use self::instance::{Instance, Starter};
use self::lease::InstanceHandle;
pub use self::lease::{Fate, Lease};
use self::owner::Owner;
use self::supervisor::Supervisor;
use crate::auth::Logins;
use crate::clients::{Client, Clients};
use crate::clutter;
use crate::config::{Caller, Config, Entry, Fingerprint, Launch, ServerName, Settings};
use crate::logs::Logs;
use crate::net::Network;
use crate::process::Spawner;
use crate::store::Store;
use crate::upstream::{Kind, List};

const QUEUED_EVENTS: usize = 512;

pub struct Registry {
    services: Services,
    /// Retired instances stay here until their processes are gone.
    instances: Mutex<HashMap<ServerName, Vec<Arc<Instance>>>>,
    /// Edited entries that are not in force, because their server's caller could not start them.
    held_back: Mutex<Vec<Arc<Entry>>>,
    /// The config as of the last reload that was asked for.
    reported: Mutex<Arc<Config>>,
    /// The problems of the last reload, which the next does not log again.
    logged_problems: Mutex<Vec<Problem>>,
    events: broadcast::Sender<Event>,
    /// Changed by each reload. Supervisors watch this, so that other `events` do not wake them.
    reloads: watch::Sender<()>,
    catalogs: Catalogs,
    /// The host that is starting a server for all that share its key, and until when they wait.
    first_starts: watch::Sender<HashMap<Fingerprint, (u64, tokio::time::Instant)>>,
    supervisors: TaskTracker,
    /// Cancelled when the daemon stops, which does not wait for running calls.
    stopping: CancellationToken,
}

/// Is shown each tool list that a running server gives, with that server's instructions.
pub type ToolsHandler = Box<
    dyn Fn(Arc<Entry>, Arc<Launch>, Arc<List>, Option<String>) -> BoxFuture<'static, ()>
        + Send
        + Sync,
>;

/// What starting a server draws on.
pub struct Services {
    pub settings: Arc<Settings>,
    pub spawner: Arc<Spawner>,
    pub network: Network,
    pub clients: Arc<Clients>,
    pub on_tools: ToolsHandler,
    pub logins: Arc<Logins>,
    pub secrets: Arc<crate::auth::SecretStore>,
    pub logs: Logs,
    pub store: Store,
}

impl Registry {
    pub fn new(services: Services) -> Arc<Self> {
        let limits = services.settings.current().limits;
        crate::wire::set_limits(limits.unsent_bytes, limits.message_bytes);
        Arc::new(Self {
            catalogs: Catalogs::new(services.store.clone()),
            reported: Mutex::new(services.settings.current()),
            services,
            held_back: Mutex::default(),
            logged_problems: Mutex::default(),
            events: broadcast::Sender::new(QUEUED_EVENTS),
            reloads: watch::Sender::default(),
            instances: Mutex::default(),
            first_starts: watch::Sender::default(),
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
        let mut owner = Owner::of(entry, client, session);
        if let Some(instance) = self.find(entry, &owner, client)? {
            return Ok(InstanceHandle { registry: self, instance });
        }
        if matches!(owner, Owner::Session(_)) && !client.may_run_in_its_folder(entry) {
            // The session must not come to run in the empty folder, which is only for listing.
            owner = Owner::Workspace(Some(self.services.clients.empty_folder.clone()));
            if let Some(instance) = self.find(entry, &owner, client)? {
                return Ok(InstanceHandle { registry: self, instance });
            }
        }
        if owner.client().is_some() {
            client.owns_instances.store(true, Ordering::Relaxed);
        }
        let launch = client.launch(entry)?;
        if let Owner::Host(_) = owner {
            // It was started for the folder that the host had before its roots were known.
            let is_outdated = |it: &&Arc<Instance>| it.owner == owner && !it.state.borrow().used;
            for outdated in self.of_entry(entry).iter().filter(is_outdated) {
                outdated.retire("was stopped, since its host has another project");
            }
        }
        let caller = Caller::clone(&client.caller_for(entry));
        let starter = Starter { caller, project: client.project(), binding: None };
        let instance = self.create(entry, launch, owner, starter);
        self.evict_excess();
        Ok(InstanceHandle { registry: self, instance })
    }

    pub fn logs(&self) -> &Logs {
        &self.services.logs
    }

    pub fn events(&self) -> broadcast::Receiver<Event> {
        self.events.subscribe()
    }

    pub fn reloads(&self) -> watch::Receiver<()> {
        self.reloads.subscribe()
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
    }

    fn announce(&self, instance: &Arc<Instance>, change: ServerEvent) {
        let server = instance.name.clone();
        let recipients = Recipients::of(instance);
        let _ = self.events.send(Event::Server { server, recipients, change });
    }

    /// Takes note of a list from a live server.
    fn cache_list(&self, instance: &Arc<Instance>, kind: Kind, list: &Arc<List>) {
        let is_program = instance.launch.folder().is_some();
        let (earlier, has_own_state) = instance.update_silently(|state| {
            let earlier = state.lists[kind as usize].replace(Arc::clone(list));
            (
                earlier,
                state.used
                    && (is_program || !matches!(instance.owner, Owner::User | Owner::Workspace(_))),
            )
        });
        // What calls have made of a process, or of a private session, ends with it.
        let is_cached_news = !(has_own_state && earlier.is_some())
            && self.catalogs.put(&instance.name, instance.launch.fingerprint, kind, list);
        let is_news = match earlier {
            Some(earlier) => !Arc::ptr_eq(&earlier, list) && earlier != *list,
            // A host may have been answered from another start than the one in this cache.
            None => is_cached_news || matches!(instance.owner, Owner::Host(_)),
        };
        if is_news {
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
        entry: &Arc<Entry>,
        owner: &Owner,
        client: &Client,
    ) -> Result<Option<Arc<Instance>>> {
        if let Some(host) = owner.host_to_join() {
            let mut instances = self.of_entry(entry).into_iter();
            let found =
                instances.find(|it| it.owner.session_name() == Some(host) && !it.is_retired());
            return found.map(Some).ok_or_else(|| {
                let message = format!("{host} has no instance of server {:?}", entry.name);
                ErrorKind::UnknownName.error(message).hint("See: swb sessions")
            });
        }
        let launch = client.launch(entry)?;
        let project = client.project();
        Ok(self.find_where(entry, &launch, owner, |instance| instance.serves(&project)))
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
            // The server of a host that has just been restarted may still hold a lock or a port.
            let is_leaving = other.owner.client().is_some() && other.state.borrow().leases == 0;
            let is_in_the_way = other.owner == owner || !same_scope && !named || is_leaving;
            same_server && is_in_the_way && other.is_retired()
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
        clutter::left_in_memory();
        let mut table = self.instances.lock();
        if let Some(namesakes) = table.get_mut(&instance.name) {
            namesakes.retain(|other| !Arc::ptr_eq(other, instance));
            if namesakes.is_empty() {
                table.remove(&instance.name);
            }
        }
    }
}
