//! A path can be made read-only only if it exists. So for as long as a confined server runs, the
//! settings that its project lacks have empty stand-ins, which git does not show.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::protected::PROJECT_FILE;
use crate::git::Checkout;

const CONTENT: &str = "{\n  \"$comment\": \"Switchboard keeps this file while a confined server runs.\",\n  \"mcpServers\": {}\n}\n";
const EXCLUSION: &str = "\n# While a server runs in Switchboard's sandbox\n/.mcp.json\n";

/// How many sandboxes rest on each stand-in.
static USERS: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

pub struct StandIn(PathBuf);

impl StandIn {
    /// `None` if the user has something at `path`.
    pub fn at(path: &Path) -> io::Result<Option<Self>> {
        let mut users = USERS.lock();
        let is_file = path.ends_with(PROJECT_FILE);
        if path.symlink_metadata().is_err() {
            match is_file {
                true => File::create_new(path)?.write_all(CONTENT.as_bytes())?,
                false => fs::create_dir(path)?,
            }
        } else if !(users.contains_key(path) && !is_file || is_ours(path)) {
            return Ok(None);
        }
        *users.entry(path.to_owned()).or_default() += 1;
        if is_file {
            hide_from_git(path, true);
        }
        Ok(Some(Self(path.to_owned())))
    }

    /// Whether the user has put servers in it, which git must then show.
    pub fn is_taken_over(&self) -> bool {
        self.0.ends_with(PROJECT_FILE) && !is_ours(&self.0)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let (Self(path), mut users) = (&*self, USERS.lock());
        users.entry(path.clone()).and_modify(|count| *count -= 1);
        users.retain(|_, count| *count > 0);
        if users.contains_key(path) {
            return;
        }
        // A folder that is no longer empty stays.
        let _ = if is_ours(path) { fs::remove_file(path) } else { fs::remove_dir(path) };
        // The worktrees of a repository have one list of exclusions.
        let list = exclusions(path);
        let mut files = users.keys().filter(|it| it.ends_with(PROJECT_FILE));
        if path.ends_with(PROJECT_FILE) && files.all(|other| exclusions(other) != list) {
            hide_from_git(path, false);
        }
    }
}

fn is_ours(file: &Path) -> bool {
    file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() == CONTENT.len() as u64)
        && fs::read_to_string(file).is_ok_and(|text| text == CONTENT)
}

fn hide_from_git(file: &Path, is_hidden: bool) {
    let Some(list) = exclusions(file) else { return };
    let Ok(text) = fs::read_to_string(&list) else { return };
    let _ = fs::write(list, text.replace(EXCLUSION, "") + if is_hidden { EXCLUSION } else { "" });
}

/// A confined server could have put a link or a pipe in the list's place.
fn exclusions(file: &Path) -> Option<PathBuf> {
    let list = Checkout::around(file.parent()?, None)?.git_folder.join("info/exclude");
    (list.is_file() && list.canonicalize().ok()? == list).then_some(list)
}
