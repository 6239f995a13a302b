//! An entry of the user's own file that declares no server, and only adjusts the server of its name.
//! That server's file is another program's or a team's, so we do not write there.

use serde_json::Value;

const KEYS: [&str; 2] = ["disabled", "scope"];
/// What an adjustment for one project may also have. These are rules, and no part of the entry.
pub const RULE_KEYS: [&str; 3] = ["includeTools", "excludeTools", "tools"];

pub fn is_adjustment(body: &Value) -> bool {
    has_only(body, |key| KEYS.contains(&key))
}

pub fn is_adjustment_for_project(body: &Value) -> bool {
    has_only(body, |key| KEYS.contains(&key) || RULE_KEYS.contains(&key) || key == "inheritEnv")
}

/// Adjusts `body`. A server that its own file switches off stays off.
pub fn apply(adjustment: &Value, body: &mut Value) {
    for (key, value) in adjustment.as_object().into_iter().flatten() {
        if body.is_object() && body[key] != true && !RULE_KEYS.contains(&key.as_str()) {
            body[key] = value.clone();
        }
    }
}

fn has_only(body: &Value, is_allowed: impl Fn(&str) -> bool) -> bool {
    body.as_object().is_some_and(|keys| !keys.is_empty() && keys.keys().all(|key| is_allowed(key)))
}
