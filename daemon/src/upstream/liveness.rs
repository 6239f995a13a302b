//! Whether a server still answers, after a call that it may be stuck in.

use std::time::Duration;

use swb_protocol::Object;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::link::Transport;
use super::{Kind, Session};

/// Some servers ignore `ping`, so after this long they are sent a request that each one knows.
const PING_WAIT: Duration = Duration::from_millis(300);

impl Session {
    /// Waits until a process's last open call is cancelled or times out. A remote server is not
    /// ours to restart, so for one this never ends.
    pub async fn last_call_cancelled(&self) {
        match self.link.transport {
            Transport::Stdio(_) => self.link.last_call_cancelled.notified().await,
            Transport::Http(_) => std::future::pending().await,
        }
    }

    /// Prods the server, and waits for its next reply to anything. An error is a reply too.
    pub async fn answers_again(&self) {
        let (waiting, mut replied) = oneshot::channel();
        *self.link.awaits_reply.lock() = Some(waiting);
        let mut params = Object::default();
        if self.is_modern() {
            params.set("_meta", &self.meta);
        }
        self.link.request_detached("ping", &params);
        if timeout(PING_WAIT, &mut replied).await.is_err() {
            self.link.request_detached(Kind::Tools.method(), &params);
            let _ = replied.await;
        }
    }
}
