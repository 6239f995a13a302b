//! Processes that cannot outlive the daemon.
//!
//! Each is in a job object of its own, which its descendants join. The system ends a job when its
//! last handle closes, so that holds for a daemon that is killed too.

use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;
use std::{env, io};

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use swb_protocol::Places;
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::timeout;
use windows_sys::Win32::System::Threading::CREATE_NO_WINDOW;

const GRACE: Duration = Duration::from_secs(1);

pub struct ProcessTrees;

/// A process and its descendants.
pub struct ProcessTree {
    pub pid: u32,
    job: Box<dyn ChildWrapper>,
}

impl ProcessTrees {
    pub fn new(_places: &Places) -> io::Result<Self> {
        Ok(Self)
    }

    /// The servers of a daemon that was killed went with it.
    pub async fn wait_for_orphans(&self) {}

    /// Starts `command`, whose stdio is piped.
    pub fn spawn(&self, mut command: Command, _mark: &str) -> io::Result<ProcessTree> {
        // No program can open a socket without it, and a script's caller may have sent no variables.
        command.envs(env::var_os("SYSTEMROOT").map(|root| ("SYSTEMROOT", root)));
        let mut command = CommandWrap::from(command);
        let job = command
            .wrap(CreationFlags(CREATE_NO_WINDOW))
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()?;
        Ok(ProcessTree { pid: job.id().expect("it has just started"), job })
    }
}

impl ProcessTree {
    pub fn take_stdio(&mut self) -> Option<(ChildStdin, ChildStdout, ChildStderr)> {
        Some((self.job.stdin().take()?, self.job.stdout().take()?, self.job.stderr().take()?))
    }

    /// Waits for the first process alone.
    pub async fn wait(&mut self) -> io::Result<ExitStatus> {
        self.job.inner_mut().wait().await
    }

    /// Gives the first process a second to exit, and then ends them all.
    pub async fn stop(mut self) {
        let _ = timeout(GRACE, self.wait()).await;
        let _ = self.job.start_kill();
        let _ = timeout(GRACE, self.job.wait()).await;
    }
}

/// Windows has no umask.
pub fn set_umask(_command: &mut Command, _umask: u32) {}

/// Windows runs no shell scripts.
pub fn make_script_runnable(_path: &Path) -> bool {
    false
}

/// Windows ends no process by a signal.
pub fn exit_signal(_status: ExitStatus) -> Option<i32> {
    None
}
