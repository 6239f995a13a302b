//! Unix: detaching, signals and limits. Memory figures come from `/proc`, so they are missing
//! where there is none.

#![allow(clippy::disallowed_methods, reason = "it runs before the relay starts, or on a worker")]

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use rustix::fs::Mode;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, kill_process, setrlimit};
use tokio::io::Interest;
use tokio::net::UnixStream;
use tokio::signal::unix::{Signal, SignalKind, signal};

/// Each server costs five descriptors and each client one, and the usual limit is 1,024.
const WANTED_DESCRIPTORS: u64 = 10_240;

/// Drops all that we inherited from the client that started us, apart from stdout and the
/// variables. It must run before any thread is started or any file is opened.
pub fn detach() -> io::Result<()> {
    leave_parent()?;
    rustix::process::setsid()?;
    close_inherited_descriptors()?;
    reset_signals();
    // Servers inherit it. Our own files are in folders that only the user can enter.
    rustix::process::umask(Mode::WGRP | Mode::WOTH);
    // Most systems let only root become less nice.
    let _ = rustix::process::setpriority_process(None, 0);
    std::env::set_current_dir("/")
}

/// Carries on in an orphan. OpenCode ends every descendant of its servers when it quits.
#[allow(unsafe_code)]
fn leave_parent() -> io::Result<()> {
    // SAFETY: no other thread exists yet, so the child inherits no lock that is held.
    match unsafe { libc::fork() } {
        -1 => Err(io::Error::last_os_error()),
        0 => Ok(()),
        _ => std::process::exit(0),
    }
}

/// One of them may be a lock or a pipe that someone waits on, as under `flock FILE swb call`.
#[allow(unsafe_code)]
fn close_inherited_descriptors() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    rustix::stdio::dup2_stdin(&null)?;
    rustix::stdio::dup2_stderr(&null)?;
    drop(null);
    let open: Vec<i32> = match fs::read_dir("/proc/self/fd").or_else(|_| fs::read_dir("/dev/fd")) {
        Ok(list) => list.flatten().filter_map(|it| it.file_name().to_str()?.parse().ok()).collect(),
        Err(_) => (0..WANTED_DESCRIPTORS as i32).collect(),
    };
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > libc::STDERR_FILENO) {
        // SAFETY: nothing in this process owns a descriptor yet, and a closed one is only an error.
        unsafe { libc::close(descriptor) };
    }
    Ok(())
}

/// Ignored and blocked signals outlast `exec`, so they would reach every server.
#[allow(unsafe_code)]
fn reset_signals() {
    const HIGHEST_SIGNAL: i32 = 64;
    // Rust's runtime has set these three up itself.
    const KEPT: [i32; 3] = [libc::SIGPIPE, libc::SIGSEGV, libc::SIGBUS];
    // SAFETY: no handler is installed, a number that is no signal is only an error, and the set is
    // initialised before it is read.
    unsafe {
        for signal in (1..=HIGHEST_SIGNAL).filter(|signal| !KEPT.contains(signal)) {
            libc::signal(signal, libc::SIG_DFL);
        }
        let mut none = std::mem::MaybeUninit::uninit();
        libc::sigemptyset(none.as_mut_ptr());
        libc::sigprocmask(libc::SIG_SETMASK, none.as_ptr(), std::ptr::null_mut());
    }
}

/// Closes stdout, which is how the client that started us knows that we have had our say.
pub fn release_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// Makes the folder for one of our files, open to its owner alone, if someone has deleted it.
pub fn create_parent(file: &Path) -> io::Result<()> {
    file.parent()
        .map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
}

pub fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Makes glibc hand large buffers back at once. By default it learns to keep them after the first.
#[allow(unsafe_code)]
pub fn return_large_allocations() {
    // SAFETY: mallopt only sets a number in the allocator, and no other thread exists yet.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 * 1024);
    }
}

/// Listens from now on for the signals that ask us to stop.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    // Caught, so that a write past `ulimit -f` fails as on a full disk and does not end the daemon.
    drop(signal(SignalKind::from_raw(libc::SIGXFSZ))?);
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// Asks a daemon to check its socket. A process that is not one ignores this signal.
pub fn request_rebind(pid: i32) {
    if let Some(pid) = Pid::from_raw(pid.max(0)) {
        let _ = kill_process(pid, rustix::process::Signal::URG);
    }
}

pub fn rebind_requests() -> io::Result<Signal> {
    signal(SignalKind::from_raw(libc::SIGURG))
}

/// Waits until a peer that has stopped sending has also stopped listening.
pub async fn hung_up(socket: &UnixStream) -> io::Result<()> {
    // A copy has a readiness of its own, which can be cleared without starving the writer.
    let copy = UnixStream::from_std(socket.as_fd().try_clone_to_owned()?.into())?;
    while !copy.ready(Interest::WRITABLE).await?.is_write_closed() {
        let _ = copy.try_io(Interest::WRITABLE, || Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}

/// This process's resident memory, in bytes.
pub fn own_memory() -> Option<u64> {
    group_and_memory(&fs::read_to_string("/proc/self/stat").ok()?).map(|(_, bytes)| bytes)
}

/// The resident memory of each process group, in bytes.
pub fn memory_by_group() -> HashMap<u32, u64> {
    let mut groups = HashMap::new();
    for process in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let is_pid = process.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit);
        let stat = is_pid.then(|| fs::read_to_string(process.path().join("stat")).ok()).flatten();
        if let Some((group, bytes)) = stat.as_deref().and_then(group_and_memory) {
            *groups.entry(group).or_default() += bytes;
        }
    }
    groups
}

fn group_and_memory(stat: &str) -> Option<(u32, u64)> {
    // The fields after the program's name, which may itself hold spaces and brackets.
    let fields: Vec<&str> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let pages: u64 = fields.get(21)?.parse().ok()?;
    Some((fields.get(2)?.parse().ok()?, pages * rustix::param::page_size() as u64))
}
