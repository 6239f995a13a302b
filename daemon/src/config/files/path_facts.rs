//! What is at a path that the config names. Its disk may hang, which must not hold up the reading.

#![allow(clippy::disallowed_methods, reason = "it looks on a thread of its own")]

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::sources::PART_WAIT;
use crate::blocking;

const MOST_REMEMBERED: usize = 1024;

#[derive(Clone, Default)]
pub struct PathFacts {
    /// The path with its links followed. `None` if there is nothing there.
    pub real_path: Option<PathBuf>,
    pub is_folder: bool,
    pub is_file: bool,
    /// On Windows, a program's name may leave out its extension.
    pub is_program: bool,
}

impl PathFacts {
    /// If the disk does not answer, what it last said stands in.
    pub fn of(path: &Path) -> Self {
        static LAST_SAID: Mutex<BTreeMap<PathBuf, PathFacts>> = Mutex::new(BTreeMap::new());
        let own = path.to_owned();
        let look = move || Self {
            real_path: dunce::canonicalize(&own).ok(),
            is_folder: own.is_dir(),
            is_file: own.is_file(),
            is_program: which::which(&own).is_ok(),
        };
        let Ok(facts) = blocking::apart(PART_WAIT, &path.display().to_string(), look) else {
            return LAST_SAID.lock().get(path).cloned().unwrap_or_default();
        };
        let mut last_said = LAST_SAID.lock();
        if last_said.len() >= MOST_REMEMBERED {
            last_said.clear();
        }
        last_said.insert(path.to_owned(), facts.clone());
        facts
    }
}
