//! Windows.

#![allow(clippy::disallowed_methods, reason = "it runs before the relay starts, or on a worker")]

mod lifetime;
mod process;
pub mod socket;

use std::borrow::Cow;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::fs::MetadataExt;
use std::path::Path;

pub use self::lifetime::*;
pub use self::process::{ProcessTree, ProcessTrees, exit_signal, make_script_runnable, set_umask};

/// The variable that names the user's home folder.
pub const HOME: &str = "USERPROFILE";
/// What a server gets from a caller that has no such variable.
pub const DEFAULT_VARIABLES: &[(&str, &str)] =
    &[("PATH", r"C:\Windows\System32;C:\Windows"), ("PATHEXT", PATHEXT)];
/// What programs need on this system, beyond what they need on any.
#[rustfmt::skip]
pub const SYSTEM_VARIABLES: &[&str] = &[
    "SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "COMPUTERNAME", "PSMODULEPATH",
    "USERPROFILE", "USERNAME", "USERDOMAIN", "HOMEDRIVE", "HOMEPATH", "APPDATA", "LOCALAPPDATA",
    "PROGRAMDATA", "ALLUSERSPROFILE", "PUBLIC", "PROGRAMFILES*", "PROGRAMW6432", "COMMONPROGRAM*",
    "PROCESSOR_*", "NUMBER_OF_PROCESSORS",
];
/// What a program that was started from the desktop can count on, if that is less than a shell has.
pub const DESKTOP_PATH: Option<&str> = None;
/// What no file's name can hold.
pub const RESERVED_IN_FILE_NAMES: &str = "/\0\\:*?\"<>|";

/// The endings that make a file a program. Many hosts keep this variable from their servers.
const PATHEXT: &str = ".COM;.EXE;.BAT;.CMD";

/// A variable's name, in the one spelling that we keep it in: `Path` is `PATH`.
pub fn variable_name(name: &str) -> Cow<'_, str> {
    name.to_uppercase().into()
}

/// Opens one of our files for appending. It and its folder are made if someone has deleted them.
pub fn append_private(path: &Path) -> io::Result<File> {
    let open = || File::options().append(true).create(true).open(path);
    open().or_else(|error| {
        fs::create_dir_all(path.parent().ok_or(error)?)?;
        open()
    })
}

/// What usually differs once another file has been renamed over this one.
pub fn file_identity(file: &Metadata) -> (u64, u64) {
    (file.creation_time(), 0)
}

/// When the file last changed, as far as its metadata tells.
pub fn change_time(file: &Metadata) -> (i64, i64) {
    (file.last_write_time() as i64, 0)
}

/// Windows has no files without a name.
pub fn unnamed_file(_folder: &Path) -> Option<File> {
    None
}

pub fn swap_files(_one: &Path, _other: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn give_name(_file: &File, _path: &Path) -> io::Result<()> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Whether a file that could not be read may well be readable in a moment, with no change to it.
pub fn is_passing(error: &io::Error) -> bool {
    use windows_sys::Win32::Foundation::{
        ERROR_LOCK_VIOLATION, ERROR_NETNAME_DELETED, ERROR_NOT_ENOUGH_MEMORY, ERROR_SEM_TIMEOUT,
        ERROR_SHARING_VIOLATION, ERROR_TOO_MANY_OPEN_FILES,
    };
    let passing = [
        ERROR_LOCK_VIOLATION,
        ERROR_NETNAME_DELETED,
        ERROR_NOT_ENOUGH_MEMORY,
        ERROR_SEM_TIMEOUT,
        ERROR_SHARING_VIOLATION,
        ERROR_TOO_MANY_OPEN_FILES,
    ];
    error.raw_os_error().is_some_and(|code| passing.contains(&code.cast_unsigned()))
}
