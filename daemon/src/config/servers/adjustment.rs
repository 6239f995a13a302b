//! An entry of the user's own file that declares no server, and only adjusts the imported server of
//! its name. The imported server's file is another program's, so we do not write there.

use serde_json::Value;

const KEYS: [&str; 3] = ["disabled", "excludeTools", "scope"];

pub fn is_adjustment(body: &Value) -> bool {
    let only_adjusts = |key: &String| KEYS.contains(&key.as_str());
    body.as_object().is_some_and(|keys| !keys.is_empty() && keys.keys().all(only_adjusts))
}

/// Adjusts the imported `body`. Nothing that its own file rules out is let back in.
pub fn apply(adjustment: &Value, body: &mut Value) {
    for (key, value) in adjustment.as_object().into_iter().flatten() {
        match key.as_str() {
            "disabled" if body[key] == true => {}
            "excludeTools" => body[key] = [names(&body[key]), names(value)].concat().into(),
            _ => body[key] = value.clone(),
        }
    }
}

/// A list may be written as its one item.
fn names(list: &Value) -> Vec<Value> {
    match list {
        Value::Null => Vec::new(),
        Value::Array(names) => names.clone(),
        name => vec![name.clone()],
    }
}
