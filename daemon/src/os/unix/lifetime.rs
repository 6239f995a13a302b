//! The daemon's own process: detaching, limits and signals.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io};

use futures::Stream;
use rustix::fs::Mode;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, kill_process, setrlimit};
use tokio::signal::unix::{SignalKind, signal};

/// Each server costs five descriptors and each client one, and the usual limit is 1,024.
const WANTED_DESCRIPTORS: u64 = 10_240;

/// Drops all that we inherited from the client that started us, apart from stdout and the
/// variables. It must run before any thread is started or any file is opened.
pub fn detach() -> io::Result<()> {
    leave_parent()?;
    rustix::process::setsid()?;
    close_inherited_descriptors()?;
    reset_signals();
    // Each server gets its caller's instead. Our own files are in folders that only the user can enter.
    rustix::process::umask(Mode::WGRP | Mode::WOTH);
    // Most systems let only root become less nice.
    let _ = rustix::process::setpriority_process(None, 0);
    env::set_current_dir("/")
}

/// Carries on in an orphan, since OpenCode ends every descendant of its servers when it quits. The
/// program is run anew, because macOS's frameworks can crash in a child that was only forked.
#[allow(unsafe_code)]
fn leave_parent() -> io::Result<()> {
    const DETACHED: &str = "SWB_DETACHED";
    if env::var_os(DETACHED).is_some() {
        // SAFETY: no other thread exists yet.
        unsafe { env::remove_var(DETACHED) };
        return Ok(());
    }
    let mut words = env::args_os();
    let mut daemon = Command::new(env::current_exe()?);
    daemon.arg0(words.next().unwrap_or_default()).args(words).env(DETACHED, "1").spawn()?;
    std::process::exit(0)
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

/// Closes stdout, so that the client which started us can read it to its end.
pub fn release_stdout() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?)
}

/// Sets the process up for a long life. It must run before any thread is started.
pub fn prepare() {
    raise_descriptor_limit();
    tune_allocator();
}

fn raise_descriptor_limit() {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(u64::MAX).min(WANTED_DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Makes glibc give back what is freed, which by default it keeps in three ways.
#[allow(unsafe_code)]
fn tune_allocator() {
    // SAFETY: mallopt only sets a number in the allocator, and no other thread exists yet.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        // It would learn to keep large buffers after the first.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 256 * 1024);
        // A small block that is set aside for reuse would keep a worker's whole heap from shrinking.
        libc::mallopt(libc::M_MXFAST, 0);
        // Each worker's heap would keep 128 KiB to grow into.
        libc::mallopt(libc::M_TOP_PAD, 0);
    }
}

/// Gives the system the memory that has been freed. glibc keeps all that lies below a block in use.
#[allow(unsafe_code)]
pub fn return_free_memory() {
    // SAFETY: it only releases pages that hold no allocation, under the allocator's own locks.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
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

pub fn rebind_requests() -> io::Result<impl Stream<Item = ()> + Unpin> {
    let mut requests = signal(SignalKind::from_raw(libc::SIGURG))?;
    Ok(futures::stream::poll_fn(move |context| requests.poll_recv(context)))
}
