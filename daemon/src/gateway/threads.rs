//! Tells Codex's threads apart. By itself it gives each thread and sub-agent a process of its own,
//! but it sends them all over one connection to a server that takes `server/discover`, as we do.

use swb_protocol::Object;
use tokio::sync::OnceCell;

use super::Host;
use crate::clients::Thread;

pub const CODEX: &str = "codex-mcp-client";

/// The first main thread to call. It takes over whatever was started for the connection's lists.
pub type FirstThread = OnceCell<String>;

impl Host {
    /// Must precede [`Host::thread_of`] for each request.
    pub(super) async fn note_thread(&self, meta: &Object) {
        if let Some(Thread { id, is_sub_agent: false }) = self.named_thread(meta) {
            let settle = || self.gateway.registry.first_thread(&self.guard.client, id);
            Box::pin(self.first_thread.get_or_init(settle)).await;
        }
    }

    /// The thread that a request comes from. `None` stands for the connection itself.
    pub(super) fn thread_of(&self, meta: &Object) -> Option<Thread> {
        self.named_thread(meta).filter(|thread| self.first_thread.get() != Some(&thread.id))
    }

    fn named_thread(&self, meta: &Object) -> Option<Thread> {
        let id: String =
            meta.read("threadId").filter(|_| self.guard.client.origin().name == CODEX)?;
        let is_sub_agent = meta.read::<String>("sessionId").is_some_and(|main| main != id);
        Some(Thread { id, is_sub_agent })
    }
}
