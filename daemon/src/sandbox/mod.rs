//! Confines a server with bubblewrap. `docs/safety.md` says what that stops.
//!
//! bubblewrap itself gets none of the entry's variables or arguments. It runs this binary inside the
//! new namespaces, which hands the daemon a listener for its proxy and then becomes the server.

#![allow(clippy::disallowed_methods, reason = "a sandbox is laid out on a worker")]

mod company_proxy;
mod denials;
mod fetch;
pub mod homes;
mod mounts;
mod protected;
mod proxy;
mod runtime;
mod stand_ins;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use swb_protocol::{Error, ErrorKind, Places, Result};
use tokio::process::Command;
use tokio_util::task::AbortOnDropHandle;

use self::company_proxy::CompanyProxy;
pub use self::denials::Denials;
use self::fetch::Fetch;
use self::mounts::Mounts;
use self::protected::Protected;
use self::proxy::Proxy;
use self::stand_ins::StandIn;
pub use self::stand_ins::remove_leftovers;
use crate::config::files::disk::hashed_file_name;
use crate::config::{Env, Program, Sandbox, git};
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
    pub denials: Option<Arc<Denials>>,
}

impl Confinement<'_> {
    /// The download that `npx` or `uvx` has yet to make, and the file to create once it is made. It
    /// gets none of the entry's files or variables, and reaches only the package index.
    pub fn pending_fetch(&self) -> Result<Option<(Confined, PathBuf)>> {
        let Some(fetch) = self.fetch() else { return Ok(None) };
        let cache = self.cache(&fetch)?;
        let done = cache.with_extension("fetched");
        if done.exists() && cache.exists() {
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
        let proxy = Proxy {
            allowed: fetch.hosts,
            is_for_index: true,
            company: CompanyProxy::of(self.caller),
            log: Arc::clone(self.log),
        };
        Ok(Some((self.confine(mounts, inside, proxy)?, done)))
    }

    pub fn server(&self) -> Result<Confined> {
        let Self { program, policy, caller, .. } = *self;
        let fetch = self.fetch();
        let mut mounts = self.base_mounts(fetch.as_ref())?;
        for path in &self.writable() {
            mounts.allow_write(path).map_err(|why| self.fault(&why))?;
        }
        mounts.bind_at(&self.own_folder("home")?, Path::new(HOME));
        for path in &policy.allow_read {
            mounts.allow_read(path).map_err(|why| self.fault(&why))?;
        }
        for path in runtime::own_program(program) {
            mounts.show_program(&path);
        }
        let denials = Some(Arc::new(self.deny(&mut mounts)?));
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
            company: CompanyProxy::of(caller),
            log: Arc::clone(self.log),
        };
        let inside = Inside { program: self.file.clone(), args, cwd, env };
        Ok(Confined { denials, ..self.confine(mounts, inside, proxy)? })
    }

    /// What the policy allows, and the repository of each worktree in it, which a commit writes to.
    fn writable(&self) -> Vec<PathBuf> {
        let Sandbox { allow_write, deny_read, deny_write, .. } = self.policy;
        let markers = allow_write.iter().map(|folder| folder.join(".git"));
        let is_denied =
            |marker: &PathBuf| deny_read.iter().chain(deny_write).any(|it| marker.starts_with(it));
        let repositories =
            markers.filter(|it| !is_denied(it)).filter_map(|it| git::shared_git_folder(&it));
        allow_write.iter().cloned().chain(repositories).collect()
    }

    /// Applies the policy's denials, and protects what would run outside the sandbox.
    fn deny(&self, mounts: &mut Mounts) -> Result<Denials> {
        let Sandbox { deny_read, deny_write, .. } = self.policy;
        let mut denials = Denials::of([&deny_read[..], deny_write].concat());
        mounts.deny(deny_read, deny_write).map_err(|why| self.fault(&why))?;
        let mut protected = Protected::default();
        for root in self.writable().iter().filter_map(|it| it.canonicalize().ok()) {
            protected.search(&root);
        }
        for path in protected.reserved.iter().filter(|path| mounts.is_open(path)) {
            match StandIn::at(path, self.places) {
                Ok(stand_in) => denials.stand_ins.extend(stand_in),
                // Where we cannot write, neither can the server.
                Err(error) if error.kind() == io::ErrorKind::ReadOnlyFilesystem => {}
                Err(error) => {
                    return Err(self.fault(&format!("cannot reserve {}: {error}", path.display())));
                }
            }
        }
        let named: Vec<_> =
            self.policy.allow_write.iter().filter_map(|it| it.canonicalize().ok()).collect();
        protected.reserved.retain(|path| mounts.is_open(path) && path.exists());
        for path in protected.paths.iter().filter(|path| !named.contains(path)) {
            if mounts.is_open(path) {
                mounts.protect(path);
                denials.add(path.clone());
            }
        }
        protected.forbidden.retain(|path| mounts.is_open(path));
        denials.protected = protected;
        Ok(denials)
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
        let mut mounts = Mounts::new(&self.writable(), hidden).map_err(|why| self.fault(&why))?;

        let certificates =
            CA_VARIABLES.iter().filter_map(|name| variables.get(name)).map(PathBuf::from);
        let runtime = runtime::of(&self.file, &variables, |file| mounts.is_trusted(file));
        for path in SYSTEM.iter().map(PathBuf::from).chain(certificates).chain(runtime) {
            mounts.show(&path);
        }
        match fetch {
            Some(fetch) => mounts.bind_at(&self.create(self.cache(fetch)?)?, Path::new(CACHE)),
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
        Ok(Confined {
            command,
            proxy: AbortOnDropHandle::new(tokio::spawn(proxy.serve(handover))),
            denials: None,
        })
    }

    /// Each download has a cache of its own, so no code of an earlier one runs while the index is open.
    fn cache(&self, fetch: &Fetch) -> Result<PathBuf> {
        Ok(self
            .folder()?
            .join(format!("cache-{}", &hashed_file_name(&fetch.args.join("\0"))[..12])))
    }

    fn own_folder(&self, name: &str) -> Result<PathBuf> {
        self.create(self.folder()?.join(name))
    }

    fn create(&self, folder: PathBuf) -> Result<PathBuf> {
        fs::create_dir_all(&folder)
            .map_err(|error| self.fault(&format!("cannot create {}: {error}", folder.display())))?;
        Ok(folder)
    }

    fn folder(&self) -> Result<PathBuf> {
        homes::claim(self.places, self.server, self.program, &self.policy.declared_in)
            .map_err(|error| self.fault(&format!("cannot create its home: {error}")))
    }

    fn fault(&self, why: &str) -> Error {
        ErrorKind::Unreachable.error(format!(
            "server {:?} cannot be confined, so it is not started: {why}",
            self.server
        ))
    }
}

/// Adds the remedy to the error of a start that AppArmor seems to have stopped.
pub fn with_remedy(error: Error) -> Error {
    let signs = ["bwrap: setting up uid map", "bwrap: loopback: Failed RTM_NEW"];
    if !signs.iter().any(|sign| error.message.contains(sign)) {
        return error;
    }
    error.hint(
        "On Ubuntu 24.04, AppArmor stops bubblewrap until its profile is installed:\n  \
         sudo apt install apparmor-profiles\n  \
         sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n  \
         sudo systemctl reload apparmor",
    )
}
