//! The task that owns an instance, from its first start until its last process is gone.

use std::sync::Arc;
use std::time::Duration;

use futures::TryFutureExt;
use swb_protocol::{Error, ErrorKind, Json, Result, backoff};
use tokio::time::{Instant, sleep_until, timeout};

use super::instance::{Instance, Phase, State};
use super::start_keys::StartKeys;
use super::{Registry, ServerEvent, known, status, vigil};
use crate::clients::project::{Roots, names_a_folder};
use crate::config::Target;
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
    /// What the latest start is remembered under.
    start_keys: Option<StartKeys>,
}

impl Supervisor {
    /// `predecessors` must be gone first, or the two would collide on ports and lock files.
    pub async fn run(
        registry: Arc<Registry>,
        instance: Arc<Instance>,
        predecessors: Vec<Arc<Instance>>,
    ) {
        for predecessor in predecessors {
            predecessor.until_gone().await;
        }
        let mut supervisor = Self {
            registry: Arc::clone(&registry),
            instance: Arc::clone(&instance),
            upstream: Upstream::default(),
            failures: 0,
            restarting: false,
            start_keys: None,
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
            // What the server printed is in its own log, where each account sees only its own.
            let starting = Box::pin(self.start())
                .inspect_err(|error| tracing::warn!("{}", ServerLog::without_tail(&error.message)));
            let (ending, pause) = match spans::traced(span, outcome, starting).await {
                Ok(session) => self.serve(session).await,
                Err(error) => ("did not start".to_owned(), self.failed_to_start(error)),
            };
            self.upstream.close(&ending).await;
            instance
                .state
                .send_modify(|state| (state.may_be_stuck, state.is_awaited) = (false, false));
            sleep_until(pause).await;
        }
    }

    async fn start(&mut self) -> Result<Arc<Session>> {
        let Self { registry, instance, upstream, start_keys, .. } = self;
        instance.update_silently(|state| state.used = false);
        let launch = &instance.launch;
        let services = &registry.services;
        let (timeouts, env, host_extensions) = {
            let state = instance.state.borrow();
            (state.entry.timeouts, Arc::clone(&state.caller.env), state.caller.extensions.clone())
        };
        // The probe for a server's era can harm only a process, so a remote one is always probed.
        let known = match launch.target {
            Target::Program(_) => registry.catalogs.handshake(launch.fingerprint).await,
            _ => None,
        };
        // The code is looked at before it runs, so an edit during the start is not taken for started.
        let look = {
            let launch = Arc::clone(launch);
            let caller = instance.state.borrow().caller.clone();
            move || (names_a_folder(&launch), StartKeys::of(&launch, &caller))
        };
        let looked = blocking::run(process::subject(&instance.name, launch), look).await;
        let (has_own_folder, keys) = looked.unwrap_or_default();
        *start_keys = keys;
        let on_roots = roots_handler(registry, instance, has_own_folder);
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
                Notice::Extension(method, params) => {
                    registry.announce(&instance, ServerEvent::Extension(Arc::new((method, params))))
                }
                // With an instance that several share, whom to ask would be a guess.
                Notice::Question(_) if instance.owner.client().is_none() => {}
                Notice::Question(stray) => {
                    registry.announce(&instance, ServerEvent::Question(stray))
                }
                Notice::Pushed => {
                    instance.state.send_if_modified(|state| {
                        !state.used && !std::mem::replace(&mut state.pushes, true)
                    });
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
            host_extensions,
            remembered: known.as_ref().map(|handshake| handshake.revision.as_str()),
            on_notice: Arc::new(on_notice),
            on_roots: Arc::new(on_roots),
            timeouts,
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
        instance.update_silently(|state| state.pushes |= session.handshake.declares_pushes());
        self.note_good_start(&session);
        self.change(|state| {
            state.last_used = Instant::now();
            state.stats.unreachable = false;
            state.stats.needs_login = false;
            state.enter(Phase::Ready(Arc::clone(&session)));
        });
        let (ending, has_crashed) = tokio::select! {
            ending = session.closed() => (ending, true),
            why = vigil::idle(instance, &session) => (why.to_owned(), false),
            why = Box::pin(vigil::stuck(instance, &session)) => (why.to_owned(), false),
            why = Box::pin(vigil::exposed(instance, &session)) => (why.to_owned(), false),
            () = Box::pin(self.follow(&session)) => unreachable!("following never ends"),
        };
        self.log(&ending);
        let proved_itself = {
            let state = instance.state.borrow();
            state.since.elapsed() >= STEADY || state.stats.calls > calls_before + 1
        };
        self.restarting = has_crashed;
        self.failures = if proved_itself || !has_crashed { 0 } else { self.failures };
        let until = if has_crashed { self.back_off() } else { Instant::now() };
        self.change(|state| {
            if std::mem::take(&mut state.used) {
                state.stats.note_reset(&ending);
            }
            state.pid = None;
            if !has_crashed {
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
        if let Some(keys) = &self.start_keys {
            self.registry.forget_good_starts(keys);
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
            ServerLog::new(logs, name, launch, launch.secrets.clone()).record("swb", line);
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

    /// Remembers what the server lists, unless a call may have changed that.
    fn note_good_start(&self, session: &Arc<Session>) {
        if let Some(keys) = self.start_keys.as_ref().filter(|_| !self.instance.state.borrow().used)
        {
            self.registry.note_good_start(&self.instance, session, keys);
        }
    }

    /// Keeps the cache in step with the live server. It never ends.
    async fn follow(&self, session: &Arc<Session>) {
        let catalogs = &self.registry.catalogs;
        let fingerprint = self.instance.launch.fingerprint;
        let is_hosts = self.instance.state.borrow().caller.host_folder.is_some();
        let refresh = async {
            let mut storm = 0;
            loop {
                for kind in Kind::ALL {
                    // A list that nobody has asked for is fetched only to see whether it has changed.
                    let is_due = kind == Kind::Tools
                        || kind != Kind::Templates
                            && self.instance.state.borrow().announced[kind as usize];
                    // A host may have been given any list from the cache.
                    if (is_due
                        || is_hosts
                        || catalogs.get(&self.instance.name, fingerprint, kind).await.is_some())
                        && let Ok(list) = session.list(kind).await
                    {
                        self.registry.cache_list(&self.instance, kind, &list);
                        if kind == Kind::Tools {
                            let entry = Arc::clone(&self.instance.state.borrow().entry);
                            let launch = Arc::clone(&self.instance.launch);
                            let instructions = session.handshake.instructions.clone();
                            (self.registry.services.on_tools)(entry, launch, list, instructions)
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
                self.note_good_start(session);
            }
        };
        let first_push = async {
            if !self.instance.state.borrow().pushes {
                self.instance.until(|state| state.pushes).await;
                self.note_good_start(session);
            }
        };
        tokio::join!(refresh, first_push, session.listen());
    }
}

fn roots_handler(
    registry: &Arc<Registry>,
    instance: &Arc<Instance>,
    has_own_folder: bool,
) -> impl Fn(AskedOf) -> Json + use<> {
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
