//! Windows: a named pipe that belongs to one user.

#![allow(unsafe_code)]

use std::os::windows::io::{AsRawHandle, BorrowedHandle, FromRawHandle, OwnedHandle};
use std::path::{Path, PathBuf};
use std::{fs, io, mem, ptr};

use widestring::U16CStr;
use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, GetSecurityInfo, SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, TOKEN_QUERY, TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::places::fnv;

/// This machine's name, if `folder` is on a network share.
pub(super) fn machine_name_if_shared(folder: &Path) -> Option<String> {
    use std::path::{Component, Prefix};
    let real = folder.ancestors().find_map(|folder| folder.canonicalize().ok())?;
    let Component::Prefix(prefix) = real.components().next()? else { return None };
    let is_shared = matches!(prefix.kind(), Prefix::VerbatimUNC(..));
    is_shared.then(|| std::env::var("COMPUTERNAME").ok())?
}

/// Windows has no umask.
pub fn umask() -> Option<u32> {
    None
}

/// The security identifier (SID) of the user that this process runs as, such as `S-1-5-21-…`.
pub fn own_sid() -> io::Result<String> {
    // The record, and the identifier of at most 68 bytes that it points to.
    let mut buffer = [0u64; 16];
    let mut token = ptr::null_mut();
    let mut length = size_of_val(&buffer) as u32;
    // SAFETY: the token is ours to close, and the buffer is aligned and as long as we say.
    unsafe {
        succeeded(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &mut token))?;
        let _closed_on_return = OwnedHandle::from_raw_handle(token);
        let record = buffer.as_mut_ptr().cast();
        succeeded(GetTokenInformation(token, TokenUser, record, length, &mut length))?;
        sid_text((*record.cast::<TOKEN_USER>()).User.Sid)
    }
}

/// The SID of a pipe's owner. A user cannot make a pipe that another one owns.
pub fn owner_sid(pipe: BorrowedHandle) -> io::Result<String> {
    let mut owner = ptr::null_mut();
    let mut descriptor = ptr::null_mut();
    // SAFETY: `owner` points into `descriptor`, which is freed after its last use.
    unsafe {
        let status = GetSecurityInfo(
            pipe.as_raw_handle(),
            SE_KERNEL_OBJECT,
            OWNER_SECURITY_INFORMATION,
            &mut owner,
            ptr::null_mut(),
            ptr::null_mut(),
            ptr::null_mut(),
            &mut descriptor,
        );
        if status != 0 {
            return Err(io::Error::from_raw_os_error(status as i32));
        }
        let text = sid_text(owner);
        LocalFree(descriptor);
        text
    }
}

/// A pipe cannot be half closed, so a client ends its input with this byte, which no JSON holds.
pub const END_OF_INPUT: u8 = 0x04;

/// The words of a command line. Double quotes group them, and a backslash is part of a path. `None`
/// if a quote is never closed.
pub fn split_words(line: &str) -> Option<Vec<String>> {
    let mut words = Vec::new();
    let mut word = None::<String>;
    let mut quoted = false;
    for c in line.chars() {
        match c {
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            c if c.is_whitespace() && !quoted => words.extend(mem::take(&mut word)),
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    (!quoted).then_some(words)
}

/// A pipe's size is fixed when it is made.
pub fn widen_pipe<P>(_pipe: P) {}

/// The pipe of the daemon whose lock is in `run`. Paths that differ in case are one path.
pub(super) fn socket_for(run: &Path) -> PathBuf {
    format!(r"\\.\pipe\swb-{:016x}", fnv(run.to_string_lossy().to_lowercase().as_bytes())).into()
}

/// A folder takes its permissions from the one above, and a user's profile is closed to others.
pub(super) fn create_private_folder(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)
}

/// # Safety
/// `sid` must be null or valid.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut wide = ptr::null_mut();
    // SAFETY: on success `wide` is a terminated string that is ours to free.
    unsafe {
        succeeded(ConvertSidToStringSidW(sid, &mut wide))?;
        let text = U16CStr::from_ptr_str(wide).to_string_lossy();
        LocalFree(wide.cast());
        Ok(text)
    }
}

fn succeeded(result: i32) -> io::Result<()> {
    if result == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
