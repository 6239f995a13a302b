//! Rules on which tools may run. A rule that cannot be read restricts everything.

use swb_protocol::{Result, suggest};

use super::globs::Globs;
use super::report::SectionReport;
use crate::config::files::outline::TOP_LEVEL_KEYS;
use crate::config::files::table::Table;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Approvals {
    /// Strictest first.
    pub rules: Vec<(Approval, Globs)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Approval {
    Allow,
    Ask,
    Deny,
}

impl Approval {
    /// The key that holds such rules.
    pub fn key(self) -> &'static str {
        match self {
            Self::Allow => "approvals.allow",
            Self::Ask => "approvals.ask",
            Self::Deny => "approvals.deny",
        }
    }
}

impl Approvals {
    pub const KEYS: &[&str] = &["allow", "ask", "deny"];

    pub fn deny_all() -> Self {
        Self { rules: vec![(Approval::Deny, Globs::everything())] }
    }

    pub fn read(root: &Table, report: &mut SectionReport) -> Self {
        const DENIED: &str = "Every tool is denied until this is fixed.";
        let table = root.table("approvals").and_then(|table| {
            report.note_unknown_keys(&table, Self::KEYS);
            reject_misspelling(root, "approvals", TOP_LEVEL_KEYS)?;
            reject_misspelling(&table, "deny", Self::KEYS)?;
            Ok(table)
        });
        let table = match table {
            Ok(table) => table,
            Err(error) => {
                report.errors.push(error.hint(DENIED));
                return Self::deny_all();
            }
        };
        let mut rules = Vec::new();
        for (key, verdict, meanwhile) in [
            ("deny", Approval::Deny, DENIED),
            ("ask", Approval::Ask, "Every tool needs approval until this is fixed."),
            ("allow", Approval::Allow, "The list allows nothing until this is fixed."),
        ] {
            match Globs::read(&table, key) {
                Ok(globs) => rules.extend(globs.map(|globs| (verdict, globs))),
                Err(error) => {
                    report.errors.push(error.hint(meanwhile));
                    if verdict != Approval::Allow {
                        rules.push((verdict, Globs::everything()));
                    }
                }
            }
        }
        Self { rules }
    }
}

/// Fails if the table has a misspelling of `key`. Other unknown keys are ignored, but ignoring one
/// that restricts would allow what the user meant to deny.
pub fn reject_misspelling(table: &Table, key: &str, known: &[&str]) -> Result<()> {
    let is_near =
        |typed: &&String| *typed != key && suggest(typed, known.iter().copied()) == Some(key);
    match table.map.keys().find(is_near) {
        Some(typed) => Err(table.error(typed, format_args!("{typed:?} should be `{key}`"))),
        None => Ok(()),
    }
}
