//! Other programs' entries, rewritten in Switchboard's keys so that they mean the same.
//!
//! The dialect follows the file and never the key: `timeout` differs a thousandfold between
//! programs, and a `$` is a variable in one and part of a password in another.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{Editor, variables};
use crate::config::servers::headers_command::{self, HELPER_KEY};
use crate::config::servers::oauth;

/// Other programs' spellings of our keys.
const SYNONYMS: [(&str, &str); 4] = [
    ("serverUrl", "url"),
    ("httpUrl", "url"),
    ("transportType", "transport"),
    ("disabledTools", "excludeTools"),
];
/// Keys that change nothing in how a server runs.
const COSMETIC: [&str; 9] = [
    "source",
    "settings",
    "remote",
    "required",
    "gallery",
    "version",
    "dev",
    "name",
    "description",
];
/// A key that we do not know is about logging in if its name has one of these.
const OF_LOGINS: [&str; 6] = ["auth", "token", "credential", "audience", "oidc", "serviceaccount"];

pub struct Translation {
    pub body: Map<String, Value>,
    /// Keys that were left behind and that the user may miss.
    pub dropped: Vec<String>,
}

/// A program's key for a time-out, ours, and the milliseconds in its unit.
pub(super) type Timeout = (&'static str, &'static str, f64);

/// Moves keys from a program's entry to ours. What remains in `from` was not understood.
pub(super) struct Rewrite<'a> {
    editor: &'a Editor,
    pub from: Map<String, Value>,
    /// What is in our keys and our syntax already.
    pub to: Map<String, Value>,
}

impl<'a> Rewrite<'a> {
    pub fn run(editor: &'a Editor, entry: &Value) -> Result<Translation, String> {
        let mut from = entry.as_object().cloned().unwrap_or_default();
        from.retain(|_, value| !value.is_null());
        let mut rewrite = Self { editor, from, to: Map::new() };
        if rewrite.from.contains_key("httpUrl") {
            rewrite.from.insert("type".into(), "http".into());
        }
        SYNONYMS.iter().for_each(|(theirs, ours)| rewrite.rename(theirs, ours));
        (editor.rewrite)(&mut rewrite)?;
        rewrite.target()?;
        rewrite.oauth();
        rewrite.policy();
        rewrite.timeouts();
        rewrite.sandbox();
        rewrite.finish()
    }

    pub fn take(&mut self, key: &str) -> Option<Value> {
        self.from.shift_remove(key)
    }

    pub fn rename(&mut self, theirs: &str, usual: &str) {
        if let Some(value) = self.take(theirs) {
            self.from.insert(usual.into(), value);
        }
    }

    /// Moves a key of the entry into its `oauth`.
    pub fn move_to_oauth(&mut self, theirs: &str, usual: &str) {
        if let Some(value) = self.take(theirs)
            && let Value::Object(oauth) = self.from.entry("oauth").or_insert(json!({}))
        {
            oauth.insert(usual.into(), value);
        }
    }

    /// Splits a `command` that is a list of words.
    pub fn split_command(&mut self) {
        if let Some(Value::Array(words)) = self.from.get("command").cloned()
            && let Some((program, args)) = words.split_first()
        {
            self.from.insert("command".into(), program.clone());
            self.from.insert("args".into(), args.into());
        }
    }

    /// The transport of an entry that has a URL and does not name one.
    pub fn default_transport(&mut self, kind: &str) {
        if !["command", "type", "transport"].iter().any(|key| self.from.contains_key(*key)) {
            self.from.insert("type".into(), kind.into());
        }
    }

    /// Sets a member of `env`, `headers` or `oauth` to a text in our syntax.
    pub fn add_to(&mut self, key: &str, name: &str, value: String) {
        if let Value::Object(map) = self.to.entry(key).or_insert(json!({})) {
            map.insert(name.to_owned(), value.into());
        }
    }

    fn target(&mut self) -> Result<(), String> {
        if !self.from.contains_key("command") && !self.from.contains_key("url") {
            return Err("it has no command and no URL".into());
        }
        let added = std::mem::take(&mut self.to);
        let (kind, transport) = (self.take("type"), self.take("transport"));
        let kind = kind.or(transport).and_then(|kind| kind.as_str().map(fold));
        let kind = match kind.as_deref() {
            Some("streamablehttp") => Some("http"),
            // With no type, an entry of ours tries streamable HTTP and then SSE.
            Some("stdio" | "local" | "remote") => None,
            other => other,
        };
        self.to.extend(kind.map(|kind| ("type".to_owned(), kind.into())));
        for key in ["command", "args", "env", "envFile", "cwd", "url", "headers"] {
            if let Some(value) = self.take(key).filter(|value| !is_empty_value(value)) {
                self.to.insert(key.into(), self.translated(key, value));
            }
        }
        if let Some(helper) = self.take(HELPER_KEY).filter(|_| self.to.contains_key("url")) {
            self.to.insert(HELPER_KEY.into(), helper);
            headers_command::from_helper(&mut self.to);
        }
        for (key, value) in added {
            match (self.to.get_mut(&key), value) {
                (Some(Value::Object(written)), Value::Object(more)) => written.extend(more),
                (_, value) => drop(self.to.insert(key, value)),
            }
        }
        Ok(())
    }

    fn oauth(&mut self) {
        let settings = match self.take("oauth") {
            Some(Value::Object(settings)) => settings,
            Some(Value::Bool(false)) => return drop(self.to.insert("oauth".into(), false.into())),
            _ => return,
        };
        let is_set = |(key, value): &(String, Value)| !is_empty_value(value) || key == "resource";
        for (key, mut value) in settings.into_iter().filter(is_set) {
            let name = if key == "scope" { "scopes".to_owned() } else { fold(&key) };
            match oauth::KEYS.iter().copied().find(|ours| fold(ours) == name) {
                Some(ours) => {
                    if matches!(ours, "clientId" | "clientSecret") {
                        value = self.translated("headers", value);
                    }
                    self.to.entry("oauth").or_insert(json!({}))[ours] = value;
                }
                None if key == "enabled" => {}
                None => drop(self.from.insert(format!("oauth.{key}"), value)),
            }
        }
        // A provider refuses any other address than the one that the client was registered with.
        if let Some(Value::Object(oauth)) = self.to.get_mut("oauth")
            && oauth.contains_key("clientId")
            && !oauth.contains_key("redirectUri")
            && let Some(address) =
                (self.editor.redirect)(oauth.get("callbackPort").and_then(Value::as_u64))
        {
            oauth.shift_remove("callbackPort");
            oauth.insert("redirectUri".into(), address.into());
        }
    }

    fn policy(&mut self) {
        let (enabled, disabled) = (self.take("enabled"), self.take("disabled"));
        if enabled == Some(false.into()) || disabled == Some(true.into()) {
            self.to.insert("disabled".into(), true.into());
        }
        for key in ["includeTools", "excludeTools"] {
            let Some(mut names) = self.take(key) else { continue };
            // Their lists hold names, where ours hold patterns.
            for name in names.as_array_mut().into_iter().flatten() {
                *name = name.as_str().map_or(name.clone(), |name| globset::escape(name).into());
            }
            if key == "includeTools" || !is_empty_value(&names) {
                self.to.insert(key.into(), names);
            }
        }
    }

    fn timeouts(&mut self) {
        for (theirs, ours, millis_per_unit) in self.editor.timeouts {
            let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
            let amount = self.from.get(*theirs).and_then(number);
            let millis = (amount.unwrap_or_default() * millis_per_unit).round() as u64;
            if millis > 0 {
                self.take(theirs);
                let duration = humantime::format_duration(Duration::from_millis(millis));
                self.to.insert((*ours).into(), duration.to_string().into());
            }
        }
    }

    fn sandbox(&mut self) {
        let switch = self.take("sandboxEnabled").map(|it| it == true);
        let policy = self.take("sandbox").or(switch.map(Value::from));
        if let Some(policy) = policy.filter(|_| switch != Some(false)) {
            self.to.insert("sandbox".to_owned(), self.translated("cwd", policy));
        }
    }

    fn finish(self) -> Result<Translation, String> {
        let Self { mut from, to: body, .. } = self;
        from.retain(|key, value| !COSMETIC.contains(&key.as_str()) && !is_empty_value(value));
        // A server may list its tools to anyone, so no check would show that its login was lost.
        let is_of_login = |key: &&String| OF_LOGINS.iter().any(|part| fold(key).contains(part));
        if let Some(key) = from.keys().find(is_of_login).filter(|_| body.contains_key("url")) {
            return Err(format!("it logs in with `{key}`, which Switchboard cannot do"));
        }
        Ok(Translation { body, dropped: from.into_iter().map(|(key, _)| key).collect() })
    }

    fn translated(&self, key: &str, mut value: Value) -> Value {
        let syntax = self.editor.syntax;
        for_each_text(&mut value, &|text| *text = variables::translate(syntax, key, text));
        value
    }
}

pub fn is_empty_value(value: &Value) -> bool {
    [json!(null), json!(false), json!([]), json!({})].contains(value)
}

pub fn for_each_text(value: &mut Value, change: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_text(item, change)),
        Value::Object(map) => map.values_mut().for_each(|item| for_each_text(item, change)),
        _ => {}
    }
}

/// Lower case, with only letters and digits left.
pub fn fold(name: &str) -> String {
    name.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}
