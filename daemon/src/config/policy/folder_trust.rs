//! Whether the user has said, to us or to an editor, that a folder's code may run.
//!
//! Only a record of the folder itself counts. A fresh clone must not inherit its parent's trust.

use std::path::{Path, PathBuf};

use serde_json::Value;
use swb_protocol::Places;

use super::trust::{self, TrustStore};
use crate::config::files::disk::read_text;
use crate::config::files::document::{Document, Format};
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::{Caller, Limits};

/// It reads files, so it is for a worker.
pub fn is_trusted(folder: &Path, caller: &Caller, places: &Places) -> bool {
    let folders = UserFolders::new(caller.env.clone());
    let folder = real(folder);
    folder == real(&folders.home)
        || TrustStore::read(&trust::path(places)).is_ok_and(|store| store.trusts_folder(&folder))
        || Editor::ALL.iter().any(|editor| trusted_by(*editor, &folders).any(|it| it == folder))
}

fn trusted_by(editor: Editor, folders: &UserFolders) -> impl Iterator<Item = PathBuf> {
    let file = editor.files(folders).remove(0);
    let keys_where = |records: &Value, is_trusted: fn(&Value) -> bool| -> Vec<String> {
        let records = records.as_object().into_iter().flatten();
        records.filter(|(_, record)| is_trusted(record)).map(|(path, _)| path.clone()).collect()
    };
    let paths = match editor {
        Editor::ClaudeCode => {
            keys_where(&read(&file)["projects"], |it| it["hasTrustDialogAccepted"] == true)
        }
        Editor::Codex => keys_where(&read(&file)["projects"], |it| it["trust_level"] == "trusted"),
        Editor::Gemini | Editor::Qwen => {
            keys_where(&read(&file.with_file_name("trustedFolders.json")), |it| {
                it == "TRUST_FOLDER"
            })
        }
        Editor::Copilot => {
            let mut config = read(&file.with_file_name("config.json"));
            let listed = config.get_mut("trusted_folders").map(Value::take).unwrap_or_default();
            serde_json::from_value(listed).unwrap_or_default()
        }
        _ => Vec::new(),
    };
    paths.into_iter().map(|path| dunce::simplified(Path::new(&path)).to_owned())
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
