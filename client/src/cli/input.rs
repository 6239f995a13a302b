//! Arguments as people give them: `key=value` words, files, JSON and stdin.
//!
//! Values stay text here, because the daemon types them by the tool's schema.

use std::fs::File;
use std::io::{self, BufRead, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use swb_protocol::{AttachedFile, Error, ErrorKind, Json, Result};

/// Far above the daemon's limit on a message. It stops an endless input before memory does.
const LARGEST_INPUT: u64 = 256 << 20;

pub fn usage(message: impl Into<String>) -> Error {
    ErrorKind::InvalidArguments.error(message)
}

/// Splits `key=value` words. A value of `@FILE` is that file's text, and `@@` is a literal `@`.
pub fn pairs(words: &[String]) -> Result<Vec<(String, String)>> {
    words.iter().map(|word| pair(word)).collect()
}

/// The positions of the `key=@FILE` words.
pub fn files_among(words: &[String]) -> Vec<usize> {
    let is_file = |word: &str| {
        word.split_once('=').is_some_and(|(_, it)| it.starts_with('@') && !it.starts_with("@@"))
    };
    (0..words.len()).filter(|at| is_file(&words[*at])).collect()
}

/// A JSON object, given in place, as `@FILE`, or as `-` for stdin.
pub fn json_object(given: &str, what: &str) -> Result<Json> {
    let text = text_of(given)?;
    let hint = r#"Put it in single quotes, as in '{"key": "value"}'."#;
    match Json::from_text(text) {
        Ok(json) if json.is_object() => Ok(json),
        Ok(_) => Err(usage(format!("{what} must be a JSON object")).hint(hint)),
        Err(error) => Err(usage(format!("{what} is not JSON: {error}")).hint(hint)),
    }
}

/// The JSON Schema in a file.
pub fn schema(path: &str) -> Result<Json> {
    Json::from_text(file(path)?).map_err(|error| usage(format!("\"{path}\" is not JSON: {error}")))
}

/// A file for a model to see.
pub fn attachment(path: &Path) -> Result<AttachedFile> {
    let bytes = read_bytes(File::open(path), &format!("\"{}\"", path.display()))?;
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    Ok(AttachedFile { name, data: BASE64_STANDARD.encode(bytes) })
}

/// A text that is given in place, as `@FILE`, or as `-` for stdin.
pub fn text_of(given: &str) -> Result<String> {
    match given.strip_prefix('@') {
        Some(path) => file(path),
        None if given == "-" => stdin(),
        None => Ok(given.to_owned()),
    }
}

pub fn stdin() -> Result<String> {
    read_text(Ok(io::stdin()), "stdin")
}

pub fn stdin_is_piped() -> bool {
    !io::stdin().is_terminal()
}

/// Whether stdin has data, or ends, within `timeout`. Nothing is consumed.
pub fn stdin_is_ready_within(timeout: Duration) -> bool {
    let (ready, wait) = mpsc::channel();
    std::thread::spawn(move || ready.send(io::stdin().lock().fill_buf().is_ok()));
    wait.recv_timeout(timeout).is_ok()
}

fn pair(word: &str) -> Result<(String, String)> {
    if word.starts_with('{') {
        return Err(usage("JSON was given in place of key=value").hint("Put --args before it."));
    }
    let Some((key, value)) = word.split_once('=').filter(|(key, _)| !key.is_empty()) else {
        return Err(usage(format!("\"{word}\" is not key=value"))
            .hint("Name each argument, and quote spaces: city='New York'"));
    };
    let value = match value.strip_prefix('@') {
        Some(literal) if literal.starts_with('@') => literal.to_owned(),
        Some("-") => stdin()?,
        Some(path) => file(path).map_err(|error| match error.hint {
            Some(_) => error,
            None => {
                error.hint(format!("For a value that starts with @, double it: {key}=@{value}"))
            }
        })?,
        None => value.to_owned(),
    };
    Ok((key.to_owned(), value))
}

/// A path whose tilde no shell has expanded, as after an `@` or in a chat.
pub fn path(given: &str) -> PathBuf {
    match given
        .strip_prefix('~')
        .and_then(|rest| rest.strip_prefix(std::path::is_separator))
        .zip(std::env::home_dir())
    {
        Some((rest, home)) => home.join(rest),
        None => PathBuf::from(given),
    }
}

fn file(given: &str) -> Result<String> {
    read_text(File::open(path(given)), &format!("\"{given}\""))
}

fn read_bytes(source: io::Result<impl Read>, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let length = source
        .and_then(|source| source.take(LARGEST_INPUT + 1).read_to_end(&mut bytes))
        .map_err(|error| usage(format!("cannot read {name}: {error}")))?;
    if length as u64 > LARGEST_INPUT {
        let message = format!("{name} is larger than {} MiB", LARGEST_INPUT >> 20);
        return Err(ErrorKind::Limit.error(message).hint("Send a part of it, or its path."));
    }
    Ok(bytes)
}

fn read_text(source: io::Result<impl Read>, name: &str) -> Result<String> {
    let mut text = String::from_utf8(read_bytes(source, name)?).map_err(|error| {
        usage(format!("{name} is not UTF-8 text (at byte {})", error.utf8_error().valid_up_to()))
            .hint("Convert text, such as Windows PowerShell's UTF-16, or encode binary data with base64.")
    })?;
    text.drain(..swb_protocol::split_bom(&text).0.len());
    Ok(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_split_at_the_first_equals_sign() {
        for (word, key, value) in [
            ("id=007", "id", "007"),
            ("q=a=b", "q", "a=b"),
            ("empty=", "empty", ""),
            ("城市=北京", "城市", "北京"),
            ("to=a@b", "to", "a@b"),
            ("user=@@me", "user", "@me"),
        ] {
            assert_eq!(pair(word).unwrap(), (key.to_owned(), value.to_owned()));
        }
        for word in ["18", "=1", r#"{"a":"b=c"}"#, "a=@"] {
            assert!(pair(word).unwrap_err().hint.is_some(), "{word}");
        }
    }

    #[test]
    fn files_are_read_as_editors_save_them() {
        let folder = tempfile::tempdir().unwrap();
        let saved = |bytes: &[u8]| {
            let path = folder.path().join("a b.json");
            std::fs::write(&path, bytes).unwrap();
            json_object(&format!("@{}", path.display()), "--args")
        };
        assert_eq!(saved(b"\xef\xbb\xbf {\"n\": 1.10}\r\n").unwrap().text(), r#"{"n": 1.10}"#);
        assert!(saved(b"\xff\xfe{\0}\0").unwrap_err().message.contains("not UTF-8"));
        assert!(saved(b"[1]").unwrap_err().message.contains("object"));
    }
}
