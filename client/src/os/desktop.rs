//! Facts about the user's machine: its web browser, and whether a folder can be written to.

use std::path::Path;

use rustix::fs::{Access, access, statvfs};

/// The program that opens a web page, if there is a screen to open it on.
pub fn default_browser(variable: impl Fn(&str) -> Option<String>) -> Option<&'static str> {
    if cfg!(target_os = "macos") {
        variable("SSH_CONNECTION").is_none().then_some("open")
    } else {
        variable("DISPLAY").or(variable("WAYLAND_DISPLAY")).map(|_| "xdg-open")
    }
}

pub fn is_writable(folder: &Path) -> bool {
    access(folder, Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

pub fn is_on_full_disk(folder: &Path) -> bool {
    statvfs(folder).is_ok_and(|disk| disk.f_blocks > 0 && disk.f_bavail == 0)
}
