//! What is kept about a client that is an MCP host.

use std::path::PathBuf;
use std::sync::Arc;

use crate::config::{Fingerprint, Fingerprinter};

/// `--session` takes a name with this beginning for a host's instance, and never makes one.
pub const HOST_PREFIX: &str = "host:";

#[derive(Clone, Copy, PartialEq)]
pub enum HostKind {
    /// It stays connected for as long as it runs.
    Lasting,
    /// A modern host over HTTP, which may drop its connection between any two requests.
    Sessionless,
}

/// A host's connection, or one thread on it, as the owner of instances.
#[derive(Debug, PartialEq)]
pub struct HostOwner {
    pub client: u64,
    /// The same after the host has connected to a new daemon.
    pub id: String,
    /// As `swb sessions` shows it.
    pub name: String,
    pub thread: Option<Thread>,
}

/// One of several agents or conversations that a host carries on one connection.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Thread {
    pub id: String,
    /// As people are shown it.
    pub label: String,
    pub is_sub_agent: bool,
    /// Whether a hook reports on it. Otherwise its calls name it, as Codex's do.
    pub is_followed: bool,
    /// Where it works, if that is another worktree than its host's.
    pub folder: Option<PathBuf>,
}

/// An earlier start of a server, from which a host is answered until it makes a call.
#[derive(Clone, Copy)]
pub struct CachedStart {
    /// The key of its handshake and its lists, which is also their hash.
    pub catalog: Fingerprint,
    pub asks_for_roots: bool,
}

impl HostOwner {
    pub(super) fn new(
        client: u64,
        identity: &str,
        host: &str,
        thread: Option<&Thread>,
    ) -> Arc<Self> {
        let mut hash = Fingerprinter::new();
        hash.field(b'i', identity.as_bytes());
        hash.field(b't', thread.map_or(&[], |thread| thread.id.as_bytes()));
        let id = hash.finish().to_string();
        // The name is typed into shells, so it has no character that would need quotes.
        let host = host.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = format!("{HOST_PREFIX}{:.24}-{id:.8}", host.trim_end_matches("-mcp-client"));
        Arc::new(Self { client, id, name, thread: thread.cloned() })
    }
}
