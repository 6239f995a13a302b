//! The writes of an install or an undo, in order. If one fails, the earlier ones are rolled back.

use std::fs;
use std::path::{Path, PathBuf};

use ring::digest;
use serde_json::json;
use swb_protocol::{Error, FileChange, InstallResult, MovedServer, Places, Problem, Result};

use super::check::Place;
use crate::config::files::disk::{read_text, replace_unless_changed};
use crate::config::files::document::FileLimits;
use crate::config::{Entry, invalid, write_atomically};

pub struct Plan {
    pub servers: Vec<MovedServer>,
    pub problems: Vec<Problem>,
    pub notes: Vec<String>,
    /// What must start before the plan is written.
    pub to_check: Vec<(Place, Entry)>,
    /// The editors that it bears on. The last is the one whose part is being planned.
    pub editors: Vec<&'static str>,
    backups: PathBuf,
    writes: Vec<Write>,
    shown: Vec<FileChange>,
}

/// A file's content, where `None` stands for no file.
pub struct Write {
    pub file: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

pub fn sha256(text: &str) -> String {
    let digest = digest::digest(&digest::SHA256, text.as_bytes());
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Plan {
    pub fn new(places: &Places) -> Self {
        // Not beside the original: it holds secrets, and that folder is often in a repository.
        let backups = places.data.join("backups");
        Self {
            servers: vec![],
            problems: vec![],
            to_check: vec![],
            notes: vec![],
            editors: vec![],
            backups,
            writes: vec![],
            shown: vec![],
        }
    }

    pub fn is_empty(&self) -> bool {
        self.writes.is_empty()
    }

    /// Named for its content, so that no backup replaces a different one.
    pub fn backup_of(&self, file: &Path, content: Option<&str>) -> Option<PathBuf> {
        let hash = sha256(content?);
        let name = file.file_name()?.to_string_lossy();
        Some(self.backups.join(format!("{}-{hash:.12}-{name}", self.editors.last()?)))
    }

    /// How many of the user's files it changes and how many servers it speaks of.
    pub fn size(&self) -> usize {
        self.shown.len() + self.servers.len()
    }

    /// The content that a file is to have, if the plan changes it.
    pub fn pending(&self, file: &Path) -> Option<&str> {
        self.writes.iter().find(|write| write.file == file)?.after.as_deref()
    }

    /// Changes one of the user's files, with a backup. A second change joins the first.
    pub fn write(
        &mut self,
        file: &Path,
        before: Option<String>,
        after: Option<String>,
        diff: Vec<String>,
    ) {
        let shown = self.shown.iter_mut().find(|it| it.file == file);
        if let Some((shown, write)) = shown.zip(self.writes.iter_mut().find(|it| it.file == file)) {
            shown.diff.extend(diff);
            write.after = after;
            return;
        }
        let backup = self.backup_of(file, before.as_deref());
        self.shown.push(FileChange { file: file.to_owned(), diff, backup });
        self.writes.push(Write { file: file.to_owned(), before, after });
    }

    /// What a file will hold once the plan has been carried out.
    pub fn text_after(&self, file: &Path, limits: &FileLimits) -> Option<String> {
        match self.writes.iter().find(|it| it.file == file) {
            Some(write) => write.after.clone(),
            None => read_text(file, limits.config_bytes).ok()?,
        }
    }

    /// Changes a file of ours, before all others.
    pub fn write_first(&mut self, write: Write) {
        self.writes.insert(0, write);
    }

    /// Changes a file of ours, after all others.
    pub fn write_last(&mut self, write: Write) {
        self.writes.push(write);
    }

    pub fn hash(&self) -> String {
        let all = self.writes.iter().map(|w| json!([w.file.to_string_lossy(), w.before, w.after]));
        sha256(&all.collect::<serde_json::Value>().to_string())
    }

    /// Fails unless this is the plan that had the hash `expected`.
    pub fn expect(&self, expected: Option<&str>) -> Result<()> {
        match expected {
            Some(expected) if expected != self.hash() => Err(changed("a config file")),
            _ => Ok(()),
        }
    }

    /// What would be written.
    pub fn preview(self) -> InstallResult {
        InstallResult {
            editor: self.editors.join(", "),
            written: false,
            hash: self.hash(),
            changes: self.shown,
            servers: self.servers,
            notes: self.notes,
            problems: self.problems,
        }
    }

    pub fn apply(self) -> Result<InstallResult> {
        self.commit()?;
        Ok(InstallResult { written: !self.shown.is_empty(), ..self.preview() })
    }

    fn commit(&self) -> Result<()> {
        for FileChange { file, backup, .. } in &self.shown {
            let write = self.writes.iter().find(|write| write.file == *file);
            if let Some((backup, before)) =
                backup.as_ref().zip(write.and_then(|w| w.before.as_ref()))
            {
                write_atomically(backup, before.as_bytes())?;
            }
        }
        for (done, Write { file, before, after }) in self.writes.iter().enumerate() {
            let Err(mut error) = replace(file, before, after) else { continue };
            let mut written = self.writes[..done].iter().rev();
            let undone = written.try_for_each(|it| replace(&it.file, &it.after, &it.before));
            error.message += &match undone {
                Ok(()) => "; nothing was changed".to_owned(),
                Err(next) => format!("; then {}. See {}", next.message, self.backups.display()),
            };
            return Err(error);
        }
        Ok(())
    }
}

/// Looks at the file once more, since a running editor may save it at any time.
fn replace(file: &Path, old: &Option<String>, new: &Option<String>) -> Result<()> {
    let length = old.as_ref().map_or(0, String::len);
    if read_text(file, length).ok().as_ref() != Some(old) {
        return Err(changed(file.display()));
    }
    match new {
        Some(text) => replace_unless_changed(file, old.as_deref(), text),
        None => fs::remove_file(file)
            .map_err(|error| invalid(format!("cannot remove {}: {error}", file.display()))),
    }
}

fn changed(what: impl std::fmt::Display) -> Error {
    invalid(format!("{what} has changed since the preview, so it was not written"))
        .hint("Run the command again. If the editor keeps saving the file, close it first.")
}
