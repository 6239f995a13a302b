//! Confines a server with bubblewrap. `docs/safety.md` says what that stops.
//!
//! bubblewrap itself gets none of the entry's variables or arguments. It runs this binary inside the
//! new namespaces, which hands the daemon a listener for its proxy and then becomes the server.

#![allow(clippy::disallowed_methods, reason = "a sandbox is laid out on a worker")]

mod fetch;
mod mounts;
mod proxy;
mod runtime;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use swb_protocol::{ErrorKind, Places, Result};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use self::fetch::Fetch;
use self::mounts::Mounts;
use self::proxy::Proxy;
use crate::config::files::disk::hashed_file_name;
use crate::config::{Env, Program, Sandbox};
use crate::logs::ServerLog;
use crate::os::confine::{self, Handover, Inside};

const HOME: &str = "/run/home";
const CACHE: &str = "/run/cache";
/// A PATH could lead to a folder that a project, or a confined server, writes to.
const BUBBLEWRAP: [&str; 4] =
    ["/usr/bin/bwrap", "/bin/bwrap", "/usr/local/bin/bwrap", "/run/current-system/sw/bin/bwrap"];
const SYSTEM: [&str; 8] =
    ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/nix/store"];
const CA_VARIABLES: [&str; 5] = [
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "NODE_EXTRA_CA_CERTS",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
];
const PLAIN_VARIABLES: [&str; 8] =
    ["PATH", "LANG", "LANGUAGE", "LC_ALL", "TZ", "TERM", "USER", "PYENV_VERSION"];

/// One confined server, before it is started.
pub struct Confinement<'a> {
    pub places: &'a Places,
    pub server: &'a str,
    pub program: &'a Program,
    /// Where the program's command was found.
    pub file: PathBuf,
    pub policy: &'a Sandbox,
    pub caller: &'a Env,
    pub log: &'a Arc<ServerLog>,
}

/// A command, and what must be kept for as long as it runs.
pub struct Confined {
    pub command: Command,
    pub proxy: AbortOnDropHandle<()>,
}

impl Confinement<'_> {
    /// The download that `npx` or `uvx` has yet to make, and the file to create once it is made. It
    /// gets none of the entry's files or variables, and reaches only the package index.
    pub fn pending_fetch(&self) -> Result<Option<(Confined, PathBuf)>> {
        let Some(fetch) = self.fetch() else { return Ok(None) };
        let done = self.cache(&fetch).with_extension("fetched");
        if done.exists() && self.cache(&fetch).exists() {
            return Ok(None);
        }
        let mut mounts = self.base_mounts(Some(&fetch))?;
        mounts.private(Path::new(HOME));
        let inside = Inside {
            program: self.file.clone(),
            args: fetch.args.clone(),
            cwd: HOME.into(),
            env: self.variables(Some(&fetch)),
        };
        let proxy = Proxy { allowed: fetch.hosts, is_for_index: true, log: Arc::clone(self.log) };
        Ok(Some((self.confine(mounts, inside, proxy)?, done)))
    }

    pub fn server(&self) -> Result<Confined> {
        let Self { program, policy, caller, .. } = *self;
        let fetch = self.fetch();
        let mut mounts = self.base_mounts(fetch.as_ref())?;
        for path in &policy.allow_write {
            mounts.allow_write(path).map_err(|why| self.fault(&why))?;
        }
        mounts.bind_at(&self.own_folder("home")?, Path::new(HOME));
        for path in &policy.allow_read {
            mounts.allow_read(path).map_err(|why| self.fault(&why))?;
        }
        for path in runtime::own_program(program) {
            mounts.show_program(&path);
        }
        mounts.deny(&policy.deny_read, &policy.deny_write).map_err(|why| self.fault(&why))?;
        let cwd = mounts.enter(&program.cwd);

        let mut env = self.variables(fetch.as_ref());
        env.extend(fetch.iter().map(|fetch| (fetch.offline_variable.into(), "true".into())));
        let is_asked_for =
            |name: &str| program.env.contains_key(name) || program.inheritance.names(name);
        let asked_for =
            program.variables(caller).into_iter().filter(|(name, _)| is_asked_for(name));
        env.extend(asked_for.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let args = program.args.iter().map(|arg| arg.expose().to_owned()).collect();
        let proxy = Proxy {
            allowed: policy.domains.clone(),
            is_for_index: false,
            log: Arc::clone(self.log),
        };
        self.confine(mounts, Inside { program: self.file.clone(), args, cwd, env }, proxy)
    }

    fn fetch(&self) -> Option<Fetch> {
        Fetch::of(self.program, &self.program.variables(self.caller))
    }

    /// The system, the runtime and the package cache, with our own places hidden.
    fn base_mounts(&self, fetch: Option<&Fetch>) -> Result<Mounts> {
        let variables = self.program.variables(self.caller);
        let Places { config, env_file, data, lock, socket, .. } = self.places;
        let ours = [config, lock, socket].into_iter().filter_map(|file| file.parent());
        let bus = self
            .caller
            .get("DBUS_SESSION_BUS_ADDRESS")
            .and_then(|it| it.split("path=").nth(1)?.split([',', ';']).next());
        let session = bus.into_iter().chain(self.caller.get("XDG_RUNTIME_DIR").map(String::as_str));
        let session = session.chain(["/run/user", "/run/dbus"]).map(Path::new);
        let hidden = ours.chain([config, env_file, data].map(PathBuf::as_path)).chain(session);
        let mut mounts =
            Mounts::new(&self.policy.allow_write, hidden).map_err(|why| self.fault(&why))?;

        let certificates =
            CA_VARIABLES.iter().filter_map(|name| variables.get(name)).map(PathBuf::from);
        let runtime = runtime::of(&self.file, &variables, |file| mounts.is_trusted(file));
        for path in SYSTEM.iter().map(PathBuf::from).chain(certificates).chain(runtime) {
            mounts.show(&path);
        }
        match fetch {
            Some(fetch) => mounts.bind_at(&self.create(self.cache(fetch))?, Path::new(CACHE)),
            None => mounts.bind_at(&self.own_folder("cache")?, Path::new(CACHE)),
        }
        Ok(mounts)
    }

    fn variables(&self, fetch: Option<&Fetch>) -> BTreeMap<String, String> {
        let mut env = self.program.variables(self.caller);
        let home = env.get("HOME").map(Path::new).unwrap_or(Path::new("/"));
        let pythons = home.join(runtime::UV_PYTHONS).to_string_lossy().into_owned();
        env.retain(|name, _| PLAIN_VARIABLES.contains(name) || CA_VARIABLES.contains(name));
        let proxy = format!("http://{}", confine::PROXY_ADDRESS);
        env.extend(
            ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, &*proxy)),
        );
        env.extend([("HOME", HOME), ("XDG_CACHE_HOME", CACHE), ("npm_config_cache", CACHE)]);
        env.extend([
            ("NODE_USE_ENV_PROXY", "1"),
            ("npm_config_update_notifier", "false"),
            ("UV_PYTHON_INSTALL_DIR", &*pythons),
        ]);
        let own = env.into_iter().map(|(name, value)| (name.to_owned(), value.to_owned()));
        own.chain(fetch.and_then(|fetch| fetch.index.clone())).collect()
    }

    fn confine(&self, mounts: Mounts, inside: Inside, proxy: Proxy) -> Result<Confined> {
        let bubblewrap =
            BUBBLEWRAP.iter().find(|file| Path::new(file).exists()).ok_or_else(|| {
                self.fault("bubblewrap is not installed")
                    .hint("Install your distribution's package, as with: apt install bubblewrap")
            })?;
        let mut command = Command::new(bubblewrap);
        command.env_clear().current_dir("/");
        command
            .args(["--unshare-all", "--unshare-user", "--cap-drop", "ALL"])
            .args(mounts.into_arguments());
        let handover = Handover::prepare(&mut command, &inside)
            .map_err(|error| self.fault(&error.to_string()))?;
        Ok(Confined { command, proxy: AbortOnDropHandle::new(tokio::spawn(proxy.serve(handover))) })
    }

    /// Each download has a cache of its own, so no code of an earlier one runs while the index is open.
    fn cache(&self, fetch: &Fetch) -> PathBuf {
        self.folder().join(format!("cache-{}", &hashed_file_name(&fetch.args.join("\0"))[..12]))
    }

    fn own_folder(&self, name: &str) -> Result<PathBuf> {
        self.create(self.folder().join(name))
    }

    fn create(&self, folder: PathBuf) -> Result<PathBuf> {
        fs::create_dir_all(&folder)
            .map_err(|error| self.fault(&format!("cannot create {}: {error}", folder.display())))?;
        Ok(folder)
    }

    /// Namesakes in different projects share nothing.
    fn folder(&self) -> PathBuf {
        let name: String =
            self.server.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
        let hash = hashed_file_name(&format!("{}\0{}", self.server, self.program.cwd.display()));
        self.places.data.join("sandboxes").join(format!("{name}-{}", &hash[..12]))
    }

    fn fault(&self, why: &str) -> swb_protocol::Error {
        ErrorKind::Unreachable.error(format!(
            "server {:?} cannot be confined, so it is not started: {why}",
            self.server
        ))
    }
}
