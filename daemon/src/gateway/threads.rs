//! Tells apart the agents that a host carries on one connection, and gives each a client of its own.
//!
//! Codex names its thread in each call. By itself it gives each one a process, but it sends them all
//! over one connection to a server that takes `server/discover`, as we do. Claude Code's agents are
//! known from `reports`.

use std::sync::Arc;

use indexmap::IndexMap;
use parking_lot::Mutex;
use swb_protocol::Object;
use tokio::sync::OnceCell;

use super::Host;
use crate::clients::{Client, Project, Roots, Thread};
use crate::config::{Caller, ProjectWatch};

pub const CODEX: &str = "codex-mcp-client";
/// An agent that is forgotten keeps its instances, and gets a client again with its next call.
const MOST_CLIENTS: usize = 256;

#[derive(Default)]
pub struct Threads {
    /// Codex's first main thread to call. It takes over what was started for the connection's lists.
    first: OnceCell<String>,
    /// The one that called last comes last.
    clients: Mutex<IndexMap<Thread, ThreadClient>>,
}

struct ThreadClient {
    client: Arc<Client>,
    /// The host as it was when the client was made from it.
    of_host: Arc<Caller>,
    _watch: Option<ProjectWatch>,
}

impl Host {
    /// The agent that a request comes from. `None` stands for the connection itself.
    pub(super) async fn thread_of(&self, meta: &Object) -> Option<Thread> {
        let Some(thread) = self.named_thread(meta) else { return self.reports.claim(meta) };
        if !thread.is_sub_agent {
            let settle =
                || self.gateway.registry.first_thread(&self.guard.client, thread.id.clone());
            Box::pin(self.threads.first.get_or_init(settle)).await;
        }
        (self.threads.first.get() != Some(&thread.id)).then_some(thread)
    }

    /// The client that makes a thread's calls.
    pub(super) async fn client_of(&self, thread: Option<Thread>) -> Arc<Client> {
        match thread {
            Some(thread) => Box::pin(self.own_client_of(thread)).await,
            None => Arc::clone(&self.guard.client),
        }
    }

    async fn own_client_of(&self, thread: Thread) -> Arc<Client> {
        let (host, settings) = (&self.guard.client, &self.gateway.settings);
        let of_host = host.caller();
        if let Some(known) = self.threads.recall(&thread, &of_host) {
            return known;
        }
        let (mut project, mut _watch) = (None, None);
        if let Some(folder) = &thread.folder {
            let found = Project::find(Some(folder.clone()), of_host.home().map(Into::into)).await;
            let workspace = found.as_ref().ok().and_then(Project::workspace).unwrap_or(folder);
            _watch = Some(settings.follow(workspace));
            let _ = settings.enter(workspace).await;
            project = Some(Project::Named(Roots::of(Some(folder)), workspace.into()));
        }
        // Another of its calls may have been quicker.
        self.threads.recall(&thread, &of_host).unwrap_or_else(|| {
            let client = host.for_thread(thread.clone(), project);
            let mut clients = self.threads.clients.lock();
            if clients.len() >= MOST_CLIENTS {
                clients.shift_remove_index(0);
            }
            clients.insert(thread, ThreadClient { client: Arc::clone(&client), of_host, _watch });
            client
        })
    }

    fn named_thread(&self, meta: &Object) -> Option<Thread> {
        let id: String =
            meta.read("threadId").filter(|_| self.guard.client.origin().name == CODEX)?;
        let is_sub_agent = meta.read::<String>("sessionId").is_some_and(|main| main != id);
        let label = format!("{} {id:.40}", if is_sub_agent { "sub-agent" } else { "thread" });
        Some(Thread { id, label, is_sub_agent, is_followed: false, folder: None })
    }
}

impl Threads {
    fn recall(&self, thread: &Thread, of_host: &Arc<Caller>) -> Option<Arc<Client>> {
        let mut clients = self.clients.lock();
        let (at, _, known) = clients.get_full(thread)?;
        let client = Arc::ptr_eq(&known.of_host, of_host).then(|| Arc::clone(&known.client))?;
        let last = clients.len() - 1;
        clients.move_index(at, last);
        Some(client)
    }
}
