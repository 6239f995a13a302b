//! Rules on which tools may run. A rule that cannot be read restricts everything.

use std::collections::HashMap;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use swb_protocol::{Result, suggest};

use super::report::SectionReport;
use crate::config::files::outline::TOP_LEVEL_KEYS;
use crate::config::files::table::Table;
use crate::config::{ServerName, invalid};

#[derive(Clone, Debug, Default)]
pub struct Approvals {
    /// Strictest first.
    rules: Vec<(Verdict, Globs)>,
    /// All the names of each server that has several. A rule on one holds for the others.
    synonyms: HashMap<ServerName, Vec<ServerName>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Allow,
    Ask,
    Deny,
}

/// Patterns in which `*` matches any characters, dots and slashes included.
#[derive(Clone, Debug, Default)]
pub struct Globs(GlobSet);

impl Approvals {
    pub const KEYS: &[&str] = &["allow", "ask", "deny"];

    pub fn verdict(&self, server: &str, tool: &str) -> Option<Verdict> {
        let matches = |globs: &Globs, server: &str| globs.matches(&format!("{server}.{tool}"));
        let applies = |globs: &Globs| match self.synonyms.get(server) {
            Some(names) => names.iter().any(|name| matches(globs, name)),
            None => matches(globs, server),
        };
        self.rules.iter().find(|(_, globs)| applies(globs)).map(|(verdict, _)| *verdict)
    }

    pub fn deny_all() -> Self {
        Self { rules: vec![(Verdict::Deny, Globs::everything())], ..Self::default() }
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
            ("deny", Verdict::Deny, DENIED),
            ("ask", Verdict::Ask, "Every tool needs approval until this is fixed."),
            ("allow", Verdict::Allow, "The list allows nothing until this is fixed."),
        ] {
            match Globs::read(&table, key) {
                Ok(globs) => rules.extend(globs.map(|globs| (verdict, globs))),
                Err(error) => {
                    report.errors.push(error.hint(meanwhile));
                    if verdict != Verdict::Allow {
                        rules.push((verdict, Globs::everything()));
                    }
                }
            }
        }
        Self { rules, ..Self::default() }
    }

    pub fn add_synonym(&mut self, name: &ServerName, synonym: &ServerName) {
        let mut names = self.synonyms.remove(name).unwrap_or_else(|| vec![name.clone()]);
        names.push(synonym.clone());
        self.synonyms.extend(names.iter().map(|name| (name.clone(), names.clone())));
    }
}

impl Globs {
    pub fn new(patterns: &[String]) -> Result<Self> {
        let wrong = |error: globset::Error| invalid(error.to_string());
        let mut set = GlobSetBuilder::new();
        for pattern in patterns {
            let glob = GlobBuilder::new(pattern.trim()).backslash_escape(true).build();
            set.add(glob.map_err(wrong)?);
        }
        set.build().map(Self).map_err(wrong)
    }

    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name)
    }

    pub fn read(table: &Table, key: &str) -> Result<Option<Self>> {
        let globs = table.list(key)?.map(|patterns| Self::new(&patterns));
        globs.transpose().map_err(|error| table.place(key, error))
    }

    fn everything() -> Self {
        Self::new(&["*".to_owned()]).expect("`*` is a glob")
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
