//! An editor's own rules about its servers, kept apart from their entries. They go by name, so
//! they would no longer hold for a server behind the bridge.

use serde_json::Value;
use swb_protocol::{Problem, Severity};

use super::BRIDGE;
use crate::config::files::editors::App;
use crate::config::invalid;

/// Why the editor would not start the bridge, given the `settings` in its file.
pub fn against_the_bridge(app: App, settings: &Value) -> Option<String> {
    let list = blocking_list(app, settings, BRIDGE)?;
    Some(format!("the editor's `{list}` keeps {BRIDGE:?} from starting"))
}

/// Why a move would give the editor more of the server `name` than it has now, or none of it.
pub fn against_moving(app: App, settings: &Value, name: &str) -> Option<String> {
    let rule = blocking_list(app, settings, name).or_else(|| tool_rule(app, settings, name));
    let lifted = rule.map(|rule| format!("the editor's `{rule}` would no longer restrict it"));
    lifted.or_else(|| against_the_bridge(app, settings))
}

/// The warning that goes with every move, since most editors keep such rules where we do not look.
/// Its example is a server that the editor calls `theirs` and we call `ours`.
pub fn lapse(app: App, theirs: &str, ours: &str) -> Problem {
    let example = match app {
        App::ClaudeCode => {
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

fn blocking_list(app: App, settings: &Value, name: &str) -> Option<&'static str> {
    let is_in = |list: &str| Some(settings["mcp"][list].as_array()?.iter().any(|it| it == name));
    match (app, is_in("excluded"), is_in("allowed")) {
        (App::Gemini, Some(true), _) => Some("mcp.excluded"),
        (App::Gemini, _, Some(false)) => Some("mcp.allowed"),
        _ => None,
    }
}

/// OpenCode calls a server's tools `NAME_TOOL`, and its rules are globs over those names.
fn tool_rule(app: App, settings: &Value, name: &str) -> Option<&'static str> {
    let restricts = |(glob, verdict): (&String, &Value)| {
        let names_it = glob.strip_prefix(name).is_some_and(|rest| rest.starts_with(['_', '*']));
        names_it && *verdict != true && *verdict != "allow"
    };
    let has_rule = |key: &&str| settings[*key].as_object().into_iter().flatten().any(restricts);
    ["tools", "permission"].into_iter().filter(|_| app == App::Opencode).find(has_rule)
}
