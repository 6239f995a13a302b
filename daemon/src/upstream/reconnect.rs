//! Paces the attempts to reopen a stream or a subscription that has ended.

use std::time::Duration;

use swb_protocol::backoff;
use tokio::time::{Instant, sleep};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
pub(super) const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A stream that stayed open this long was working, so the back-off starts over.
const STEADY: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Reconnect {
    failures: u32,
}

impl Reconnect {
    /// Notes that a stream which was opened at this time has ended.
    pub fn ended(&mut self, opened: Instant) {
        if opened.elapsed() > STEADY {
            self.failures = 0;
        }
    }

    /// Waits before the next attempt, for `at_least` as long as the server asked.
    pub async fn pause(&mut self, at_least: Option<Duration>) {
        let first = FIRST_PAUSE.max(at_least.unwrap_or_default()).min(LONGEST_PAUSE);
        sleep(backoff(FIRST_PAUSE, LONGEST_PAUSE, self.failures).max(first)).await;
        self.failures = self.failures.saturating_add(1);
    }
}
