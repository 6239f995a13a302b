//! Qwen Code, which has Gemini CLI's entries and Claude Code's permissions.

use serde_json::Value;

use super::rules::{self, Effect, Rule, Server, texts};
use super::variables::ShellVariable;
use super::{Editor, SettingsFiles, claude_code, gemini};

pub static QWEN: Editor = Editor {
    name: "qwen",
    files: |folders| vec![folders.movable("QWEN_HOME", ".qwen").join("settings.json")],
    owns: |folder, file| (folder, file) == (".qwen", "settings.json"),
    project_files: &[".qwen/settings.json"],
    syntax: |_, text| {
        ShellVariable::read(text).filter(|it| it.default.is_none()).map(|it| it.or_as_written())
    },
    rewrite: |entry| {
        entry.default_transport("sse");
        gemini::rewrite(entry)
    },
    timeouts: &[("timeout", "callTimeout", 1.0)],
    redirect: gemini::redirect,
    settings: SettingsFiles {
        user: &["trustedFolders.json"],
        managed: &[
            "/etc/qwen-code",
            "/Library/Application Support/QwenCode",
            r"C:\ProgramData\qwen-code",
        ],
        ..SettingsFiles::NONE
    },
    rules: &[
        Rule::at("mcp.excluded", |list, server| is_listed(list, server).then_some(Effect::Off)),
        Rule::at("mcp.allowed", |list, server| {
            (list.is_array() && !is_listed(list, server)).then_some(Effect::Off)
        }),
        Rule::at("tools.exclude", gemini::excludes),
        Rule::at("tools.exclude", gemini::names_tools),
        Rule::at("permissions.deny", |list, server| {
            rules::denies(list, claude_code::PREFIX, server)
        }),
        Rule::at("permissions.deny", claude_code::names_tools),
        Rule::at("permissions.ask", claude_code::names_tools),
        Rule::at("hooks.*.*.matcher", gemini::mentions),
        Rule::at("mcpServers", rules::is_overridden),
    ],
    trust: Some(gemini::TRUST),
    ..Editor::USUAL
};

fn is_listed(globs: &Value, server: &Server) -> bool {
    texts(globs).any(|glob| rules::matches(glob, server.name))
}
