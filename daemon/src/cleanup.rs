//! The one pass that drops what is no longer needed. Each part knows what of its own that is.

use std::time::{Duration, Instant};

use crate::daemon::Daemon;
use crate::sandbox::homes;
use crate::{blocking, clutter, os, upstream};

/// The disk is looked at this often while the daemon is in use, and whenever a folder has gone.
const DISK_INTERVAL: Duration = Duration::from_secs(3600);

impl Daemon {
    /// It never ends.
    pub async fn keep_clean(&self) {
        let mut disk_is_due = Instant::now();
        loop {
            if clutter::settled().await || Instant::now() >= disk_is_due {
                disk_is_due = Instant::now() + DISK_INTERVAL;
                self.clean_disk().await;
            }
            self.clients.all().iter().for_each(|client| client.forget_old_launches());
            self.registry.forget_unused_lists();
            self.registry.forget_departed_users();
            self.tools.access.tidy();
            upstream::forget_unused_checkers();
            self.tools.history.tidy();
            self.store.drop_cache().await;
            let _ = blocking::run("the allocator", os::return_free_memory).await;
        }
    }

    async fn clean_disk(&self) {
        self.registry.forget_unused_projects();
        self.store.tidy();
        self.logs.tidy();
        // A folder that this machine lacks may be on another's disk.
        if self.places.is_shared() {
            return;
        }
        self.tools.access.pins.tidy().await;
        let places = self.places.clone();
        let _ = blocking::run("the sandboxes' caches", move || homes::tidy(&places)).await;
    }
}
