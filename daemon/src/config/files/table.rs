//! Typed access to one object of a document. Every error names its file, line and subject.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::{Map, Value};
use swb_protocol::{Error, Result, suggest};

use super::document::Document;
use crate::config::invalid;
use crate::editors::fold;

#[derive(Clone)]
pub struct Table<'a> {
    pub document: &'a Document,
    pub map: &'a Map<String, Value>,
    path: Vec<String>,
    /// Such as `server "math": `.
    subject: String,
}

impl<'a> Table<'a> {
    pub fn root(document: &'a Document) -> Self {
        Self::at(document, Vec::new(), &document.value)
    }

    /// A value that is not an object reads as an empty one.
    pub fn at(document: &'a Document, path: Vec<String>, value: &'a Value) -> Self {
        static EMPTY: LazyLock<Map<String, Value>> = LazyLock::new(Map::new);
        Self { document, map: value.as_object().unwrap_or(&EMPTY), path, subject: String::new() }
    }

    pub fn about(self, kind: &str, name: &str) -> Self {
        Self { subject: format!("{kind} {name:?}: "), ..self }
    }

    /// This place in the document, as if it held other keys.
    pub fn holding(&self, map: &'a Map<String, Value>) -> Self {
        Self { map, ..self.clone() }
    }

    pub fn error(&self, key: &str, what: impl Display) -> Error {
        invalid(format!("{}: {}{what}", self.document.locate(&self.path_to(key)), self.subject))
    }

    /// Places an error that was raised with no knowledge of the file.
    pub fn place(&self, key: &str, error: Error) -> Error {
        let mut placed = self.error(key, format_args!("`{key}`: {}", error.message));
        placed.hint = error.hint;
        placed
    }

    pub fn unknown_keys(&self, is_known: impl Fn(&str) -> bool, known: &[&str]) -> Vec<Error> {
        self.unknown_key_errors(is_known, known, "is ignored")
    }

    /// An error for each unknown key. `ending` follows the key in its message.
    pub fn unknown_key_errors(
        &self,
        is_known: impl Fn(&str) -> bool,
        known: &[&str],
        ending: &str,
    ) -> Vec<Error> {
        let is_note = |key: &str| key.starts_with(['$', '_', '#']) || key.starts_with("//");
        let unknown = |key: &&String| !known.contains(&key.as_str()) && !is_known(key);
        let warn = |key: &String| {
            let error = self.error(key, format_args!("unknown key {key:?} {ending}"));
            with_suggestion(error, key, known.iter().copied())
        };
        self.map.keys().filter(|key| !is_note(key)).filter(unknown).map(warn).collect()
    }

    /// `null` is the same as no value.
    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.map.get(key).filter(|value| !value.is_null())
    }

    pub fn table(&self, key: &str) -> Result<Self> {
        let value = self.read(key, "an object", |value| value.is_object().then_some(value))?;
        let table = Self::at(self.document, self.path_to(key), value.unwrap_or(&Value::Null));
        Ok(Self { subject: self.subject.clone(), ..table })
    }

    pub fn text(&self, key: &str) -> Result<Option<String>> {
        self.read(key, "a string", scalar)
    }

    /// A lone string is a list of one.
    pub fn list(&self, key: &str) -> Result<Option<Vec<String>>> {
        self.read(key, "a list of strings", |value| match value {
            Value::Array(items) => items.iter().map(scalar).collect(),
            Value::String(item) => Some(vec![item.clone()]),
            _ => None,
        })
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>> {
        self.read(key, "true or false", |value| scalar(value)?.trim().to_lowercase().parse().ok())
    }

    pub fn number<T: FromStr>(&self, key: &str, expected: &str) -> Result<Option<T>> {
        self.read(key, expected, |value| scalar(value)?.trim().trim_end_matches(".0").parse().ok())
    }

    pub fn duration(&self, key: &str) -> Result<Option<Duration>> {
        // Longer waits would overflow the clock.
        const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);
        let may_be_zero = matches!(key, "drainTimeout" | "listWait");
        let expected = if may_be_zero { "a duration" } else { "a duration above zero" };
        self.read(key, &format!("{expected} with a unit, such as \"30s\" or \"5m\""), |value| {
            let duration = humantime::parse_duration(value.as_str()?.trim()).ok()?;
            (may_be_zero || !duration.is_zero()).then_some(duration.min(LONGEST))
        })
    }

    /// One of `choices`, whatever the case and the separators.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
        self.read(key, &format!("one of {}", names.join(", ")), |value| {
            let typed = fold(value.as_str()?);
            choices.iter().find(|(name, _)| fold(name) == typed).map(|(_, choice)| *choice)
        })
    }

    fn read<T>(
        &self,
        key: &str,
        expected: &str,
        convert: impl FnOnce(&'a Value) -> Option<T>,
    ) -> Result<Option<T>> {
        let wrong = || self.error(key, format_args!("`{key}` must be {expected}"));
        self.get(key).map(|value| convert(value).ok_or_else(wrong)).transpose()
    }

    fn path_to(&self, key: &str) -> Vec<String> {
        self.path.iter().cloned().chain([key.to_owned()]).collect()
    }
}

pub fn with_suggestion<'a>(
    error: Error,
    typed: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Error {
    match suggest(typed, known) {
        Some(near) => error.hint(format!("Did you mean `{near}`?")),
        None => error,
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}
