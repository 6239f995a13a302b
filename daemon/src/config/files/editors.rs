//! The editors and other MCP hosts whose config we know, and where each keeps its file.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::Value;

use super::document::{Document, is_toml};
use super::table::fold;
use crate::config::Env;
use crate::os;

const CLAUDE_PACKAGE: &str = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Editor {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Windsurf,
    Zed,
    Codex,
    Gemini,
    Cline,
    Opencode,
    Qwen,
    Copilot,
}

/// The user's folders, as the daemon's own environment gives them.
pub struct UserFolders {
    pub home: PathBuf,
    env: Arc<Env>,
}

impl Editor {
    pub const ALL: [Self; 12] = [
        Self::ClaudeDesktop,
        Self::ClaudeCode,
        Self::Cursor,
        Self::VsCode,
        Self::Windsurf,
        Self::Zed,
        Self::Codex,
        Self::Gemini,
        Self::Cline,
        Self::Opencode,
        Self::Qwen,
        Self::Copilot,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "claude-desktop",
            Self::ClaudeCode => "claude-code",
            Self::Cursor => "cursor",
            Self::VsCode => "vscode",
            Self::Windsurf => "windsurf",
            Self::Zed => "zed",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Cline => "cline",
            Self::Opencode => "opencode",
            Self::Qwen => "qwen",
            Self::Copilot => "copilot",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let name = Some(name).filter(|name| !name.contains(['/', '.'])).map(fold)?;
        let name = if name == "qwencode" { "qwen" } else { &name };
        let name = name.strip_suffix("cli").unwrap_or(name);
        Self::ALL.into_iter().find(|editor| fold(editor.name()) == name)
    }

    /// Whose file this is, by its path or by a container that only one program has.
    pub fn of(document: &Document) -> Option<Self> {
        let has = |key: &str| document.value[key].is_object();
        let mcp = &document.value["mcp"];
        let mut under_mcp =
            [mcp, &mcp["servers"]].into_iter().filter_map(Value::as_object).flatten();
        let is_opencode =
            under_mcp.any(|(_, entry)| entry["type"] == "local" || entry["type"] == "remote");
        Self::at(&document.path)
            .or(has("mcp_servers").then_some(Self::Codex))
            .or(has("context_servers").then_some(Self::Zed))
            .or(is_opencode.then_some(Self::Opencode))
    }

    pub fn at(path: &Path) -> Option<Self> {
        let folder = path.parent().and_then(Path::file_name).unwrap_or_default();
        Some(match (folder.to_str()?, path.file_name()?.to_str()?) {
            (_, "claude_desktop_config.json") => Self::ClaudeDesktop,
            (_, ".claude.json") => Self::ClaudeCode,
            (_, "mcp_config.json") => Self::Windsurf,
            (_, "cline_mcp_settings.json") => Self::Cline,
            (_, "opencode.json" | "opencode.jsonc") => Self::Opencode,
            _ if is_toml(path) => Self::Codex,
            (".cursor", "mcp.json") => Self::Cursor,
            (".vscode" | "User", "mcp.json" | "settings.json") => Self::VsCode,
            (".zed" | "zed" | "Zed", "settings.json") => Self::Zed,
            (".gemini", "settings.json") => Self::Gemini,
            (".qwen", "settings.json") => Self::Qwen,
            (".copilot", "mcp-config.json") => Self::Copilot,
            _ => return None,
        })
    }

    /// The user-level files that it may have.
    pub fn files(self, folders: &UserFolders) -> Vec<PathBuf> {
        let home = &folders.home;
        let xdg = folders.folder("XDG_CONFIG_HOME").unwrap_or_else(|| home.join(".config"));
        let moved = |variable, usual: PathBuf| folders.folder(variable).unwrap_or(usual);
        let (apps, zed) = match std::env::consts::OS {
            "macos" => (home.join("Library/Application Support"), home.join(".config/zed")),
            "windows" => {
                let apps = moved("APPDATA", home.join("AppData/Roaming"));
                (apps.clone(), apps.join("Zed"))
            }
            _ => (xdg.clone(), xdg.join("zed")),
        };
        let in_vscode = |file: &str| {
            ["Code", "Code - Insiders"].map(|build| apps.join(build).join("User").join(file))
        };
        let files = match self {
            Self::ClaudeDesktop => {
                // Windows gives the packaged build an AppData of its own.
                let local = folders.folder("LOCALAPPDATA").filter(|_| cfg!(windows));
                let packaged = local.map(|local| local.join(CLAUDE_PACKAGE));
                let builds = [apps.clone()].into_iter().chain(packaged);
                builds.map(|apps| apps.join("Claude/claude_desktop_config.json")).collect()
            }
            Self::ClaudeCode => vec![moved("CLAUDE_CONFIG_DIR", home.clone()).join(".claude.json")],
            Self::Cursor => vec![home.join(".cursor/mcp.json")],
            Self::VsCode => [in_vscode("mcp.json"), in_vscode("settings.json")].concat(),
            Self::Windsurf => {
                vec![
                    home.join(".codeium/windsurf/mcp_config.json"),
                    xdg.join("devin/mcp_config.json"),
                ]
            }
            Self::Zed => vec![zed.join("settings.json")],
            Self::Codex => vec![moved("CODEX_HOME", home.join(".codex")).join("config.toml")],
            Self::Gemini => {
                vec![moved("GEMINI_CLI_HOME", home.clone()).join(".gemini/settings.json")]
            }
            Self::Qwen => vec![moved("QWEN_HOME", home.join(".qwen")).join("settings.json")],
            Self::Copilot => {
                vec![moved("COPILOT_HOME", home.join(".copilot")).join("mcp-config.json")]
            }
            Self::Cline => {
                let file = "settings/cline_mcp_settings.json";
                let extension = in_vscode(&format!("globalStorage/saoudrizwan.claude-dev/{file}"));
                extension.into_iter().chain([home.join(".cline/data").join(file)]).collect()
            }
            Self::Opencode => {
                let folder = moved("OPENCODE_CONFIG_DIR", xdg.join("opencode"));
                let usual = ["opencode.json", "opencode.jsonc"].map(|file| folder.join(file));
                usual.into_iter().chain(folders.folder("OPENCODE_CONFIG")).collect()
            }
        };
        // With the system's own separators.
        files.iter().map(|file| file.components().collect()).collect()
    }
}

impl UserFolders {
    pub fn new(env: Arc<Env>) -> Self {
        let home = env.get(os::HOME).filter(|home| !home.is_empty()).map(PathBuf::from);
        Self { home: home.or_else(std::env::home_dir).unwrap_or_else(|| "/".into()), env }
    }

    pub fn folder(&self, variable: &str) -> Option<PathBuf> {
        self.env.get(variable).map(PathBuf::from).filter(|path| path.is_absolute())
    }
}

/// Drops the parts of a program's file that say nothing about servers.
pub fn trim(document: &mut Document) {
    if Editor::at(&document.path).is_some() {
        let containers = ["mcpServers", "servers", "mcp", "mcp_servers", "context_servers"];
        document.retain(&[&containers[..], &["approvals", "projects", "sandbox"]].concat());
    }
}
