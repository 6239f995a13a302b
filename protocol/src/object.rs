//! A JSON object opened one level deep. Nearly all have a few members, and each call opens and builds
//! several, so keys are hashed only in a large one.

use compact_str::ToCompactString;
use foldhash::HashMap;
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::json::push_quoted;
use crate::{Json, Lossy};

/// Up to this many keys are compared one by one.
const FEW: usize = 16;

/// A JSON object opened one level deep: its keys keep their order and its values their text.
#[derive(Clone, Default, JsonSchema)]
#[schemars(transparent)]
pub struct Object {
    #[schemars(with = "IndexMap<String, Json>")]
    members: Vec<(Lossy, Json)>,
    /// Where each key stands in `members`, once there are more than [`FEW`].
    #[schemars(skip)]
    places: Option<Box<HashMap<Lossy, usize>>>,
}

impl Object {
    pub fn get(&self, key: &str) -> Option<&Json> {
        Some(&self.members[self.place(key)?].1)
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
        if let Some(place) = self.place(key) {
            self.members[place].1 = value;
            return;
        }
        self.members.push((key.into(), value));
        match &mut self.places {
            Some(places) => _ = places.insert(key.into(), self.members.len() - 1),
            None => self.index(),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<Json> {
        let (_, value) = self.members.remove(self.place(key)?);
        self.index();
        Some(value)
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        self.members.retain(|(key, _)| keep(key.as_str()));
        self.index();
    }

    /// Adds the members of `other`, which win.
    pub fn extend(&mut self, other: Self) {
        for (key, value) in other.members {
            self.insert(key.as_str(), value);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Json)> {
        self.members.iter().map(|(key, value)| (key.as_str(), value))
    }

    pub fn is_empty(&self) -> bool {
        self.members.is_empty()
    }

    pub fn to_json(&self) -> Json {
        let mut writer = ObjectWriter::with_capacity(self.size());
        self.iter().for_each(|(key, value)| writer.push(key, value));
        writer.finish()
    }

    /// About how long its text is.
    pub fn size(&self) -> usize {
        self.iter().map(|(key, value)| key.len() + value.text().len() + r#""":,"#.len()).sum()
    }

    fn place(&self, key: &str) -> Option<usize> {
        match &self.places {
            Some(places) => places.get(key).copied(),
            None => self.members.iter().position(|(other, _)| other.as_str() == key),
        }
    }

    fn index(&mut self) {
        let places = self.members.iter().enumerate().map(|(place, (key, _))| (key.clone(), place));
        self.places = (self.members.len() > FEW).then(|| Box::new(places.collect()));
    }
}

/// Splices values, as the text that they are, into one object. No key may be given twice.
pub struct ObjectWriter(String);

impl ObjectWriter {
    pub fn with_capacity(bytes: usize) -> Self {
        let mut text = String::with_capacity(bytes + "{}".len());
        text.push('{');
        Self(text)
    }

    pub fn push(&mut self, key: &str, value: &Json) {
        self.key(key).push_str(value.text());
    }

    pub fn push_text(&mut self, key: &str, text: &str) {
        push_quoted(self.key(key), text);
    }

    pub fn push_number(&mut self, key: &str, number: u64) {
        self.key(key).push_str(&number.to_compact_string());
    }

    /// Adds an object, whose members `fill` writes.
    pub fn push_object(&mut self, key: &str, fill: impl FnOnce(&mut Self)) {
        self.key(key).push('{');
        fill(self);
        self.0.push('}');
    }

    pub fn finish(mut self) -> Json {
        self.0.push('}');
        Json::from_valid(self.0)
    }

    fn key(&mut self, key: &str) -> &mut String {
        if !self.0.ends_with('{') {
            self.0.push(',');
        }
        push_quoted(&mut self.0, key);
        self.0.push(':');
        &mut self.0
    }
}

/// The order of the members does not count.
impl PartialEq for Object {
    fn eq(&self, other: &Self) -> bool {
        self.members.len() == other.members.len()
            && self.iter().all(|(key, value)| other.get(key) == Some(value))
    }
}

impl std::fmt::Debug for Object {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

impl Serialize for Object {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(input)?;
        json.is_object().then(|| json.members()).ok_or_else(|| Error::custom("expected an object"))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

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

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), ..Default::default() })]

        #[test]
        fn at_any_size_it_is_an_ordered_map(
            edits in prop::collection::vec((0..8u8, r#"[a-e"\n]{2}"#, any::<u8>()), 0..120),
        ) {
            let mut object = Object::default();
            let mut model = IndexMap::new();
            for (kind, key, value) in edits {
                match kind {
                    0 => prop_assert_eq!(object.remove(&key), model.shift_remove(&key)),
                    1 => {
                        object.retain(|other| other != key);
                        model.retain(|other: &String, _| *other != key);
                    }
                    _ => {
                        object.set(&key, &value);
                        model.insert(key, Json::of(&value));
                    }
                }
            }
            prop_assert_eq!(object.to_json(), Json::of(&model));
            prop_assert_eq!(Json::of(&object), Json::of(&model));
            prop_assert!(model.iter().all(|(key, value)| object.get(key) == Some(value)));
        }
    }
}
