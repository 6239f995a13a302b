//! One instance of a server: the state that its task and its callers share.
//!
//! Callers only ask for a start and hold leases. Its supervisor alone changes the phase.

use std::collections::HashMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use swb_protocol::Error;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::Client;
use super::project::{Binding, Project, Roots};
use crate::config::{Caller, Entry, Launch, ServerName};
use crate::upstream::Session;

/// Whom an instance is shared by.
#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    User,
    Workspace(Option<PathBuf>),
    Client(u64),
    Call(u64),
    Session(String),
}

pub struct Instance {
    pub name: ServerName,
    pub owner: Owner,
    pub launch: Arc<Launch>,
    pub state: watch::Sender<State>,
    /// Held by each call while the entry is `exclusive`.
    pub exclusive: Semaphore,
}

/// Whom an instance is made for.
#[derive(Clone)]
pub struct Starter {
    pub caller: Caller,
    pub project: Project,
    /// The roots that it must have, if its server is known to ask for them.
    pub binding: Option<Binding>,
}

pub struct State {
    /// The entry as the config now has it. What it launches never changes.
    pub entry: Arc<Entry>,
    /// The latest caller to want a start, whose PATH and locale the server gets.
    pub caller: Caller,
    /// That caller's project.
    pub project: Project,
    /// Set once the server has asked for roots.
    pub binding: Option<Binding>,
    pub phase: Phase,
    pub since: Instant,
    /// Whether a caller is waiting for a start.
    pub wanted: bool,
    /// The client that last asked for a start.
    pub started_by: Option<u64>,
    /// When the first call began and for which project, until that call ends.
    pub first_call: Option<(Instant, Project)>,
    /// Why the instance takes no new leases, as a phrase that follows the server's name.
    pub retired: Option<&'static str>,
    pub pid: Option<u32>,
    pub leases: usize,
    pub last_used: Instant,
    /// Whether the current session has had a call, and so may have state to lose.
    pub used: bool,
    /// Lets a waiting caller tell the start that it asked for from an earlier one.
    pub failed_starts: u64,
    pub stats: Stats,
}

pub enum Phase {
    Stopped,
    Starting,
    Ready(Arc<Session>),
    /// It crashed or did not start, and is not started again before `until`.
    Down {
        error: Error,
        until: Instant,
        restarting: bool,
    },
    /// Its processes are gone, and it will never start again.
    Gone,
}

/// What an instance passes on to the one that replaces it.
#[derive(Clone, Default)]
pub struct Stats {
    pub calls: u64,
    pub restarts: u64,
    pub last_error: Option<String>,
    /// Set while a remote server's session stands but its address does not answer.
    pub unreachable: bool,
    /// Set from a request that wanted a login until the next login, or a call that needs none.
    pub needs_login: bool,
    users: HashMap<u64, User>,
    /// Why state was last lost, and whether anyone has been told.
    reset: Option<(String, bool)>,
}

#[derive(Clone)]
struct User {
    client: Weak<Client>,
    missed_reset: bool,
    /// Whether it has been told that the instance works in another project.
    warned: bool,
}

impl Instance {
    pub fn new(
        entry: Arc<Entry>,
        launch: Arc<Launch>,
        owner: Owner,
        starter: Starter,
    ) -> Arc<Self> {
        let Starter { caller, project, binding } = starter;
        let name = entry.name.clone();
        let now = Instant::now();
        let state = State {
            entry,
            caller,
            project,
            binding,
            phase: Phase::Stopped,
            since: now,
            wanted: false,
            started_by: None,
            first_call: None,
            retired: None,
            pid: None,
            leases: 0,
            last_used: now,
            used: false,
            failed_starts: 0,
            stats: Stats::default(),
        };
        let state = watch::Sender::new(state);
        let exclusive = Semaphore::new(1);
        Arc::new(Self { name, owner, launch, state, exclusive })
    }

    /// Whether it is a live instance of this launch for this owner.
    pub fn runs(&self, launch: &Launch, owner: &Owner) -> bool {
        self.owner == *owner && self.launch.fingerprint == launch.fingerprint && !self.is_retired()
    }

    pub fn is_retired(&self) -> bool {
        self.state.borrow().retired.is_some()
    }

    /// Lets the running calls finish, then stops for good.
    pub fn retire(&self, why: &'static str) {
        self.state.send_modify(|state| state.retired = state.retired.or(Some(why)));
    }

    /// Changes the state without waking those who wait on it.
    pub fn update_silently<R>(&self, change: impl FnOnce(&mut State) -> R) -> R {
        let mut result = None;
        self.state.send_if_modified(|state| {
            result = Some(change(state));
            false
        });
        result.expect("the change runs once")
    }

    pub async fn until(&self, condition: impl FnMut(&State) -> bool) {
        let _ = self.state.subscribe().wait_for(condition).await;
    }
}

impl State {
    pub fn enter(&mut self, phase: Phase) {
        self.phase = phase;
        self.since = Instant::now();
    }

    pub fn roots(&self) -> Option<&Roots> {
        Some(&self.binding.as_ref()?.roots)
    }

    pub fn session(&self) -> Option<&Arc<Session>> {
        match &self.phase {
            Phase::Ready(session) if !session.is_closed() => Some(session),
            _ => None,
        }
    }

    /// Whether it is running, or is meant to be.
    pub fn is_active(&self) -> bool {
        self.wanted
            || matches!(
                self.phase,
                Phase::Starting | Phase::Ready(_) | Phase::Down { restarting: true, .. }
            )
    }
}

impl Stats {
    pub fn note_reset(&mut self, reason: &str) {
        self.reset = Some((format!("it {reason}"), false));
        for user in self.users.values_mut() {
            user.missed_reset = true;
        }
    }

    /// Counts a call, and returns the reset that its client has yet to hear of. Every client that
    /// used the lost state hears once. So does the next caller of all, since a shell's commands
    /// are a new client each.
    pub fn note_call(&mut self, client: &Arc<Client>, listening: bool) -> Option<String> {
        self.calls += 1;
        if self.users.len() == self.users.capacity() && !self.users.contains_key(&client.id) {
            self.users.retain(|_, user| user.client.strong_count() > 0);
        }
        let new = || User { client: Arc::downgrade(client), missed_reset: false, warned: false };
        let user = self.users.entry(client.id).or_insert_with(new);
        let (reason, told) = self.reset.as_mut().filter(|_| listening)?;
        let first = !std::mem::replace(told, true);
        let missed = std::mem::take(&mut user.missed_reset);
        (first || missed).then(|| reason.clone())
    }

    /// True once for each client that has made a call.
    pub fn first_warning(&mut self, client: u64) -> bool {
        self.users.get_mut(&client).is_some_and(|user| !std::mem::replace(&mut user.warned, true))
    }

    pub fn has_user_besides(&self, client: u64) -> bool {
        self.users.iter().any(|(id, user)| *id != client && user.client.strong_count() > 0)
    }

    pub fn clients(&self) -> usize {
        self.users.values().filter(|user| user.client.strong_count() > 0).count()
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User | Self::Workspace(None) => Ok(()),
            Self::Workspace(Some(root)) => root.display().fmt(f),
            Self::Client(id) => write!(f, "client {id}"),
            Self::Call(id) => write!(f, "call {id}"),
            Self::Session(name) => f.write_str(name),
        }
    }
}
