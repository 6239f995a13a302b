//! A running turn as the editor sees it: progress goes out as updates, and a cancel comes back.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use agent_client_protocol::RequestCancellation;
use swb_protocol::{ApprovalParams, Decision, Progress};

use super::editor::SessionView;
use super::permission;
use crate::observer::Observer;

/// The two ways to cancel a prompt: `session/cancel`, and withdrawing the request.
pub struct Cancellation {
    pub cancelled: Arc<AtomicBool>,
    pub request: RequestCancellation,
}

pub struct TurnObserver<'a> {
    pub view: &'a mut SessionView,
    pub stop: &'a Cancellation,
    /// A permission request was answered `cancelled`, which may come before `session/cancel`.
    pub abandoned: bool,
}

impl Cancellation {
    pub fn is_requested(&self) -> bool {
        self.cancelled.load(Ordering::Relaxed) || self.request.is_cancelled()
    }
}

impl Observer for TurnObserver<'_> {
    fn tick(&mut self) -> ControlFlow<()> {
        if self.abandoned || self.stop.is_requested() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    fn progress(&mut self, progress: Progress) {
        self.view.show(|transcript| transcript.follow(progress));
    }

    fn approve(&mut self, call: &ApprovalParams, still_open: &mut dyn FnMut() -> bool) -> Decision {
        let decision =
            permission::ask(self.view, call, || !self.stop.is_requested() && still_open());
        self.abandoned = decision.is_none();
        decision.unwrap_or(Decision::No)
    }
}
