//! The `history` table. A value that cannot be read is reported, and its default stands.

use std::time::Duration;

use super::report::SectionReport;
use crate::config::files::table::Table;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Retention {
    /// Whether arguments are recorded. They may hold secrets.
    pub arguments: bool,
    /// Zero turns the history off.
    pub max_calls: u32,
    pub max_age: Duration,
}

impl Default for Retention {
    fn default() -> Self {
        Self { arguments: false, max_calls: 100_000, max_age: Duration::from_secs(30 * 24 * 3600) }
    }
}

impl Retention {
    pub const KEYS: &[&str] = &["arguments", "maxCalls", "maxAge"];

    pub fn read(root: &Table, report: &mut SectionReport) -> Self {
        let default = Self::default();
        let Some(table) = report.open(root, "history", Self::KEYS) else { return default };
        let max_calls = table.number("maxCalls", "a whole number");
        Self {
            arguments: report.or_default(table.flag("arguments"), default.arguments),
            max_calls: report.or_default(max_calls, default.max_calls),
            max_age: report.or_default(table.duration("maxAge"), default.max_age),
        }
    }
}
