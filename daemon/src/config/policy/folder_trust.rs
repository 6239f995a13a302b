//! Whether the user has said, to us or to an editor, that a folder's code may run.
//!
//! Only a record of the folder itself counts. A fresh clone must not inherit its parent's trust.

use std::path::{Path, PathBuf};

use serde_json::Value;
use swb_protocol::Places;

use super::trust::{self, TrustStore};
use crate::config::files::disk::read_text;
use crate::config::files::document::{Document, Format};
use crate::config::{Caller, Limits};
use crate::editors::{self, Editor, UserFolders};

/// It reads files, so it is for a worker.
pub fn is_trusted(folder: &Path, caller: &Caller, places: &Places) -> bool {
    let folders = UserFolders::new(caller.env.clone());
    let folder = real(folder);
    folder == real(&folders.home)
        || TrustStore::read(&trust::path(places)).is_ok_and(|store| store.trusts_folder(&folder))
        || editors::ALL.iter().any(|editor| is_trusted_by(editor, &folder, &folders))
}

pub fn is_trusted_by(editor: &Editor, folder: &Path, folders: &UserFolders) -> bool {
    let Some(record) = &editor.trust else { return false };
    let content = read(&editor.files(folders)[0].with_file_name(record.file));
    (record.folders)(&content).into_iter().any(|path| dunce::simplified(Path::new(path)) == folder)
}

/// A file that cannot be read trusts nothing.
fn read(file: &Path) -> Value {
    let limits = Limits::default().for_files();
    let text = read_text(file, limits.config_bytes).ok().flatten().unwrap_or_default();
    let document = Document::parse(file, &text, Format::Servers, &limits);
    document.map(|document| document.value).unwrap_or_default()
}

#[allow(clippy::disallowed_methods, reason = "it runs on a worker")]
fn real(folder: &Path) -> PathBuf {
    dunce::canonicalize(folder).unwrap_or_else(|_| folder.to_owned())
}
