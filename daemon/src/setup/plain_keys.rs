//! Finds the keys that stand in the user's file as plain text, and puts secrets in their place.

use std::collections::HashSet;

use serde_json::Value;
use swb_protocol::{PlainKey, Problem, Result};

use super::draft::Draft;
use crate::config::files::outline;
use crate::config::files::template::is_credential_name;
use crate::config::files::vault::SecretsFile;
use crate::config::servers::environment::names_credential;
use crate::config::{Settings, invalid, warning};
use crate::secret::Secret;

/// Anything shorter is a switch or a number, whatever its name.
const SHORTEST: usize = 8;

pub struct FoundKey {
    pub key: PlainKey,
    pub value: Secret,
    /// What stays in front of it, such as `Bearer `.
    scheme: String,
}

pub fn find(settings: &Settings) -> Result<Vec<FoundKey>> {
    let document = Draft::open(settings)?.document;
    let names = |object: &Value| {
        object.as_object().into_iter().flatten().map(|(name, _)| name.clone()).collect::<Vec<_>>()
    };
    let servers = outline::servers(&document).0.into_iter().map(|it| (Some(it.name), it.path));
    let models = names(&document.value["models"])
        .into_iter()
        .map(|name| (None, vec!["models".into(), name]));
    let stored = SecretsFile::read(&SecretsFile::path(&settings.places))?;
    let mut taken: HashSet<String> = stored.secrets.into_keys().collect();
    let mut found = Vec::new();
    for (server, owner) in servers.chain(models) {
        let body = value_at(&document.value, &owner);
        let env = names(&body["env"])
            .into_iter()
            .filter(|it| names_credential(it))
            .map(|it| vec!["env".into(), it]);
        let headers = names(&body["headers"]).into_iter().filter(|it| is_credential_name(it));
        let fixed = [vec!["apiKey".into()], vec!["oauth".into(), "clientSecret".into()]];
        for inside in env.chain(headers.map(|it| vec!["headers".into(), it])).chain(fixed) {
            let Some(text) = value_at(body, &inside).as_str().filter(|text| is_key(text)) else {
                continue;
            };
            let (scheme, value) = match text.split_once(' ').filter(|_| inside[0] == "headers") {
                Some((scheme, value)) => (format!("{scheme} "), value),
                None => (String::new(), text),
            };
            let stem = format!("{}_{}", owner[owner.len() - 1], inside[inside.len() - 1]);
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
            let key =
                PlainKey { path: [owner.clone(), inside].concat(), server: server.clone(), secret };
            found.push(FoundKey { key, value: value.into(), scheme });
        }
    }
    Ok(found)
}

/// Names the secrets in place of the keys, unless one has been edited meanwhile.
pub fn replace(settings: &Settings, keys: &[FoundKey]) -> Result<()> {
    let mut draft = Draft::open(settings)?;
    for FoundKey { key, value, scheme } in keys {
        if *value_at(&draft.document.value, &key.path) == format!("{scheme}{}", value.expose()) {
            let path: Vec<&str> = key.path.iter().map(String::as_str).collect();
            draft.set_at(&path, &format!("{scheme}${{secret:{}}}", key.secret).into());
        }
    }
    draft.save()
}

pub fn problem(PlainKey { path, server, .. }: &PlainKey) -> Problem {
    let error = invalid(format!("{} is a key in plain text in the config", path.join(".")));
    warning(server.as_deref(), error.hint("To keep it as a secret, run: swb secret move"))
}

fn is_key(text: &str) -> bool {
    let is_path = text.starts_with(['~', '.']) || std::path::Path::new(text).has_root();
    text.len() >= SHORTEST && !text.contains("${") && !is_path
}

fn value_at<'a>(root: &'a Value, path: &[String]) -> &'a Value {
    path.iter().fold(root, |value, key| &value[key])
}
