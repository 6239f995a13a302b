//! Overhears that a server has restarted, so that the model can be told as well as the user.

use std::sync::{Arc, OnceLock};

use swb_protocol::Progress;

use crate::tools::Audience;

/// The audience of one call. It passes everything on.
pub struct ResetListener {
    audience: Arc<dyn Audience>,
    reason: OnceLock<String>,
}

impl ResetListener {
    pub fn new(audience: Arc<dyn Audience>) -> Self {
        Self { audience, reason: OnceLock::new() }
    }

    /// Why the server restarted before the call, if it did.
    pub fn reason(&self) -> Option<&str> {
        self.reason.get().map(String::as_str)
    }
}

impl Audience for ResetListener {
    fn client_id(&self) -> u64 {
        self.audience.client_id()
    }

    fn report(&self, progress: Progress) {
        if let Progress::Reset { reason, .. } = &progress {
            self.reason.get_or_init(|| reason.clone());
        }
        self.audience.report(progress);
    }

    fn behind(&self) -> Option<&dyn Audience> {
        Some(&*self.audience)
    }
}
