//! Claude Code. Its user-level file also has a record for each project, with that project's own
//! servers and switches.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::rules::{self, Effect, Rule, Server, texts};
use super::{
    Editor, REPORT_TOOL, Reporting, SettingsFiles, TrustRecord, keys_where, variables,
    write_typed_command,
};

/// How its tools' names start. Other programs have copied this.
pub(super) const PREFIX: &str = "mcp__NAME__";
/// While an administrator has this file, no other server runs.
const MANAGED_SERVERS: &str = "managed-mcp.json";

pub static CLAUDE_CODE: Editor = Editor {
    name: "claude-code",
    files: |folders| vec![folders.movable("CLAUDE_CONFIG_DIR", "").join(".claude.json")],
    owns: |_, file| file == ".claude.json",
    project_files: &[".mcp.json"],
    has_project_records: true,
    syntax: |_, text| variables::braced(text, "${", variables::plain),
    settings: SettingsFiles {
        folder: settings_folder,
        user: &["settings.json", "settings.local.json", "remote-settings.json"],
        managed: &[
            "/etc/claude-code/managed-settings.json",
            "/etc/claude-code/managed-settings.d",
            "/etc/claude-code/managed-mcp.json",
            "/Library/Application Support/ClaudeCode/managed-settings.json",
            "/Library/Application Support/ClaudeCode/managed-settings.d",
            "/Library/Application Support/ClaudeCode/managed-mcp.json",
            r"C:\Program Files\ClaudeCode\managed-settings.json",
            r"C:\Program Files\ClaudeCode\managed-settings.d",
            r"C:\Program Files\ClaudeCode\managed-mcp.json",
        ],
        project: &[".claude/settings.json", ".claude/settings.local.json"],
        agents: [&["agents"], &[".claude/agents"]],
    },
    rules: &[
        Rule::at("", |_, server| server.file.ends_with(MANAGED_SERVERS).then_some(Effect::Off)),
        Rule::at("strictPluginOnlyCustomization", |locked, _| {
            (*locked == true || texts(locked).any(|it| it == "mcp")).then_some(Effect::Off)
        }),
        Rule::at("deniedMcpServers.*", |item, server| names(item, server)?.then_some(Effect::Off)),
        Rule::at("allowedMcpServers", off_unless_allowed),
        Rule::at("deniedMcpServers.*", goes_by_launch),
        Rule::at("allowedMcpServers.*", goes_by_launch),
        Rule::at("disabledMcpServers", rules::off_if_listed),
        Rule::at("disabledMcpjsonServers", |list, server| {
            rules::off_if_listed(list, server).filter(|_| server.is_in_project_file)
        }),
        Rule::at("permissions.deny", |list, server| rules::denies(list, PREFIX, server)),
        Rule::at("permissions.deny", names_tools),
        Rule::at("permissions.ask", names_tools),
        Rule::at("hooks.*.*.matcher", mentions),
        Rule::at("mcpServers", rules::is_overridden),
        // An agent's description.
        Rule::at("", mentions),
    ],
    trust: Some(TrustRecord {
        file: ".claude.json",
        folders: |file| keys_where(&file["projects"], |it| it["hasTrustDialogAccepted"] == true),
    }),
    approves: |settings, name| {
        settings["enableAllProjectMcpServers"] == true
            || texts(&settings["enabledMcpjsonServers"]).any(|it| it == name)
    },
    approval_keys: &["enableAllProjectMcpServers", "enabledMcpjsonServers"],
    reporting: Ok(Reporting {
        file: "settings.json",
        list: ["hooks", "PreToolUse"],
        hook: reporting_hook,
        off_switches: &["disableAllHooks", "allowManagedHooksOnly"],
    }),
    write_command: write_typed_command,
    ..Editor::USUAL
};

pub(super) fn names_tools(list: &Value, server: &Server) -> Option<Effect> {
    rules::names_tools(texts(list), PREFIX, server)
}

pub(super) fn mentions(text: &Value, server: &Server) -> Option<Effect> {
    rules::mentions(text, PREFIX, server)
}

/// A hook of this type starts no process, and cannot block the call by failing.
fn reporting_hook(server: &str) -> Value {
    let input = json!({
        "call": "${tool_use_id}",
        "agent": "${agent_id}",
        "agentType": "${agent_type}",
        "folder": "${cwd}",
    });
    json!({
        "matcher": format!("^{}.*", PREFIX.replace("NAME", &rules::in_tool_name(server))),
        "hooks": [{"type": "mcp_tool", "server": server, "tool": REPORT_TOOL, "input": input, "timeout": 10}],
    })
}

/// `CLAUDE_CONFIG_DIR` holds both the file of servers and the settings.
fn settings_folder(file: &Path, home: &Path) -> PathBuf {
    let folder = file.with_file_name("");
    if folder == home { folder.join(".claude") } else { folder }
}

/// Whether an item of an allow or deny list is this server. `None` if the item goes by a command
/// and the server has a URL, or the other way round.
fn names(item: &Value, Server { name, entry, .. }: &Server) -> Option<bool> {
    if let Some(command) = item.get("serverCommand") {
        return Some(texts(command).eq(texts(entry.get("command")?).chain(texts(&entry["args"]))));
    }
    match item["serverUrl"].as_str() {
        Some(glob) => Some(rules::matches(glob, entry["url"].as_str()?)),
        None => Some(item == name || item["serverName"] == *name),
    }
}

/// Once the list has a command, or a URL, a server of that kind is not allowed by its name alone.
fn off_unless_allowed(list: &Value, server: &Server) -> Option<Effect> {
    let (by_launch, by_name): (Vec<_>, Vec<_>) =
        list.as_array()?.iter().partition(|item| goes_by_launch(item, server).is_some());
    if server.entry.is_null() && !by_launch.is_empty() {
        return None;
    }
    let verdicts =
        |items: Vec<&Value>| Vec::from_iter(items.iter().filter_map(|it| names(it, server)));
    let verdicts =
        Some(verdicts(by_launch)).filter(|it| !it.is_empty()).unwrap_or(verdicts(by_name));
    (!verdicts.contains(&true)).then_some(Effect::Off)
}

fn goes_by_launch(item: &Value, _: &Server) -> Option<Effect> {
    (item.is_object() && item.get("serverName").is_none()).then_some(Effect::NamesLaunch)
}
