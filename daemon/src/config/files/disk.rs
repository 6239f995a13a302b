//! Reads and replaces whole files. A read is bounded in size, and a write is never seen half done.

#![allow(clippy::disallowed_methods, reason = "it asserts that it is on a worker")]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use ring::digest::{SHA256, digest};
use swb_protocol::{Error, ErrorKind, Result};
use tempfile::TempPath;

use crate::blocking::assert_off_relay;
use crate::config::invalid;
use crate::os;

const TEMPORARY: &str = ".swb";
const RANDOM_LETTERS: usize = 6;

/// The file's text, or `None` if there is no such file. A fault that may pass by itself has the kind
/// `Unreachable`.
pub fn read_text(path: &Path, limit: usize) -> Result<Option<String>> {
    assert_off_relay();
    let unreadable = |error: io::Error| {
        let kind = if os::is_passing(&error) { ErrorKind::Unreachable } else { ErrorKind::Config };
        kind.error(format!("cannot read {}: {error}", path.display()))
    };
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(unreadable(error)),
        // Opening a pipe would wait for a writer.
        Ok(metadata) if !metadata.is_file() => {
            return Err(invalid(format!("{} is not a regular file", path.display())));
        }
        Ok(_) => {}
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take((limit as u64).saturating_add(1)).read_to_end(&mut bytes))
        .map_err(unreadable)?;
    if bytes.len() > limit {
        return Err(too_large(path, limit));
    }
    String::from_utf8(bytes).map(Some).map_err(|_| {
        let what = "is not UTF-8 text; it may be UTF-16, which Windows PowerShell's > writes";
        invalid(format!("{} {what}", path.display())).hint("Save it as UTF-8.")
    })
}

/// Replaces a file's content in one step, through any links, keeping its permissions. A new
/// file is open to its owner alone.
pub fn write_atomically(path: &Path, content: &[u8]) -> Result<()> {
    write_beside(path, content, |temporary, target| Ok(temporary.persist(target)?))
}

/// As [`write_atomically`], for a file that others save too. It fails if the file no longer holds
/// `old`, where `None` stands for no file.
pub fn replace_unless_changed(path: &Path, old: Option<&str>, new: &str) -> Result<()> {
    let changed = || {
        io::Error::other("it was saved by another program meanwhile, and is left as that saved it")
    };
    let holds_old = |file: &Path| {
        read_text(file, old.map_or(0, str::len)).is_ok_and(|now| now.as_deref() == old)
    };
    write_beside(path, new.as_bytes(), |temporary, target| {
        if !holds_old(target) {
            return Err(changed());
        }
        if old.is_none() {
            return Ok(temporary.persist_noclobber(target)?);
        }
        // Swapping the two shows what was really replaced, so that a save cannot slip in between.
        if os::swap_files(&temporary, target).is_err() {
            return Ok(temporary.persist(target)?);
        }
        if holds_old(&temporary) {
            return Ok(());
        }
        temporary.persist(target)?;
        Err(changed())
    })
}

/// Writes a temporary file beside the one that `path` leads to, and has `finish` put it in place.
fn write_beside(
    path: &Path,
    content: &[u8],
    finish: impl FnOnce(TempPath, &Path) -> io::Result<()>,
) -> Result<()> {
    assert_off_relay();
    let write = || -> io::Result<()> {
        let target = link_target(path)?;
        let folder = target.parent().ok_or(io::ErrorKind::InvalidInput)?;
        fs::create_dir_all(folder)?;
        let permissions = fs::metadata(&target).ok().map(|it| it.permissions());
        // Renaming would get round a lock that the user put on the file.
        if permissions.as_ref().is_some_and(fs::Permissions::readonly) {
            return Err(io::Error::other("the file is read-only"));
        }
        let fill = |mut file: &File| {
            permissions.clone().map_or(Ok(()), |it| file.set_permissions(it))?;
            file.write_all(content).and_then(|()| file.sync_all())
        };
        let mut names = tempfile::Builder::new();
        names.prefix(TEMPORARY).rand_bytes(RANDOM_LETTERS);
        // A file with no name leaves nothing behind if we are killed while we write it.
        let temporary = match os::unnamed_file(folder) {
            Some(file) => {
                fill(&file)?;
                names.make_in(folder, |path| os::give_name(&file, path))?.into_temp_path()
            }
            None => {
                let file = names.tempfile_in(folder)?;
                fill(file.as_file())?;
                file.into_temp_path()
            }
        };
        finish(temporary, &target)
    };
    write().map_err(|error| invalid(format!("cannot write {}: {error}", path.display())))
}

/// Deletes what a write in `folder` left when it was killed. No write may be running.
pub fn remove_unfinished_writes(folder: &Path) {
    for file in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = file.file_name();
        let letters =
            name.as_encoded_bytes().strip_prefix(TEMPORARY.as_bytes()).unwrap_or_default();
        if letters.len() == RANDOM_LETTERS && letters.iter().all(u8::is_ascii_alphanumeric) {
            let _ = fs::remove_file(file.path());
        }
    }
}

pub fn too_large(path: &Path, limit: usize) -> Error {
    invalid(format!("{} is larger than limits.configBytes ({limit} bytes)", path.display()))
        .hint("Shorten the file or raise the limit.")
}

/// Unlike `canonicalize`, this also follows a link to a file that does not exist yet.
fn link_target(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    for _ in 0..40 {
        let Ok(target) = fs::read_link(&path) else { return Ok(path) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other("its links form a loop"))
}

/// A name for `key` that any file system accepts. Files on disk have these, so it must not change.
pub fn hashed_file_name(key: &str) -> String {
    let hash = digest(&SHA256, key.as_bytes());
    hash.as_ref()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_replaced_only_while_it_holds_what_was_read() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("config.json");
        for (old, is_written) in [
            (Some(""), false),
            (None, true),
            (None, false),
            (Some("ours"), true),
            (Some("our"), false),
        ] {
            assert_eq!(replace_unless_changed(&file, old, "ours").is_ok(), is_written, "{old:?}");
        }
        fs::write(&file, "theirs").unwrap();
        assert!(replace_unless_changed(&file, Some("ours"), "later").is_err());
        assert_eq!(fs::read_to_string(&file).unwrap(), "theirs");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
