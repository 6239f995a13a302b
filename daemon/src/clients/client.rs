//! One connected client: where it works, what it has brought, and what it would start.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use foldhash::HashMap;
use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Object, Result};
use tokio::sync::{Semaphore, watch};

use super::host::{CachedStart, HostKind, HostOwner, Thread};
use super::project::Project;
use super::queue::Queue;
use crate::config::servers::environment::outside_git_command;
use crate::config::servers::withholding::Withholding;
use crate::config::{Caller, Config, Entry, Env, Fingerprint, Launch, Scope, ServerName};
use crate::secret::Secret;
use crate::store::Origin;

pub const MOST_SUBSCRIPTIONS: usize = 1024;
const LONGEST_NAME: usize = 100;

/// What a client says of itself as it connects.
#[derive(Default)]
pub struct Arrival {
    pub name: String,
    pub env: Arc<Env>,
    pub umask: Option<u32>,
    pub cwd: Option<PathBuf>,
    pub session: Option<String>,
    pub identity: Option<String>,
}

pub struct Client {
    pub id: u64,
    pub since: Instant,
    /// The folder that it connected from.
    pub cwd: Option<PathBuf>,
    /// The project around that folder. A host's roots may name only a part of it.
    pub project_of_cwd: Option<PathBuf>,
    /// The named session that its requests go to, unless they name another.
    pub session: Option<String>,
    /// Set if it stands for one of a host's agents, and not for the connection itself.
    pub thread: Option<Thread>,
    /// What its program repeats when it connects to a new daemon.
    identity: String,
    /// The caller's workspace is always the project's.
    place: Mutex<(Arc<Caller>, Project)>,
    /// Changed when a host has named its project, which may change what it sees.
    pub moves: watch::Sender<()>,
    launches: Mutex<HashMap<ServerName, KnownLaunch>>,
    origin: Mutex<Arc<Origin>>,
    /// The servers that it brought itself, which come before the config's.
    pub attached: Mutex<Arc<[Arc<Entry>]>>,
    /// Whether it is a host that has asked for one server by name.
    pub names_one_server: AtomicBool,
    /// The profile that it is limited to.
    profile: OnceLock<Arc<str>>,
    kind: OnceLock<HostKind>,
    host_owner: OnceLock<Arc<HostOwner>>,
    /// The servers that take their folder from the caller, and are known to be allowed this one's.
    allowed_its_folder: Mutex<Vec<ServerName>>,
    /// Where such a server runs otherwise, to be listed.
    empty_folder: PathBuf,
    /// Why it has lost its state in each of these servers, if their next instance cannot know.
    pub untold_losses: Mutex<Vec<(ServerName, String)>>,
    /// Its calls that have not been sent yet.
    pub unsent: Arc<Queue>,
    /// One for each further resource that it may follow.
    pub subscription_permits: Arc<Semaphore>,
    /// Whether any instance is private to this client, and so must stop when it leaves.
    pub owns_instances: Arc<AtomicBool>,
}

/// A launch, and what it was made from.
struct KnownLaunch {
    entry: Weak<Entry>,
    caller: Arc<Caller>,
    launch: Arc<Launch>,
    /// The earlier start that this host's lists are being answered from.
    cached_start: Option<CachedStart>,
    /// Whether it replaces another launch of that server.
    is_edited: bool,
}

impl Client {
    pub(super) fn new(arrival: Arrival, project: Project, empty_folder: PathBuf) -> Self {
        let Arrival { name, env, umask, cwd, session, identity } = arrival;
        let id = serial();
        let workspace = project.workspace().map(Path::to_owned);
        let origin = Origin { id, name: clipped(&name), workspace: workspace.clone(), agent: None };
        Self {
            id,
            since: Instant::now(),
            cwd: cwd.filter(|cwd| cwd.is_absolute()),
            project_of_cwd: if let Project::Found(_) = project { workspace.clone() } else { None },
            session,
            thread: None,
            identity: identity.unwrap_or_else(|| Secret::random().expose().to_owned()),
            place: Mutex::new((
                Arc::new(Caller { env, umask, workspace, ..Caller::default() }),
                project,
            )),
            moves: watch::Sender::default(),
            launches: Mutex::default(),
            origin: Mutex::new(Arc::new(origin)),
            attached: Mutex::default(),
            names_one_server: AtomicBool::new(false),
            profile: OnceLock::new(),
            kind: OnceLock::new(),
            host_owner: OnceLock::new(),
            allowed_its_folder: Mutex::default(),
            empty_folder,
            untold_losses: Mutex::default(),
            unsent: Arc::default(),
            subscription_permits: Arc::new(Semaphore::new(MOST_SUBSCRIPTIONS)),
            owns_instances: Arc::default(),
        }
    }

    /// This client as it is now, with its requests going to a named session.
    pub fn in_session(&self, session: &str) -> Arc<Self> {
        Arc::new(Self { session: Some(session.to_owned()), ..self.stand_in() })
    }

    /// This host as it is now, for the calls of one of its agents. `project` is that of the agent's
    /// own folder, if it has one.
    pub fn for_thread(&self, thread: Thread, project: Option<Project>) -> Arc<Self> {
        let mut agent = self.stand_in();
        agent.change_origin(|origin| origin.agent = Some(thread.label.clone()));
        if let (Some(project), Some(folder)) = (project, &thread.folder) {
            agent.cwd = Some(folder.clone());
            agent.set_project(project);
            Arc::make_mut(&mut agent.place.lock().0).move_host_to(folder);
        }
        agent.host_owner = OnceLock::new();
        agent.thread = Some(thread);
        Arc::new(agent)
    }

    /// A client with the same id and rights, which works out its launches anew.
    fn stand_in(&self) -> Self {
        Self {
            id: self.id,
            since: self.since,
            cwd: self.cwd.clone(),
            project_of_cwd: self.project_of_cwd.clone(),
            session: self.session.clone(),
            thread: self.thread.clone(),
            identity: self.identity.clone(),
            place: Mutex::new(self.place.lock().clone()),
            moves: self.moves.clone(),
            launches: Mutex::default(),
            origin: Mutex::new(self.origin()),
            attached: Mutex::new(Arc::clone(&self.attached.lock())),
            names_one_server: self.names_one_server.load(Ordering::Relaxed).into(),
            profile: self.profile.clone(),
            kind: self.kind.clone(),
            host_owner: self.host_owner.clone(),
            allowed_its_folder: Mutex::default(),
            empty_folder: self.empty_folder.clone(),
            untold_losses: Mutex::default(),
            unsent: Arc::clone(&self.unsent),
            subscription_permits: Arc::clone(&self.subscription_permits),
            owns_instances: Arc::clone(&self.owns_instances),
        }
    }

    pub fn caller(&self) -> Arc<Caller> {
        Arc::clone(&self.place.lock().0)
    }

    /// Its folder, if that lies below its workspace. Editors read rules from there too.
    pub fn subfolder(&self) -> Option<&Path> {
        let caller = self.caller();
        let workspace = caller.workspace.as_deref()?;
        self.cwd.as_deref().filter(|cwd| *cwd != workspace && cwd.starts_with(workspace))
    }

    pub fn project(&self) -> Project {
        self.place.lock().1.clone()
    }

    /// This client, as far as the program of `entry` gets to see it.
    pub fn caller_for(&self, entry: &Entry) -> Arc<Caller> {
        let mut caller = self.caller();
        if !self.may_run_in_its_folder(entry) {
            Arc::make_mut(&mut caller).workspace = Some(self.empty_folder.clone());
        }
        let is_private = match entry.scope {
            Scope::Client | Scope::Call => true,
            Scope::Host => self.is_host(),
            Scope::User | Scope::Workspace => false,
        };
        if !is_private && let Some(env) = outside_git_command(&caller.env) {
            Arc::make_mut(&mut caller).env = Arc::new(env);
        }
        caller
    }

    /// The entry with this client's values filled in, which is done once and not for each call.
    pub fn launch(&self, entry: &Arc<Entry>) -> Result<Arc<Launch>> {
        let caller = self.caller();
        let mut launches = self.launches.lock();
        let known = launches.get(&entry.name).filter(|known| Arc::ptr_eq(&known.caller, &caller));
        if let Some(known) = known.filter(|known| known.entry.as_ptr() == Arc::as_ptr(entry)) {
            return Ok(Arc::clone(&known.launch));
        }
        let launch = entry.launch(&self.caller_for(entry))?;
        let unchanged = known.filter(|known| known.launch.identity == launch.identity);
        let cached_start = unchanged.and_then(|known| known.cached_start);
        let is_edited = known.is_some() && unchanged.is_none_or(|known| known.is_edited);
        let known = KnownLaunch {
            is_edited,
            entry: Arc::downgrade(entry),
            caller,
            launch: Arc::clone(&launch),
            cached_start,
        };
        launches.insert(entry.name.clone(), known);
        Ok(launch)
    }

    /// Drops the launches of entries that the config no longer has.
    pub fn forget_old_launches(&self) {
        self.launches.lock().retain(|_, known| known.entry.strong_count() > 0);
    }

    pub fn cached_start(&self, entry: &Entry) -> Option<CachedStart> {
        self.launches.lock().get(&entry.name)?.cached_start
    }

    pub fn has_seen_edit(&self, entry: &Entry) -> bool {
        self.launches.lock().get(&entry.name).is_some_and(|known| known.is_edited)
    }

    pub fn cached_catalogs(&self) -> Vec<Fingerprint> {
        self.launches
            .lock()
            .values()
            .filter_map(|known| Some(known.cached_start?.catalog))
            .collect()
    }

    pub fn set_cached_start(&self, entry: &Entry, start: Option<CachedStart>) {
        if let Some(known) = self.launches.lock().get_mut(&entry.name) {
            known.cached_start = start;
        }
    }

    /// False for a program that would run in a shell's folder, until that is known to be trusted.
    pub fn may_run_in_its_folder(&self, entry: &Entry) -> bool {
        self.is_host()
            || !entry.takes_callers_folder()
            || self.allowed_its_folder.lock().contains(&entry.name)
    }

    pub fn allow_its_folder(&self, server: &ServerName) {
        self.allowed_its_folder.lock().push(server.clone());
        self.launches.lock().remove(server);
    }

    /// Has the trust in its folder looked up again, since the user may have withdrawn it.
    pub fn doubt_its_folder(&self) {
        let servers = std::mem::take(&mut *self.allowed_its_folder.lock());
        self.launches.lock().retain(|server, _| !servers.contains(server));
    }

    pub fn is_host(&self) -> bool {
        self.kind.get().is_some()
    }

    /// `None` unless this is a host that can have instances of its own.
    pub fn host_owner(&self) -> Option<Arc<HostOwner>> {
        let new =
            || HostOwner::new(self.id, &self.identity, &self.origin().name, self.thread.as_ref());
        let is_lasting = self.kind.get() == Some(&HostKind::Lasting);
        is_lasting.then(|| Arc::clone(self.host_owner.get_or_init(new)))
    }

    pub fn set_project(&self, project: Project) {
        let workspace = project.workspace().map(Path::to_owned);
        self.change_origin(|origin| origin.workspace.clone_from(&workspace));
        let caller = Caller { workspace, ..Caller::clone(&self.caller()) };
        *self.place.lock() = (Arc::new(caller), project);
    }

    /// Notes that the client is an MCP host, or its bridge.
    pub fn become_host(&self, kind: HostKind) {
        self.kind.get_or_init(|| kind);
        self.launches.lock().clear();
        Arc::make_mut(&mut self.place.lock().0).host_folder.clone_from(&self.cwd);
    }

    pub fn origin(&self) -> Arc<Origin> {
        Arc::clone(&self.origin.lock())
    }

    /// An MCP host gives its name only after the bridge has connected for it.
    pub fn rename(&self, name: &str) {
        if self.origin.lock().name != name {
            Arc::make_mut(&mut self.place.lock().0).withholding = Withholding::of_host(name);
            self.change_origin(|origin| origin.name = clipped(name));
        }
    }

    pub fn declare_extensions(&self, extensions: Object) {
        if self.caller().extensions != extensions {
            Arc::make_mut(&mut self.place.lock().0).extensions = extensions;
        }
    }

    fn change_origin(&self, change: impl FnOnce(&mut Origin)) {
        change(Arc::make_mut(&mut self.origin.lock()));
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
}

/// A number that nothing else in this run of the daemon has.
pub fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

fn clipped(name: &str) -> String {
    name[..name.floor_char_boundary(LONGEST_NAME)].to_owned()
}
