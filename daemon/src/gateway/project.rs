//! Finds a host's project. It is what the host's roots name, or else what its working folder shows.
//!
//! A host can be asked for roots only after the handshake, so its first request waits for them.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use swb_protocol::{Json, Message};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Host;
use super::channel::ReplyChannel;
use super::era::HostRequest;
use crate::clients::{Client, Project, Roots};
use crate::config::{Entry, ProjectWatch};
use crate::upstream::{Observer, Question, ROOTS_SETTLE};

/// How long requests wait for a host's roots. An answer that comes later still counts.
const ROOTS_WAIT: Duration = Duration::from_secs(3);

pub struct HostProject {
    /// The project for a host that names none.
    from_cwd: Project,
    roots: Mutex<RootsState>,
    watch: Mutex<Option<ProjectWatch>>,
}

enum RootsState {
    NotOffered,
    /// A modern host, which is asked only within a call.
    InCalls,
    Stale,
    Asked {
        settled: CancellationToken,
        _task: AbortOnDropHandle<()>,
    },
}

impl HostProject {
    /// VS Code starts its servers in the home folder, and desktop programs in `/`. Neither has
    /// thereby chosen a project.
    pub fn new(client: &Client) -> Self {
        let caller = client.caller();
        let home = caller.home();
        let from_cwd = match caller.workspace.as_deref() {
            Some(folder) if Some(folder) == home || folder.parent().is_none() => {
                Project::Outside(None)
            }
            _ => client.project(),
        };
        Self { from_cwd, roots: Mutex::new(RootsState::NotOffered), watch: Mutex::default() }
    }
}

impl Host {
    /// Until it names its roots, a host is where its working folder shows.
    pub(super) fn assume_project(&self, offers_roots: bool) {
        let found = &self.project.from_cwd;
        // Most hosts then name this very folder, so what starts meanwhile need not start again.
        let cwd = self.guard.client.cwd.as_deref();
        let assumed = cwd.filter(|_| offers_roots && found.workspace().is_some());
        self.move_to(self.project_in(Roots::of(assumed)));
    }

    /// Takes note of a host's first request that offers roots.
    pub(super) fn expect_roots(&self, call: &HostRequest) {
        let mut roots = self.project.roots.lock();
        // A host may try `server/discover`, and then go on with `initialize`.
        let next = match *roots {
            RootsState::NotOffered if call.modern => RootsState::InCalls,
            _ if call.method == "initialize" => RootsState::Stale,
            _ => return,
        };
        if call.offers_roots() {
            *roots = next;
            drop(roots);
            self.assume_project(true);
        }
    }

    /// A host that works below a project's file keeps that project, and so its servers.
    fn project_in(&self, roots: Roots) -> Project {
        let found = &self.project.from_cwd;
        let Some(first) = roots.first_folder() else { return found.clone() };
        let config = self.gateway.settings.current();
        let around = found
            .workspace()
            .filter(|it| first.starts_with(it) && config.projects.contains_key(*it));
        let workspace = around.unwrap_or(first).to_owned();
        Project::Named(roots, workspace.into())
    }

    /// Whether this entry cannot start before the host has named its project.
    pub(super) fn awaits_project(&self, entry: &Entry, offers_roots: bool) -> bool {
        offers_roots && entry.is_per_project() && self.guard.client.caller().workspace.is_none()
    }

    pub(super) fn roots_changed(self: &Arc<Self>) {
        let mut roots = self.project.roots.lock();
        if !matches!(*roots, RootsState::NotOffered | RootsState::InCalls) {
            *roots = self.notice_channel().map_or(RootsState::Stale, |to| self.ask_for_roots(to));
        }
    }

    /// Waits until a legacy host's roots are known, and asks on `channel` if they are not.
    pub(super) async fn know_roots(self: &Arc<Self>, channel: &ReplyChannel) {
        let settled = {
            let mut roots = self.project.roots.lock();
            if let RootsState::Stale = *roots {
                *roots = self.ask_for_roots(channel.clone());
            }
            match &*roots {
                RootsState::Asked { settled, .. } if !settled.is_cancelled() => settled.clone(),
                _ => return,
            }
        };
        if timeout(ROOTS_WAIT, settled.cancelled()).await.is_err() {
            settled.cancel();
        }
    }

    /// A modern host takes questions only within a call, and is asked only if a server cannot start
    /// without its project, or if the host's own instance is about to be told its roots.
    pub(super) async fn know_modern_roots(&self, observer: &dyn Observer, offers_roots: bool) {
        let needs_project = || {
            let entries = self.gateway.tools.entries(&self.background_requester());
            entries.iter().any(|entry| self.sees(&entry.name) && self.awaits_project(entry, true))
        };
        let client = &self.guard.client;
        let needs_roots = || {
            let entry =
                self.only_server().and_then(|it| self.gateway.tools.access.server(client, it));
            entry.is_some_and(|it| self.gateway.registry.awaits_roots(&it.entry, client))
        };
        if offers_roots && (client.caller().workspace.is_none() && needs_project() || needs_roots())
        {
            let method = Question::ROOTS.to_owned();
            let question = Question { server: "switchboard".into(), method, params: None };
            self.take_roots(observer.answer(question).await.ok()).await;
        }
    }

    fn ask_for_roots(self: &Arc<Self>, channel: ReplyChannel) -> RootsState {
        let settled = CancellationToken::new();
        let settle = settled.clone().drop_guard();
        let questions = Arc::clone(&self.questions);
        let host = Arc::downgrade(self);
        let task = tokio::spawn(async move {
            let send = |message: Message| channel.send(message);
            let answer = questions.ask(Question::ROOTS, None, &send).await.and_then(Result::ok);
            if let Some(host) = Weak::upgrade(&host) {
                host.take_roots(answer).await;
            }
            drop(settle);
        });
        RootsState::Asked { settled, _task: AbortOnDropHandle::new(task) }
    }

    async fn take_roots(&self, answer: Option<Json>) {
        let roots = answer.and_then(Roots::read).unwrap_or_else(|| Roots::of(None));
        if let Some(folder) = roots.first_folder() {
            // If the folder does not answer, the host goes without the project's own servers.
            let _ = self.gateway.settings.enter(folder).await;
        }
        if self.move_to(self.project_in(roots)) {
            sleep(ROOTS_SETTLE).await;
        }
    }

    /// Returns whether a server was told of new roots.
    fn move_to(&self, project: Project) -> bool {
        let client = &self.guard.client;
        let told = self.gateway.registry.move_client(client, project);
        *self.project.watch.lock() =
            client.caller().workspace.as_deref().map(|it| self.gateway.settings.follow(it));
        client.moves.send_replace(());
        told
    }
}
