//! mcporter, a command-line client. It takes each key in camel case and in snake case.

use std::path::PathBuf;

use serde_json::Value;

use super::rewrite::Rewrite;
use super::variables::{self, Variable, is_variable_name};
use super::{Editor, UserFolders, WorkingFolder, fold};

const FILES: [&str; 2] = ["mcporter.json", "mcporter.jsonc"];
/// Its keys, and the usual name of each.
const KEYS: [(&str, &str); 5] = [
    ("baseUrl", "url"),
    ("serverUrl", "url"),
    ("executable", "command"),
    ("allowedTools", "includeTools"),
    ("blockedTools", "excludeTools"),
];
const OAUTH_KEYS: [(&str, &str); 4] = [
    ("oauthClientId", "clientId"),
    ("oauthClientSecret", "clientSecret"),
    ("oauthRedirectUrl", "redirectUri"),
    ("oauthScope", "scopes"),
];
/// Keys on how mcporter itself connects and logs. We find out the same from the server.
const OWN_KEYS: [&str; 5] =
    ["tokenCacheDir", "clientName", "oauthTokenEndpointAuthMethod", "httpFetch", "logging"];

#[allow(clippy::disallowed_methods, reason = "editors' files are looked for on a worker")]
pub static MCPORTER: Editor = Editor {
    name: "mcporter",
    files,
    owns: |_, file| FILES.contains(&file),
    is_for_install: |file| file.exists(),
    project_files: &["config/mcporter.json"],
    folder: WorkingFolder::BesideFile,
    syntax: variable,
    rewrite,
    timeouts: &[("idleTimeoutMs", "idleTimeout", 1.0)],
    ..Editor::USUAL
};

fn files(folders: &UserFolders) -> Vec<PathBuf> {
    let moved = folders.named_by("XDG_CONFIG_HOME").map(|folder| folder.join("mcporter"));
    let places = [folders.home.join(".mcporter")].into_iter().chain(moved);
    let usual = places.flat_map(|folder| FILES.map(|file| folder.join(file)));
    folders.named_by("MCPORTER_CONFIG").map_or_else(|| usual.collect(), |only| vec![only])
}

/// `${NAME}`, `${NAME:-default}`, or `$env:NAME` as the whole value.
fn variable(key: &str, text: &str) -> Option<Variable> {
    if let Some(name) = text.strip_prefix("$env:").filter(|name| is_variable_name(name)) {
        return Some(Variable { ours: name.to_owned(), length: text.len() });
    }
    // In `env`, a variable that is not set is left out.
    variables::braced(text, "${", |inside| match key == "env" && is_variable_name(inside) {
        true => Some(format!("{inside}:-")),
        false => variables::plain(inside),
    })
}

fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    for (theirs, usual) in KEYS {
        let found = take(entry, theirs);
        entry.from.extend(found.map(|value| (usual.to_owned(), value)));
    }
    for (theirs, usual) in OAUTH_KEYS {
        let found = take(entry, theirs);
        entry.from.extend(found.map(|value| (theirs.to_owned(), value)));
        entry.move_to_oauth(theirs, usual);
    }
    for key in OWN_KEYS {
        take(entry, key);
    }
    entry.split_command();
    if entry.from.contains_key("url") {
        entry.take("command");
    }
    match entry.take("auth").as_ref().and_then(Value::as_str).map(fold).as_deref() {
        Some("refreshablebearer") => return Err("mcporter renews its token for it".into()),
        _ => drop(entry.take("refresh")),
    }
    if let Some(Value::String(name)) = take(entry, "oauthClientSecretEnv") {
        entry.add_to("oauth", "clientSecret", format!("${{{name}}}"));
    }
    if let Some(Value::String(token)) = take(entry, "bearerToken") {
        let token = variables::translate(variable, "headers", &token);
        entry.add_to("headers", "Authorization", format!("Bearer {token}"));
    }
    // Despite the key's name, mcporter sends the variable's value as the whole header.
    if let Some(Value::String(name)) = take(entry, "bearerTokenEnv") {
        entry.add_to("headers", "Authorization", format!("${{{name}}}"));
    }
    let lifecycle = entry.take("lifecycle").unwrap_or_default();
    if lifecycle == "ephemeral" || lifecycle["mode"] == "ephemeral" {
        entry.to.insert("scope".into(), "client".into());
    }
    entry
        .from
        .extend(lifecycle.get("idleTimeoutMs").map(|it| ("idleTimeoutMs".to_owned(), it.clone())));
    Ok(())
}

fn take(entry: &mut Rewrite, key: &str) -> Option<Value> {
    let written = entry.from.keys().find(|written| fold(written) == fold(key))?.clone();
    entry.take(&written)
}
