//! Codex. Its values are literal, and an entry names the variables that hold its secrets.

use std::path::Path;

use serde_json::{Value, json};

use super::rewrite::Rewrite;
use super::rules::{self, Effect, Rule, Server, select, texts};
use super::{Editor, Forwarded, SettingsFiles, TrustRecord, Withholding, claude_code, keys_where};

/// The variables that every server gets.
const PASSED: [&str; 11] =
    ["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "PWD", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
const LAUNCH_KEYS: [&str; 9] = [
    "command",
    "args",
    "env",
    "env_vars",
    "cwd",
    "url",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
];

pub static CODEX: Editor = Editor {
    name: "codex",
    files: |folders| vec![folders.movable("CODEX_HOME", ".codex").join("config.toml")],
    owns: |_, file| Path::new(file).extension().is_some_and(|it| it.eq_ignore_ascii_case("toml")),
    recognises: |file| file["mcp_servers"].is_object(),
    project_files: &[".codex/config.toml"],
    containers: &[&["mcp_servers"]],
    passes_all_variables: false,
    withholding: Some(Withholding {
        client_name: "codex-mcp-client",
        withholds: |name| !PASSED.contains(&name),
        remedy: |name| format!("add \"{name}\" to env_vars"),
    }),
    rewrite,
    timeouts: &[
        ("startup_timeout_ms", "startTimeout", 1.0),
        ("startup_timeout_sec", "startTimeout", 1000.0),
        ("tool_timeout_sec", "callTimeout", 1000.0),
    ],
    settings: SettingsFiles {
        user: &["hooks.json"],
        managed: &["/etc/codex"],
        project: &[".codex/hooks.json"],
        ..SettingsFiles::NONE
    },
    rules: &[
        Rule::at("mcp_servers", off_unless_required),
        Rule::at("mcp_servers", |servers, server| {
            servers[server.name].get("identity").map(|_| Effect::NamesLaunch)
        }),
        Rule::at("mcp_servers", restricted_by_project),
        Rule::at("mcp_servers", asks),
        Rule::at("mcp_servers", |servers, server| rules::amends(servers, server, &LAUNCH_KEYS)),
        Rule::at("mcp_servers", rules::is_overridden),
        Rule::at("profiles.*.mcp_servers", rules::has_its_key),
        Rule::at("hooks.*.*.matcher", claude_code::mentions),
    ],
    trust: Some(TrustRecord {
        file: "config.toml",
        folders: |file| keys_where(&file["projects"], |it| it["trust_level"] == "trusted"),
    }),
    forward,
    reporting: Err(
        "its calls name their thread, so with --share each sub-agent has its own instances already",
    ),
    ..Editor::USUAL
};

/// It leaves out a variable or a header whose variable is not set.
fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    entry.rename("http_headers", "headers");
    entry.rename("enabled_tools", "includeTools");
    entry.rename("disabled_tools", "excludeTools");
    entry.rename("http_headers_helper", "headersHelper");
    entry.move_to_oauth("scopes", "scopes");
    entry.move_to_oauth("oauth_resource", "resource");
    entry.default_transport("http");
    entry.from.retain(|key, value| key != "auth" || value != "oauth");
    let forwarded = entry.take("env_vars").unwrap_or_default();
    for name in forwarded.as_array().into_iter().flatten().filter_map(forwarded_name) {
        if entry.from.get("env").is_none_or(|env| env.get(name).is_none()) {
            entry.add_to("env", name, format!("${{{name}:-}}"));
        }
    }
    let headers = entry.take("env_http_headers").unwrap_or_default();
    for (header, name) in headers.as_object().into_iter().flatten() {
        entry.add_to("headers", header, format!("${{{}:-}}", name.as_str().unwrap_or_default()));
    }
    if let Some(Value::String(name)) = entry.take("bearer_token_env_var") {
        entry.add_to("headers", "Authorization", format!("Bearer ${{{name}}}"));
    }
    Ok(())
}

fn forwarded_name(item: &Value) -> Option<&str> {
    item.as_str().or(item["name"].as_str())
}

fn forward(entry: &mut Value, Forwarded { name, .. }: &Forwarded) {
    if !entry["env_vars"].is_array() {
        entry["env_vars"] = json!([]);
    }
    if let Some(list) = entry["env_vars"].as_array_mut()
        && list.iter().all(|item| forwarded_name(item) != Some(name))
    {
        list.push((*name).into());
    }
}

/// An administrator's `requirements.toml` lists the only servers that may run.
fn off_unless_required(servers: &Value, server: &Server) -> Option<Effect> {
    let identity = &servers[server.name]["identity"];
    let differs = |key| identity[key].is_string() && identity[key] != server.entry[key];
    let is_other =
        identity.is_null() || !server.entry.is_null() && (differs("command") || differs("url"));
    (server.file.ends_with("requirements.toml") && is_other).then_some(Effect::Off)
}

/// A project's file is merged into the user's, key by key.
fn restricted_by_project(servers: &Value, server: &Server) -> Option<Effect> {
    rules::is_overridden(servers, server)?;
    let entry = &servers[server.name];
    let patterns = |names| texts(names).map(globset::escape).collect();
    match entry["enabled"] == false {
        true => Some(Effect::Off),
        false => Effect::limits(
            entry.get("enabled_tools").map(patterns),
            patterns(&entry["disabled_tools"]),
        ),
    }
}

/// Its entry has the user asked before a call.
fn asks(servers: &Value, server: &Server) -> Option<Effect> {
    let mut modes = select(&servers[server.name], &["tools", "*", "approval_mode"]);
    modes.extend(servers[server.name].get("default_tools_approval_mode"));
    modes.into_iter().any(|mode| mode != "approve" && mode != "auto").then_some(Effect::NamesTools)
}
