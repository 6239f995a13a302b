//! Reaches the daemon's socket, and starts the daemon when nobody listens.
//!
//! No byte goes to a socket that another user holds: the handshake carries the environment.

use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use interprocess::local_socket::prelude::*;
use interprocess::local_socket::{GenericFilePath, Stream};
use swb_protocol::{Error, ErrorKind, Places, READY, Result};

use crate::os;

/// Someone may stop a new daemon before we connect to it, so starting is tried a few times.
const STARTS: usize = 3;
/// The kernel accepts connections for a suspended daemon too, so only an answer shows life. A live
/// one may first spend five seconds on a folder that does not answer.
pub(crate) const GREETING_TIMEOUT: Duration = Duration::from_secs(8);

/// This program's path, as it was at the first connection. Once an upgrade has replaced the file,
/// the system no longer names it.
#[cfg(feature = "cli")]
static THIS_PROGRAM: std::sync::LazyLock<Option<PathBuf>> =
    std::sync::LazyLock::new(|| env::current_exe().ok());

/// What to run when no daemon is listening.
pub(crate) enum AutoStart {
    Program(PathBuf),
    #[cfg(feature = "cli")]
    ThisProgram,
    #[cfg(feature = "cli")]
    Never,
}

/// Where one daemon listens, and how to start it.
pub(crate) struct Dialer {
    places: Places,
    /// The daemon's `SWB_HOME`, if it has one.
    home: Option<PathBuf>,
    auto_start: AutoStart,
}

impl Dialer {
    /// Without a `home`, the environment says where the daemon is.
    pub fn new(home: Option<PathBuf>, auto_start: AutoStart) -> Result<Self> {
        let from_env = || env::var_os("SWB_HOME").filter(|home| !home.is_empty()).map(Into::into);
        // The daemon leaves this folder, so a relative home would name another place.
        let home = home.or_else(from_env).map(std::path::absolute).transpose();
        let home = home.map_err(|error| {
            ErrorKind::Config.error(format!("cannot find the daemon's home folder: {error}"))
        })?;
        let places = match &home {
            Some(home) => Places::within(home),
            None => places()?,
        };
        #[cfg(feature = "cli")]
        std::sync::LazyLock::force(&THIS_PROGRAM);
        Ok(Self { places, home, auto_start })
    }

    /// Connects to the daemon, if one is running.
    pub fn find(&self) -> Result<Option<Stream>> {
        let socket = self.places.socket.as_path();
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
        match os::socket::is_own(&stream).map_err(failed)? {
            true => Ok(Some(stream)),
            false => Err(ErrorKind::NotPermitted
                .error(format!("another user's program is listening on {}", socket.display()))
                .hint("Point SWB_HOME at a folder of your own.")),
        }
    }

    pub fn can_start(&self) -> bool {
        #[cfg(feature = "cli")]
        if matches!(self.auto_start, AutoStart::Never) {
            return false;
        }
        true
    }

    /// Connects to the daemon, and starts one if there is none.
    pub fn find_or_start(&self) -> Result<Stream> {
        for _ in 0..STARTS {
            if let Some(stream) = self.find()? {
                return Ok(stream);
            }
            self.start()?;
        }
        self.find()?.ok_or_else(|| not_started("it stopped again at once"))
    }

    fn start(&self) -> Result<()> {
        match &self.auto_start {
            AutoStart::Program(program) => self.launch(program),
            #[cfg(feature = "cli")]
            AutoStart::ThisProgram => {
                // An upgrade may also move it, behind the link or the name that we were started by.
                let program = THIS_PROGRAM.clone().filter(|program| program.exists());
                self.launch(&program.unwrap_or_else(|| env::args_os().take(1).collect()))
            }
            #[cfg(feature = "cli")]
            AutoStart::Never => Err(not_running()),
        }
    }

    /// Runs `program` as the daemon, and returns once its socket accepts connections.
    fn launch(&self, program: &Path) -> Result<()> {
        let said = spawn_and_listen(program, self.home.as_deref())
            .map_err(|error| not_started(&format!("cannot run {}: {error}", program.display())))?;
        match said.trim() {
            READY => Ok(()),
            "" => Err(not_started("it exited without a word")),
            reason => Err(not_started(reason)),
        }
    }
}

pub(crate) fn places() -> Result<Places> {
    Places::from_env().map_err(|error| ErrorKind::Config.error(error.to_string()))
}

#[cfg(feature = "cli")]
pub(crate) fn not_running() -> Error {
    ErrorKind::Unreachable
        .error("the daemon is not running")
        .hint("It starts with any command that needs it, or with: swb daemon start")
}

pub(crate) fn keeps_hanging_up() -> Error {
    ErrorKind::Unreachable
        .error("the daemon keeps hanging up before it reads the request")
        .hint("Its log may say why. To find it, run: swb paths")
}

/// What to say of a daemon that has stayed silent for [`GREETING_TIMEOUT`].
pub(crate) fn not_answering(stream: &Stream) -> Error {
    let pid = os::socket::peer_pid(stream);
    let which = pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default();
    ErrorKind::Unreachable
        .error(format!("the daemon{which} did not answer in {} s", GREETING_TIMEOUT.as_secs()))
        .hint(os::advice_on_silence(pid))
}

fn spawn_and_listen(program: &Path, home: Option<&Path>) -> io::Result<String> {
    let mut command = Command::new(program);
    command.args(["daemon", "run", "--detach"]);
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    os::hide_window(&mut command);
    if let Some(home) = home {
        command.env("SWB_HOME", home);
    }
    let mut child = command.spawn()?;
    let mut stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
    let mut said = Vec::new();
    stdout.read_until(b'\n', &mut said)?;
    if said.trim_ascii() != READY.as_bytes() {
        stdout.read_to_end(&mut said)?;
    }
    // The child hands over to an orphan and exits, and must not stay a zombie.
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
