//! Starts servers so that none can be left behind.
//!
//! Each server leads its own process group, and has a guard: a small shell that holds a pipe from
//! the daemon and ends the group when the pipe closes. A normal stop and `kill -9` of the daemon
//! thus take the same path.

use std::fs::{File, TryLockError};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures::future::{Fuse, FusedFuture, FutureExt};
use swb_protocol::{ErrorKind, Places, Result, SERVER_MARK};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::OnceCell;
use tokio_util::task::AbortOnDropHandle;

use crate::blocking;
use crate::config::{Env, Launch, Program, Target};
use crate::logs::ServerLog;

const GUARD: &str = include_str!("guard.sh");
const LONGEST_STOP: Duration = Duration::from_secs(6);
/// A longer line on stderr is logged in pieces.
const STDERR_PIECE: u64 = 64 * 1024;

pub type Spawned = (Process, ChildStdin, ChildStdout);

pub struct Spawner {
    own_binary: PathBuf,
    socket: PathBuf,
    started: AtomicU64,
    /// Each guard inherits this file, so its lock lasts until the last server is gone.
    servers_lock: File,
    orphans_gone: OnceCell<()>,
}

pub struct Process {
    pid: u32,
    child: Child,
    guard: Child,
    stderr: Fuse<AbortOnDropHandle<()>>,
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
    #[allow(clippy::disallowed_methods, reason = "it runs before the relay starts")]
    pub fn new(places: &Places) -> std::io::Result<Self> {
        let lock = places.lock.with_extension("servers.lock");
        Ok(Self {
            own_binary: std::env::current_exe()?,
            socket: places.socket.clone(),
            started: AtomicU64::new(0),
            servers_lock: File::options().append(true).create(true).open(lock)?,
            orphans_gone: OnceCell::new(),
        })
    }

    /// Waits for the guards of a daemon that was killed, whose servers may still hold their ports.
    pub async fn wait_for_orphans(&self) {
        let locked = async {
            while let Err(TryLockError::WouldBlock) = self.servers_lock.try_lock() {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
        };
        self.orphans_gone
            .get_or_init(|| tokio::time::timeout(LONGEST_STOP, locked).map(drop))
            .await;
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

    fn spawn_now(
        &self,
        server: &str,
        launch: &Launch,
        caller: &Env,
        server_log: &Arc<ServerLog>,
    ) -> Result<Spawned> {
        let mut command = match &launch.target {
            Target::Program(program) => {
                let program = &program.resolved(caller);
                let mut command = Command::new(locate(server, program, caller)?);
                command.args(program.args.iter().map(|arg| arg.expose())).current_dir(&program.cwd);
                command.env_clear().envs(program.variables(caller));
                command
            }
            _ => {
                let mut command = Command::new(&self.own_binary);
                command.arg("demo-server").env_clear();
                command
            }
        };
        self.start(&mut command, server_log).map_err(|error| {
            let program = command.as_std().get_program().display();
            let hint = match error.kind() {
                std::io::ErrorKind::NotFound => "Check the interpreter that its first line names.",
                _ => "Check that it is a program that this machine can run.",
            };
            let message = format!("server \"{server}\" cannot start {program}: {error}");
            ErrorKind::Unreachable.error(message).hint(hint)
        })
    }

    #[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
    fn start(
        &self,
        command: &mut Command,
        server_log: &Arc<ServerLog>,
    ) -> std::io::Result<Spawned> {
        let serial = self.started.fetch_add(1, Ordering::Relaxed);
        let mark = format!("{}.{serial}:{}", std::process::id(), self.socket.display());
        let guard = Command::new("/bin/sh")
            .args(["-c", "eval \"$GUARD\"", "swb-guard", &format!("{SERVER_MARK}={mark}")])
            .env_clear()
            .envs([("GUARD", GUARD), ("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(self.servers_lock.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        let mut child = command
            .env(SERVER_MARK, mark)
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()?;
        let (Some(pid), Some(stdin), Some(stdout), Some(stderr), Some(guard_input)) = (
            child.id(),
            child.stdin.take(),
            child.stdout.take(),
            child.stderr.take(),
            &guard.stdin,
        ) else {
            unreachable!("a process that was just spawned has its id and its pipes");
        };
        rustix::io::write(guard_input, format!("{pid}\n").as_bytes())?;
        server_log.record("swb", &format!("started, pid {pid}"));
        let stderr = AbortOnDropHandle::new(tokio::spawn(drain(stderr, Arc::clone(server_log))));
        Ok((Process { pid, child, guard, stderr: stderr.fuse() }, stdin, stdout))
    }
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// Waits for the server's own process, and says how it ended.
    pub async fn exited(&mut self) -> Exit {
        match self.child.wait().await.map(|status| (status.code(), status.signal())) {
            Ok((Some(code), _)) => Exit::Status(code),
            Ok((_, Some(signal))) => Exit::Signal(signal),
            _ => Exit::Unknown,
        }
    }

    /// Waits for the exit, and for the end of what the server wrote to stderr.
    pub async fn exited_and_drained(&mut self) {
        self.exited().await;
        if !self.stderr.is_terminated() {
            let _ = (&mut self.stderr).await;
        }
    }

    /// Lets the guard go, and waits until it has ended the server and its descendants. The caller
    /// has closed the server's stdin, which asks it to exit.
    pub async fn stop(mut self) {
        let reaped = self.child.wait().then(|_| std::future::pending());
        tokio::select! {
            _ = self.guard.wait() => {}
            () = reaped => {}
        }
        // It is gone by now, unless someone killed its guard.
        let _ = self.child.kill().await;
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
        if !command.contains('/') {
            let what = format!("the command {command:?} was not found on PATH: {path}");
            fault(what, "Install it, or give its full path as \"command\".")
        } else if Path::is_file(&file) {
            let what = format!("{} is not executable", file.display());
            fault(what, "Run chmod +x on it, or make its interpreter the \"command\".")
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
