//! What is wrong with the top-level sections of the user's file.

use swb_protocol::{Error, Problem, Result, Severity};

use crate::config::files::table::Table;
use crate::config::warning;

#[derive(Debug, Default)]
pub struct SectionReport {
    pub errors: Vec<Error>,
    unknown_keys: Vec<Error>,
}

impl SectionReport {
    /// The section `name`, whose keys should be among `keys`. `None` if it is not an object.
    pub fn open<'a>(&mut self, root: &Table<'a>, name: &str, keys: &[&str]) -> Option<Table<'a>> {
        match root.table(name) {
            Ok(table) => {
                self.note_unknown_keys(&table, keys);
                Some(table)
            }
            Err(error) => {
                self.errors.push(error);
                None
            }
        }
    }

    pub fn note_unknown_keys(&mut self, section: &Table, keys: &[&str]) {
        self.unknown_keys.extend(section.unknown_keys(|_| false, keys));
    }

    /// The value that was read, or `default` if it is absent or wrong.
    pub fn or_default<T>(&mut self, read: Result<Option<T>>, default: T) -> T {
        match read {
            Ok(value) => value.unwrap_or(default),
            Err(error) => {
                self.errors.push(error);
                default
            }
        }
    }

    /// The errors, then the warnings.
    pub fn into_problems(self) -> impl Iterator<Item = Problem> {
        let errors =
            self.errors.into_iter().map(|error| Problem::new(Severity::Error, None, error));
        errors.chain(self.unknown_keys.into_iter().map(|error| warning(None, error)))
    }
}
