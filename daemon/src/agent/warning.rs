//! What a turn tells the user without stopping.

use swb_protocol::{Problem, Severity};

pub fn warning(server: Option<&str>, message: String, hint: String) -> Problem {
    Problem {
        severity: Severity::Warning,
        server: server.map(Into::into),
        message,
        hint: Some(hint),
    }
}
