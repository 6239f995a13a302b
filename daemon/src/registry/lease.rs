//! A caller's hold on a running instance. While a lease lives, no reload or idle timer stops it.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{Error, ErrorKind, Progress, Result, swb_command};
use tokio::sync::SemaphorePermit;
use tokio::time::{Instant, timeout_at};

use super::instance::{Instance, Phase, State};
use super::owner::Owner;
use super::vigil::idle_limit;
use super::{Client, Registry};
use crate::clients::Place;
use crate::config::{Caller, Launch, Timeouts};
use crate::upstream::{Kind, List, Observer, Session};

/// A caller sits out a back-off this short. A longer one is reported at once.
const WORTH_WAITING: Duration = Duration::from_secs(2);

/// Playwright asks for roots in its first call. Calls from other projects wait this long to see
/// whether a server does, since it would then need an instance for each.
const FIRST_CALL_WATCH: Duration = Duration::from_secs(1);

/// The instance that a caller is to use, running or not.
pub struct InstanceHandle<'a> {
    pub(super) registry: &'a Registry,
    pub(super) instance: Arc<Instance>,
}

pub struct Lease<'a> {
    claim: InstanceHandle<'a>,
    session: Arc<Session>,
}

/// Tells how an instance has ended. Unlike a lease, it does not keep that running.
pub struct Fate(Arc<Instance>);

/// Held for the length of a call.
pub type ExclusivePermit<'a> = Option<SemaphorePermit<'a>>;

enum Attempt {
    Granted(Arc<Session>),
    Retired,
    Refused(Error),
    NotYet,
}

impl<'a> InstanceHandle<'a> {
    /// Waits for the instance to be ready. Concurrent callers share one start, and one that gives
    /// up does not cancel it. `None` means that the instance was replaced meanwhile.
    pub async fn lease(
        self,
        client: &Client,
        observer: &dyn Observer,
    ) -> Result<Option<Lease<'a>>> {
        let failed_before = self.instance.state.borrow().failed_starts;
        let mut changes = None;
        loop {
            match self.instance.update_silently(|state| attempt(state, failed_before)) {
                Attempt::Granted(session) => {
                    let lease = Lease { claim: self, session };
                    // Its start may have bound it to another caller's roots.
                    return Ok(lease.claim.instance.serves(&client.project()).then_some(lease));
                }
                Attempt::Retired => return Ok(None),
                Attempt::Refused(error) => return Err(error),
                Attempt::NotYet => {}
            }
            let changes = changes.get_or_insert_with(|| {
                tracing::debug!(target: "swb_daemon::request", "waiting for the server to start");
                observer.report(Progress::Starting { server: self.instance.name.to_string() });
                self.instance.state.subscribe()
            });
            self.instance.state.send_if_modified(|state| {
                let first = !state.wanted && !matches!(state.phase, Phase::Starting);
                if first {
                    state.wanted = true;
                    state.is_paused = false;
                    // One who has only joined a session or a host does not make it their own.
                    let owner = self.instance.owner.client();
                    let launch = client.launch(&state.entry);
                    if owner.is_none_or(|owner| owner == client.id)
                        && launch.is_ok_and(|it| it.identity == self.instance.launch.identity)
                    {
                        state.started_by = Some(client.id);
                        state.caller = Caller::clone(&client.caller_for(&state.entry));
                        state.project = client.project();
                    }
                }
                first
            });
            let _ = changes.changed().await;
        }
    }
}

impl Fate {
    /// Whether only a call may start another in its place.
    pub fn is_ended_for_good(&self) -> bool {
        self.0.state.borrow().is_ended_for_good
    }
}

impl Lease<'_> {
    pub fn fate(&self) -> Fate {
        Fate(Arc::clone(&self.claim.instance))
    }

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    pub(super) fn instance(&self) -> &Instance {
        &self.claim.instance
    }

    pub fn launch(&self) -> Arc<Launch> {
        Arc::clone(&self.claim.instance.launch)
    }

    pub fn timeouts(&self) -> Timeouts {
        self.claim.instance.state.borrow().entry.timeouts
    }

    /// A list from the live session, which also goes to the cache.
    pub async fn list(&self, kind: Kind) -> Result<Arc<List>> {
        let InstanceHandle { registry, instance } = &self.claim;
        // Resources come and go far more often than servers announce it.
        if kind == Kind::Resources {
            self.session.forget(kind);
        }
        let list = self.session.list(kind).await?;
        registry.cache_list(instance, kind, &list);
        Ok(list)
    }

    /// Waits for the caller's turn. `None` means that the instance was retired or bound to other roots
    /// meanwhile, and the call should go to another.
    pub async fn wait_for_turn(
        &self,
        client: &Client,
        place: Option<&Place>,
    ) -> Option<ExclusivePermit<'_>> {
        let instance = &self.claim.instance;
        if let Some(place) = place.filter(|place| !place.is_first()) {
            // An earlier call may be waiting for this instance's successor, which waits for this lease.
            tokio::select! {
                biased;
                () = Box::pin(instance.until(|state| state.retired.is_some())) => return None,
                () = place.until_first() => {}
            }
        }
        let project = client.project();
        let first_call = instance.state.borrow().first_call.clone();
        if let Some((began, _)) = first_call.filter(|(_, first)| *first != project) {
            let decided =
                instance.until(|state| state.binding.is_some() || state.first_call.is_none());
            let _ = Box::pin(timeout_at(began + FIRST_CALL_WATCH, decided)).await;
        }
        if instance.state.borrow().may_be_stuck {
            instance.state.send_modify(|state| state.is_awaited = true);
            Box::pin(instance.until(|state| !state.may_be_stuck || state.retired.is_some())).await;
            if self.session.is_closed() || instance.is_retired() {
                return None;
            }
        }
        let permit = self.exclusive().await?;
        instance.serves(&project).then_some(permit)
    }

    async fn exclusive(&self) -> Option<ExclusivePermit<'_>> {
        let instance = &self.claim.instance;
        if !instance.state.borrow().entry.exclusive {
            return Some(None);
        }
        tokio::select! {
            biased;
            () = Box::pin(instance.until(|state| state.retired.is_some())) => None,
            permit = instance.exclusive.acquire() => Some(permit.ok()),
        }
    }

    /// Counts a call, and tells the caller if the server has lost its state.
    pub fn begin_call(&self, client: &Arc<Client>, observer: &dyn Observer) {
        let instance = &self.claim.instance;
        let reset = instance.update_silently(|state| {
            if state.stats.calls == 0
                && !self.session.is_modern()
                && instance.splits_by_roots(state)
            {
                state.first_call = Some((Instant::now(), client.project()));
            }
            state.used = true;
            state.stats.note_call(client, observer.is_listening())
        });
        let mut losses = client.untold_losses.lock();
        let own = losses
            .extract_if(.., |(server, _)| *server == instance.name && observer.is_listening());
        let reset = own.last().map(|(.., reason)| reason).or(reset);
        drop(losses);
        if let Some(reason) = reset {
            observer.report(Progress::Reset { server: instance.name.to_string(), reason });
        }
        if let Some(problem) = instance.foreign_roots_warning(&client.project())
            && instance.update_silently(|state| state.stats.first_warning(client))
        {
            observer.report(Progress::Warning { problem });
        }
    }

    pub fn end_call(&self, error: Option<&Error>) {
        let kind = error.map(|error| error.kind);
        let InstanceHandle { registry, instance } = &self.claim;
        instance.state.send_if_modified(|state| {
            // By now the server has asked for its roots, if it ever does.
            if std::mem::take(&mut state.stats.has_new_user) {
                registry.note_state_held(instance, state);
            }
            state.stats.unreachable = kind == Some(ErrorKind::Unreachable);
            state.stats.needs_login = kind == Some(ErrorKind::NeedsLogin);
            if matches!(
                kind,
                Some(ErrorKind::Unreachable | ErrorKind::NeedsLogin | ErrorKind::OutcomeUnknown)
            ) {
                state.stats.last_error = error.map(|error| error.message.clone());
            }
            state.first_call.take().is_some()
        });
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        self.claim.instance.state.send_if_modified(|state| {
            state.leases -= 1;
            state.last_used = Instant::now();
            let is_timed = idle_limit(&self.claim.instance.owner, state).is_some();
            state.leases == 0 && (state.retired.is_some() || is_timed)
        });
    }
}

impl Drop for InstanceHandle<'_> {
    fn drop(&mut self) {
        if let Owner::Call(_) = self.instance.owner {
            self.instance.retire("finished its call");
        }
    }
}

fn attempt(state: &mut State, failed_before: u64) -> Attempt {
    if state.retired.is_some() {
        return Attempt::Retired;
    }
    if let Some(session) = state.session().cloned() {
        state.leases += 1;
        return Attempt::Granted(session);
    }
    let Phase::Down { error, until, .. } = &state.phase else { return Attempt::NotYet };
    let wait = until.saturating_duration_since(Instant::now());
    if state.failed_starts > failed_before {
        Attempt::Refused(error.clone())
    } else if wait > WORTH_WAITING {
        let [logs, restart] = ["logs", "restart"].map(|it| swb_command(it, &[&state.entry.name]));
        let seconds = wait.as_secs();
        Attempt::Refused(error.clone().hint(format!(
            "It keeps failing, so its next start is in {seconds} s. \
             See `{logs}`, and start it now with `{restart}`."
        )))
    } else {
        Attempt::NotYet
    }
}
