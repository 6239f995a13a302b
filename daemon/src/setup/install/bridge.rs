//! The entry that runs `swb mcp`: which files get it, and its shape in each program.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use swb_protocol::{ErrorKind, InstallParams, Places, Problem, Result, Severity};

use super::file::EditorFile;
use super::rules;
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::files::outline::Declaration;
use crate::config::invalid;
use crate::config::server_name::BRIDGE_NAME;
use crate::config::servers::dialect;

pub struct Bridge {
    /// Absolute, because a program started from a desktop has no shell's PATH.
    command: String,
    search: bool,
    home: Option<String>,
}

/// One file for each build of the program that has been run, or else the usual one.
pub fn files(editor: Editor, folders: &UserFolders) -> Vec<PathBuf> {
    let known = editor.files(folders);
    let mut chosen = known.clone();
    match editor {
        // It merges its files, and the last has the final word.
        Editor::Opencode => chosen = chosen.into_iter().rfind(|f| f.exists()).into_iter().collect(),
        Editor::VsCode => chosen.retain(|file| file.ends_with("mcp.json")),
        _ => {}
    }
    chosen.retain(|file| file.parent().is_some_and(Path::is_dir));
    if chosen.is_empty() { known[..1].to_vec() } else { chosen }
}

/// Whether the entry runs `swb mcp`.
pub fn is_bridge(entry: &Value) -> bool {
    matches!(words(entry)[..], [program, "mcp", ..] if Path::new(program).ends_with("swb"))
}

/// A looser test, for a file that we have written to: the binary may have another name.
pub fn has_mcp_argument(entry: &Value) -> bool {
    words(entry).get(1) == Some(&"mcp")
}

/// The entry that has the bridge's name.
pub fn bridge_entry(editor: Editor, file: &EditorFile) -> Option<Declaration> {
    dialect::servers(Some(editor), &file.document)
        .into_iter()
        .rfind(|entry| entry.name == BRIDGE_NAME)
}

impl Bridge {
    pub fn new(params: &InstallParams, places: &Places) -> Result<Self> {
        let command = params.command.clone().or_else(|| std::env::current_exe().ok());
        let command =
            command.filter(|path| path.is_absolute() && path.is_file()).ok_or_else(|| {
                ErrorKind::InvalidParams.error("`command` must be the absolute path of swb")
            })?;
        let home = places.config.parent().filter(|home| Places::within(home) == *places);
        Ok(Self {
            command: text(&command)?,
            search: params.search,
            home: home.map(text).transpose()?,
        })
    }

    /// Adds the entry or brings it up to date. `is_ours` says that an earlier install wrote here.
    pub fn put(
        &self,
        editor: Editor,
        file: &mut EditorFile,
        is_ours: bool,
    ) -> Result<Vec<Problem>> {
        match bridge_entry(editor, file) {
            None => {
                let path: Vec<_> = container(editor, &file.document.value)
                    .iter()
                    .chain([&BRIDGE_NAME])
                    .map(|key| key.to_string())
                    .collect();
                file.add(&path, &self.entry(editor, &json!({})))?;
            }
            Some(old) if is_bridge(&old.body) || (is_ours && has_mcp_argument(&old.body)) => {
                file.update(&old, &self.entry(editor, &old.body))?;
            }
            Some(other) => {
                let at = file.document.locate(&other.path);
                let message =
                    format!("{at}: another server is named {BRIDGE_NAME:?}; nothing was changed");
                return Err(invalid(message).hint("Rename it, and try again."));
            }
        }
        let others = dialect::servers(Some(editor), &file.document).into_iter();
        let warn = |other: Declaration| {
            let what = "it also runs `swb mcp`, so the editor may list tools twice";
            Problem::new(Severity::Warning, None, other.table(&file.document).error("", what))
        };
        let blocked = rules::why_bridge_is_blocked(editor, &file.document.value).map(|why| {
            let error = invalid(format!("{}: {why}", file.path().display()));
            Problem::new(Severity::Warning, None, error.hint("Edit that list."))
        });
        Ok(others
            .filter(|other| other.name != BRIDGE_NAME && is_bridge(&other.body))
            .map(warn)
            .chain(blocked)
            .collect())
    }

    /// Keeps what the user has added to `old`: a lost `--server` would widen what the editor sees.
    fn entry(&self, editor: Editor, old: &Value) -> Value {
        let mut words: Vec<_> = words(old).into_iter().skip(2).collect();
        words.retain(|word| *word != "--search");
        words.splice(..0, [&*self.command, "mcp"]);
        words.extend(self.search.then_some("--search"));
        let mut entry = old.clone();
        let env = if editor == Editor::Opencode {
            entry["type"] = "local".into();
            entry["command"] = words.into();
            "environment"
        } else {
            if matches!(editor, Editor::ClaudeCode | Editor::Cursor | Editor::VsCode) {
                entry["type"] = "stdio".into();
            }
            entry["command"] = words[0].into();
            entry["args"] = words[1..].into();
            "env"
        };
        let mut variables = old[env].as_object().cloned().unwrap_or_default();
        match &self.home {
            Some(home) => variables.insert("SWB_HOME".into(), home.as_str().into()),
            None => variables.shift_remove("SWB_HOME"),
        };
        if !variables.is_empty() || old.get(env).is_some() {
            entry[env] = variables.into();
        }
        entry
    }
}

fn container(editor: Editor, content: &Value) -> &'static [&'static str] {
    match editor {
        Editor::VsCode => &["servers"],
        Editor::Zed => &["context_servers"],
        Editor::Codex => &["mcp_servers"],
        Editor::Opencode if content["mcp"]["servers"].is_object() => &["mcp", "servers"],
        Editor::Opencode => &["mcp"],
        _ => &["mcpServers"],
    }
}

fn words(entry: &Value) -> Vec<&str> {
    let parts = [&entry["command"], &entry["args"]].into_iter();
    let items =
        parts.flat_map(|part| part.as_array().map_or(std::slice::from_ref(part), Vec::as_slice));
    items.filter_map(Value::as_str).collect()
}

fn text(path: &Path) -> Result<String> {
    let text = path.to_str().map(str::to_owned);
    text.ok_or_else(|| {
        invalid(format!("{} is not UTF-8, so no config can name it", path.display()))
    })
}
