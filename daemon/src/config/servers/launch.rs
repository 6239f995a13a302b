//! A server entry with one caller's values filled in: all that is needed to start it.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use ring::digest;

use super::inheritance::Inheritance;
use super::oauth::OAuth;
use super::sandbox::Sandbox;
use crate::config::Env;
use crate::net::Tls;
use crate::secret::Secret;

/// Two launches with one fingerprint run the same thing, so they can share a process.
#[derive(Debug)]
pub struct Launch {
    pub target: Target,
    /// The MCP revision that the entry insists on.
    pub protocol: Option<String>,
    /// A hash of `target`, `protocol` and the inherited variables that pick an account. It is
    /// stored, so it must not vary between releases.
    pub fingerprint: Fingerprint,
    /// Values to blank out of whatever the server prints: those that came from variables, and
    /// `env` and header values that look like credentials.
    pub secrets: Vec<Secret>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub [u8; 16]);

#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "most servers are programs")]
pub enum Target {
    Program(Program),
    Remote(Remote),
    /// The built-in server, which is this binary run as `swb demo-server`.
    Demo,
}

#[derive(Clone, Debug)]
pub struct Program {
    /// As written, with `~` expanded. It is looked up on the PATH when it starts.
    pub command: String,
    /// If `command` is the first word of a line: that line, and how many of `args` came from it.
    pub unsplit: Option<(Secret, usize)>,
    pub args: Vec<Secret>,
    /// The entry's own variables: `env` over `envFile`.
    pub env: BTreeMap<String, Secret>,
    pub inheritance: Inheritance,
    pub cwd: PathBuf,
    pub sandbox: Option<Sandbox>,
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
    pub tls: Tls,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RemoteTransport {
    StreamableHttp,
    Sse,
}

/// Makes a [`Fingerprint`]. Each field goes in with a tag and its length, so no two launches give
/// the same bytes.
pub struct Fingerprinter(digest::Context);

impl Launch {
    /// This launch, with the caller's choice of account as part of its fingerprint.
    pub fn inheriting(self: &Arc<Self>, caller: &Env) -> Arc<Self> {
        let Target::Program(program) = &self.target else { return Arc::clone(self) };
        let splits = |(name, value): &(&String, &String)| {
            program.inheritance.splits(name, value) && !program.env.contains_key(*name)
        };
        let mut identity = caller.iter().filter(splits).peekable();
        if identity.peek().is_none() {
            return Arc::clone(self);
        }
        let mut hash = Fingerprinter::new();
        hash.field(b'f', &self.fingerprint.0);
        for (name, value) in identity {
            hash.field(b'n', name.as_bytes());
            hash.field(b'v', value.as_bytes());
        }
        Arc::new(Self {
            target: Target::Program(program.clone()),
            protocol: self.protocol.clone(),
            fingerprint: hash.finish(),
            secrets: self.secrets.clone(),
        })
    }

    /// `secrets`, and those that the server inherits if `caller` starts it. They are not known
    /// sooner, because callers with different model keys share a launch.
    pub fn secrets_with(&self, caller: &Env) -> Vec<Secret> {
        let mut secrets = self.secrets.clone();
        if let Target::Program(program) = &self.target {
            for (name, value) in program.inherited(caller) {
                let found = program.inheritance.secrets(name, value);
                secrets.extend(found.into_iter().map(Secret::from));
            }
        }
        secrets
    }
}

impl Program {
    /// This program as it is to be run. A line that names a file, spaces and all, is not split.
    #[allow(clippy::disallowed_methods, reason = "it asserts that it is on a worker")]
    pub fn resolved(&self, caller: &Env) -> Self {
        crate::blocking::assert_off_relay();
        let mut program = self.clone();
        let exists = |line: &str| {
            line.contains(std::path::is_separator) && self.cwd.join(line).is_file()
                || which::which_in(line, caller.get("PATH"), &self.cwd).is_ok()
        };
        if let Some((line, words)) = program.unsplit.take().filter(|(it, _)| exists(it.expose())) {
            program.command = line.expose().to_owned();
            program.args.drain(..words);
        }
        program
    }

    /// The whole environment of the program, if `caller` starts it.
    pub fn variables<'a>(&'a self, caller: &'a Env) -> BTreeMap<&'a str, &'a str> {
        let mut variables = BTreeMap::from_iter(crate::os::DEFAULT_VARIABLES.iter().copied());
        variables.extend(self.inherited(caller));
        variables.extend(self.env.iter().map(|(name, value)| (name.as_str(), value.expose())));
        variables
    }

    fn inherited<'a>(&'a self, caller: &'a Env) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = caller.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(name, value)| self.inheritance.passes(name, value))
    }
}

impl Fingerprinter {
    pub fn new() -> Self {
        Self(digest::Context::new(&digest::SHA256))
    }

    pub fn field(&mut self, tag: u8, bytes: &[u8]) {
        self.0.update(&[tag]);
        self.0.update(&(bytes.len() as u64).to_le_bytes());
        self.0.update(bytes);
    }

    pub fn finish(self) -> Fingerprint {
        let digest = self.0.finish();
        Fingerprint(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}
