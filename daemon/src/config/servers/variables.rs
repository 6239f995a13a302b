//! Other programs' variables, rewritten in our syntax. What a program left as text stays text.

use crate::config::files::editors::Editor;
use crate::config::files::template::{escape, is_variable_name};

/// The text with the program's variables in our syntax, and all else escaped.
pub fn translate_variables(editor: Editor, key: &str, text: &str) -> String {
    let mut translated = String::new();
    let mut plain_from = 0;
    let mut at = 0;
    while let Some(offset) = text[at..].find(['$', '{']) {
        at += offset;
        let Some((inside, length)) = variable(editor, key, &text[at..]) else {
            at += 1;
            continue;
        };
        let plain = escape(&text[plain_from..at]);
        // A dollar sign just before a variable would escape it.
        match plain.strip_suffix('$') {
            Some(plain) => {
                let kept = plain.trim_end_matches('$');
                translated.extend([kept, &"${$}".repeat(plain.len() - kept.len() + 1)]);
            }
            None => translated.push_str(&plain),
        }
        translated.extend(["${", &inside, "}"]);
        at += length;
        plain_from = at;
    }
    translated + &escape(&text[plain_from..])
}

/// If `text` starts with one of the program's variables: what we write between the braces, and
/// the length of the original.
fn variable(editor: Editor, key: &str, text: &str) -> Option<(String, usize)> {
    const EDITOR: [&str; 5] =
        ["userHome", "workspaceFolder", "workspaceFolderBasename", "pathSeparator", "/"];
    if matches!(editor, Editor::Gemini | Editor::Qwen | Editor::Copilot) {
        return shell_variable(editor, key, text);
    }
    let opening = if editor == Editor::Opencode { "{" } else { "${" };
    let (inside, _) = text.strip_prefix(opening)?.split_once('}')?;
    let env = inside.strip_prefix("env:").filter(|name| is_variable_name(name));
    let is_plain = is_variable_name(inside.split_once(":-").map_or(inside, |(name, _)| name));
    let has_prefix = |prefixes: &[&str]| prefixes.iter().any(|prefix| inside.starts_with(prefix));
    let ours = match (editor, env) {
        (Editor::Cursor | Editor::VsCode | Editor::Windsurf | Editor::Cline, Some(name)) => {
            name.to_owned()
        }
        (Editor::Opencode, Some(name)) => format!("{name}:-"),
        (Editor::ClaudeCode, _) if is_plain => inside.to_owned(),
        (Editor::Cursor | Editor::VsCode, _) if EDITOR.contains(&inside) => inside.to_owned(),
        (Editor::VsCode, _) if has_prefix(&["input:", "config:", "command:"]) => inside.to_owned(),
        (Editor::Windsurf | Editor::Opencode, _) if has_prefix(&["file:"]) => inside.to_owned(),
        _ => return None,
    };
    Some((ours, opening.len() + inside.len() + 1))
}

/// As [`variable`], for the programs that take `$NAME` as well as `${NAME}`.
fn shell_variable(editor: Editor, key: &str, text: &str) -> Option<(String, usize)> {
    let rest = text.strip_prefix('$')?;
    let (inside, length) = match rest.strip_prefix('{') {
        Some(braced) => braced.split_once('}').map(|(inside, _)| (inside, inside.len() + 3))?,
        None => {
            let name = rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()?;
            (name, name.len() + 1)
        }
    };
    let (name, default) = match inside.split_once(":-") {
        Some((name, default)) if editor != Editor::Qwen => (name, Some(default)),
        _ => (inside, None),
    };
    if !is_variable_name(name) || inside.contains('{') {
        return None;
    }
    let unset = match (default, editor, key) {
        (Some(default), ..) => format!(":-{default}"),
        (None, Editor::Gemini, "env") => ":-".to_owned(),
        // Gemini CLI would send an empty token. An error that names the variable helps more.
        (None, Editor::Gemini, "headers") => String::new(),
        (None, ..) => format!(":-{}", escape(&text[..length])),
    };
    // To these programs `workspaceFolder` is a variable like any other.
    let prefix = if name.starts_with("workspace") { "env:" } else { "" };
    Some((format!("{prefix}{name}{unset}"), length))
}
