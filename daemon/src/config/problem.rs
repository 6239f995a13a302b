//! The errors and warnings that a config file gives rise to.

use swb_protocol::{Error, ErrorKind, Problem, Severity};

pub fn invalid(message: impl Into<String>) -> Error {
    ErrorKind::Config.error(message)
}

pub fn warning(server: Option<&str>, error: Error) -> Problem {
    Problem::new(Severity::Warning, server, error)
}
