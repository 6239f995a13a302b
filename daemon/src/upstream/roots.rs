//! A legacy server's roots, which it may ask for at any time and then keeps.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::Message;
use tokio::time::{sleep, timeout};

use super::link::Transport;
use super::{Kind, Session};

/// How long a server gets to act on its roots. Nothing in MCP says when it has, and
/// server-filesystem refuses the calls that come before.
pub const ROOTS_SETTLE: Duration = Duration::from_millis(100);
/// The longest that a start waits to learn whether the server wants roots.
const ROOTS_WATCH: Duration = Duration::from_secs(1);

impl Session {
    /// Lets a process that asks for roots as it starts have them before its first call. It would
    /// ask before it lists its tools, and those are fetched now anyway.
    pub async fn settle_roots(self: &Arc<Self>) {
        if self.is_modern() || !matches!(self.link.transport, Transport::Stdio(_)) {
            return;
        }
        let session = Arc::clone(self);
        // A task, so that a slow list is not cancelled. It ends with the link at the latest.
        let listed = tokio::spawn(async move { session.list(Kind::Tools).await });
        tokio::select! {
            biased;
            () = self.link.asked_for_roots.notified() => {
                // On a busy machine the server may not even have read the answer by then.
                sleep(ROOTS_SETTLE / 2).await;
                let _ = timeout(ROOTS_WATCH, self.answers_again()).await;
                sleep(ROOTS_SETTLE / 2).await;
            }
            _ = timeout(ROOTS_WATCH, listed) => {}
        }
    }

    /// Tells the server to ask for its roots again.
    pub fn announce_roots(&self) {
        let method = "notifications/roots/list_changed".to_owned();
        self.link.send_detached(Message::Notification { method, params: None });
    }
}
