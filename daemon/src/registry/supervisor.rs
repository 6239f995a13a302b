//! The task that owns an instance, from its first start until its last process is gone.

use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use swb_protocol::{Error, ErrorKind, Json, Result, backoff};
use tokio::time::{Instant, sleep_until, timeout};

use super::instance::{Instance, Phase, State};
use super::project::{Roots, names_a_folder};
use super::{Registry, ServerEvent, known, status};
use crate::config::{Pin, Target};
use crate::logs::{ServerLog, spans};
use crate::upstream::{AskedOf, Kind, Notice, Session, StartOptions, Upstream};
use crate::{blocking, process};

const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// A server that stayed up this long was not in a crash loop.
const STEADY: Duration = Duration::from_secs(10);
/// After this many failures in a row it is left down until someone calls it.
const UNASKED_RESTARTS: u32 = 10;

pub struct Supervisor {
    registry: Arc<Registry>,
    instance: Arc<Instance>,
    upstream: Upstream,
    /// Crashes and failed starts in a row.
    failures: u32,
    /// Whether it crashed, and so is started again without being asked for.
    restarting: bool,
}

impl Supervisor {
    /// `predecessors` must be gone first, or the two would collide on ports and lock files.
    pub async fn run(
        registry: Arc<Registry>,
        instance: Arc<Instance>,
        predecessors: Vec<Arc<Instance>>,
    ) {
        for predecessor in predecessors {
            predecessor.until(|state| matches!(state.phase, Phase::Gone)).await;
        }
        let mut supervisor = Self {
            registry: Arc::clone(&registry),
            instance: Arc::clone(&instance),
            upstream: Upstream::default(),
            failures: 0,
            restarting: false,
        };
        let supervise = async {
            registry.inherit_loss(&instance).await;
            supervisor.supervise().await;
        };
        let is_folder_gone = tokio::select! {
            biased;
            () = instance.until(|state| state.retired.is_some()) => false,
            () = Box::pin(registry.folder_gone(&instance)) => true,
            () = supervise => false,
        };
        if is_folder_gone {
            Box::pin(registry.retire_for_folder(&instance)).await;
        }
        let drain = instance.state.borrow().entry.timeouts.drain;
        let drained = timeout(drain, instance.until(|state| state.leases == 0));
        registry.stopping.run_until_cancelled(drained).await;
        registry.note_end(&instance);
        let why = instance.state.borrow().retired.unwrap_or_default();
        supervisor.upstream.close(why).await;
        supervisor.log(why);
        supervisor.change(|state| state.enter(Phase::Gone));
        registry.forget(&instance);
    }

    async fn supervise(&mut self) {
        let instance = Arc::clone(&self.instance);
        loop {
            let restarting = self.restarting;
            instance.until(|state| state.wanted || restarting).await;
            self.change(|state| {
                state.wanted = false;
                state.stats.needs_login = false;
                state.enter(Phase::Starting);
            });
            let span = spans::start(
                &instance.name,
                instance.state.borrow().started_by.filter(|_| !restarting),
            );
            let outcome = |started: &Result<Arc<Session>>| {
                started.as_ref().map_or_else(|error| error.kind.name(), |_| "ok")
            };
            let starting =
                Box::pin(self.start()).inspect_err(|error| tracing::warn!("{}", error.message));
            let (ending, pause) = match spans::traced(span, outcome, starting).await {
                Ok(session) => self.serve(session).await,
                Err(error) => ("did not start".to_owned(), self.failed_to_start(error)),
            };
            self.upstream.close(&ending).await;
            sleep_until(pause).await;
        }
    }

    async fn start(&mut self) -> Result<Arc<Session>> {
        let Self { registry, instance, upstream, .. } = self;
        let launch = &instance.launch;
        let services = &registry.services;
        let (timeouts, env) = {
            let state = instance.state.borrow();
            (state.entry.timeouts, Arc::clone(&state.caller.env))
        };
        // The probe for a server's era can harm only a process, so a remote one is always probed.
        let known = match launch.target {
            Target::Program(_) => registry.catalogs.handshake(launch.fingerprint).await,
            _ => None,
        };
        let on_roots = roots_handler(registry, instance).await;
        let weak_registry = Arc::downgrade(registry);
        let weak_instance = Arc::downgrade(instance);
        let on_notice = move |notice| {
            let Some((registry, instance)) = weak_registry.upgrade().zip(weak_instance.upgrade())
            else {
                return;
            };
            match notice {
                Notice::ListChanged(kind) => {
                    instance.update_silently(|state| state.announced[kind as usize] = true)
                }
                Notice::Log(params) => {
                    registry.announce(&instance, ServerEvent::Log(Arc::new(params)))
                }
                Notice::ElicitationComplete(id) => {
                    registry.announce(&instance, ServerEvent::ElicitationComplete(id))
                }
                Notice::NeedsLogin => {
                    instance.update_silently(|state| state.stats.needs_login = true)
                }
                Notice::Reachable(answers) => {
                    instance.update_silently(|state| state.stats.unreachable = !answers)
                }
            }
        };
        let options = StartOptions {
            server: &instance.name,
            launch,
            env: &env,
            remembered: known.as_ref().map(|handshake| handshake.revision.as_str()),
            on_notice: Arc::new(on_notice),
            on_roots: Arc::new(on_roots),
            timeouts,
            limits: services.settings.current().limits,
            spawner: &services.spawner,
            network: &services.network,
            logins: &services.logins,
            logs: &services.logs,
        };
        let session = upstream
            .open(&options, |pid| instance.update_silently(|state| state.pid = Some(pid)))
            .await?;
        if known.as_ref() != Some(&session.handshake) {
            registry.catalogs.put_handshake(launch.fingerprint, &session.handshake);
        }
        if instance.state.borrow().entry.is_per_project() {
            registry.catalogs.put_handshake(known::any_project(&instance.name), &session.handshake);
        }
        if registry.catalogs.failure(launch.fingerprint).await.is_some() {
            registry.catalogs.put_failure(launch.fingerprint, None);
        }
        let session = Arc::new(session);
        session.settle_roots().await;
        self.log(&format!("is ready, on MCP {}", session.revision()));
        Ok(session)
    }

    /// Returns how the session ended, and when the next may start.
    async fn serve(&mut self, session: Arc<Session>) -> (String, Instant) {
        let instance = &self.instance;
        let calls_before = instance.state.borrow().stats.calls;
        self.change(|state| {
            state.used = false;
            state.last_used = Instant::now();
            state.stats.unreachable = false;
            state.stats.needs_login = false;
            state.enter(Phase::Ready(Arc::clone(&session)));
        });
        let crash = tokio::select! {
            ending = session.closed() => Some(ending),
            () = self.idle(&session) => None,
            () = Box::pin(self.follow(&session)) => None,
        };
        let ending =
            crash.clone().unwrap_or_else(|| "was stopped for being idle (idleTimeout)".into());
        self.log(&ending);
        let proved_itself = {
            let state = instance.state.borrow();
            state.since.elapsed() >= STEADY || state.stats.calls > calls_before + 1
        };
        self.restarting = crash.is_some();
        self.failures = if proved_itself || crash.is_none() { 0 } else { self.failures };
        let until = if crash.is_some() { self.back_off() } else { Instant::now() };
        self.change(|state| {
            if std::mem::take(&mut state.used) {
                state.stats.note_reset(&ending);
            }
            state.pid = None;
            if crash.is_none() {
                return state.enter(Phase::Stopped);
            }
            let error =
                ErrorKind::Unreachable.error(format!("server \"{}\" {ending}", state.entry.name));
            state.stats.restarts += 1;
            state.stats.last_error = Some(error.message.clone());
            state.enter(Phase::Down { error, until, restarting: self.restarting });
        });
        (ending, until)
    }

    /// Returns when the next start may be tried.
    fn failed_to_start(&mut self, error: Error) -> Instant {
        self.log_remote(&error.message);
        // With no process started, trying again costs nothing, and the cause may be gone already.
        let spawned = self.instance.update_silently(|state| state.pid.take().is_some());
        self.restarting &= spawned;
        let launch = &self.instance.launch;
        if spawned || matches!(launch.target, Target::Remote(_)) {
            self.registry.catalogs.put_failure(launch.fingerprint, Some(&error));
        }
        let until = if spawned { self.back_off() } else { Instant::now() };
        self.change(|state| {
            state.failed_starts += 1;
            state.stats.last_error = Some(error.message.clone());
            state.enter(Phase::Down { error, until, restarting: self.restarting });
        });
        until
    }

    /// `what` follows the server's name.
    fn log(&self, what: &str) {
        let line = format!("server \"{}\" {what}", self.instance.name);
        tracing::info!("{line}");
        self.log_remote(&line);
    }

    /// A remote server has no stderr, so its own log tells what became of its connections.
    fn log_remote(&self, line: &str) {
        let Instance { name, launch, .. } = &*self.instance;
        if matches!(launch.target, Target::Remote(_)) {
            let logs = &self.registry.services.logs;
            ServerLog::new(logs, name, launch.secrets.clone()).record("swb", line);
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        self.instance.state.send_modify(change);
        let shown = status::shown(&self.instance.state.borrow());
        self.registry.announce(&self.instance, ServerEvent::State(shown));
    }

    fn back_off(&mut self) -> Instant {
        // Connecting again starts no process, and a remote server's next call must not be refused.
        let remote = matches!(self.instance.launch.target, Target::Remote(_));
        let pause = backoff(
            FIRST_BACKOFF,
            LONGEST_BACKOFF,
            if remote { self.failures.min(3) } else { self.failures },
        );
        self.failures += 1;
        self.restarting &= self.failures < UNASKED_RESTARTS;
        Instant::now() + pause
    }

    /// Ends once the instance has gone unused for its `idleTimeout`, if it has one.
    async fn idle(&self, session: &Session) {
        let mut changes = self.instance.state.subscribe();
        loop {
            let deadline = {
                let state = changes.borrow_and_update();
                let limit = state.entry.timeouts.idle.filter(|_| state.leases == 0);
                limit.and_then(|limit| state.last_used.checked_add(limit))
            };
            match deadline {
                Some(deadline) if deadline <= Instant::now() && !session.is_watched() => return,
                Some(deadline) if deadline <= Instant::now() => {
                    self.instance
                        .update_silently(|state| state.last_used = Instant::now() + FIRST_BACKOFF);
                }
                Some(deadline) => drop(tokio::time::timeout_at(deadline, changes.changed()).await),
                None => drop(changes.changed().await),
            }
        }
    }

    /// Keeps the cache in step with the live server. It never ends.
    async fn follow(&self, session: &Session) {
        let catalogs = &self.registry.catalogs;
        let fingerprint = self.instance.launch.fingerprint;
        let refresh = async {
            let mut storm = 0;
            loop {
                for kind in Kind::ALL {
                    // A list that nobody has asked for is fetched only to see whether it has changed.
                    let is_due = kind == Kind::Tools
                        || kind != Kind::Templates
                            && self.instance.state.borrow().announced[kind as usize];
                    if (is_due || catalogs.get(fingerprint, kind).await.is_some())
                        && let Ok(list) = session.list(kind).await
                    {
                        self.registry.cache_list(&self.instance, kind, &list);
                        let entry = Arc::clone(&self.instance.state.borrow().entry);
                        if kind == Kind::Tools && entry.pin != Pin::Off {
                            let _ = self
                                .registry
                                .pins
                                .compare(&entry, &list, &session.handshake.instructions)
                                .await;
                        }
                    }
                }
                catalogs.put_expiring(fingerprint, session.tools_expire()).await;
                // Some servers announce a change whenever they are listed.
                let listed = Instant::now();
                session.lists_changed().await;
                storm = if listed.elapsed() < FIRST_BACKOFF { storm + 1 } else { 0 };
                if storm > 2 {
                    tokio::time::sleep(backoff(FIRST_BACKOFF, LONGEST_BACKOFF, storm - 2)).await;
                }
            }
        };
        tokio::join!(refresh, session.listen());
    }
}

async fn roots_handler(
    registry: &Arc<Registry>,
    instance: &Arc<Instance>,
) -> impl Fn(AskedOf) -> Json + use<> {
    let launch = Arc::clone(&instance.launch);
    let subject = process::subject(&instance.name, &launch);
    let looked = blocking::run(subject, move || names_a_folder(&launch)).await;
    let has_own_folder = looked.unwrap_or(false);
    instance.update_silently(|state| {
        // An edit may have added such a folder to the arguments, or removed it.
        if state.binding.as_ref().is_some_and(|bound| bound.has_own_folder != has_own_folder) {
            state.binding = Some(instance.binding_for(&state.project, has_own_folder));
        }
    });
    let registry = Arc::downgrade(registry);
    let instance = Arc::downgrade(instance);
    move |asked_of| match registry.upgrade().zip(instance.upgrade()) {
        Some((registry, instance)) => registry.bind(&instance, asked_of, has_own_folder),
        None => Roots::of(None).to_json(),
    }
}
