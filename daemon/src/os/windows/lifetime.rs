//! The daemon's own process: detaching, and the events that stop it.

#![allow(unsafe_code)]

use std::os::windows::process::CommandExt;
use std::process::{self, Command, Stdio};
use std::{env, io, ptr};

use futures::Stream;
use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Threading::{CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW};

/// Tells the second process of [`detach`] that it is the daemon.
const DETACHED: &str = "SWB_DETACHED";
/// Handles are multiples of four, and the lowest free one is given out first.
const HIGHEST_INHERITED_HANDLE: usize = 4 * 1024;

/// Drops all that we inherited from the client that started us, apart from stdout and the
/// variables, by carrying on in a second process. That one has no parent for `taskkill /T` to reach
/// it through, and a hidden console of its own.
pub fn detach() -> io::Result<()> {
    if env::var_os(DETACHED).is_some() {
        // SAFETY: the environment is safe to change on Windows.
        unsafe { env::remove_var(DETACHED) };
        return Ok(());
    }
    // One of them is the client's stdout, whose reader would wait for as long as the daemon runs.
    for handle in (4..=HIGHEST_INHERITED_HANDLE).step_by(4) {
        // SAFETY: it only clears a flag, and a number that is no handle is only an error.
        unsafe {
            SetHandleInformation(ptr::without_provenance_mut(handle), HANDLE_FLAG_INHERIT, 0)
        };
    }
    let mut daemon = Command::new(env::current_exe()?);
    daemon.args(env::args_os().skip(1)).env(DETACHED, "1");
    // A folder cannot be deleted while a process is in it.
    daemon.current_dir(env::var_os("SYSTEMROOT").unwrap_or("/".into()));
    daemon.stdin(Stdio::null()).stdout(io::stdout()).stderr(Stdio::null());
    // A host may keep its servers in a job that ends with it, and may not let us leave.
    let outside = daemon.creation_flags(CREATE_NO_WINDOW | CREATE_BREAKAWAY_FROM_JOB).spawn();
    outside.or_else(|_| daemon.creation_flags(CREATE_NO_WINDOW).spawn())?;
    process::exit(0)
}

/// No client here waits for stdout to close.
pub fn release_stdout() -> io::Result<()> {
    Ok(())
}

/// Sets the process up for a long life.
pub fn prepare() {
    // Programs are looked for by our own value.
    if env::var_os("PATHEXT").is_none() {
        // SAFETY: the environment is safe to change on Windows.
        unsafe { env::set_var("PATHEXT", super::PATHEXT) };
    }
}

/// The system's heap does this by itself.
pub fn return_free_memory() {}

/// Listens from now on for the events that ask us to stop.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = ctrl_c()?;
    let mut quit = ctrl_break()?;
    let mut close = ctrl_close()?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = quit.recv() => {}
            _ = close.recv() => {}
        }
    })
}

/// A pipe cannot be deleted, so no daemon is ever asked to make it again.
pub fn request_rebind(_pid: i32) {}

pub fn rebind_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    Ok(futures::stream::pending())
}
