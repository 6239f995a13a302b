//! One connected MCP client: what it may see, and what it has told us about itself.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rmcp::model::ProtocolVersion;
use swb_protocol::{GatewayParams, Id, Json, Message, Object, Problem, Result};
use tokio::sync::{Notify, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::Gateway;
use super::elicitation::AwaitedCompletions;
use super::lost_state::UntoldLosses;
use super::observer::{reaches, warning};
use super::project::HostProject;
use super::threads::Threads;
use crate::registry::{ClientGuard, HostKind, Thread};
use crate::tools::{
    Item, Kind, MergedCatalog, NullObserver, Requester, Subscription, instructions,
};
use crate::upstream::revision;
use crate::wire::{Peer, Questions};

pub struct Host {
    pub(super) gateway: Arc<Gateway>,
    pub(super) guard: Arc<ClientGuard>,
    pub(super) view: GatewayParams,
    pub(super) questions: Arc<Questions>,
    pub(super) project: HostProject,
    /// Notified when its project changes, which may change what it sees.
    pub(super) moved: Arc<Notify>,
    /// The missing servers that it has been told of.
    warned_of: Mutex<Vec<String>>,
    /// The way to a legacy host for what belongs to no request.
    pub(super) channel: Mutex<Option<ReplyChannel>>,
    /// What a legacy host said in `initialize` and `logging/setLevel`.
    pub(super) capabilities: OnceLock<Json>,
    pub(super) agreed: OnceLock<ProtocolVersion>,
    pub(super) log_level: Mutex<Option<String>>,
    pub(super) awaited_completions: AwaitedCompletions,
    /// Whether its handshake, or its latest modern request, declared MCP Apps.
    pub(super) has_apps: AtomicBool,
    pub(super) subscriptions: Mutex<HashMap<String, Subscription>>,
    pub(super) follower: OnceLock<AbortOnDropHandle<()>>,
    /// The lists as it last saw them. Its names are resolved through these.
    pub(super) seen: Mutex<[Option<Arc<MergedCatalog>>; 4]>,
    /// A link in a tool's result belongs to the server that gave it.
    pub(super) last_server: Mutex<String>,
    threads: Threads,
    pub(super) untold_losses: UntoldLosses,
}

/// Where messages for a host go.
#[derive(Clone)]
pub enum ReplyChannel {
    Socket(Arc<Peer>),
    /// One HTTP response.
    Stream(mpsc::Sender<Message>),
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
            moved: Arc::default(),
            warned_of: Mutex::default(),
            channel: Mutex::default(),
            capabilities: OnceLock::new(),
            agreed: OnceLock::new(),
            log_level: Mutex::default(),
            awaited_completions: AwaitedCompletions::default(),
            has_apps: AtomicBool::new(false),
            subscriptions: Mutex::default(),
            follower: OnceLock::new(),
            seen: Mutex::default(),
            last_server: Mutex::default(),
            threads: Threads::default(),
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

    /// The thread that a request with this `_meta` comes from, if the host has several.
    pub(super) fn thread_of(&self, meta: &Object) -> Option<Thread> {
        meta.get("threadId")?;
        self.threads.of(&self.guard.client.origin().name, meta)
    }

    /// A legacy host's revision.
    pub(super) fn revision(&self) -> &str {
        self.agreed.get().map_or(revision::legacy(), ProtocolVersion::as_str)
    }

    /// In search mode only a model calls tools, whatever the host could show.
    pub(super) fn shows_apps(&self) -> bool {
        self.has_apps.load(Ordering::Relaxed) && !self.view.search
    }

    pub(super) fn sees(&self, server: &str) -> bool {
        self.view.servers.is_empty() || self.view.servers.iter().any(|name| name == server)
    }

    /// The host, for work that it need not hear about.
    pub(super) fn background_requester(&self) -> Requester {
        NullObserver::requester(&self.guard.client)
    }

    /// The lists as they are now. In a merged view a broken server is left out.
    pub(super) async fn catalog(&self, kind: Kind) -> Result<Arc<MergedCatalog>> {
        let tools = &self.gateway.tools;
        let who = self.background_requester();
        let listing = match self.only_server() {
            Some(_) => tools.list(&who, kind, &self.view.servers).await?,
            None => tools.list_ready(&who, kind, |server| self.sees(server)).await,
        };
        if kind == Kind::Tools {
            self.warn_of_missing(&listing.problems);
        }
        Ok(listing.catalog)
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
    pub(super) async fn show(&self, kind: Kind) -> Result<Arc<MergedCatalog>> {
        self.gateway.tools.revalidate(&self.background_requester(), kind, &self.view.servers).await;
        let catalog = self.catalog(kind).await?;
        self.seen.lock()[kind as usize] = Some(Arc::clone(&catalog));
        Ok(catalog)
    }

    pub(super) fn last_seen(&self, kind: Kind) -> Option<Arc<MergedCatalog>> {
        self.seen.lock()[kind as usize].clone()
    }

    /// Takes a message that is not a request. Returns the request that it cancels, if it does.
    pub(super) fn take(self: &Arc<Self>, message: Message) -> Option<Id> {
        match message {
            Message::Notification { method, .. }
                if method == "notifications/roots/list_changed" =>
            {
                self.roots_changed()
            }
            Message::Notification { method, params } if method == "notifications/cancelled" => {
                return params?.members().read("requestId");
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
        let mut items = listing.catalog.with_app_tools().map(|(_, item)| item);
        items.find(|item| item.key == name).cloned()
    }

    pub(super) fn notice_channel(&self) -> Option<ReplyChannel> {
        self.channel.lock().clone()
    }
}

impl ReplyChannel {
    /// For questions and change notices, which must arrive.
    pub fn send(&self, message: Message) {
        match self {
            Self::Socket(peer) => peer.send(message),
            Self::Stream(stream) => drop(stream.try_send(message)),
        }
    }

    /// Whether the host has hung up on the HTTP response that this feeds.
    pub fn is_closed(&self) -> bool {
        matches!(self, Self::Stream(stream) if stream.is_closed())
    }

    /// For progress and logs, which a slow reader can do without.
    pub fn offer(&self, message: Message) {
        match self {
            Self::Socket(peer) => peer.offer(message),
            Self::Stream(stream) if stream.capacity() > stream.max_capacity() / 2 => {
                self.send(message)
            }
            Self::Stream(_) => {}
        }
    }
}

/// `name` is what follows `notifications/`.
pub fn notification(name: &str, params: &Object) -> Message {
    let params = (!params.is_empty()).then(|| params.to_json());
    Message::Notification { method: format!("notifications/{name}"), params }
}
