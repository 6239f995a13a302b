//! Runs a short command of an entry to its end, for what it prints.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{ErrorKind, Result};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::timeout;

use super::{Exit, LONGEST_STOP, Spawner, locate};
use crate::blocking;
use crate::config::{Env, Program};

/// Long enough for a password manager to ask for a fingerprint.
const TIME_LIMIT: Duration = Duration::from_secs(30);
const MOST_BYTES: u64 = 64 * 1024;

pub struct Output {
    pub exit: Exit,
    pub stdout: String,
    pub stderr: String,
}

impl Spawner {
    /// An error's message follows the command's name.
    pub async fn output(
        self: &Arc<Self>,
        server: &str,
        program: &Program,
        caller: &Arc<Env>,
    ) -> Result<Output> {
        let subject = format!("a command of server {server:?}");
        let (spawner, caller) = (Arc::clone(self), Arc::clone(caller));
        let (server, program) = (server.to_owned(), program.clone());
        let start = move || {
            let program = program.resolved(&caller);
            let mut command =
                Command::new(locate(&server, &program, &caller).map_err(|error| {
                    let why = error.message.replacen(&format!("server \"{server}\" "), "", 1);
                    ErrorKind::Unreachable.error(why)
                })?);
            command.args(program.args.iter().map(|arg| arg.expose())).current_dir(&program.cwd);
            command.env_clear().envs(program.variables(&caller));
            let failed = |error| ErrorKind::Unreachable.error(format!("cannot start: {error}"));
            spawner.start_tree(command).map_err(failed)
        };
        let mut tree = blocking::run(subject, start).await??;
        let (_, stdout, stderr) = tree.take_stdio().expect("all three are piped");
        // Stopping the tree closes the pipes that a child which it left behind still holds.
        let ending = async {
            let exit = timeout(TIME_LIMIT, Exit::of(&mut tree)).await;
            tree.stop().await;
            exit
        };
        let (exit, stdout, stderr) = tokio::join!(ending, text_from(stdout), text_from(stderr));
        let late = |_| ErrorKind::Unreachable.error(format!("did not end within {TIME_LIMIT:?}"));
        Ok(Output { exit: exit.map_err(late)?, stdout, stderr })
    }
}

async fn text_from(pipe: impl AsyncRead + Unpin) -> String {
    let mut bytes = Vec::new();
    let _ = timeout(TIME_LIMIT + LONGEST_STOP, pipe.take(MOST_BYTES).read_to_end(&mut bytes)).await;
    String::from_utf8_lossy(&bytes).into_owned()
}
