//! Linux and macOS: a socket in a folder that other users cannot enter.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use rustix::fs::Mode;

use super::places::fnv;

/// The longest socket path that both Linux and macOS accept.
const MAX_SOCKET_PATH: usize = 103;
const WIDE_SOCKET: usize = 1024 * 1024;

/// Whether `uid` is the user that this process runs as.
pub fn is_own_user(uid: u32) -> bool {
    uid == rustix::process::geteuid().as_raw()
}

/// This process's umask.
#[allow(clippy::useless_conversion, reason = "a mode has 16 bits on macOS")]
pub fn umask() -> Option<u32> {
    // Linux can tell it without setting it, which another thread might notice.
    if cfg!(target_os = "linux") {
        let status = fs::read_to_string("/proc/self/status").ok()?;
        let octal = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
        return u32::from_str_radix(octal.trim(), 8).ok();
    }
    let mask = rustix::process::umask(Mode::RWXG | Mode::RWXO);
    rustix::process::umask(mask);
    Some(mask.as_raw_mode().into())
}

/// The words of a command line, as a shell would split it. `None` if a quote is never closed.
pub fn split_words(line: &str) -> Option<Vec<String>> {
    shlex::split(line)
}

/// Lets the writer of a pipe run further ahead of its reader. A refusal costs only time.
pub fn widen_pipe(_pipe: impl AsFd) {
    #[cfg(target_os = "linux")]
    if rustix::pipe::fcntl_getpipe_size(&_pipe).is_ok_and(|size| size < super::WIDE_PIPE) {
        let _ = rustix::pipe::fcntl_setpipe_size(&_pipe, super::WIDE_PIPE);
    }
}

/// As [`widen_pipe`], for a socket. It takes no memory until it is used.
pub fn widen_socket(socket: impl AsFd) {
    let _ = rustix::net::sockopt::set_socket_send_buffer_size(socket, WIDE_SOCKET);
}

/// The socket of the daemon whose lock is in `run`. If that path is too long, it is in `/tmp`, and
/// not in `TMPDIR`, which differs between a user's programs.
pub(super) fn socket_for(run: &Path) -> PathBuf {
    let socket = run.join("swb.sock");
    if socket.as_os_str().len() <= MAX_SOCKET_PATH {
        return socket;
    }
    let user = rustix::process::geteuid().as_raw();
    format!("/tmp/swb-{user}/{:016x}.sock", fnv(run.as_os_str().as_encoded_bytes())).into()
}

/// This machine's name, if `folder` is on a network drive or would be made on one.
pub(super) fn machine_name_if_shared(folder: &Path) -> Option<String> {
    let disk = folder.ancestors().find_map(|folder| rustix::fs::statfs(folder).ok())?;
    let system = rustix::system::uname();
    // macOS adds the domain of whichever network it is on.
    let name = system.nodename().to_string_lossy();
    let name = name.split(|c| c == '.' && cfg!(target_os = "macos")).next().unwrap_or_default();
    let name = name.replace('/', "-");
    is_network_drive(&disk).then_some(name)
}

#[cfg(target_os = "linux")]
fn is_network_drive(disk: &rustix::fs::StatFs) -> bool {
    // NFS, SMB in its three forms, AFS in its two, Ceph, Lustre, GPFS and BeeGFS.
    const KINDS: [u32; 10] = [
        0x6969,
        0x517b,
        0xff53_4d42,
        0xfe53_4d42,
        0x5346_414f,
        0x6b41_4653,
        0x00c3_6400,
        0x0bd0_0bd0,
        0x4750_4653,
        0x1983_0326,
    ];
    KINDS.contains(&(disk.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_network_drive(disk: &rustix::fs::StatFs) -> bool {
    const MNT_LOCAL: u64 = 0x1000;
    u64::from(disk.f_flags) & MNT_LOCAL == 0
}

/// Makes sure that `folder` exists, is this user's, and is closed to everyone else.
pub(super) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let target = fs::metadata(folder)?;
    if !is_own_user(fs::symlink_metadata(folder)?.uid()) || !is_own_user(target.uid()) {
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, "it belongs to another user"));
    }
    if target.mode() & 0o077 != 0 {
        fs::set_permissions(folder, Permissions::from_mode(0o700))?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Places;

    #[test]
    fn a_long_home_gets_a_short_socket_of_its_own() {
        let socket = |name: &str| Places::within(&Path::new("/").join(name.repeat(120))).socket;
        assert!(socket("a").as_os_str().len() <= MAX_SOCKET_PATH);
        assert_ne!(socket("a"), socket("b"));
        assert_eq!(Places::within(Path::new("/a/")).socket, Path::new("/a/swb.sock"));
    }
}
