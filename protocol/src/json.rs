//! JSON that belongs to someone else. It is kept as the text it came in, so that no field, key
//! order or digit is lost, and is opened only as far as a decision needs.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use compact_str::CompactString;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

use crate::Object;
use crate::scan::{self, Span};

/// A value of this size or more is shared by its clones.
const LARGE: usize = 1024;

/// One valid JSON value, verbatim. It is cheap to clone, whatever its size.
///
/// It cannot be read from inside a `#[serde(flatten)]`, `untagged` or `tag` container, because
/// those buffer their input and lose the text.
#[derive(Clone)]
pub struct Json(Text);

#[derive(Clone)]
enum Text {
    /// A name or a number takes no allocation.
    Small(CompactString),
    Large(Arc<Box<RawValue>>),
}

impl Json {
    /// Checks that `text` is JSON, without building a tree.
    pub fn from_text(text: impl Into<String>) -> serde_json::Result<Self> {
        RawValue::from_string(text.into()).map(Self::from_raw)
    }

    /// # Panics
    /// If `value` has no JSON form, such as a map whose keys are not strings.
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        Self::from_valid(serde_json::to_string(value).expect("wire types have a JSON form"))
    }

    /// Cuts `bytes` down, in place, to the value that `pick` finds in them. If they are not UTF-8
    /// or `pick` finds none, they are given back.
    #[allow(unsafe_code)]
    pub(crate) fn cut_from(
        bytes: Vec<u8>,
        pick: impl FnOnce(&str) -> Option<Span<'_>>,
    ) -> Result<Self, Vec<u8>> {
        if simdutf8::basic::from_utf8(&bytes).is_err() {
            return Err(bytes);
        }
        // SAFETY: they have just been checked, several times as fast as std would.
        let mut text = unsafe { String::from_utf8_unchecked(bytes) };
        let place = |span: Span<'_>| {
            let start = span.text().as_ptr().addr().checked_sub(text.as_ptr().addr())?;
            Some(start..start + span.text().len()).filter(|place| place.end <= text.len())
        };
        let Some(value) = pick(&text).and_then(place) else { return Err(text.into_bytes()) };
        text.truncate(value.end);
        text.drain(..value.start);
        Ok(Self::from_valid(text))
    }

    pub fn empty_object() -> Self {
        Self::from_valid("{}")
    }

    pub fn text(&self) -> &str {
        match &self.0 {
            Text::Small(text) => text,
            Text::Large(raw) => raw.get(),
        }
    }

    pub fn into_text(self) -> String {
        match self.0 {
            Text::Small(text) => text.into_string(),
            Text::Large(raw) => Box::<str>::from(Arc::unwrap_or_clone(raw)).into_string(),
        }
    }

    pub fn parse<'a, T: Deserialize<'a>>(&'a self) -> serde_json::Result<T> {
        serde_json::from_str(self.text())
    }

    pub fn is_object(&self) -> bool {
        self.text().starts_with('{')
    }

    /// The members of an object. Any other value has none. Half a surrogate pair in a key becomes
    /// replacement characters.
    pub fn members(&self) -> Object {
        let mut members = Object::default();
        let read = scan::members(self.text(), |key, value| {
            members.insert(key, value.into());
            Some(())
        });
        read.map(|()| members).unwrap_or_default()
    }

    /// `text` must be one valid value with no space around it: a span, or what a serializer wrote.
    pub(crate) fn from_valid(text: impl AsRef<str> + Into<String> + Into<CompactString>) -> Self {
        match text.as_ref().len() < LARGE {
            true => Self(Text::Small(text.into())),
            false => Self(Text::Large(Arc::new(raw(text.into())))),
        }
    }

    fn from_raw(raw: Box<RawValue>) -> Self {
        Self::from_valid(Box::<str>::from(raw))
    }
}

/// Appends `text` as a JSON string.
pub(crate) fn push_quoted(out: &mut String, text: &str) {
    match text.bytes().all(scan::is_plain) {
        true => {
            out.push('"');
            out.push_str(text);
            out.push('"');
        }
        false => out.push_str(Json::of(text).text()),
    }
}

/// For the text of a [`Json`] alone. The checked constructor would read all of it again.
#[allow(unsafe_code)]
fn raw(text: String) -> Box<RawValue> {
    // SAFETY: a `Json` is one valid value with no space around it.
    unsafe { RawValue::from_string_unchecked(text) }
}

impl Serialize for Json {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Text::Small(text) => raw(text.as_str().to_owned()).serialize(out),
            Text::Large(raw) => raw.serialize(out),
        }
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Box::<RawValue>::deserialize(input).map(Self::from_raw)
    }
}

impl Default for Json {
    fn default() -> Self {
        Self::from_valid("null")
    }
}

impl From<Span<'_>> for Json {
    fn from(span: Span<'_>) -> Self {
        Self::from_valid(span.text())
    }
}

impl PartialEq for Json {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl fmt::Display for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl fmt::Debug for Json {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())
    }
}

impl JsonSchema for Json {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        "Json".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({})
    }
}
