//! An editor's own rules about its servers, kept apart from their entries. They go by name, so
//! they would no longer hold for a server behind the bridge.

use serde_json::Value;
use swb_protocol::{Problem, Severity};

use crate::config::files::editors::Editor;
use crate::config::invalid;
use crate::config::server_name::BRIDGE_NAME;

/// Why the editor would not start the bridge, given the `settings` in its file.
pub fn why_bridge_is_blocked(editor: Editor, settings: &Value) -> Option<String> {
    let list = blocking_list(editor, settings, BRIDGE_NAME)?;
    Some(format!("the editor's `{list}` keeps {BRIDGE_NAME:?} from starting"))
}

/// Why a move would give the editor more of the server `name` than it has now, or none of it.
pub fn why_not_to_move(editor: Editor, settings: &Value, name: &str) -> Option<String> {
    let rule = blocking_list(editor, settings, name).or_else(|| tool_rule(editor, settings, name));
    let lifted = rule.map(|rule| format!("the editor's `{rule}` would no longer restrict it"));
    lifted.or_else(|| why_bridge_is_blocked(editor, settings))
}

/// The warning that goes with every move, since most editors keep such rules where we do not look.
/// Its example is a server that the editor calls `theirs` and we call `ours`.
pub fn lost_rules_warning(editor: Editor, theirs: &str, ours: &str) -> Problem {
    let example = match editor {
        Editor::ClaudeCode => {
            format!(", such as {:?} in `permissions.deny`,", format!("mcp__{theirs}__TOOL"))
        }
        _ => String::new(),
    };
    let rule = format!("{ours}.TOOL");
    let error = invalid(format!(
        "the editor's own permission rules on the moved tools{example} will no longer match; \
         repeat them in Switchboard's `approvals.deny`, as {rule:?}"
    ));
    Problem::new(Severity::Warning, None, error)
}

fn blocking_list(editor: Editor, settings: &Value, name: &str) -> Option<&'static str> {
    let is_in = |list: &str| Some(settings["mcp"][list].as_array()?.iter().any(|it| it == name));
    match (editor, is_in("excluded"), is_in("allowed")) {
        (Editor::Gemini, Some(true), _) => Some("mcp.excluded"),
        (Editor::Gemini, _, Some(false)) => Some("mcp.allowed"),
        _ => None,
    }
}

/// OpenCode calls a server's tools `NAME_TOOL`, and its rules are globs over those names.
fn tool_rule(editor: Editor, settings: &Value, name: &str) -> Option<&'static str> {
    let restricts = |(glob, verdict): (&String, &Value)| {
        let names_it = glob.strip_prefix(name).is_some_and(|rest| rest.starts_with(['_', '*']));
        names_it && *verdict != true && *verdict != "allow"
    };
    let has_rule = |key: &&str| settings[*key].as_object().into_iter().flatten().any(restricts);
    ["tools", "permission"].into_iter().filter(|_| editor == Editor::Opencode).find(has_rule)
}
