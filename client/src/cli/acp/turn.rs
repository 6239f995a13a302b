//! A running turn as the editor sees it: progress goes out as updates, and a cancel comes back.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::RequestCancellation;
use agent_client_protocol::v1::schema::{SessionId, SessionNotification, SessionUpdate};
use swb_protocol::{ApprovalParams, Decision, Progress};

use super::transcript::Transcript;
use super::{Editor, permission};
use crate::reply::Observer;

/// Where the editor shows one session.
pub struct Panel {
    pub id: SessionId,
    pub editor: Editor,
    pub transcript: Transcript,
}

/// The two ways to cancel a prompt: `session/cancel`, and withdrawing the request.
pub struct Stop {
    pub cancelled: Arc<AtomicBool>,
    pub request: RequestCancellation,
}

pub struct Turn<'a> {
    pub panel: &'a mut Panel,
    pub stop: &'a Stop,
    /// A permission request was answered `cancelled`, which may come before `session/cancel`.
    pub abandoned: bool,
}

impl Panel {
    pub fn show(&mut self, news: impl FnOnce(&mut Transcript) -> Vec<SessionUpdate>) {
        for update in news(&mut self.transcript) {
            // This fails only when the editor has gone, which ends the process.
            let _ =
                self.editor.send_notification(SessionNotification::new(self.id.clone(), update));
        }
    }
}

impl Stop {
    pub fn is_requested(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.request.is_cancelled()
    }
}

impl Observer for Turn<'_> {
    fn tick(&mut self) -> ControlFlow<()> {
        if self.abandoned || self.stop.is_requested() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn progress(&mut self, progress: Progress) {
        self.panel.show(|transcript| transcript.follow(progress));
    }

    fn approve_while(
        &mut self,
        call: &ApprovalParams,
        stands: &mut dyn FnMut() -> bool,
    ) -> Decision {
        let decision = permission::ask(self.panel, call, || !self.stop.is_requested() && stands());
        self.abandoned = decision.is_none();
        decision.unwrap_or(Decision::No)
    }
}
