//! Finds the keys that stand in the user's file as plain text, and puts secrets in their place.

use std::collections::HashSet;

use serde_json::Value;
use swb_protocol::{PlainKey, Problem, Result};

use super::draft::Draft;
use crate::config::files::credentials;
use crate::config::files::outline::{self, URL_KEYS};
use crate::config::files::vault::SecretsFile;
use crate::config::{Settings, invalid, projects, warning};
use crate::secret::Secret;

/// Anything shorter is a switch or a number, whatever its name.
const SHORTEST: usize = 8;

pub struct FoundKey {
    pub key: PlainKey,
    pub value: Secret,
    /// Where it starts in its text, which may hold the same word elsewhere.
    offset: usize,
}

pub fn find(settings: &Settings) -> Result<Vec<FoundKey>> {
    let document = Draft::open(settings)?.document;
    let names = |object: &Value| {
        object.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let kept = names(&document.value[projects::KEY]).into_iter();
    let kept = kept.flat_map(|key| outline::members(&document, &projects::container(&key)));
    let servers =
        outline::servers(&document).0.into_iter().chain(kept).map(|it| (Some(it.name), it.path));
    let models = names(&document.value["models"])
        .into_iter()
        .map(|name| (None, vec!["models".into(), name]));
    let stored = SecretsFile::read(&SecretsFile::path(&settings.places))?;
    let mut taken: HashSet<String> = stored.secrets.into_keys().collect();
    let mut found = Vec::new();
    for (server, owner) in servers.chain(models) {
        let body = document.value.pointer(&pointer(&owner)).unwrap_or_default();
        for (inside, value) in keys_in(body).into_iter().filter(|(_, value)| is_key(value)) {
            let place = inside.iter().rfind(|key| key.parse::<usize>().is_err());
            let stem = format!("{}_{}", owner[owner.len() - 1], place.map_or("", String::as_str));
            let stem: String = stem
                .to_uppercase()
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_")
                .chars()
                .take(100)
                .collect();
            let mut candidates =
                [stem.clone()].into_iter().chain((2..).map(|number| format!("{stem}_{number}")));
            let secret =
                candidates.find(|name| taken.insert(name.clone())).expect("the numbers do not end");
            let text = body.pointer(&pointer(&inside)).and_then(Value::as_str).unwrap_or(value);
            let offset = value.as_ptr().addr() - text.as_ptr().addr();
            let key =
                PlainKey { path: [owner.clone(), inside].concat(), server: server.clone(), secret };
            found.push(FoundKey { key, value: value.into(), offset });
        }
    }
    Ok(found)
}

/// Names the secrets in place of the keys, unless one has been edited meanwhile.
pub fn replace(settings: &Settings, keys: &[FoundKey]) -> Result<()> {
    let mut draft = Draft::open(settings)?;
    let mut edited = draft.document.value.clone();
    for FoundKey { key, value, offset } in keys.iter().rev() {
        let Some(Value::String(text)) = edited.pointer_mut(&pointer(&key.path)) else { continue };
        let place = *offset..offset + value.expose().len();
        if text.get(place.clone()) != Some(value.expose()) {
            continue;
        }
        text.replace_range(place, &format!("${{secret:{}}}", key.secret));
        let path: Vec<&str> = key.path.iter().map(String::as_str).collect();
        draft.set_at(&path, &text.as_str().into());
    }
    draft.save()
}

pub fn problem(PlainKey { path, server, .. }: &PlainKey) -> Problem {
    let error = invalid(format!("{} holds a key in plain text in the config", path.join(".")));
    warning(server.as_deref(), error.hint("To keep it as a secret, run: swb secret move"))
}

/// The credentials in an entry or a model, each with the keys that lead to its text.
fn keys_in(body: &Value) -> Vec<(Vec<String>, &str)> {
    let mut texts = Vec::new();
    for table in ["env", "headers"] {
        for (name, value) in body[table].as_object().into_iter().flatten() {
            texts.push((vec![table, name], name.as_str(), value));
        }
    }
    let whole = URL_KEYS.into_iter().chain(["baseUrl", "command", "args", "apiKey"]);
    texts.extend(whole.map(|key| (vec![key], key, &body[key])));
    texts.push((vec!["oauth", "clientSecret"], "clientSecret", &body["oauth"]["clientSecret"]));
    let mut found = Vec::new();
    for (path, name, value) in texts {
        let path: Vec<String> = path.into_iter().map(str::to_owned).collect();
        let keys = credentials::in_value(name, value.as_str().unwrap_or_default());
        found.extend(keys.into_iter().map(|key| (path.clone(), key)));
    }
    let words =
        || body["args"].as_array().into_iter().flatten().map(|it| it.as_str().unwrap_or_default());
    for (at, (previous, word)) in [""].into_iter().chain(words()).zip(words()).enumerate() {
        let keys = credentials::in_argument(previous, word);
        found.extend(keys.into_iter().map(|key| (vec!["args".to_owned(), at.to_string()], key)));
    }
    found
}

fn is_key(text: &str) -> bool {
    let path = std::path::Path::new(text);
    // A key in Base64 may start with a slash.
    let is_path =
        text.starts_with(['~', '.']) || path.has_root() && (text.contains('.') || path.exists());
    text.len() >= SHORTEST && !text.contains("${") && !is_path
}

fn pointer(path: &[String]) -> String {
    path.iter().map(|key| format!("/{}", key.replace('~', "~0").replace('/', "~1"))).collect()
}
