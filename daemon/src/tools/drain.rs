//! Lets running work finish before the daemon restarts.

use std::time::Duration;

use parking_lot::Mutex;
use swb_protocol::{ErrorKind, Result};
use tokio_util::task::TaskTracker;
use tokio_util::task::task_tracker::TaskTrackerToken;

/// Counts the requests to servers and the agent's turns. A closed tracker admits no more.
#[derive(Default)]
pub struct WorkTracker(Mutex<TaskTracker>);

/// Admits work again when it is dropped, as it is if the restart is called off.
pub struct Drained(TaskTracker);

impl WorkTracker {
    /// The work counts as running while the token lives.
    pub fn begin(&self) -> Result<TaskTrackerToken> {
        let tracker = self.0.lock();
        if tracker.is_closed() {
            return Err(ErrorKind::Unreachable
                .error("the daemon is restarting")
                .hint("Try again."));
        }
        Ok(tracker.token())
    }

    /// Waits for what is running, and serves others meanwhile so that one slow call holds up nobody.
    /// Then it admits no more, and waits for what began since, and for the replies to be read.
    pub async fn drain(&self, limit: Duration) -> Drained {
        let later = Drained(TaskTracker::new());
        let earlier = std::mem::replace(&mut *self.0.lock(), later.0.clone());
        earlier.close();
        // A task, so that the earlier work still counts if this restart is called off.
        let earlier = later.0.spawn(async move { earlier.wait().await });
        let finished = async {
            let _ = earlier.await;
            later.0.close();
            later.0.wait().await;
            crate::wire::until_read().await;
        };
        let _ = tokio::time::timeout(limit, finished).await;
        later
    }
}

impl Drop for Drained {
    fn drop(&mut self) {
        self.0.reopen();
    }
}
