//! An entry of the user's own file that declares no server, and only adjusts the server of its name.
//! That server's file is another program's or a team's, so we do not write there.

use serde_json::Value;

const KEYS: [&str; 2] = ["disabled", "scope"];
/// What an adjustment for one project may also have. These are rules, and no part of the entry.
pub const RULE_KEYS: [&str; 3] = ["includeTools", "excludeTools", "tools"];
/// These too, so that a project's server starts as its editor would have started it.
const AS_IN_EDITOR: [&str; 2] = ["inheritEnv", "cwd"];

pub fn is_adjustment(body: &Value) -> bool {
    has_only(body, |key| KEYS.contains(&key))
}

pub fn is_adjustment_for_project(body: &Value) -> bool {
    has_only(body, |key| [&KEYS[..], &RULE_KEYS, &AS_IN_EDITOR].iter().any(|it| it.contains(&key)))
}

/// Adjusts `body`. A server that its own file switches off stays off, and one that it gives a folder
/// keeps that.
pub fn apply(adjustment: &Value, body: &mut Value) {
    for (key, value) in adjustment.as_object().into_iter().flatten() {
        let is_kept = body[key] == true || key == "cwd" && !body[key].is_null();
        if body.is_object() && !is_kept && !RULE_KEYS.contains(&key.as_str()) {
            body[key] = value.clone();
        }
    }
}

fn has_only(body: &Value, is_allowed: impl Fn(&str) -> bool) -> bool {
    body.as_object().is_some_and(|keys| !keys.is_empty() && keys.keys().all(|key| is_allowed(key)))
}
