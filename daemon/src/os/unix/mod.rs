//! Linux and macOS.

#![allow(clippy::disallowed_methods, reason = "it runs before the relay starts, or on a worker")]

mod lifetime;
mod process;
pub mod socket;

use std::borrow::Cow;
use std::fs::{DirBuilder, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::fs::{AtFlags, CWD};

pub use self::lifetime::*;
pub use self::process::{ProcessTree, ProcessTrees, exit_signal, set_umask};

/// The variable that names the user's home folder.
pub const HOME: &str = "HOME";
/// What a server gets from a caller that has no such variable.
pub const DEFAULT_VARIABLES: &[(&str, &str)] = &[("PATH", "/usr/local/bin:/usr/bin:/bin")];
/// What programs need on this system, beyond what they need on any.
pub const SYSTEM_VARIABLES: &[&str] = &[];
/// What a program that was started from the desktop can count on, if that is less than a shell has.
pub const DESKTOP_PATH: Option<&str> =
    Some("/usr/local/bin:/usr/bin:/bin:/usr/sbin:/sbin:/run/current-system/sw/bin");
/// What no file's name can hold.
pub const RESERVED_IN_FILE_NAMES: &str = "/\0";

/// A variable's name, in the one spelling that we keep it in.
pub fn variable_name(name: &str) -> Cow<'_, str> {
    name.into()
}

/// Opens one of our files for appending. It and its folder are made, for their owner alone, if
/// someone has deleted them.
pub fn append_private(path: &Path) -> io::Result<File> {
    let open = || File::options().append(true).create(true).mode(0o600).open(path);
    open().or_else(|error| {
        DirBuilder::new().recursive(true).mode(0o700).create(path.parent().ok_or(error)?)?;
        open()
    })
}

/// Makes a shell script of ours runnable, and says whether it is. It is not on a disk that is
/// mounted with `noexec`.
pub fn make_script_runnable(path: &Path) -> bool {
    std::fs::set_permissions(path, Permissions::from_mode(0o700)).is_ok()
        && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

/// What differs once another file has been renamed over this one.
pub fn file_identity(file: &Metadata) -> (u64, u64) {
    (file.dev(), file.ino())
}

/// When the file last changed in any way, which no program can set back.
pub fn change_time(file: &Metadata) -> (i64, i64) {
    (file.ctime(), file.ctime_nsec())
}

/// A private file in `folder` that has no name yet, where the system and the disk have such files.
pub fn unnamed_file(folder: &Path) -> Option<File> {
    #[cfg(target_os = "linux")]
    let flags = Path::new("/proc/self/fd").exists().then_some(libc::O_TMPFILE);
    #[cfg(not(target_os = "linux"))]
    let flags = None;
    File::options().write(true).custom_flags(flags?).mode(0o600).open(folder).ok()
}

/// Gives two files each other's names in one step, where the disk can do that.
pub fn swap_files(one: &Path, other: &Path) -> io::Result<()> {
    Ok(rustix::fs::renameat_with(CWD, one, CWD, other, rustix::fs::RenameFlags::EXCHANGE)?)
}

/// Links an [`unnamed_file`] at `path`.
pub fn give_name(file: &File, path: &Path) -> io::Result<()> {
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    Ok(rustix::fs::linkat(CWD, own, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
}

/// Whether a file that could not be read may well be readable in a moment, with no change to it.
pub fn is_passing(error: &io::Error) -> bool {
    use libc::{EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOMEM, ENOTCONN, ESTALE, ETIMEDOUT};
    let passing = [EAGAIN, EINTR, EIO, EMFILE, ENFILE, ENOMEM, ENOTCONN, ESTALE, ETIMEDOUT];
    error.raw_os_error().is_some_and(|code| passing.contains(&code))
}
