//! Reaches the daemon's socket, and starts the daemon when nobody listens.
//!
//! No byte goes to a socket that another user holds: the handshake carries the environment.

use std::io::{self, Read};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use interprocess::local_socket::prelude::*;
use interprocess::local_socket::{GenericFilePath, Stream};
use swb_protocol::{Error, ErrorKind, Places, READY, Result, is_own_user};

/// A daemon that was ready can be told to stop before we connect, but not time after time.
const STARTS: usize = 3;

pub(crate) fn places() -> Result<Places> {
    Places::from_env().map_err(|error| ErrorKind::Config.error(error.to_string()))
}

/// Connects to the daemon, if one is running.
pub(crate) fn find(socket: &Path) -> Result<Option<Stream>> {
    let failed = |error: io::Error| {
        ErrorKind::Unreachable
            .error(format!("cannot connect to {}: {error}", socket.display()))
            .hint("Check that its folder is yours, or point SWB_HOME at one that is.")
    };
    let stream = match socket.to_fs_name::<GenericFilePath>().and_then(Stream::connect) {
        Ok(stream) => stream,
        Err(error) if nobody_listens(&error) => return Ok(None),
        Err(error) => return Err(failed(error)),
    };
    match stream.peer_creds().map_err(failed)?.euid() {
        Some(uid) if is_own_user(uid) => Ok(Some(stream)),
        _ => Err(ErrorKind::NotPermitted
            .error(format!("another user's program is listening on {}", socket.display()))
            .hint("Point SWB_HOME at a folder of your own.")),
    }
}

/// Connects to the daemon. If there is none, `launch` is asked to start one.
pub(crate) fn find_or_start(socket: &Path, launch: fn() -> Result<()>) -> Result<Stream> {
    for _ in 0..STARTS {
        if let Some(stream) = find(socket)? {
            return Ok(stream);
        }
        launch()?;
    }
    find(socket)?.ok_or_else(|| not_started("it stopped again at once"))
}

/// Runs `program` as the daemon, and returns once its socket accepts connections.
pub(crate) fn launch(program: &Path) -> Result<()> {
    let said = spawn_and_listen(program)
        .map_err(|error| not_started(&format!("cannot run {}: {error}", program.display())))?;
    match said.trim() {
        READY => Ok(()),
        "" => Err(not_started("it exited without a word")),
        reason => Err(not_started(reason)),
    }
}

/// What to say if the daemon at the other end of `stream` stays silent for `patience`.
pub(crate) fn not_answering(stream: &Stream, patience: Duration) -> Error {
    let silent = |who: &str| {
        ErrorKind::Unreachable.error(format!("{who} did not answer in {} s", patience.as_secs()))
    };
    match stream.peer_creds().ok().and_then(|peer| peer.pid()) {
        Some(pid) => silent(&format!("the daemon (pid {pid})")).hint(format!(
            "If it is suspended, run: kill -CONT {pid}. To end it and its servers: kill -9 {pid}"
        )),
        None => silent("the daemon").hint("It may be suspended. Find it with: pgrep -l swb"),
    }
}

fn spawn_and_listen(program: &Path) -> io::Result<String> {
    let mut command = Command::new(program);
    command.args(["daemon", "run", "--detach"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    // The daemon leaves this folder, so a relative home would name another place.
    if let Some(home) = env::var_os("SWB_HOME").filter(|home| !home.is_empty()) {
        command.env("SWB_HOME", std::path::absolute(home)?);
    }
    let mut child = command.spawn()?;
    let mut said = Vec::new();
    child.stdout.take().expect("stdout is piped").read_to_end(&mut said)?;
    // A client that outlives the daemon would otherwise keep it as a zombie.
    thread::Builder::new().spawn(move || child.wait())?;
    Ok(String::from_utf8_lossy(&said).into_owned())
}

fn nobody_listens(error: &io::Error) -> bool {
    use io::ErrorKind::{ConnectionRefused, ConnectionReset, NotFound};
    matches!(error.kind(), NotFound | ConnectionRefused | ConnectionReset)
}

fn not_started(reason: &str) -> Error {
    ErrorKind::Unreachable
        .error(format!("the daemon did not start: {reason}"))
        .hint("To watch it start, run: swb daemon run")
}
