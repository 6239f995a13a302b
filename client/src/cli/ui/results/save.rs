//! Saves images, audio and blobs. A server picks neither the folder nor the start of the name,
//! and no file is ever replaced.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use swb_protocol::{ErrorKind, Result};

const LONGEST_STEM: usize = 48;

/// Saves into the current folder. The call has already run, so if that folder is read-only the
/// temporary one keeps the result from being lost.
pub fn save(bytes: &[u8], origin: &str, mime_type: &str) -> Result<PathBuf> {
    let (stem, extension) = file_name(origin, mime_type);
    let save_in = |folder: &Path| create(folder, &stem, &extension, bytes);
    std::env::current_dir()
        .and_then(|folder| save_in(&folder))
        .or_else(|first| save_in(&std::env::temp_dir()).map_err(|_| first))
        .map_err(|error| {
            ErrorKind::Internal
                .error(format!("cannot save {stem}.{extension}: {error}"))
                .hint("With --json, the content is printed as base64 instead.")
        })
}

fn create(folder: &Path, stem: &str, extension: &str, bytes: &[u8]) -> io::Result<PathBuf> {
    let mut path = folder.join(format!("{stem}.{extension}"));
    let mut copy = 1_u64;
    loop {
        match File::create_new(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => copy += 1,
            file => {
                file?.write_all(bytes).inspect_err(|_| drop(fs::remove_file(&path)))?;
                return Ok(path);
            }
        }
        path = folder.join(format!("{stem}-{copy}.{extension}"));
    }
}

/// The stem and extension for content that came from `origin`: a URI, or a kind such as `image`.
fn file_name(origin: &str, mime_type: &str) -> (String, String) {
    let path = origin.split(['?', '#']).next().unwrap_or_default();
    let last = path.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or_default();
    let (stem, own) = last.rsplit_once('.').unwrap_or((last, ""));
    let words: Vec<_> =
        stem.split(|c: char| !c.is_alphanumeric()).filter(|w| !w.is_empty()).collect();
    let stem: String = words.join("-").chars().take(LONGEST_STEM).collect();
    let mime_type = mime_type.to_ascii_lowercase();
    let subtype = mime_type.split(['/', ';', '+']).nth(1).unwrap_or_default().trim();
    let typical = match subtype.trim_start_matches("x-") {
        "jpeg" => "jpg",
        "mpeg" if mime_type.starts_with("audio") => "mp3",
        "plain" => "txt",
        "gzip" => "gz",
        other => other,
    };
    let usable =
        |it: &&str| (1..=5).contains(&it.len()) && it.chars().all(|c| c.is_ascii_alphanumeric());
    let extension = [own, typical].into_iter().find(usable).unwrap_or("bin");
    (format!("swb-{}", if stem.is_empty() { "file" } else { &stem }), extension.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_plain_and_stay_in_the_folder() {
        for (origin, mime_type, expected) in [
            ("image", "image/png", "swb-image.png"),
            ("image", "Image/SVG+xml; charset=utf-8", "swb-image.svg"),
            ("audio", "audio/mpeg", "swb-audio.mp3"),
            ("file:///a/报告 1.pdf?v=2", "application/octet-stream", "swb-报告-1.pdf"),
            ("file:///../../.bashrc", "", "swb-file.bin"),
            ("x://-rf \x1b[2J/..", "a/../../b", "swb-file.bin"),
            ("x://Makefile", "text/plain", "swb-Makefile.txt"),
        ] {
            let (stem, extension) = file_name(origin, mime_type);
            assert_eq!(format!("{stem}.{extension}"), expected);
        }
    }

    #[test]
    fn nothing_is_overwritten() {
        let folder = tempfile::tempdir().unwrap();
        let first = create(folder.path(), "a", "png", b"1").unwrap();
        let second = create(folder.path(), "a", "png", b"2").unwrap();
        assert_eq!(second, folder.path().join("a-2.png"));
        assert_eq!([first, second].map(|path| fs::read(path).unwrap()), [b"1", b"2"]);
    }
}
