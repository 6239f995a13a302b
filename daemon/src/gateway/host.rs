//! One connected MCP client: what it may see, and what it has told us about itself.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rmcp::model::ProtocolVersion;
use swb_protocol::{GatewayParams, Id, Json, Message, Object, Problem, Result};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::Gateway;
use super::channel::{ReplyChannel, notification, reaches, warning};
use super::elicitation::AwaitedCompletions;
use super::extensions::NoticeQueue;
use super::lost_state::UntoldLosses;
use super::project::HostProject;
use super::reports::Reports;
use super::threads::Threads;
use crate::access::{Audience, Naming, View};
use crate::clients::HostKind;
use crate::config::ServerName;
use crate::registry::ClientGuard;
use crate::tools::{Item, Kind, NullObserver, Requester, Subscription, instructions};
use crate::upstream::revision;
use crate::wire::Questions;

pub struct Host {
    pub(super) gateway: Arc<Gateway>,
    pub(super) guard: Arc<ClientGuard>,
    pub(super) view: GatewayParams,
    pub(super) questions: Arc<Questions>,
    pub(super) project: HostProject,
    /// The missing servers that it has been told of.
    warned_of: Mutex<Vec<String>>,
    /// The way to a legacy host for what belongs to no request. Over HTTP it comes and goes.
    pub(super) channel: watch::Sender<Option<ReplyChannel>>,
    /// What a legacy host said in `initialize` and `logging/setLevel`.
    pub(super) capabilities: OnceLock<Json>,
    pub(super) agreed: OnceLock<ProtocolVersion>,
    pub(super) log_level: Mutex<Option<String>>,
    pub(super) awaited_completions: AwaitedCompletions,
    /// Whether its handshake, or its latest modern request, declared MCP Apps.
    pub(super) has_apps: AtomicBool,
    pub(super) subscriptions: Mutex<HashMap<String, Subscription>>,
    /// The URIs among them that have had an update.
    pub(super) updated_resources: Mutex<HashSet<String>>,
    pub(super) follower: OnceLock<AbortOnDropHandle<()>>,
    pub(super) extension_notices: OnceLock<NoticeQueue>,
    /// The lists as it last saw them. Its names are resolved through these.
    pub(super) seen: Mutex<[Option<Arc<View>>; 4]>,
    /// A link in a tool's result belongs to the server that gave it.
    pub(super) last_server: Mutex<String>,
    /// The server of each skill that it has been shown, by the URI of the skill's folder.
    pub(super) skill_folders: Mutex<HashMap<String, String>>,
    pub(super) threads: Threads,
    pub(super) reports: Reports,
    pub(super) untold_losses: UntoldLosses,
}

impl Host {
    /// Fails if `view` names a server that the config does not have.
    pub fn new(
        gateway: &Arc<Gateway>,
        guard: Arc<ClientGuard>,
        mut view: GatewayParams,
        kind: HostKind,
    ) -> Result<Arc<Self>> {
        guard.client.become_host(kind);
        guard.client.names_one_server.store(view.servers.len() == 1, Ordering::Relaxed);
        if let Some(profile) = &view.profile {
            guard.client.use_profile(&gateway.settings.current(), profile)?;
        }
        let who = NullObserver::requester(&guard.client);
        for server in &mut view.servers {
            *server = gateway.tools.entry(&who, server)?.name.to_string();
        }
        view.servers.sort();
        view.servers.dedup();
        let withdrawal =
            |id: Id| notification("cancelled", &Object::default().with("requestId", &id));
        let host = Arc::new(Self {
            gateway: Arc::clone(gateway),
            project: HostProject::new(&guard.client),
            guard,
            view,
            questions: Arc::new(Questions::new(withdrawal)),
            warned_of: Mutex::default(),
            channel: watch::Sender::default(),
            capabilities: OnceLock::new(),
            agreed: OnceLock::new(),
            log_level: Mutex::default(),
            awaited_completions: AwaitedCompletions::default(),
            has_apps: AtomicBool::new(false),
            subscriptions: Mutex::default(),
            extension_notices: OnceLock::new(),
            updated_resources: Mutex::default(),
            follower: OnceLock::new(),
            seen: Mutex::default(),
            last_server: Mutex::default(),
            skill_folders: Mutex::default(),
            threads: Threads::default(),
            reports: Reports::default(),
            untold_losses: UntoldLosses::default(),
        });
        host.assume_project(false);
        Ok(host)
    }

    /// The server that this host sees unchanged, if it asked for exactly one.
    pub(super) fn only_server(&self) -> Option<&str> {
        match self.view.servers.as_slice() {
            [server] => Some(server),
            _ => None,
        }
    }

    /// A legacy host's revision.
    pub(super) fn revision(&self) -> &str {
        self.agreed.get().map_or(revision::legacy(), ProtocolVersion::as_str)
    }

    /// In search mode only a model calls tools, whatever the host could show.
    pub(super) fn shows_apps(&self) -> bool {
        self.has_apps.load(Ordering::Relaxed) && !self.view.search
    }

    pub(super) fn audience(&self) -> Audience {
        if self.shows_apps() { Audience::All } else { Audience::Model }
    }

    pub(super) fn sees(&self, server: &str) -> bool {
        self.view.servers.is_empty() || self.view.servers.iter().any(|name| name == server)
    }

    /// The host, for work that it need not hear about.
    pub(super) fn background_requester(&self) -> Requester {
        NullObserver::requester(&self.guard.client)
    }

    /// The lists as they are now. In a merged view a broken server is left out.
    pub(super) async fn catalog(&self, kind: Kind) -> Result<Arc<View>> {
        let tools = &self.gateway.tools;
        let who = self.background_requester();
        let listing = match self.only_server() {
            Some(_) => tools.list(&who, kind, &self.view.servers).await?,
            None => tools.list_ready(&who, kind, |server| self.sees(server)).await,
        };
        if kind == Kind::Tools {
            self.warn_of_missing(&listing.problems);
        }
        Ok(listing.view)
    }

    /// As [`Host::catalog`], but it takes from `earlier` the part of each server that has not `changed`.
    pub(super) async fn catalog_since(
        &self,
        earlier: &Arc<View>,
        changed: &[ServerName],
    ) -> Result<Arc<View>> {
        let mut sections: HashMap<&str, _> =
            earlier.sections.iter().map(|it| (&*it.server, it)).collect();
        sections.retain(|server, _| changed.iter().all(|it| **it != **server));
        match self.only_server() {
            Some(server) if sections.contains_key(server) => return Ok(Arc::clone(earlier)),
            Some(_) => return self.catalog(earlier.kind).await,
            None => {}
        }
        let (tools, who) = (&self.gateway.tools, self.background_requester());
        let is_due = |server: &str| self.sees(server) && !sections.contains_key(server);
        let fresh = tools.list_ready(&who, earlier.kind, is_due).await;
        if earlier.kind == Kind::Tools {
            self.warn_of_missing(&fresh.problems);
        }
        sections.extend(fresh.view.sections.iter().map(|it| (&*it.server, it)));
        let in_order = tools.access.servers(&who.client).into_iter();
        let in_order = in_order.filter_map(|it| sections.remove(&*it.entry.name).cloned());
        Ok(tools.access.view(earlier.kind, in_order.collect()))
    }

    /// Puts each server that is left out of the lists in a legacy host's log, once for each cause.
    fn warn_of_missing(&self, problems: &[Problem]) {
        let Some(channel) = self.notice_channel().filter(|_| self.capabilities.get().is_some())
        else {
            return;
        };
        let missing: Vec<String> =
            problems.iter().filter_map(instructions::missing_server).collect();
        let before = std::mem::replace(&mut *self.warned_of.lock(), missing.clone());
        let least = self.log_level.lock().clone().unwrap_or_default();
        for params in missing.iter().filter(|line| !before.contains(line)).map(|line| warning(line))
        {
            if reaches(&params, &least) {
                channel.offer(notification("message", &params));
            }
        }
    }

    /// As [`Host::catalog`], noting that the host has now seen it.
    pub(super) async fn show(&self, kind: Kind) -> Result<Arc<View>> {
        self.gateway.tools.revalidate(&self.background_requester(), kind, &self.view.servers).await;
        let catalog = self.catalog(kind).await?;
        self.seen.lock()[kind as usize] = Some(Arc::clone(&catalog));
        Ok(catalog)
    }

    pub(super) fn last_seen(&self, kind: Kind) -> Option<Arc<View>> {
        self.seen.lock()[kind as usize].clone()
    }

    /// Takes a message that is not a request. Returns the request that it cancels, if it does.
    pub(super) async fn take(self: &Arc<Self>, message: Message) -> Option<Id> {
        match message {
            Message::Notification { method, .. }
                if method == "notifications/roots/list_changed" =>
            {
                self.roots_changed()
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                return params?.members().read("requestId");
            }
            Message::Notification { method, params } if self.passes_on(&method) => {
                Box::pin(self.extension_notice(method, params)).await;
            }
            Message::Response { id: Some(id), outcome } => self.questions.take_answer(&id, outcome),
            _ => {}
        }
        None
    }

    /// The tool or prompt that the `name` in `params` stands for.
    pub(super) async fn find(&self, kind: Kind, params: &Object) -> Option<Arc<Item>> {
        let mut named = Object::default().with("name", params.get("name")?);
        let server = self.unprefix(kind, &mut named).await.ok()?;
        let listing =
            self.gateway.tools.list(&self.background_requester(), kind, &[server]).await.ok()?;
        let name: String = named.read("name")?;
        Some(Arc::clone(&listing.view.find(&name, Naming::Own, Audience::All)?.item))
    }

    pub(super) fn notice_channel(&self) -> Option<ReplyChannel> {
        self.channel.borrow().clone()
    }
}
