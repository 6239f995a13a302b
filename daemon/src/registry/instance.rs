//! One instance of a server: the state that its task and its callers share.
//!
//! Callers only ask for a start and hold leases. Its supervisor alone changes the phase.

use std::sync::Arc;

use swb_protocol::Error;
use tokio::sync::{Semaphore, watch};
use tokio::time::Instant;

use super::owner::Owner;
use super::stats::Stats;
use crate::clients::project::{Binding, Project, Roots};
use crate::config::{Caller, Entry, Fingerprint, Launch, ServerName};
use crate::upstream::{List, Session};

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
    /// Whether it ends without leaving a note of lost state for a later instance.
    pub is_released: bool,
    /// Whether its session was closed or its folder has gone, so that only a call may start another.
    pub is_ended_for_good: bool,
    /// The key of the database's note that it holds state.
    pub loss_key: Option<Fingerprint>,
    pub pid: Option<u32>,
    pub leases: usize,
    pub last_used: Instant,
    /// Whether the current session has had a call, and so may have state to lose.
    pub used: bool,
    /// Lets a waiting caller tell the start that it asked for from an earlier one.
    pub failed_starts: u64,
    /// The kinds of list that the server says have changed, until a fetch bears that out.
    pub announced: [bool; 4],
    /// Each list as this instance last gave it.
    pub lists: [Option<Arc<List>>; 4],
    /// Whether its server sends things of its own accord, and so must run though nobody calls it.
    pub pushes: bool,
    /// Set by `swb stop`, until a call starts it. Nothing else does.
    pub is_paused: bool,
    /// Set from the cancelling of its last open call until the server is heard from again.
    pub may_be_stuck: bool,
    /// Whether a call is waiting to learn if the server is stuck.
    pub is_awaited: bool,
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
            is_released: false,
            is_ended_for_good: false,
            loss_key: None,
            pid: None,
            leases: 0,
            last_used: now,
            used: false,
            failed_starts: 0,
            announced: [false; 4],
            lists: Default::default(),
            pushes: false,
            is_paused: false,
            may_be_stuck: false,
            is_awaited: false,
            stats: Stats::default(),
        };
        let state = watch::Sender::new(state);
        let exclusive = Semaphore::new(1);
        Arc::new(Self { name, owner, launch, state, exclusive })
    }

    /// Whether it is a live instance that serves this owner, who would have started `launch`.
    pub fn runs(&self, launch: &Launch, owner: &Owner) -> bool {
        if self.owner != *owner || self.is_retired() {
            return false;
        }
        let is_same_server = self.launch.declared == launch.declared;
        match owner {
            _ if self.launch.identity == launch.identity => true,
            // Whoever names a session means that instance, from any folder and any shell.
            Owner::Session(_) => is_same_server && !self.launch.has_other_account_than(launch),
            // A host that moves to another project keeps the state that it has.
            Owner::Host(_) => is_same_server && self.state.borrow().used,
            _ => false,
        }
    }

    pub async fn until_gone(&self) {
        self.until(|state| matches!(state.phase, Phase::Gone)).await;
    }

    pub fn is_retired(&self) -> bool {
        self.state.borrow().retired.is_some()
    }

    /// Lets the running calls finish, then stops for good.
    pub fn retire(&self, why: &'static str) {
        self.state.send_modify(|state| state.retired = state.retired.or(Some(why)));
    }

    /// As [`Instance::retire`], if the user asked for its end or a successor will tell of it.
    pub fn release(&self, why: &'static str) {
        self.update_silently(|state| state.is_released = true);
        self.retire(why);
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
