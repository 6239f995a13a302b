//! OpenCode. It merges all its files, and of two rules that match a tool the later one holds.

use std::path::PathBuf;

use serde_json::Value;

use super::rules::{self, Effect, Rule, Server};
use super::variables::{braced, env_name, prefixed};
use super::{Editor, SettingsFiles, UserFolders, keys_where};

const PREFIX: &str = "NAME_";
const FILES: [&str; 2] = ["opencode.json", "opencode.jsonc"];
const LAUNCH_KEYS: [&str; 6] = ["command", "environment", "cwd", "url", "headers", "oauth"];

pub static OPENCODE: Editor = Editor {
    name: "opencode",
    files,
    owns: |_, file| FILES.contains(&file),
    recognises,
    merges_files: true,
    project_files: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
    ],
    containers: &[&["mcp"], &["mcp", "servers"]],
    syntax: |_, text| braced(text, "{", variable),
    rewrite: |entry| {
        entry.split_command();
        entry.rename("environment", "env");
        Ok(())
    },
    timeouts: &[("timeout", "callTimeout", 1.0)],
    redirect: |port| Some(format!("http://127.0.0.1:{}/mcp/oauth/callback", port.unwrap_or(19876))),
    settings: SettingsFiles {
        managed: &[
            "/etc/opencode",
            "/Library/Application Support/opencode",
            r"C:\ProgramData\opencode",
        ],
        agents: [&["agent", "agents"], &[".opencode/agent", ".opencode/agents"]],
        ..SettingsFiles::NONE
    },
    rules: &[
        Rule::at("tools", limits),
        Rule::at("permission", limits),
        Rule::at("tools", names_tools),
        Rule::at("permission", names_tools),
        Rule::at("agent.*.tools", names_tools),
        Rule::at("agent.*.permission", names_tools),
        Rule::at("mcp", |servers, server| {
            let is_off = servers[server.name]["enabled"] == false;
            (is_off && server.is_rule_of_project).then_some(Effect::Off)
        }),
        Rule::at("mcp", |servers, server| rules::amends(servers, server, &LAUNCH_KEYS)),
        Rule::at("mcp", rules::is_overridden),
        Rule::at("mcp.servers", rules::is_overridden),
        // An agent's description.
        Rule::at("", |text, server| rules::mentions(text, " NAME_", server)),
    ],
    write_command: |entry, words| {
        entry["type"] = "local".into();
        entry["command"] = words.into();
    },
    env_key: "environment",
    ..Editor::USUAL
};

/// In the order in which it merges them.
#[allow(clippy::disallowed_methods, reason = "editors' files are looked for on a worker")]
fn files(folders: &UserFolders) -> Vec<PathBuf> {
    let own = folders.xdg_config().join("opencode");
    let in_folder = |folder: PathBuf| FILES.map(|file| folder.join(file));
    // Its first releases used this name. It is listed only if it exists, so it is never the usual file.
    let mut files = Vec::from_iter(Some(own.join("config.json")).filter(|file| file.is_file()));
    files.extend(in_folder(own));
    files.extend(folders.named_by("OPENCODE_CONFIG"));
    files.extend(in_folder(folders.home.join(".opencode")));
    files.extend(folders.named_by("OPENCODE_CONFIG_DIR").into_iter().flat_map(in_folder));
    files
}

fn recognises(file: &Value) -> bool {
    let containers = [&file["mcp"], &file["mcp"]["servers"]];
    let mut entries = containers.into_iter().filter_map(Value::as_object).flatten();
    entries.any(|(_, entry)| entry["type"] == "local" || entry["type"] == "remote")
}

/// An unset variable is empty.
fn variable(inside: &str) -> Option<String> {
    env_name(inside).map(|name| format!("{name}:-")).or_else(|| prefixed(inside, &["file:"]))
}

/// Globs on tools, each with what to do. A lone word stands for all tools.
fn limits(verdicts: &Value, server: &Server) -> Option<Effect> {
    let is_denial =
        |verdict: &Value| *verdict == false || verdict == "deny" || verdict["*"] == "deny";
    let mut only = (verdicts == "deny").then(Vec::new);
    let mut denied = Vec::new();
    for (glob, verdict) in verdicts.as_object().into_iter().flatten() {
        let patterns = rules::on_tools(glob, PREFIX, server.name);
        if patterns == ["*"] {
            (only, denied) = (is_denial(verdict).then(Vec::new), Vec::new());
        } else if is_denial(verdict) {
            denied.extend(patterns);
        } else {
            denied.retain(|pattern| !patterns.contains(pattern));
            only.iter_mut().for_each(|only| only.extend(patterns.clone()));
        }
    }
    Effect::limits(only, denied)
}

fn names_tools(verdicts: &Value, server: &Server) -> Option<Effect> {
    let restricted = keys_where(verdicts, |verdict| *verdict != true && verdict != "allow");
    rules::names_tools(restricted.into_iter(), PREFIX, server)
}
