//! Zed. Its file has no variables.

use std::path::PathBuf;

use serde_json::Value;

use super::rewrite::Rewrite;
use super::rules::{self, Effect, Rule, Server};
use super::{Editor, UserFolders, is_empty_value, keys_where};

const PREFIX: &str = "mcp:NAME:";
const PERMISSIONS: &str = "agent.tool_permissions.tools";

pub static ZED: Editor = Editor {
    name: "zed",
    files,
    owns: |folder, file| matches!((folder, file), (".zed" | "zed" | "Zed", "settings.json")),
    recognises: |file| file["context_servers"].is_object(),
    project_files: &[".zed/settings.json"],
    containers: &[&["context_servers"]],
    rewrite,
    timeouts: &[("timeout", "callTimeout", 1000.0)],
    rules: &[
        Rule::at(PERMISSIONS, |tools, server| {
            rules::denies(&keys_where(tools, |it| it["default"] == "deny").into(), PREFIX, server)
        }),
        Rule::at(PERMISSIONS, denies_by_arguments),
        Rule::at(PERMISSIONS, |tools, server| {
            rules::names_tools(keys_where(tools, |it| it != "allow").into_iter(), PREFIX, server)
        }),
        Rule::at("agent.profiles.*.context_servers", rules::has_its_key),
        Rule::at("context_servers", rules::is_overridden),
    ],
    ..Editor::USUAL
};

fn files(folders: &UserFolders) -> Vec<PathBuf> {
    let folder = match std::env::consts::OS {
        "macos" => folders.home.join(".config/zed"),
        "windows" => folders.apps().join("Zed"),
        _ => folders.xdg_config().join("zed"),
    };
    vec![folder.join("settings.json")]
}

fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    // Its oldest form.
    if let Some(Value::Object(command)) = entry.from.get("command").cloned() {
        entry.take("command");
        entry.from.extend(command);
        entry.rename("path", "command");
    }
    match entry.from.contains_key("command") || entry.from.contains_key("url") {
        true => Ok(()),
        false => Err("it belongs to a Zed extension and has no command".into()),
    }
}

fn denies_by_arguments(tools: &Value, server: &Server) -> Option<Effect> {
    let guarded = keys_where(tools, |it| !is_empty_value(&it["always_deny"]));
    rules::denies(&guarded.into(), PREFIX, server).map(|_| Effect::Conditional)
}
