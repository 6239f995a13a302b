//! Whom an instance belongs to, which follows from its entry's scope and from who asks.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::clients::{Client, HOST_PREFIX, HostOwner, Thread, serial};
use crate::config::{Entry, Scope};

#[derive(Clone, Debug, PartialEq)]
pub enum Owner {
    User,
    Workspace(Option<PathBuf>),
    Host(Arc<HostOwner>),
    Client(u64),
    Call(u64),
    Session(String),
}

impl Owner {
    /// `session` is the one that the request names, if any.
    pub fn of(entry: &Entry, client: &Client, session: Option<&str>) -> Self {
        // A host has no instance of its own of a server that it shares.
        if let Some(name) = session.or(client.session.as_deref())
            && (entry.scope == Scope::Host || !name.starts_with(HOST_PREFIX))
        {
            return Self::Session(name.to_owned());
        }
        match entry.scope {
            Scope::User => Self::User,
            Scope::Host if let Some(host) = client.host_owner() => Self::Host(host),
            Scope::Host | Scope::Workspace => {
                Self::Workspace(client.caller_for(entry).workspace.clone())
            }
            Scope::Client => Self::Client(client.id),
            Scope::Call => Self::Call(serial()),
        }
    }

    /// The client that the instance ends with, if there is one.
    pub fn client(&self) -> Option<u64> {
        match self {
            Self::Host(host) => Some(host.client),
            Self::Client(id) => Some(*id),
            _ => None,
        }
    }

    pub fn thread(&self) -> Option<&Thread> {
        match self {
            Self::Host(host) => host.thread.as_ref(),
            _ => None,
        }
    }

    /// Whether one caller can leave the instance in a state that another then finds.
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::User | Self::Workspace(_) | Self::Session(_))
    }

    /// The name that `--session` takes for the instance.
    pub fn session_name(&self) -> Option<&str> {
        match self {
            Self::Host(host) => Some(&host.name),
            Self::Session(name) => Some(name),
            _ => None,
        }
    }

    /// The host's name, if this is a caller's wish to join the instance of a host.
    pub fn host_to_join(&self) -> Option<&str> {
        match self {
            Self::Session(name) if name.starts_with(HOST_PREFIX) => Some(name),
            _ => None,
        }
    }
}

impl fmt::Display for Owner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::User | Self::Workspace(None) => Ok(()),
            Self::Workspace(Some(root)) => root.display().fmt(f),
            Self::Host(host) => f.write_str(&host.name),
            Self::Client(id) => write!(f, "client {id}"),
            Self::Call(id) => write!(f, "call {id}"),
            Self::Session(name) => f.write_str(name),
        }
    }
}
