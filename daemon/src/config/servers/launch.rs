//! A server entry with one caller's values filled in: all that is needed to start it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::oauth::OAuth;
use crate::secret::Secret;

/// Two launches with one fingerprint run the same thing, so they can share a process.
#[derive(Debug)]
pub struct Launch {
    pub target: Target,
    /// The MCP revision that the entry insists on.
    pub protocol: Option<String>,
    /// A hash of `target` and `protocol`. It is stored, so it must not vary between releases.
    pub fingerprint: Fingerprint,
    /// Values to blank out of whatever the server prints: those that came from variables, and
    /// `env` and header values that look like credentials.
    pub secrets: Vec<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 16]);

#[derive(Debug)]
pub enum Target {
    Program(Program),
    Remote(Remote),
    /// The built-in server, which is this binary run as `swb demo-server`.
    Demo,
}

#[derive(Debug)]
pub struct Program {
    /// As written, with `~` expanded. It is looked up on the PATH when it starts.
    pub command: String,
    pub args: Vec<Secret>,
    /// The entry's own variables: `env` over `envFile`.
    pub env: BTreeMap<String, Secret>,
    pub cwd: PathBuf,
}

#[derive(Debug)]
pub struct Remote {
    /// A valid http or https URL. Its query and user part may hold credentials.
    pub url: Secret,
    /// Valid as HTTP headers.
    pub headers: Vec<(String, Secret)>,
    /// `None` if the entry does not say.
    pub transport: Option<RemoteTransport>,
    /// `None` if it is turned off, or if the entry has credentials of its own.
    pub oauth: Option<Box<OAuth>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemoteTransport {
    StreamableHttp,
    Sse,
}
