//! JSON allows half an emoji in a string, such as `"\ud83d"`, and a Rust string does not.

use std::borrow::Borrow;
use std::fmt;

use compact_str::CompactString;
use serde::de::Visitor;
use serde::{Deserialize, Deserializer, Serialize};

/// Any JSON string, with replacement characters for what is not Unicode.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(transparent)]
pub struct Lossy(CompactString);

impl Lossy {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Lossy {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl From<Lossy> for String {
    fn from(text: Lossy) -> Self {
        text.0.into()
    }
}

impl Borrow<str> for Lossy {
    fn borrow(&self) -> &str {
        self.as_str()
    }
}

impl<'de> Deserialize<'de> for Lossy {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // As bytes, which is how serde_json lets a lone surrogate through.
        input.deserialize_bytes(Bytes)
    }
}

struct Bytes;

impl Visitor<'_> for Bytes {
    type Value = Lossy;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Lossy, E> {
        Ok(Lossy(String::from_utf8_lossy(bytes).into()))
    }
}
