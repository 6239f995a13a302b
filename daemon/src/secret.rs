//! Text that must not reach a log, an error or the status.

use std::fmt;

use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};

/// What is shown in place of a secret.
pub const HIDDEN: &str = "<hidden>";

/// Prints as `<hidden>`. Every use of the real text goes through [`Secret::expose`].
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Secret(String);

impl Secret {
    /// 128 bits that nobody can guess, in hex.
    pub fn random() -> Self {
        let bytes: [u8; 16] =
            generate(&SystemRandom::new()).expect("the system has randomness").expose();
        Self(format!("{:032x}", u128::from_ne_bytes(bytes)))
    }

    /// Compares digests, so that the time taken says nothing about the secret.
    pub fn matches(&self, text: &str) -> bool {
        digest(&SHA256, self.0.as_bytes()).as_ref() == digest(&SHA256, text.as_bytes()).as_ref()
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl<T: Into<String>> From<T> for Secret {
    fn from(text: T) -> Self {
        Self(text.into())
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(HIDDEN)
    }
}
