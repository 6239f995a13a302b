//! A request's params on their way to a server. The caller's values are not copied or read until
//! they are spliced, as the text that they came in, into the message that is sent.

use std::borrow::Cow;

use swb_protocol::{Json, Object, ObjectWriter};

const META: &str = "_meta";
const PROGRESS_TOKEN: &str = "progressToken";
/// Room for the keys that are added here, and for a progress token.
const KEYS_SIZE: usize = 64;

#[derive(Clone)]
pub enum Params<'a> {
    /// A native client's call of a tool or a prompt.
    Named { name: &'a str, arguments: Json },
    /// A host's params, or our own. They have no `_meta`.
    Members(Cow<'a, Object>),
}

impl Params<'_> {
    pub(super) fn has(&self, key: &str) -> bool {
        match self {
            Self::Named { .. } => matches!(key, "name" | "arguments"),
            Self::Members(members) => members.get(key).is_some(),
        }
    }

    pub(super) fn members(&self) -> Cow<'_, Object> {
        match self {
            Self::Named { name, arguments } => {
                let mut members = Object::default().with("name", name);
                members.insert("arguments", arguments.clone());
                Cow::Owned(members)
            }
            Self::Members(members) => Cow::Borrowed(members),
        }
    }

    pub(super) fn edit(&mut self, change: impl FnOnce(&mut Object)) {
        let mut members = self.members().into_owned();
        change(&mut members);
        *self = Self::Members(Cow::Owned(members));
    }

    /// The text to send. A `progress_token` of ours replaces any that is in `meta`.
    pub(super) fn splice(&self, meta: &Object, progress_token: Option<u64>) -> Json {
        let size = match self {
            Self::Named { name, arguments } => name.len() + arguments.text().len(),
            Self::Members(members) => members.size(),
        };
        let mut params = ObjectWriter::with_capacity(size + meta.size() + KEYS_SIZE);
        match self {
            Self::Named { name, arguments } => {
                params.push_text("name", name);
                params.push("arguments", arguments);
            }
            Self::Members(members) => {
                let members = members.iter().filter(|(key, _)| *key != META);
                members.for_each(|(key, value)| params.push(key, value));
            }
        }
        if progress_token.is_some() || !meta.is_empty() {
            params.push_object(META, |written| {
                let is_replaced = |key| key == PROGRESS_TOKEN && progress_token.is_some();
                let kept = meta.iter().filter(|(key, _)| !is_replaced(*key));
                kept.for_each(|(key, value)| written.push(key, value));
                if let Some(token) = progress_token {
                    written.push_number(PROGRESS_TOKEN, token);
                }
            });
        }
        params.finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_spliced_as_they_came() {
        let json = |text: &str| Json::from_text(text).unwrap();
        let named = Params::Named { name: "a\"b", arguments: json(r#"{"z":1.10, "a":{}}"#) };
        let start = r#"{"name":"a\"b","arguments":{"z":1.10, "a":{}}"#;
        let meta = json(r#"{"progressToken":"theirs","k":{}}"#).members();
        for params in [named.clone(), Params::Members(named.members())] {
            assert_eq!(params.splice(&Object::default(), None).text(), format!("{start}}}"));
            let with_meta = format!(r#"{start},"_meta":{{"k":{{}},"progressToken":7}}}}"#);
            assert_eq!(params.splice(&meta, Some(7)).text(), with_meta);
        }
    }
}
