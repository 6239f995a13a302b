//! Processes that cannot outlive the daemon.
//!
//! Each leads its own process group, and has a guard: a small shell that holds a pipe from the
//! daemon and ends the group when the pipe closes. A normal stop and `kill -9` of the daemon thus
//! take the same path.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use futures::FutureExt;
use rustix::fs::Mode;
use swb_protocol::{Places, SERVER_MARK};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};

const GUARD: &str = include_str!("guard.sh");

pub struct ProcessTrees {
    /// Each guard inherits this file, so its lock lasts until the last server is gone.
    lock: File,
}

/// A process and its descendants.
pub struct ProcessTree {
    pub pid: u32,
    child: Child,
    guard: Child,
}

impl ProcessTrees {
    pub fn new(places: &Places) -> io::Result<Self> {
        let lock = places.lock.with_extension("servers.lock");
        Ok(Self { lock: File::options().append(true).create(true).open(lock)? })
    }

    /// Waits for the guards of a daemon that was killed.
    pub async fn wait_for_orphans(&self) {
        while let Err(TryLockError::WouldBlock) = self.lock.try_lock() {
            tokio::time::sleep(Duration::from_millis(25)).await;
        }
    }

    /// Starts `command`, whose stdio is piped and whose [`SERVER_MARK`] is `mark`.
    pub fn spawn(&self, mut command: Command, mark: &str) -> io::Result<ProcessTree> {
        let guard = Command::new("/bin/sh")
            .args(["-c", "eval \"$GUARD\"", "swb-guard", &format!("{SERVER_MARK}={mark}")])
            .env_clear()
            .envs([("GUARD", GUARD), ("PATH", "/usr/bin:/bin:/run/current-system/sw/bin")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(self.lock.try_clone()?)
            .stderr(Stdio::null())
            .spawn()?;
        let child = command.process_group(0).spawn()?;
        let (pid, guard_input) =
            child.id().zip(guard.stdin.as_ref()).expect("both have just started");
        rustix::io::write(guard_input, format!("{pid}\n").as_bytes())?;
        Ok(ProcessTree { pid, child, guard })
    }
}

impl ProcessTree {
    pub fn take_stdio(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.child.stdin.take()?, self.child.stdout.take()?, self.child.stderr.take()?))
    }

    /// Waits for the first process alone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.child.wait().await
    }

    /// Gives the first process a second to exit, and then ends them all.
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

/// Gives the program a umask of its own.
#[allow(unsafe_code)]
pub fn set_umask(command: &mut Command, umask: u32) {
    // The hook rules out the fast way to spawn, so it is left off where it would change nothing.
    if swb_protocol::umask() == Some(umask) {
        return;
    }
    let mask = Mode::from_raw_mode((umask & 0o777) as _);
    // SAFETY: umask is one system call, which takes no lock and allocates nothing.
    unsafe {
        command.pre_exec(move || {
            rustix::process::umask(mask);
            Ok(())
        });
    }
}

/// The signal that ended a process, if one did.
pub fn exit_signal(status: ExitStatus) -> Option<i32> {
    status.signal()
}
