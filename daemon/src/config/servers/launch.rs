//! A server entry with one caller's values filled in: all that is needed to start it.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::environment;
use super::fingerprint::{Fingerprint, Fingerprinter};
use super::inheritance::Inheritance;
use super::oauth::OAuth;
use super::sandbox::Sandbox;
use crate::config::files::credentials;
use crate::config::{Caller, Env};
use crate::net::Tls;
use crate::secret::Secret;

#[derive(Clone, Debug, PartialEq)]
pub struct Launch {
    pub target: Target,
    /// The MCP revision that the entry insists on.
    pub protocol: Option<String>,
    /// The state of the files in the entry's `watch`.
    watched: Option<Fingerprint>,
    /// The caller's variables that reach the program and are not incidental.
    inherited: Vec<(String, Secret)>,
    pub umask: Option<u32>,
    /// Callers share an instance only if this is equal. It covers all of the above.
    pub identity: Fingerprint,
    /// Covers only what the entry itself says, and not the folder that it takes from a host.
    pub declared: Fingerprint,
    /// The key of what is stored about the server, so it must not vary between releases. It leaves
    /// out the umask, and the variables that every server gets unless they pick an account.
    pub fingerprint: Fingerprint,
    /// Tells apart the callers who may be different accounts, and the projects that each declare a
    /// server of this name. `None` if nothing does.
    pub account: Option<Fingerprint>,
    /// Values to blank out of whatever the server prints: those that came from variables, and
    /// the credentials in the entry.
    pub secrets: Vec<Secret>,
}

#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "most servers are programs")]
pub enum Target {
    Program(Program),
    Remote(Remote),
    /// The built-in server, which is this binary run as `swb demo-server`.
    Demo,
}

#[derive(Clone, Debug, PartialEq)]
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
    /// Whether `cwd` comes from `${hostFolder}`.
    pub takes_callers_folder: bool,
    pub sandbox: Option<Sandbox>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// A valid http or https URL. Its query and user part may hold credentials.
    pub url: Secret,
    /// The name of the entry whose login it uses.
    pub login: String,
    /// Valid as HTTP headers.
    pub headers: Vec<(String, Secret)>,
    /// It prints more of them.
    pub headers_command: Option<Box<Program>>,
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

impl Launch {
    pub fn new(
        target: Target,
        protocol: Option<String>,
        watched: Option<Fingerprint>,
        secrets: Vec<Secret>,
    ) -> Self {
        let hash = |target: &Target| {
            let mut hash = Fingerprinter::new();
            target.add_to(&mut hash, protocol.as_deref());
            let Some(watched) = watched else { return hash.finish() };
            let mut both = Fingerprinter::new();
            both.field(b'f', &hash.finish().0);
            both.field(b'w', &watched.0);
            both.finish()
        };
        let fingerprint = hash(&target);
        let declared = match &target {
            Target::Program(program) if program.takes_callers_folder => {
                hash(&Target::Program(Program { cwd: PathBuf::new(), ..program.clone() }))
            }
            _ => fingerprint,
        };
        Self {
            target,
            protocol,
            watched,
            inherited: Vec::new(),
            umask: None,
            identity: fingerprint,
            declared,
            fingerprint,
            account: None,
            secrets,
        }
    }

    /// Notes the project whose entry this is, and the caller's `variables` that were filled in.
    pub fn with_account(mut self, project: Option<&Path>, variables: &[(String, Secret)]) -> Self {
        let project = project.map(|it| it.to_string_lossy());
        let variables = variables.iter().map(|(name, value)| (name.as_str(), value.expose()));
        self.account = self.account_with(project.iter().map(|it| ("", &**it)).chain(variables));
        self
    }

    fn account_with<'a>(
        &self,
        variables: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Option<Fingerprint> {
        variables.fold(self.account, |account, (name, value)| {
            let mut hash = Fingerprinter::new();
            hash.field(b'a', account.as_ref().map_or(&[], |it| &it.0));
            hash.variable(name, value);
            Some(hash.finish())
        })
    }

    /// This launch, with what its program inherits from `caller`.
    pub fn inheriting(self: &Arc<Self>, caller: &Caller) -> Arc<Self> {
        let Some(program) = self.target.program() else { return Arc::clone(self) };
        let inherited: Vec<_> = (caller.env.iter())
            .filter(|(name, value)| {
                program.inheritance.splits(name, value)
                    && !program.env.contains_key(*name)
                    && !environment::is_default_data_folder(name, &caller.env)
            })
            .collect();
        let mut identity = Fingerprinter::new();
        let mut stored = Fingerprinter::new();
        let mut picks_account = false;
        identity.field(b'f', &self.fingerprint.0);
        identity.field(b'm', &caller.umask.unwrap_or(u32::MAX).to_le_bytes());
        stored.field(b'f', &self.fingerprint.0);
        for (name, value) in &inherited {
            identity.variable(name, value);
            if environment::is_selector(name) || !environment::is_base(name, value) {
                stored.variable(name, value);
                picks_account = true;
            }
        }
        let variables = inherited.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let of_account = variables.filter(|(name, value)| environment::picks_account(name, value));
        Arc::new(Self {
            account: self.account_with(of_account),
            inherited: inherited
                .iter()
                .map(|(name, it)| ((*name).clone(), it.as_str().into()))
                .collect(),
            umask: caller.umask,
            identity: identity.finish(),
            fingerprint: if picks_account { stored.finish() } else { self.fingerprint },
            ..Self::clone(self)
        })
    }

    /// Whether both launches inherit a variable that picks an account, with different values.
    pub fn has_other_account_than(&self, other: &Self) -> bool {
        self.inherited.iter().any(|(name, value)| {
            environment::picks_account(name, value.expose())
                && other.inherited.iter().any(|theirs| theirs.0 == *name && theirs.1 != *value)
        })
    }

    /// What the caller has contributed: a folder, and the values of variables. It stays the same
    /// through most edits of the entry.
    pub fn circumstances(&self) -> Fingerprint {
        let mut hash = Fingerprinter::new();
        hash.field(b'd', self.folder().map_or(&[], |it| it.as_os_str().as_encoded_bytes()));
        self.secrets.iter().for_each(|value| hash.field(b's', value.expose().as_bytes()));
        self.inherited.iter().for_each(|(name, value)| hash.variable(name, value.expose()));
        hash.finish()
    }

    pub fn folder(&self) -> Option<&Path> {
        match &self.target {
            Target::Program(program) => Some(&program.cwd),
            _ => None,
        }
    }

    /// Adds all that can decide what the server lists.
    pub fn add_to(&self, hash: &mut Fingerprinter) {
        self.target.add_to(hash, self.protocol.as_deref());
        hash.field(b'w', self.watched.as_ref().map_or(&[], |watched| &watched.0));
        for (name, value) in &self.inherited {
            hash.variable(name, value.expose());
        }
    }

    /// `secrets`, and those that the server inherits if `caller` starts it. They are not known
    /// sooner, because callers with different model keys share a launch.
    pub fn secrets_with(&self, caller: &Env) -> Vec<Secret> {
        let mut secrets = self.secrets.clone();
        if let Some(program) = self.target.program() {
            for (name, value) in program.inherited(caller) {
                let found = program.inheritance.secrets(name, value);
                secrets.extend(found.into_iter().map(Secret::from));
            }
        }
        secrets
    }
}

impl Target {
    /// What runs on this machine: the server, or the command that prints its headers.
    fn program(&self) -> Option<&Program> {
        match self {
            Self::Program(program) => Some(program),
            Self::Remote(remote) => remote.headers_command.as_deref(),
            Self::Demo => None,
        }
    }

    /// Whether both run one command line or reach one address, whatever else differs, such as the
    /// folder of the program or a key among its arguments.
    pub fn is_same_server(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Program(a), Self::Program(b)) => {
                let name = |it: &Program| Path::new(&it.command).file_name().map(OsStr::to_owned);
                name(a) == name(b) && a.arguments_without_keys() == b.arguments_without_keys()
            }
            (Self::Remote(a), Self::Remote(b)) => {
                without_keys("", a.url.expose()) == without_keys("", b.url.expose())
            }
            (Self::Demo, Self::Demo) => true,
            _ => false,
        }
    }

    fn add_to(&self, hash: &mut Fingerprinter, protocol: Option<&str>) {
        let mut field = |tag: u8, bytes: &[u8]| hash.field(tag, bytes);
        field(b'p', protocol.unwrap_or_default().as_bytes());
        match self {
            Self::Program(Program { command, args, env, inheritance, cwd, sandbox, .. }) => {
                if let Some(Sandbox {
                    allow_read,
                    allow_write,
                    deny_read,
                    deny_write,
                    domains,
                    ..
                }) = sandbox
                {
                    field(b's', domains.join(" ").as_bytes());
                    for (tag, paths) in
                        b"1234".iter().zip([allow_read, allow_write, deny_read, deny_write])
                    {
                        paths
                            .iter()
                            .for_each(|path| field(*tag, path.as_os_str().as_encoded_bytes()));
                    }
                }
                field(b'c', command.as_bytes());
                field(b'd', cwd.as_os_str().as_encoded_bytes());
                for arg in args {
                    field(b'a', arg.expose().as_bytes());
                }
                for word in inheritance.words() {
                    field(b'i', word.as_bytes());
                }
                for (name, value) in env {
                    field(b'n', name.as_bytes());
                    field(b'v', value.expose().as_bytes());
                }
            }
            Self::Remote(Remote {
                url,
                login,
                headers,
                headers_command,
                transport,
                oauth,
                tls,
            }) => {
                field(b'u', url.expose().as_bytes());
                if oauth.is_some() {
                    field(b'l', login.as_bytes());
                }
                for (tag, pem) in [(b'r', &tls.authorities), (b'k', &tls.identity)] {
                    if let Some(pem) = pem {
                        field(tag, pem.expose().as_bytes());
                    }
                }
                for (name, value) in
                    oauth.as_ref().map_or(vec![("off", "")], |oauth| oauth.fields())
                {
                    field(b'o', name.as_bytes());
                    field(b'v', value.as_bytes());
                }
                match transport {
                    Some(RemoteTransport::StreamableHttp) => field(b't', b"http"),
                    Some(RemoteTransport::Sse) => field(b't', b"sse"),
                    None => {}
                }
                for (name, value) in headers {
                    field(b'n', name.as_bytes());
                    field(b'v', value.expose().as_bytes());
                }
                if let Some(program) = headers_command {
                    Self::Program(Program::clone(program)).add_to(hash, None);
                }
            }
            Self::Demo => field(b'b', b"demo"),
        }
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

    pub fn arguments_without_keys(&self) -> Vec<String> {
        let words = || self.args.iter().map(Secret::expose);
        [""].into_iter()
            .chain(words())
            .zip(words())
            .map(|(previous, it)| without_keys(previous, it))
            .collect()
    }

    fn inherited<'a>(&'a self, caller: &'a Env) -> impl Iterator<Item = (&'a str, &'a str)> {
        let all = caller.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        all.filter(|(name, value)| self.inheritance.passes(name, value))
    }
}

fn without_keys(previous: &str, word: &str) -> String {
    let keys = credentials::in_argument(previous, word).into_iter();
    keys.fold(word.to_owned(), |word, key| word.replacen(key, "", 1))
}
