//! How each editor starts a server, and the keys that make Switchboard start it the same way.

use serde_json::{Map, Value};

use crate::config::servers::imports::{IN_PROJECT, IN_PROJECT_IF_TRUSTED, identity};
use crate::editors::Editor;

/// The keys of an editor's entry that say what to run or reach. The others are the editor's own.
#[rustfmt::skip]
const LAUNCH_KEYS: &[&str] = &[
    "type", "transport", "transportType", "command", "args", "env", "environment", "env_vars",
    "envFile", "cwd", "url", "serverUrl", "httpUrl", "headers", "http_headers", "env_http_headers",
    "bearer_token_env_var", "oauth", "auth", "scopes", "oauth_resource", "authProviderType",
    "oauthClientId", "oauthPublicClient", "oauthGrantType", "baseUrl", "base_url", "server_url",
    "executable", "bearerToken", "bearer_token", "bearerTokenEnv", "bearer_token_env",
    "headersHelper", "http_headers_helper",
];

pub fn is_launch_key(key: &str) -> bool {
    LAUNCH_KEYS.contains(&key)
}

/// Gives a translated entry the variables that the editor gave it.
pub fn settle(editor: &Editor, translated: &Value) -> Value {
    let mut body = translated.clone();
    // A shell that calls an editor's server means it to work on the shell's folder.
    if body["cwd"] == IN_PROJECT_IF_TRUSTED {
        body["cwd"] = IN_PROJECT.into();
    }
    if editor.passes_all_variables && body.get("command").is_some() {
        body["inheritEnv"] = true.into();
    }
    body
}

/// The entry without the limits that an editor goes on applying to a shared server. A second copy
/// would outlast a change to the first, and keep two editors from sharing.
pub fn without_editor_limits(body: &Value) -> Value {
    let mut body = body.as_object().cloned().unwrap_or_default();
    body.retain(|key, _| !["includeTools", "excludeTools", "callTimeout"].contains(&key.as_str()));
    body.into()
}

/// Whether an editor's entry can be served by ours: it runs the same, and ours withholds no tool
/// that the editor offered.
pub fn is_same_server(ours: &Value, theirs: &Value) -> bool {
    let is_as_wide = |key: &&str| ours.get(key).is_none_or(|it| theirs.get(key) == Some(it));
    identity(ours) == identity(theirs) && ["includeTools", "excludeTools"].iter().all(is_as_wide)
}

pub fn runs_elsewhere(ours: &Value, wanted: &Value) -> bool {
    let is_same = |ours: &Value, wanted: &Value| {
        ours == wanted || ours == IN_PROJECT_IF_TRUSTED && wanted == IN_PROJECT
    };
    ours.get("cwd").zip(wanted.get("cwd")).is_some_and(|(ours, wanted)| !is_same(ours, wanted))
}

/// The keys that an entry of ours lacks to run as `wanted` does. What the user wrote stands.
pub fn missing_keys(ours: &Value, wanted: &Value) -> Map<String, Value> {
    let mut keys = wanted.as_object().cloned().unwrap_or_default();
    keys.retain(|key, _| match key.as_str() {
        "cwd" => ours.get("cwd").is_none() && ours.get("scope").is_none_or(|it| it == "host"),
        "inheritEnv" | "startTimeout" => ours.get(key).is_none(),
        _ => false,
    });
    keys
}
