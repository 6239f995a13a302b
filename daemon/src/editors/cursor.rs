//! Cursor, and its command-line agent.

use serde_json::Value;

use super::rules::{self, Rule, texts};
use super::variables::{braced, env_name, of_vscode};
use super::{Editor, SettingsFiles, WorkingFolder, write_typed_command};

/// A rule is `Mcp(SERVER:TOOL)`.
const PREFIX: &str = "Mcp(NAME:";

pub static CURSOR: Editor = Editor {
    name: "cursor",
    files: |folders| vec![folders.home.join(".cursor/mcp.json")],
    owns: |folder, file| (folder, file) == (".cursor", "mcp.json"),
    project_files: &[".cursor/mcp.json"],
    folder: WorkingFolder::Home,
    syntax: |_, text| braced(text, "${", |inside| env_name(inside).or_else(|| of_vscode(inside))),
    rewrite: |entry| {
        entry.rename("auth", "oauth");
        Ok(())
    },
    settings: SettingsFiles {
        user: &["cli-config.json"],
        project: &[".cursor/cli.json"],
        ..SettingsFiles::NONE
    },
    rules: &[
        Rule::at("permissions.deny", |list, server| {
            rules::denies(&unclosed(list).collect(), PREFIX, server)
        }),
        Rule::at("permissions.deny", |list, server| {
            rules::names_tools(unclosed(list), PREFIX, server)
        }),
        Rule::at("mcpServers", rules::is_overridden),
    ],
    write_command: write_typed_command,
    ..Editor::USUAL
};

fn unclosed(list: &Value) -> impl Iterator<Item = &str> {
    texts(list).filter_map(|rule| rule.strip_suffix(')'))
}
