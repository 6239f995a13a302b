//! The calls of detached turns that wait for the user. The first answer to each counts.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use swb_protocol::{ApprovalParams, Decision, ErrorKind, Progress, Result, WaitingApproval};
use tokio::sync::{oneshot, watch};

use super::asker::Approval;
use crate::tools::Observer;

#[derive(Default)]
pub struct ApprovalQueue {
    waiting: Mutex<Vec<(WaitingApproval, oneshot::Sender<Decision>)>>,
    changes: watch::Sender<()>,
}

/// Takes a call out of the queue, however its wait ends.
struct Place<'a> {
    queue: &'a ApprovalQueue,
    id: String,
}

impl ApprovalQueue {
    pub fn list(&self) -> Vec<WaitingApproval> {
        self.waiting.lock().iter().map(|(call, _)| call.clone()).collect()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    /// `may_see` says which calls the client that answers has the use of.
    pub fn answer(
        &self,
        id: &str,
        decision: Decision,
        may_see: impl Fn(&WaitingApproval) -> bool,
    ) -> Result<()> {
        let answer = self.take(|call| call.id == id && may_see(call));
        answer.and_then(|it| it.send(decision).ok()).ok_or_else(|| {
            ErrorKind::UnknownName
                .error(format!(
                    "no call waits under the id {id:?}; it may have been answered already"
                ))
                .hint("See: swb approvals")
        })
    }

    pub(super) async fn wait(
        &self,
        chat: &str,
        workspace: Option<PathBuf>,
        ApprovalParams { server, tool, call_id, arguments, .. }: ApprovalParams,
        limit: Duration,
        observer: &dyn Observer,
    ) -> Approval {
        // An id that someone copied must not come to stand for another call, even under a new daemon.
        let place = Place { queue: self, id: format!("{:010x}", fastrand::u64(..1 << 40)) };
        let (answer, answered) = oneshot::channel();
        let now = SystemTime::now();
        let [asked_at, expires_at] =
            [now, now + limit].map(|it| humantime::format_rfc3339_seconds(it).to_string());
        let (id, chat) = (place.id.clone(), chat.to_owned());
        let call = WaitingApproval {
            id,
            chat,
            workspace,
            server,
            tool,
            call_id,
            arguments,
            asked_at,
            expires_at,
        };
        let WaitingApproval { id, server, tool, call_id, .. } = call.clone();
        self.waiting.lock().push((call, answer));
        self.changes.send_replace(());
        observer.report(Progress::Waiting { call_id, server, tool, approval: Some(id) });
        match tokio::time::timeout(limit, answered).await {
            Ok(Ok(decision)) => Approval::Decided(decision),
            _ => Approval::NotAnsweredInTime,
        }
    }

    fn take(&self, is_it: impl Fn(&WaitingApproval) -> bool) -> Option<oneshot::Sender<Decision>> {
        let mut waiting = self.waiting.lock();
        let at = waiting.iter().position(|(call, _)| is_it(call))?;
        self.changes.send_replace(());
        Some(waiting.remove(at).1)
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.queue.take(|call| call.id == self.id);
    }
}
