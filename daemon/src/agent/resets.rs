//! Notices that a server has restarted, so that the model can be told as well as the user.

use std::sync::{Arc, OnceLock};

use swb_protocol::Progress;

use crate::tools::Observer;

/// The observer of one call. It passes everything on.
pub struct ResetListener {
    observer: Arc<dyn Observer>,
    reason: OnceLock<String>,
}

impl ResetListener {
    pub fn new(observer: Arc<dyn Observer>) -> Self {
        Self { observer, reason: OnceLock::new() }
    }

    /// Why the server restarted before the call, if it did.
    pub fn reason(&self) -> Option<&str> {
        self.reason.get().map(String::as_str)
    }
}

impl Observer for ResetListener {
    fn client_id(&self) -> u64 {
        self.observer.client_id()
    }

    fn report(&self, progress: Progress) {
        if let Progress::Reset { reason, .. } = &progress {
            self.reason.get_or_init(|| reason.clone());
        }
        self.observer.report(progress);
    }

    fn behind(&self) -> Option<&dyn Observer> {
        Some(&*self.observer)
    }
}
