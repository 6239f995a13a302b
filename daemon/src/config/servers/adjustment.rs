//! An entry of the user's own file that declares no server, and only adjusts the imported server of
//! its name. The imported server's file is another program's, so we do not write there.

use serde_json::Value;

const KEYS: [&str; 2] = ["disabled", "scope"];

pub fn is_adjustment(body: &Value) -> bool {
    let only_adjusts = |key: &String| KEYS.contains(&key.as_str());
    body.as_object().is_some_and(|keys| !keys.is_empty() && keys.keys().all(only_adjusts))
}

/// Adjusts the imported `body`. A server that its own file switches off stays off.
pub fn apply(adjustment: &Value, body: &mut Value) {
    for (key, value) in adjustment.as_object().into_iter().flatten() {
        if body[key] != true {
            body[key] = value.clone();
        }
    }
}
