//! An editor's own rules about its servers, which it keeps apart from their entries. An install must
//! not lift one, so in doubt an entry stays as it is.

mod table;

use std::path::{Path, PathBuf};

use serde_json::Value;
use swb_protocol::{Problem, Severity};

use self::table::{Rule, Test};
use super::file::EditorFile;
use super::launch::is_launch_key;
use crate::config::files::disk::read_text;
use crate::config::files::document::FileLimits;
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::invalid;
use crate::config::server_name::{BRIDGE_NAME, in_tool_name};

pub struct Rules {
    editor: Editor,
    files: Vec<SettingsFile>,
}

struct SettingsFile {
    path: PathBuf,
    /// An agent's Markdown file is one string. `None` if the file cannot be read.
    content: Option<Value>,
    is_of_project: bool,
}

impl Rules {
    /// Reads the user's and the system's settings, and those of `workspace` and of each project
    /// that the editor remembers.
    pub fn read(
        editor: Editor,
        folders: &UserFolders,
        workspace: Option<&Path>,
        limits: FileLimits,
    ) -> Self {
        let read = |paths: Vec<PathBuf>, is_of_project| {
            let paths = paths.into_iter().flat_map(files_at);
            paths.map(move |path| SettingsFile::read(path, is_of_project, limits))
        };
        let mut files: Vec<_> = read(table::user_files(editor, folders), false).collect();
        let mut projects: Vec<_> = files.iter().flat_map(SettingsFile::projects).collect();
        projects.extend(workspace.map(Path::to_owned));
        projects.sort();
        projects.dedup();
        for project in projects {
            let mut paths: Vec<_> =
                table::project_files(editor).iter().map(|file| project.join(file)).collect();
            paths.retain(|path| files.iter().all(|known| known.path != *path));
            files.extend(read(paths, true));
        }
        Self { editor, files }
    }

    /// A shared server keeps its name and so its rules, but for those on what its entry runs.
    pub fn why_not_to_share(&self, name: &str) -> Option<String> {
        let blocked = self.find(name, |rule| rule.blocks);
        let blocked = blocked.map(|rule| format!("{rule} keeps it from starting"));
        let by_launch = || self.find(name, |rule| matches!(rule.test, Test::Launch | Test::Amends));
        blocked.or_else(|| Some(format!("{} depends on what its entry runs", by_launch()?)))
    }

    /// A rule on the merged bridge's tools, which would lapse if that entry were replaced.
    pub fn on_bridge(&self) -> Option<String> {
        self.find(BRIDGE_NAME, |_| true)
    }

    pub fn blocked_bridge_warning(&self) -> Option<Problem> {
        let rule = self.find(BRIDGE_NAME, |rule| rule.blocks)?;
        let error = invalid(format!("{rule} keeps {BRIDGE_NAME:?} from starting"));
        Some(Problem::new(Severity::Warning, None, error.hint("Edit that list.")))
    }

    /// Names the first of the `wanted` rules that bears on the server.
    fn find(&self, name: &str, wanted: impl Fn(&Rule) -> bool) -> Option<String> {
        let rules: Vec<_> = table::rules(self.editor).into_iter().filter(wanted).collect();
        self.files.iter().find_map(|file| {
            let content = file.content.as_ref()?;
            let applies = |rule: &&Rule| {
                let keys: Vec<_> = rule.path.split_terminator('.').collect();
                let test = |value: &&Value| rule.test.holds(value, name, file.is_of_project);
                select(content, &keys).iter().any(test)
            };
            let path = file.path.display();
            Some(match rules.iter().find(applies)?.path {
                "" => format!("a rule in {path}"),
                key => format!("the editor's `{key}` in {path}"),
            })
        })
    }
}

impl SettingsFile {
    fn read(path: PathBuf, is_of_project: bool, limits: FileLimits) -> Self {
        let content = match path.extension().is_some_and(|ending| ending == "md") {
            true => read_text(&path, limits.config_bytes).ok().map(Value::from),
            false => EditorFile::open(&path, limits).ok().map(|file| file.document.value),
        };
        Self { path, content, is_of_project }
    }

    /// Claude Code and Codex key `projects` by folder, as Gemini and Qwen do their trust files.
    fn projects(&self) -> Vec<PathBuf> {
        let maps = self.content.iter().flat_map(|content| [content, &content["projects"]]);
        let keys = maps.filter_map(Value::as_object).flat_map(|map| map.keys());
        keys.map(PathBuf::from).filter(|path| path.is_absolute()).collect()
    }
}

impl Test {
    fn holds(self, value: &Value, name: &str, is_of_project: bool) -> bool {
        let items = || value.as_array().into_iter().flatten();
        let members = || value.as_object().into_iter().flatten();
        let is_listed = || items().any(|item| item == name || item["serverName"] == name);
        let goes_by_launch = || items().any(|it| it.is_object() && it.get("serverName").is_none());
        match self {
            Self::Lists => is_listed(),
            Self::Omits => value.is_array() && !is_listed() && !goes_by_launch(),
            Self::Launch => goes_by_launch() || value[name].get("identity").is_some(),
            Self::Has => value.get(name).is_some(),
            Self::Overrides => is_of_project && value.get(name).is_some(),
            Self::Amends => {
                let mut keys = value[name].as_object().into_iter().flat_map(|entry| entry.keys());
                is_of_project && keys.any(|key| is_launch_key(key))
            }
            Self::Disables => value[name.to_lowercase()]["enabled"] == false,
            Self::Asks => {
                let mut modes = select(&value[name], &["tools", "*", "approval_mode"]);
                modes.extend(value[name].get("default_tools_approval_mode"));
                modes.into_iter().any(|mode| mode != "approve" && mode != "auto")
            }
            Self::Patterns(prefix) => {
                items().filter_map(Value::as_str).any(|it| may_match(it, prefix, name))
            }
            Self::Verdicts(prefix) => members().any(|(pattern, verdict)| {
                *verdict != true && verdict != "allow" && may_match(pattern, prefix, name)
            }),
            Self::Mentions(prefix) => value.as_str().is_some_and(|text| {
                let start = prefix.replace("NAME", &in_tool_name(name));
                text.contains(start.trim_end_matches('_'))
            }),
            Self::Equals => value == name,
        }
    }
}

/// Whether a glob can match tools of the server `name` and then miss them behind the bridge.
/// `prefix` is how the editor's names for those tools start, with `NAME` for the server.
fn may_match(pattern: &str, prefix: &str, name: &str) -> bool {
    let common = prefix.split("NAME").next().unwrap_or_default();
    [name.to_owned(), in_tool_name(name)].iter().any(|name| {
        let start = prefix.replace("NAME", name);
        let server = start.trim_end_matches(['_', ':']);
        match pattern.split_once('*') {
            None => pattern == server || pattern.starts_with(&start),
            // It names no server, and holds for the bridge just as well.
            Some((head, rest))
                if common.starts_with(head) && (rest.is_empty() || common.is_empty()) =>
            {
                false
            }
            Some((head, _)) => head.starts_with(&start) || start.starts_with(head),
        }
    })
}

/// The values at a path of keys, where `*` stands for every member or item.
fn select<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a Value> {
    let Some((key, rest)) = keys.split_first() else { return vec![value] };
    let children: Vec<_> = match (*key, value) {
        ("*", Value::Object(map)) => map.values().collect(),
        ("*", Value::Array(items)) => items.iter().collect(),
        _ => value.get(key).into_iter().collect(),
    };
    children.into_iter().flat_map(|child| select(child, rest)).collect()
}

/// The file itself if it exists, or the settings in a folder.
fn files_at(path: PathBuf) -> Vec<PathBuf> {
    let Ok(entries) = path.read_dir() else {
        return Vec::from_iter(path.is_file().then_some(path));
    };
    let mut files: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|e| e == "json" || e == "toml" || e == "md"));
    files.sort();
    files
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_counts_if_the_bridge_would_escape_it() {
        for (pattern, expected) in [
            ("mcp__my_db", true),
            ("mcp__my_db__drop", true),
            ("mcp__my*", true),
            ("mcp__*__drop", true),
            ("mcp__*", false),
            ("*", false),
            ("mcp__my_dbx__drop", false),
            ("Bash(rm *)", false),
        ] {
            assert_eq!(may_match(pattern, "mcp__NAME__", "my.db"), expected, "{pattern}");
        }
    }
}
