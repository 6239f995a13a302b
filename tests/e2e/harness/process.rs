//! What the kernel says about processes, from `/proc`, so that no test takes the daemon's word.

use std::fs;

pub use rustix::process::Signal;
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit};

/// Whether the process exists and is not a zombie.
pub fn is_alive(pid: u32) -> bool {
    field(pid, "State").is_some_and(|state| state != "Z" && state != "X")
}

/// Signals a process, unless it has gone already.
pub fn signal(pid: u32, signal: Signal) {
    let _ = rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal);
}

/// Makes a process's writes fail as on a full disk, which would take root to make.
pub fn limit_file_size(pid: u32, bytes: Option<u64>) {
    let usual = getrlimit(Resource::Fsize);
    let limit = Rlimit { current: bytes.or(usual.current), ..usual };
    prlimit(Pid::from_raw(pid as i32), Resource::Fsize, limit).unwrap();
}

/// The live processes that have `marker` in their environment.
pub fn marked(marker: &str) -> Vec<u32> {
    let has_marker = |pid: &u32| {
        let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
        String::from_utf8_lossy(&environment).contains(marker)
    };
    all().filter(has_marker).collect()
}

/// Includes zombies.
pub fn children(parent: u32) -> Vec<u32> {
    all().filter(|pid| field(*pid, "PPid") == Some(parent.to_string())).collect()
}

pub fn command_line(pid: u32) -> String {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    String::from_utf8_lossy(&bytes).replace('\0', " ")
}

/// What the process holds besides its mapped files.
pub fn anonymous_kib(pid: u32) -> u64 {
    field(pid, "RssAnon").expect("the process has gone").parse().unwrap()
}

/// The most that the process has ever held.
pub fn peak_kib(pid: u32) -> u64 {
    field(pid, "VmHWM").expect("the process has gone").parse().unwrap()
}

pub fn descriptors(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).expect("the process has gone").count()
}

fn all() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").expect("the end-to-end tests need /proc");
    entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
}

fn field(pid: u32, name: &str) -> Option<String> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.split_whitespace().next().map(str::to_owned)
}
