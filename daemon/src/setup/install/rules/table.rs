//! Where each editor keeps rules about its servers, and what they look like.

use std::path::{Path, PathBuf};

use crate::config::files::editors::{Editor, UserFolders};

pub struct Rule {
    /// Keys joined by dots, with `*` for any. The empty path is the whole file.
    pub path: &'static str,
    pub test: Test,
    /// Whether it keeps the server from starting at all.
    pub blocks: bool,
}

/// How a setting bears on a server. A text is how its tools' names start, with `NAME` for its own.
#[derive(Clone, Copy)]
pub enum Test {
    /// A list has its name.
    Lists,
    /// A list of the only servers that may run lacks its name.
    Omits,
    /// Servers are allowed or denied by their command or URL.
    Launch,
    /// An object has it as a key.
    Has,
    /// A project has its own entry of that name.
    Overrides,
    /// A project sets part of its launch, which the editor merges into the user's entry.
    Amends,
    /// Gemini's record of the servers that were switched off.
    Disables,
    /// Its Codex entry has the user asked before a call.
    Asks,
    /// A list of globs over tool names.
    Patterns(&'static str),
    /// An object of such globs, each with what to do.
    Verdicts(&'static str),
    /// Free text, such as a hook's regular expression.
    Mentions(&'static str),
    /// A string is its name.
    Equals,
}

pub fn rules(editor: Editor) -> Vec<Rule> {
    use Test::*;
    const CLAUDE: &str = "mcp__NAME__";
    const GEMINI: &str = "mcp_NAME_";
    const OPENCODE: &str = "NAME_";
    type Rows = &'static [(&'static str, Test)];
    let (blocking, others): (Rows, Rows) = match editor {
        Editor::ClaudeCode => (
            &[("deniedMcpServers", Lists), ("allowedMcpServers", Omits)],
            &[
                ("deniedMcpServers", Launch),
                ("allowedMcpServers", Launch),
                ("permissions.deny", Patterns(CLAUDE)),
                ("permissions.ask", Patterns(CLAUDE)),
                ("hooks.*.*.matcher", Mentions(CLAUDE)),
                ("projects.*.disabledMcpServers", Lists),
                ("projects.*.mcpServers", Has),
                ("mcpServers", Overrides),
                ("", Mentions(CLAUDE)),
            ],
        ),
        Editor::Codex => (
            &[],
            &[
                ("mcp_servers", Launch),
                ("mcp_servers", Asks),
                ("mcp_servers", Amends),
                ("mcp_servers", Overrides),
                ("profiles.*.mcp_servers", Has),
                ("hooks.*.*.matcher", Mentions(CLAUDE)),
            ],
        ),
        Editor::Gemini | Editor::Qwen => (
            &[("mcp.excluded", Lists), ("mcp.allowed", Omits), ("", Disables)],
            &[
                ("tools.exclude", Patterns(GEMINI)),
                ("tools.exclude", Patterns(CLAUDE)),
                ("tools.exclude", Patterns("NAME__")),
                ("permissions.deny", Patterns(CLAUDE)),
                ("permissions.ask", Patterns(CLAUDE)),
                ("rule.*.mcpName", Equals),
                ("rule.*.toolName", Mentions(GEMINI)),
                ("rule.*.toolName", Patterns(GEMINI)),
                ("hooks.*.*.matcher", Mentions(GEMINI)),
                ("hooks.*.*.matcher", Mentions(CLAUDE)),
                ("mcpServers", Overrides),
            ],
        ),
        Editor::Opencode => (
            &[],
            &[
                ("tools", Verdicts(OPENCODE)),
                ("permission", Verdicts(OPENCODE)),
                ("agent.*.tools", Verdicts(OPENCODE)),
                ("agent.*.permission", Verdicts(OPENCODE)),
                ("mcp", Amends),
                ("mcp", Overrides),
                ("mcp.servers", Overrides),
                ("", Mentions(" NAME_")),
            ],
        ),
        Editor::Cursor => {
            (&[], &[("permissions.deny", Patterns("Mcp(NAME:")), ("mcpServers", Overrides)])
        }
        Editor::Zed => (
            &[],
            &[
                ("agent.profiles.*.context_servers", Has),
                ("agent.tool_permissions.tools", Verdicts("mcp:NAME:")),
                ("context_servers", Overrides),
            ],
        ),
        Editor::Copilot => (&[("disabledMcpServers", Lists)], &[("mcpServers", Overrides)]),
        Editor::ClaudeDesktop | Editor::VsCode | Editor::Windsurf | Editor::Cline => (&[], &[]),
    };
    let with =
        |rows: Rows, blocks| rows.iter().map(move |&(path, test)| Rule { path, test, blocks });
    with(blocking, true).chain(with(others, false)).collect()
}

/// The files and folders of the user's and the system's settings.
pub fn user_files(editor: Editor, folders: &UserFolders) -> Vec<PathBuf> {
    let mut files = editor.files(folders);
    let mut folder = files[0].parent().unwrap_or(Path::new("/")).to_owned();
    if editor == Editor::ClaudeCode && folder == folders.home {
        folder.push(".claude");
    }
    // An absolute path replaces the folder that it is joined to.
    let others: &[&str] = match editor {
        Editor::ClaudeCode => &[
            "settings.json",
            "settings.local.json",
            "remote-settings.json",
            "agents",
            "/etc/claude-code/managed-settings.json",
            "/etc/claude-code/managed-settings.d",
            "/Library/Application Support/ClaudeCode/managed-settings.json",
            "/Library/Application Support/ClaudeCode/managed-settings.d",
        ],
        Editor::Codex => &["hooks.json", "/etc/codex"],
        Editor::Gemini => &[
            "trustedFolders.json",
            "projects.json",
            "mcp-server-enablement.json",
            "policies",
            "/etc/gemini-cli",
            "/etc/gemini-cli/policies",
            "/Library/Application Support/GeminiCli",
            "/Library/Application Support/GeminiCli/policies",
        ],
        Editor::Qwen => {
            &["trustedFolders.json", "/etc/qwen-code", "/Library/Application Support/QwenCode"]
        }
        Editor::Opencode => &["agent", "agents"],
        Editor::Cursor => &["cli-config.json"],
        Editor::Copilot => &["config.json", "settings.json"],
        _ => &[],
    };
    files.extend(others.iter().map(|other| folder.join(other)));
    files
}

/// The same, within a project.
pub fn project_files(editor: Editor) -> &'static [&'static str] {
    match editor {
        Editor::ClaudeCode => {
            &[".claude/settings.json", ".claude/settings.local.json", ".claude/agents", ".mcp.json"]
        }
        Editor::Codex => &[".codex/config.toml", ".codex/hooks.json"],
        Editor::Gemini => &[".gemini/settings.json", ".gemini/policies"],
        Editor::Qwen => &[".qwen/settings.json"],
        Editor::Opencode => &[
            "opencode.json",
            "opencode.jsonc",
            ".opencode/opencode.json",
            ".opencode/opencode.jsonc",
            ".opencode/agent",
            ".opencode/agents",
        ],
        Editor::Cursor => &[".cursor/mcp.json", ".cursor/cli.json"],
        Editor::Zed => &[".zed/settings.json"],
        Editor::Copilot => &[".mcp.json", ".github/mcp.json"],
        _ => &[],
    }
}
