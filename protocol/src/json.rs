//! JSON that belongs to someone else. It is kept as the text it came in, so that no field, key
//! order or digit is lost, and is opened only as far as a decision needs.

use std::borrow::Cow;
use std::fmt;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::value::RawValue;

use crate::Lossy;
use crate::scan::{self, Span};

/// One valid JSON value, verbatim.
///
/// It cannot be read from inside a `#[serde(flatten)]`, `untagged` or `tag` container, because
/// those buffer their input and lose the text.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Json(Box<RawValue>);

/// A JSON object opened one level deep: its keys keep their order and its values their text.
#[derive(Clone, Debug, Default, PartialEq, Serialize, JsonSchema)]
#[serde(transparent)]
pub struct Object(#[schemars(with = "IndexMap<String, Json>")] IndexMap<Lossy, Json, RandomState>);

impl Json {
    /// Checks that `text` is JSON, without building a tree.
    pub fn from_text(text: impl Into<String>) -> serde_json::Result<Self> {
        RawValue::from_string(text.into()).map(Self)
    }

    /// # Panics
    /// If `value` has no JSON form, such as a map whose keys are not strings.
    #[allow(unsafe_code)]
    pub fn of<T: Serialize + ?Sized>(value: &T) -> Self {
        let text = serde_json::to_string(value).expect("wire types have a JSON form");
        // SAFETY: serde_json has just written it. `to_raw_value` would read it all again.
        Self(unsafe { RawValue::from_string_unchecked(text) })
    }

    /// Cuts `text` down, in place, to the value that `pick` finds in it. If `pick` finds none, the
    /// text is given back.
    #[allow(unsafe_code)]
    pub(crate) fn cut_from(
        mut text: String,
        pick: impl FnOnce(&str) -> Option<Span<'_>>,
    ) -> Result<Self, String> {
        let place = |span: Span<'_>| {
            let start = span.text().as_ptr().addr().checked_sub(text.as_ptr().addr())?;
            Some(start..start + span.text().len()).filter(|place| place.end <= text.len())
        };
        let Some(value) = pick(&text).and_then(place) else { return Err(text) };
        text.truncate(value.end);
        text.drain(..value.start);
        // SAFETY: what is left is the text of a span, which is one valid value with no space around it.
        Ok(Self(unsafe { RawValue::from_string_unchecked(text) }))
    }

    pub fn empty_object() -> Self {
        Self::of(&Object::default())
    }

    pub fn text(&self) -> &str {
        self.0.get()
    }

    pub fn into_text(self) -> String {
        Box::<str>::from(self.0).into_string()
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
        let mut members = IndexMap::default();
        let read = scan::members(self.text(), |key, value| {
            members.insert(key, value.into());
            Some(())
        });
        read.map(|()| Object(members)).unwrap_or_default()
    }
}

impl Object {
    pub fn get(&self, key: &str) -> Option<&Json> {
        self.0.get(key)
    }

    /// The member `key`, if it is there and has the type `T`.
    pub fn read<'a, T: Deserialize<'a>>(&'a self, key: &str) -> Option<T> {
        self.get(key)?.parse().ok()
    }

    /// Replaces a member where it stands, or adds it at the end.
    pub fn set<T: Serialize + ?Sized>(&mut self, key: &str, value: &T) {
        self.insert(key, Json::of(value));
    }

    pub fn with<T: Serialize + ?Sized>(mut self, key: &str, value: &T) -> Self {
        self.set(key, value);
        self
    }

    pub fn insert(&mut self, key: &str, value: Json) {
        self.0.insert(key.into(), value);
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        self.0.shift_remove(key)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.0.retain(|key, _| keep(key.as_str()));
    }

    /// Adds the members of `other`, which win.
    pub fn extend(&mut self, other: Self) {
        self.0.extend(other.0);
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to_json(&self) -> Json {
        Json::of(self)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(input)?;
        json.is_object().then(|| json.members()).ok_or_else(|| Error::custom("expected an object"))
    }
}

impl Default for Json {
    fn default() -> Self {
        Self(RawValue::NULL.to_owned())
    }
}

impl From<Span<'_>> for Json {
    #[allow(unsafe_code)]
    fn from(span: Span<'_>) -> Self {
        // SAFETY: a span is one valid value with no space around it.
        Self(unsafe { RawValue::from_string_unchecked(span.text().to_owned()) })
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn editing_one_member_leaves_the_others_as_they_came() {
        let text = r#"{"z":1.10,"name":"a","big":123456789012345678901234567890,"cut":"\ud83d"}"#;
        let edited = Json::from_text(text).unwrap().members().with("name", "b");
        assert_eq!(edited.to_json().text(), text.replace(r#""a""#, r#""b""#));
    }

    #[test]
    fn half_an_emoji_in_a_key_costs_no_member() {
        let json = Json::from_text(r#"{"a":1,"cut\ud83d":2,"z":3}"#).unwrap();
        for members in [json.members(), json.parse().unwrap()] {
            assert_eq!(members.to_json().text(), r#"{"a":1,"cut���":2,"z":3}"#);
        }
    }
}
