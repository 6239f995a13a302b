//! Reads a server's JSON for display. Nothing in it can make reading fail: a member of the wrong
//! type is absent, half an emoji is a replacement character, and depth costs no stack.

use serde_json::value::RawValue;
use swb_protocol::{Json, Lossy, scan_members};

/// Indentation stops growing here, so that the output stays linear in the input.
const DEEPEST_INDENT: usize = 24;

/// One JSON value, opened one level deep if it is an object.
pub struct JsonView<'a> {
    raw: &'a str,
    members: Vec<(Lossy, &'a str)>,
}

impl<'a> JsonView<'a> {
    pub fn of(json: &'a Json) -> Self {
        Self::open(json.text())
    }

    pub fn raw(&self) -> &'a str {
        self.raw
    }

    /// The member `key`, unless it is absent or null.
    pub fn get(&self, key: &str) -> Option<Self> {
        self.member(key).filter(|raw| *raw != "null").map(Self::open)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        serde_json::from_str::<Lossy>(self.member(key)?).ok().map(String::from)
    }

    /// The value itself, if it is a string.
    pub fn as_text(&self) -> Option<String> {
        serde_json::from_str::<Lossy>(self.raw).ok().map(String::from)
    }

    pub fn members(&self) -> impl Iterator<Item = (&str, Self)> {
        self.members.iter().map(|(name, raw)| (name.as_str(), Self::open(raw)))
    }

    pub fn is_true(&self, key: &str) -> bool {
        self.member(key) == Some("true")
    }

    /// The items of the array `key`, if it is one.
    pub fn list(&self, key: &str) -> Option<Vec<Self>> {
        let items: Vec<&RawValue> = serde_json::from_str(self.member(key)?).ok()?;
        Some(items.into_iter().map(|item| Self::open(item.get())).collect())
    }

    /// The same JSON, indented, with every key, digit and escape as it was.
    pub fn pretty(&self) -> String {
        let mut out = String::new();
        let mut depth = 0_usize;
        let mut in_string = false;
        let mut escaped = false;
        let mut last = ' ';
        for c in self.raw.chars() {
            if in_string {
                in_string = escaped || c != '"';
                escaped = !escaped && c == '\\';
                out.push(c);
            } else if !c.is_ascii_whitespace() {
                let opened = matches!(last, '{' | '[');
                let closes = matches!(c, '}' | ']');
                depth = (depth + usize::from(opened)).saturating_sub(closes.into());
                if opened != closes || last == ',' {
                    out.push('\n');
                    out.extend(std::iter::repeat_n("  ", depth.min(DEEPEST_INDENT)));
                } else if last == ':' {
                    out.push(' ');
                }
                out.push(c);
                in_string = c == '"';
                last = c;
            }
        }
        out
    }

    pub(super) fn open(raw: &'a str) -> Self {
        let mut members = Vec::new();
        let read = scan_members(raw, |key, value| {
            members.push((key.into(), value.text()));
            Some(())
        });
        Self { raw, members: read.map(|()| members).unwrap_or_default() }
    }

    fn member(&self, key: &str) -> Option<&'a str> {
        self.members.iter().rfind(|(name, _)| name.as_str() == key).map(|&(_, raw)| raw)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::{Value, json};

    use super::*;

    fn values() -> impl Strategy<Value = Value> {
        let text = r#"[\\"{}\[\],: a小\n]{0,6}"#;
        let leaves = prop_oneof![text.prop_map(Value::from), any::<i64>().prop_map(Value::from)];
        leaves.prop_recursive(4, 24, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::btree_map(text, inner, 0..4).prop_map(|map| json!(map)),
            ]
        })
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), ..Default::default() })]

        #[test]
        fn indenting_agrees_with_serde_json(value in values()) {
            let expected = serde_json::to_string_pretty(&value).unwrap();
            prop_assert_eq!(&JsonView::open(&value.to_string()).pretty(), &expected);
            prop_assert_eq!(&JsonView::open(&expected).pretty(), &expected);
        }
    }
}
