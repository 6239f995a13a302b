//! The connected clients, as far as servers are concerned.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Result};

use super::instance::Owner;
use super::{Project, Registry};
use crate::config::servers::withholding::Withholding;
use crate::config::{Caller, Config, Entry, Env, Launch, ProjectWatch, ServerName};
use crate::store::Origin;

const LONGEST_NAME: usize = 100;

pub struct Client {
    pub id: u64,
    pub since: Instant,
    /// The folder that it connected from.
    pub cwd: Option<PathBuf>,
    /// The caller's workspace is always the project's.
    place: Mutex<(Arc<Caller>, Project)>,
    launches: Mutex<HashMap<ServerName, KnownLaunch>>,
    origin: Mutex<Arc<Origin>>,
    /// The servers that it brought itself, which come before the config's.
    attached: Mutex<Vec<Arc<Entry>>>,
    /// The profile that it is limited to.
    profile: OnceLock<Arc<str>>,
    /// Whether any instance is private to this client, and so must stop when it leaves.
    pub(super) owns_instances: AtomicBool,
}

/// A launch, and what it was made from. A change to either makes a new `Arc`.
struct KnownLaunch {
    entry: Weak<Entry>,
    caller: Arc<Caller>,
    launch: Arc<Launch>,
}

/// Keeps a client registered. Dropping it stops the instances that are private to that client.
pub struct ClientGuard {
    registry: Arc<Registry>,
    pub client: Arc<Client>,
}

impl Client {
    pub fn caller(&self) -> Arc<Caller> {
        Arc::clone(&self.place.lock().0)
    }

    pub fn project(&self) -> Project {
        self.place.lock().1.clone()
    }

    /// The entry with this client's values filled in, which is done once and not for each call.
    pub fn launch(&self, entry: &Arc<Entry>) -> Result<Arc<Launch>> {
        let caller = self.caller();
        let mut launches = self.launches.lock();
        if let Some(known) = launches.get(&entry.name)
            && known.entry.as_ptr() == Arc::as_ptr(entry)
            && Arc::ptr_eq(&known.caller, &caller)
        {
            return Ok(Arc::clone(&known.launch));
        }
        let launch = entry.launch(&caller)?;
        let known =
            KnownLaunch { entry: Arc::downgrade(entry), caller, launch: Arc::clone(&launch) };
        launches.insert(entry.name.clone(), known);
        Ok(launch)
    }

    pub(super) fn set_project(&self, project: Project) {
        let workspace = project.workspace().map(Path::to_owned);
        let name = self.origin().name.clone();
        *self.origin.lock() = Arc::new(Origin { id: self.id, name, workspace: workspace.clone() });
        let caller = Caller { workspace, ..Caller::clone(&self.caller()) };
        *self.place.lock() = (Arc::new(caller), project);
    }

    /// Notes that the client is an MCP host's bridge.
    pub fn become_host(&self) {
        Arc::make_mut(&mut self.place.lock().0).host_folder.clone_from(&self.cwd);
    }

    pub fn origin(&self) -> Arc<Origin> {
        Arc::clone(&self.origin.lock())
    }

    /// An MCP host gives its name only after the bridge has connected for it.
    pub fn rename(&self, name: &str) {
        let mut origin = self.origin.lock();
        if origin.name != name {
            Arc::make_mut(&mut self.place.lock().0).withholding = Withholding::of_host(name);
            *origin = Arc::new(Origin {
                id: self.id,
                name: clipped(name),
                workspace: origin.workspace.clone(),
            });
        }
    }

    /// Limits the client to a profile. It cannot take another later.
    pub fn use_profile(&self, config: &Config, name: &str) -> Result<()> {
        config.profiles.get(name)?;
        match &**self.profile.get_or_init(|| name.into()) {
            own if own == name => Ok(()),
            own => Err(ErrorKind::NotPermitted
                .error(format!("this connection is already limited to the profile {own:?}"))),
        }
    }

    pub fn profile(&self) -> Option<&Arc<str>> {
        self.profile.get()
    }

    /// Whether its profile leaves it any use of `server`. One that has left the config leaves none.
    pub fn may_use(&self, config: &Config, server: &str) -> bool {
        self.profile()
            .is_none_or(|name| config.profiles.get(name).is_ok_and(|it| it.has_server(server)))
    }

    pub fn server(&self, config: &Config, name: &str) -> Option<Arc<Entry>> {
        let attached = self.attached.lock();
        let own = attached.iter().find(|entry| &*entry.name == name);
        own.or_else(|| config.server(name, self.caller().workspace.as_deref())).cloned()
    }

    /// Every server that this client may use, in the config's order.
    pub fn servers(&self, config: &Config) -> Vec<Arc<Entry>> {
        let attached = self.attached.lock();
        let mut shared = config.servers(self.caller().workspace.as_deref());
        shared.retain(|entry| attached.iter().all(|own| own.name != entry.name));
        let all = shared.into_iter().chain(attached.iter());
        all.filter(|entry| self.may_use(config, &entry.name)).cloned().collect()
    }
}

impl Registry {
    /// Admits a client, with the config as it is on disk right now: a script that edits the config
    /// and then calls must not race the watcher.
    pub async fn admit(
        self: &Arc<Self>,
        name: String,
        env: Arc<Env>,
        cwd: Option<PathBuf>,
        project: Project,
    ) -> ClientGuard {
        let id = serial();
        let workspace = project.workspace().map(Path::to_owned);
        let caller = Arc::new(Caller { env, workspace, ..Caller::default() });
        let origin = Mutex::new(Arc::new(Origin {
            id,
            name: clipped(&name),
            workspace: caller.workspace.clone(),
        }));

        let client = Arc::new(Client {
            id,
            since: Instant::now(),
            cwd: cwd.filter(|cwd| cwd.is_absolute()),
            place: Mutex::new((Arc::clone(&caller), project)),
            launches: Mutex::default(),
            origin,
            attached: Mutex::default(),
            profile: OnceLock::new(),
            owns_instances: AtomicBool::new(false),
        });
        self.clients.lock().insert(client.id, Arc::clone(&client));
        let guard = ClientGuard { registry: Arc::clone(self), client };
        self.catch_up(&caller).await;
        self.services.secrets.unlock(&caller.env).await;
        guard
    }

    /// Replaces the servers that a client brought.
    pub fn attach(&self, client: &Client, entries: Vec<Arc<Entry>>) {
        *client.attached.lock() = entries;
        for instance in
            self.all().iter().filter(|instance| instance.owner == Owner::Client(client.id))
        {
            if instance.state.borrow().entry.attached {
                instance.release("was stopped, since its client brought other servers");
            }
        }
    }

    pub fn clients(&self) -> Vec<Arc<Client>> {
        self.clients.lock().values().cloned().collect()
    }

    /// Watches for a project file in the workspace of a client that will stay to hear of it.
    pub fn follow_project(&self, client: &Client) -> Option<ProjectWatch> {
        Some(self.services.settings.follow(client.caller().workspace.as_ref()?))
    }
}

impl Drop for ClientGuard {
    fn drop(&mut self) {
        let Self { registry, client } = self;
        registry.clients.lock().remove(&client.id);
        if client.owns_instances.load(Ordering::Relaxed) {
            let owned = registry.all().into_iter().filter(|i| i.owner == Owner::Client(client.id));
            for instance in owned {
                instance.retire("was stopped, since its client left");
            }
        }
        registry.evict_excess();
    }
}

/// A number that nothing else in this run of the daemon has.
pub(super) fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn clipped(name: &str) -> String {
    name[..name.floor_char_boundary(LONGEST_NAME)].to_owned()
}
