//! A path can be made read-only only if it exists. So for as long as a confined server runs, the
//! settings that its project lacks have empty stand-ins, which git does not show.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use swb_protocol::Places;

use super::protected::PROJECT_FILE;
use crate::config::git::Checkout;
use crate::config::write_atomically;

const CONTENT: &str = "{\n  \"$comment\": \"Switchboard keeps this file while a confined server runs.\",\n  \"mcpServers\": {}\n}\n";
const EXCLUSION: &str = "\n# While a server runs in Switchboard's sandbox\n/.mcp.json\n";

/// How many sandboxes rest on each stand-in.
static USERS: Mutex<BTreeMap<PathBuf, usize>> = Mutex::new(BTreeMap::new());

pub struct StandIn {
    path: PathBuf,
    record: PathBuf,
}

impl StandIn {
    /// `None` if the user has something at `path`.
    pub fn at(path: &Path, places: &Places) -> io::Result<Option<Self>> {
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
        let record = record_file(places);
        write_record(&record, &users);
        Ok(Some(Self { path: path.to_owned(), record }))
    }

    /// Whether the user has put servers in it, which git must then show.
    pub fn is_taken_over(&self) -> bool {
        self.path.ends_with(PROJECT_FILE) && !is_ours(&self.path)
    }
}

impl Drop for StandIn {
    fn drop(&mut self) {
        let (Self { path, record }, mut users) = (&*self, USERS.lock());
        users.entry(path.clone()).and_modify(|count| *count -= 1);
        users.retain(|_, count| *count > 0);
        if !users.contains_key(path) {
            remove(path, &users);
            write_record(record, &users);
        }
    }
}

/// Removes the stand-ins of a daemon that was killed.
pub fn remove_leftovers(places: &Places) {
    let (record, users) = (record_file(places), USERS.lock());
    let Ok(text) = fs::read(&record) else { return };
    let paths: Vec<PathBuf> = serde_json::from_slice(&text).unwrap_or_default();
    paths.iter().for_each(|path| remove(path, &users));
    write_record(&record, &users);
}

fn remove(path: &Path, in_use: &BTreeMap<PathBuf, usize>) {
    // A folder that is no longer empty stays.
    let _ = if is_ours(path) { fs::remove_file(path) } else { fs::remove_dir(path) };
    // The worktrees of a repository have one list of exclusions.
    let list = exclusions(path);
    let mut files = in_use.keys().filter(|it| it.ends_with(PROJECT_FILE));
    if path.ends_with(PROJECT_FILE) && files.all(|other| exclusions(other) != list) {
        hide_from_git(path, false);
    }
}

fn record_file(places: &Places) -> PathBuf {
    places.machine_data().join("stand-ins.json")
}

fn write_record(file: &Path, in_use: &BTreeMap<PathBuf, usize>) {
    if in_use.is_empty() {
        let _ = fs::remove_file(file);
    } else if let Ok(text) = serde_json::to_vec(&Vec::from_iter(in_use.keys())) {
        let _ = write_atomically(file, &text);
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
