//! The `history` table. A value that cannot be read is reported, and its default stands.

use std::time::Duration;

use swb_protocol::{Error, Result};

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

    pub fn read(root: &Table, errors: &mut Vec<Error>) -> Self {
        let usual = Self::default();
        let table = root.table("history").map_err(|error| errors.push(error));
        let Ok(table) = table else { return usual };
        Self {
            arguments: or_report(table.flag("arguments"), usual.arguments, errors),
            max_calls: or_report(
                table.number("maxCalls", "a whole number"),
                usual.max_calls,
                errors,
            ),
            max_age: or_report(table.duration("maxAge"), usual.max_age, errors),
        }
    }
}

fn or_report<T>(read: Result<Option<T>>, usual: T, errors: &mut Vec<Error>) -> T {
    read.map_err(|error| errors.push(error)).ok().flatten().unwrap_or(usual)
}
