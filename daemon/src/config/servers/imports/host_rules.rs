//! The rules by which another program restricts a server from outside its entry. An imported
//! entry carries them, or the import would allow what the program did not.

use std::sync::Arc;

use serde_json::Value;
use swb_protocol::Problem;

use super::Importer;
use crate::config::Globs;
use crate::config::files::document::{Document, Format};
use crate::config::files::editors::Editor;
use crate::config::server_name::in_tool_name;

impl Importer<'_> {
    /// Whether the program whose file this is would refuse to start the server `name`.
    pub(super) fn is_switched_off(
        &mut self,
        editor: Editor,
        document: &Document,
        name: &str,
        problems: &mut Vec<Problem>,
    ) -> bool {
        let names_it = |list: &Value| {
            texts(list).any(|item| match editor {
                Editor::Qwen => item == name || matches(item, name),
                _ => item == name,
            })
        };
        let allowed = &document.value["mcp"]["allowed"];
        let is_excluded = names_it(&document.value["mcp"]["excluded"]);
        match editor {
            Editor::Qwen => is_excluded || (allowed.is_array() && !names_it(allowed)),
            Editor::Gemini => {
                // `gemini mcp disable` writes this file.
                let switches = self.settings_file(editor, "mcp-server-enablement.json", problems);
                let id = name.trim().to_lowercase();
                is_excluded
                    || (texts(allowed).next().is_some() && !names_it(allowed))
                    || switches.is_some_and(|file| file.value[&id]["enabled"] == false)
            }
            Editor::Copilot => self
                .settings_file(editor, "settings.json", problems)
                .is_some_and(|file| names_it(&file.value["disabledMcpServers"])),
            _ => false,
        }
    }

    /// The rules in `permissions.deny` of the user's Claude Code settings.
    pub(super) fn claude_code_denials(&mut self, problems: &mut Vec<Problem>) -> Vec<String> {
        let moved = self.folders.folder("CLAUDE_CONFIG_DIR").is_some();
        let name = if moved { "settings.json" } else { ".claude/settings.json" };
        let Some(file) = self.settings_file(Editor::ClaudeCode, name, problems) else {
            return Vec::new();
        };
        texts(&file.value["permissions"]["deny"]).map(str::to_owned).collect()
    }

    /// A file beside the program's user-level file of servers.
    fn settings_file(
        &mut self,
        editor: Editor,
        name: &str,
        problems: &mut Vec<Problem>,
    ) -> Option<Arc<Document>> {
        let path = editor.files(self.folders).first()?.with_file_name(name);
        self.sources.read(&path, Format::Servers, &self.limits).report(problems)
    }
}

/// The patterns on tool names that Claude Code's `denials` hold for `server`.
pub fn denied_tools(denials: &[String], server: &str) -> Vec<String> {
    let server = in_tool_name(server);
    let tools = |rule: &String| {
        let rule = rule.strip_prefix("mcp__")?;
        let exact = rule.strip_prefix(&server).and_then(|rest| rest.strip_prefix("__"));
        let (servers, tools) = rule.split_once("__").unwrap_or((rule, "*"));
        exact.or(matches(servers, &server).then_some(tools)).map(str::to_owned)
    };
    denials.iter().filter_map(tools).collect()
}

fn matches(pattern: &str, name: &str) -> bool {
    Globs::new(&[pattern.to_owned()]).is_ok_and(|globs| globs.matches(name))
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}
