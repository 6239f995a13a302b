//! Hashes of launches. They are keys in the database, so a launch's must not vary between releases.

use std::cmp::Reverse;
use std::fmt;
use std::path::Path;

use ring::digest;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(pub [u8; 16]);

/// Makes a [`Fingerprint`]. Each field goes in with a tag and its length, so no two launches give
/// the same bytes.
pub struct Fingerprinter {
    digest: digest::Context,
    /// Paths that count as equal wherever they occur, the longest first.
    interchangeable: Vec<String>,
}

impl Fingerprinter {
    pub fn new() -> Self {
        Self::apart_from(&[])
    }

    /// A hash to which it makes no difference which of `folders` a field names.
    pub fn apart_from(folders: &[&Path]) -> Self {
        let mut interchangeable: Vec<_> =
            folders.iter().map(|it| it.display().to_string()).collect();
        interchangeable.sort_by_key(|folder| Reverse(folder.len()));
        Self { digest: digest::Context::new(&digest::SHA256), interchangeable }
    }

    pub fn field(&mut self, tag: u8, bytes: &[u8]) {
        if self.interchangeable.is_empty() {
            return self.exact_field(tag, bytes);
        }
        let mut text = String::from_utf8_lossy(bytes).into_owned();
        for folder in &self.interchangeable {
            text = text.replace(folder, "\0");
        }
        self.exact_field(tag, text.as_bytes());
    }

    /// As [`Fingerprinter::field`], with each folder counting as itself.
    pub fn exact_field(&mut self, tag: u8, bytes: &[u8]) {
        self.digest.update(&[tag]);
        self.digest.update(&(bytes.len() as u64).to_le_bytes());
        self.digest.update(bytes);
    }

    pub fn variable(&mut self, name: &str, value: &str) {
        self.field(b'n', name.as_bytes());
        self.field(b'v', value.as_bytes());
    }

    pub fn finish(self) -> Fingerprint {
        let digest = self.digest.finish();
        Fingerprint(std::array::from_fn(|index| digest.as_ref()[index]))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
