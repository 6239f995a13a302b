//! Tells Codex's threads apart. By itself it gives each thread and sub-agent a process of its own,
//! but it sends them all over one connection to a server that takes `server/discover`, as we do.

use std::sync::OnceLock;

use swb_protocol::Object;

use crate::registry::Thread;

pub const CODEX: &str = "codex-mcp-client";

#[derive(Default)]
pub struct Threads {
    /// The first main thread to call. It takes over whatever was started for the connection's lists.
    first: OnceLock<String>,
}

impl Threads {
    /// The thread that a request comes from. `None` stands for the connection itself.
    pub fn of(&self, host_name: &str, meta: &Object) -> Option<Thread> {
        if host_name != CODEX {
            return None;
        }
        let id: String = meta.read("threadId")?;
        let is_sub_agent = meta.read::<String>("sessionId").is_some_and(|main| main != id);
        let is_first = !is_sub_agent && *self.first.get_or_init(|| id.clone()) == id;
        (!is_first).then_some(Thread { id, is_sub_agent })
    }
}
