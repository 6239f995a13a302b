//! The Unix side of keeping other users out.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// The longest socket path that both Linux and macOS accept.
pub(crate) const MAX_SOCKET_PATH: usize = 103;

/// Whether `uid` is the user that this process runs as.
pub fn is_own_user(uid: u32) -> bool {
    uid == rustix::process::geteuid().as_raw()
}

/// A short folder for sockets. It ignores `TMPDIR`, which differs between a user's programs.
pub(crate) fn short_socket_folder() -> PathBuf {
    format!("/tmp/swb-{}", rustix::process::geteuid().as_raw()).into()
}

/// Makes sure that `folder` exists, is this user's, and is closed to everyone else.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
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
