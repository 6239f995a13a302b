//! Finds and starts servers' programs, so that none can be left behind.

mod npx;
mod output;

use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf, is_separator};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::{Fuse, FusedFuture, FutureExt};
use swb_protocol::{ErrorKind, Places, Result, SERVER_MARK, swb_command};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

pub use self::output::Output;
use crate::blocking;
use crate::config::{Env, Launch, Program, Target};
use crate::logs::ServerLog;
use crate::os::{self, ProcessTree, ProcessTrees, exit_signal};
use crate::sandbox::{Confined, Confinement, Denials};

const LONGEST_STOP: Duration = Duration::from_secs(6);
/// A longer line on stderr is logged in pieces.
const STDERR_PIECE: u64 = 64 * 1024;

pub type Spawned = (Process, ChildStdin, ChildStdout);

pub struct Spawner {
    /// Where we were started from, and where `swb install` keeps a copy if that is a cache.
    own_binaries: [PathBuf; 2],
    places: Places,
    started: AtomicU64,
    trees: ProcessTrees,
    orphans_gone: OnceCell<()>,
}

pub struct Process {
    tree: ProcessTree,
    stderr: Fuse<AbortOnDropHandle<()>>,
    /// A confined server's way out.
    proxy: Option<AbortOnDropHandle<()>>,
    pub denials: Option<Arc<Denials>>,
}

/// How a server's process ended. It displays as a phrase that follows the server's name.
#[derive(Debug, thiserror::Error)]
pub enum Exit {
    #[error("exited (status {0})")]
    Status(i32),
    #[error("was killed (signal {0})")]
    Signal(i32),
    #[error("exited")]
    Unknown,
}

impl Spawner {
    pub fn new(places: &Places) -> std::io::Result<Self> {
        Ok(Self {
            own_binaries: [
                std::env::current_exe()?,
                places.data.join(format!("bin/swb{EXE_SUFFIX}")),
            ],
            places: places.clone(),
            started: AtomicU64::new(0),
            trees: ProcessTrees::new(places)?,
            orphans_gone: OnceCell::new(),
        })
    }

    /// Waits for the servers of a daemon that was killed, which may still hold their ports.
    pub async fn wait_for_orphans(&self) {
        let gone = || tokio::time::timeout(LONGEST_STOP, self.trees.wait_for_orphans()).map(drop);
        self.orphans_gone.get_or_init(gone).await;
    }

    /// Makes the download that a confined `npx` or `uvx` needs first, unless it has been made.
    #[allow(clippy::disallowed_methods, reason = "the file is written on a worker")]
    pub async fn fetch(
        self: Arc<Self>,
        server: String,
        launch: Arc<Launch>,
        caller: Arc<Env>,
        server_log: Arc<ServerLog>,
    ) -> Result<()> {
        if !matches!(&launch.target, Target::Program(Program { sandbox: Some(_), .. })) {
            return Ok(());
        }
        let subject = subject(&server, &launch);
        let name = server.clone();
        let log = Arc::clone(&server_log);
        let start = move || {
            let Target::Program(program) = &launch.target else { return Ok(None) };
            let program = &program.resolved(&caller);
            let Some(confinement) = self.confinement(&name, program, &caller, &log)? else {
                return Ok(None);
            };
            let Some((confined, done)) = confinement.pending_fetch()? else { return Ok(None) };
            log.record("swb", "downloading its package, confined");
            self.start_confined(&name, confined, &log).map(|spawned| Some((spawned, done)))
        };
        let Some(((mut process, stdin, mut stdout), done)) =
            blocking::run(subject.clone(), start).await??
        else {
            return Ok(());
        };
        drop(stdin);
        let _ = tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await;
        process.exited_and_drained().await;
        let exit = process.exited().await;
        process.stop().await;
        if !matches!(exit, Exit::Status(0)) {
            let message = format!("the download for server {server:?} {exit}{}", server_log.tail());
            return Err(ErrorKind::Unreachable
                .error(message)
                .hint(format!("See: {}", swb_command("logs", &[&server]))));
        }
        blocking::run(subject, || drop(std::fs::write(done, ""))).await
    }

    /// Starts a server, on a worker: finding and loading its program waits for the file system.
    pub async fn spawn(
        self: Arc<Self>,
        server: String,
        launch: Arc<Launch>,
        caller: Arc<Env>,
        server_log: Arc<ServerLog>,
    ) -> Result<Spawned> {
        let subject = subject(&server, &launch);
        blocking::run(subject, move || self.spawn_now(&server, &launch, &caller, &server_log))
            .await?
    }

    #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
    fn spawn_now(
        &self,
        server: &str,
        launch: &Launch,
        caller: &Env,
        server_log: &Arc<ServerLog>,
    ) -> Result<Spawned> {
        let command = match &launch.target {
            Target::Program(program) => {
                let program = &program.resolved(caller);
                if let Some(confinement) = self.confinement(server, program, caller, server_log)? {
                    let mut confined = confinement.server()?;
                    if let Some(umask) = launch.umask {
                        os::set_umask(&mut confined.command, umask);
                    }
                    return self.start_confined(server, confined, server_log);
                }
                let file = locate(server, program, caller)?;
                let mut command = npx::without_npm_parent(&file, program, caller, &self.places)
                    .unwrap_or_else(|| Command::new(file));
                if let Some(umask) = launch.umask {
                    os::set_umask(&mut command, umask);
                }
                command.args(program.args.iter().map(|arg| arg.expose())).current_dir(&program.cwd);
                command.env_clear().envs(program.variables(caller));
                command
            }
            _ => {
                let [first, copy] = &self.own_binaries;
                let mut command =
                    Command::new(if first.exists() || !copy.exists() { first } else { copy });
                command.arg("demo-server").env_clear();
                command
            }
        };
        let program = command.as_std().get_program().display().to_string();
        self.start(command, server_log).map_err(|error| {
            let hint = match error.kind() {
                std::io::ErrorKind::NotFound => "Check the interpreter that its first line names.",
                std::io::ErrorKind::InvalidInput => {
                    "No argument may hold a NUL, and none of a .cmd script's a line break."
                }
                _ => "Check that this machine can run it. A script may need its interpreter as the \"command\".",
            };
            let message = format!("server \"{server}\" cannot start {program}: {error}");
            ErrorKind::Unreachable.error(message).hint(hint)
        })
    }

    fn confinement<'a>(
        &'a self,
        server: &'a str,
        program: &'a Program,
        caller: &'a Env,
        log: &'a Arc<ServerLog>,
    ) -> Result<Option<Confinement<'a>>> {
        let Some(policy) = &program.sandbox else { return Ok(None) };
        if !cfg!(target_os = "linux") {
            let message = format!(
                "server {server:?} asks for a sandbox, which only Linux has, so it is not started"
            );
            return Err(ErrorKind::Config.error(message));
        }
        let file = locate(server, program, caller)?;
        Ok(Some(Confinement { places: &self.places, server, program, file, policy, caller, log }))
    }

    fn start_confined(
        &self,
        server: &str,
        Confined { command, proxy, denials }: Confined,
        log: &Arc<ServerLog>,
    ) -> Result<Spawned> {
        let mut spawned = self.start(command, log).map_err(|error| {
            ErrorKind::Unreachable
                .error(format!("server {server:?} cannot start bubblewrap: {error}"))
        })?;
        spawned.0.proxy = Some(proxy);
        spawned.0.denials = denials;
        Ok(spawned)
    }

    fn start_tree(&self, mut command: Command) -> std::io::Result<ProcessTree> {
        let serial = self.started.fetch_add(1, Ordering::Relaxed);
        let mark = format!("{}.{serial}:{}", std::process::id(), self.places.socket.display());
        command.env(SERVER_MARK, &mark);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        self.trees.spawn(command, &mark)
    }

    fn start(&self, command: Command, server_log: &Arc<ServerLog>) -> std::io::Result<Spawned> {
        let mut tree = self.start_tree(command)?;
        let (stdin, stdout, stderr) = tree.take_stdio().expect("all three are piped");
        server_log.record("swb", &format!("started, pid {}", tree.pid));
        let stderr = AbortOnDropHandle::new(tokio::spawn(drain(stderr, Arc::clone(server_log))));
        Ok((Process { tree, stderr: stderr.fuse(), proxy: None, denials: None }, stdin, stdout))
    }
}

impl Exit {
    async fn of(tree: &mut ProcessTree) -> Self {
        match tree.wait().await.map(|status| (status.code(), exit_signal(status))) {
            Ok((Some(code), _)) => Self::Status(code),
            Ok((_, Some(signal))) => Self::Signal(signal),
            _ => Self::Unknown,
        }
    }
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.tree.pid
    }

    /// Waits for the server's own process, and says how it ended.
    pub async fn exited(&mut self) -> Exit {
        Exit::of(&mut self.tree).await
    }

    /// Waits for the exit, and for the end of what the server wrote to stderr.
    pub async fn exited_and_drained(&mut self) {
        self.exited().await;
        if !self.stderr.is_terminated() {
            let _ = (&mut self.stderr).await;
        }
    }

    /// Ends the server and its descendants. The caller has closed the server's stdin, which asks it
    /// to exit.
    pub async fn stop(self) {
        self.tree.stop().await;
        if let Some(denials) = self.denials {
            // Dropping them removes the stand-ins.
            let _ = blocking::run(Denials::SUBJECT, move || denials.remove_forbidden()).await;
        }
    }
}

/// What a job waits on when it looks at a server's folder or program.
pub fn subject(server: &str, launch: &Launch) -> String {
    match &launch.target {
        Target::Program(program) => {
            format!("the program of server {server:?}, or its folder {},", program.cwd.display())
        }
        _ => format!("the program of server {server:?}"),
    }
}

/// Finds a server's program as a shell in its folder would.
#[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
pub fn locate(server: &str, program: &Program, caller: &Env) -> Result<PathBuf> {
    let Program { command, cwd, .. } = &program.resolved(caller);
    let fault = |what: String, hint: &str| {
        ErrorKind::Unreachable.error(format!("server \"{server}\" cannot start: {what}")).hint(hint)
    };
    if !cwd.is_dir() {
        let what = format!("its folder {} does not exist", cwd.display());
        return Err(fault(what, "Create the folder, or correct \"cwd\"."));
    }
    let path = program.variables(caller)["PATH"];
    which::which_in(command, Some(path), cwd).map_err(|_| {
        let file = cwd.join(command);
        if !command.contains(is_separator) {
            let what = format!("the command {command:?} was not found on PATH: {path}");
            fault(what, "Install it, or give its full path as \"command\".")
        } else if Path::is_file(&file) {
            let what = format!("{} is not executable", file.display());
            fault(what, "Make its interpreter the \"command\", or on Unix run chmod +x on it.")
        } else {
            let what = format!("the command {} was not found", file.display());
            fault(what, "Correct \"command\". A relative path starts at the config file's folder.")
        }
    })
}

/// A server whose stderr is not read freezes once the pipe is full.
async fn drain(stderr: ChildStderr, server_log: Arc<ServerLog>) {
    let mut stderr = BufReader::with_capacity(4096, stderr);
    let mut line = Vec::new();
    while let Ok(1..) = (&mut stderr).take(STDERR_PIECE).read_until(b'\n', &mut line).await {
        server_log.record("stderr", &String::from_utf8_lossy(&line));
        blocking::share(line.len()).await;
        line.clear();
    }
}
