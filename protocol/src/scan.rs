//! Finds the members of a JSON object, reading each byte once. serde_json checks every value but a
//! short string with no escapes, which most of an envelope is.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Deserializer;

use crate::Lossy;

/// serde_json is slower to start on a string, and faster on a longer one than this.
const SHORT: usize = 48;

/// A piece of text that is one valid JSON value, with no space around it.
#[derive(Clone, Copy)]
pub struct Span<'a>(&'a str);

impl<'a> Span<'a> {
    pub fn text(self) -> &'a str {
        self.0
    }

    /// What it says, if it is a string that needs no unescaping.
    pub(crate) fn plain_string(self) -> Option<&'a str> {
        plain_string(self.0)
    }
}

/// Shows `visit` each member in order. `None` means that `text` is not one JSON object, or that
/// `visit` gave up.
pub fn members<'a>(
    text: &'a str,
    mut visit: impl FnMut(&str, Span<'a>) -> Option<()>,
) -> Option<()> {
    let mut rest = after('{', text)?;
    if !rest.starts_with('}') {
        loop {
            let unescaped: (Lossy, usize);
            let (key, length) = match plain_string(rest) {
                Some(key) => (key, key.len() + 2),
                None => {
                    unescaped = first(rest)?;
                    (unescaped.0.as_str(), unescaped.1)
                }
            };
            rest = after(':', &rest[length..])?;
            let length = match plain_string(rest) {
                Some(value) => value.len() + 2,
                None => first::<IgnoredAny>(rest)?.1,
            };
            visit(key, Span(&rest[..length]))?;
            rest = &rest[length..];
            let Some(next) = after(',', rest) else { break };
            rest = next;
        }
    }
    after('}', rest)?.is_empty().then_some(())
}

/// Whether `byte` stands for itself in a JSON string.
pub fn is_plain(byte: u8) -> bool {
    byte >= b' ' && byte != b'"' && byte != b'\\'
}

/// The inside of the string that `text` starts with, if that is short and has no escapes.
fn plain_string(text: &str) -> Option<&str> {
    let rest = text.strip_prefix('"')?;
    let end = rest.bytes().take(SHORT).position(|byte| !is_plain(byte))?;
    (rest.as_bytes()[end] == b'"').then(|| &rest[..end])
}

/// The value that `text` starts with, and its length.
fn first<'a, T: Deserialize<'a>>(text: &'a str) -> Option<(T, usize)> {
    let mut values = Deserializer::from_str(text).into_iter();
    Some((values.next()?.ok()?, values.byte_offset()))
}

/// What follows `mark`, if that comes next.
#[inline]
fn after(mark: char, text: &str) -> Option<&str> {
    unpadded(text).strip_prefix(mark).map(unpadded)
}

fn unpadded(text: &str) -> &str {
    match text.as_bytes() {
        [first, ..] if *first > b' ' => text,
        _ => text.trim_start_matches([' ', '\t', '\r', '\n']),
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexMap;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use crate::{Json, Lossy, Object};

    const VALUE: &str = r#"-?[0-9]{1,2}(\.5|e9)?|null|true|"(数|\\n|\\ud83d|[},:]){0,3}"|\[( 1|\{\})?\]|\{"a":\[\]\}"#;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4096,
            rng_seed: RngSeed::Fixed(5),
            ..Default::default()
        })]

        #[test]
        fn it_accepts_and_finds_what_serde_json_does(
            members in prop::collection::vec((r#""(a|b|\\u0061|\\ud83d)?""#, VALUE, "[ \t\r\n]{0,2}"), 0..4),
            slip in prop::option::of((any::<prop::sample::Index>(), 0..2usize, "[{},:\"\\\\1 \x0c]?")),
        ) {
            let members: Vec<_> =
                members.iter().map(|(key, value, pad)| format!("{pad}{key}{pad}:{pad}{value}{pad}")).collect();
            let mut text: Vec<char> = format!(" {{{}}} ", members.join(",")).chars().collect();
            if let Some((at, cut, typed)) = slip {
                let at = at.index(text.len());
                text.splice(at..at + cut, typed.chars());
            }
            let text = String::from_iter(text);

            let mut found = Object::default();
            let whole = super::members(&text, |key, value| {
                found.insert(key, value.into());
                Some(())
            });
            let expected = serde_json::from_str::<IndexMap<Lossy, Json>>(&text).ok();
            prop_assert_eq!(whole.map(|()| found.to_json()), expected.as_ref().map(Json::of));
        }
    }
}
