//! The signal that there may be something to clean up, and how a file that is left over is known.
//! Only activity raises the signal, so a daemon that is idle never wakes for it.

#![allow(clippy::disallowed_methods, reason = "files are looked at on a worker")]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep};

const QUIET: Duration = Duration::from_secs(1);
/// A daemon that is never quiet is cleaned up this often.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const OLD: Duration = Duration::from_secs(30 * 24 * 3600);

static RAISED: Notify = Notify::const_new();
static IS_ON_DISK: AtomicBool = AtomicBool::new(false);

pub fn left_in_memory() {
    RAISED.notify_one();
}

pub fn left_on_disk() {
    IS_ON_DISK.store(true, Ordering::Relaxed);
    RAISED.notify_one();
}

/// Waits for the signal and then for quiet. Returns whether something may be left on disk.
pub async fn settled() -> bool {
    RAISED.notified().await;
    let raised = Instant::now();
    loop {
        sleep(QUIET).await;
        let is_quiet = futures::poll!(std::pin::pin!(RAISED.notified())).is_pending();
        if is_quiet || raised.elapsed() >= LONGEST_WAIT {
            return IS_ON_DISK.swap(false, Ordering::Relaxed);
        }
    }
}

/// Whether a file has not been written to for a month.
pub fn is_old(file: &Path) -> bool {
    let modified = fs::metadata(file).and_then(|it| it.modified());
    modified.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > OLD))
}

/// Notes in the file `note` that something is kept only for the sake of `folder`.
pub fn tie(note: &Path, folder: &Path) {
    if let Ok(text) = serde_json::to_vec(folder) {
        let _ = fs::write(note, text);
    }
}

/// Whether the folder that `note` names has been deleted.
pub fn has_lost_its_folder(note: &Path) -> bool {
    let folder = fs::read(note).ok().and_then(|text| serde_json::from_slice::<PathBuf>(&text).ok());
    folder.is_some_and(|folder| folder.try_exists().is_ok_and(|exists| !exists))
}
