//! Carries the user's edits of a shared server's copy back into the editor's entry, so that an undo
//! never returns a token that has since been replaced.

use serde_json::Value;

use crate::config::files::vault::Vault;
use crate::editors::{Editor, for_each_text};

/// Our keys that may hold a token, each with the keys that editors have for it.
const KEYS: [(&str, &[&str]); 5] = [
    ("env", &["env", "environment"]),
    ("headers", &["headers", "http_headers"]),
    ("args", &["args"]),
    ("url", &["url", "serverUrl", "httpUrl", "baseUrl", "base_url", "server_url"]),
    ("oauth", &["oauth", "auth"]),
];

/// `entry` is the editor's, as it was when it was shared. `ours` is the copy as it is now.
pub fn carry_over(editor: &Editor, ours: &Value, vault: &Vault, entry: &mut Value) {
    let Ok(then) = editor.translate(entry).map(|it| Value::from(it.body)) else { return };
    if ours.get("command").is_none() && ours.get("url").is_none() {
        return;
    }
    let mut now = ours.clone();
    for_each_text(&mut now, &|text| *text = with_secrets(text, vault));
    // Cline keeps these keys under `transport`.
    let entry = if entry["transport"].is_object() { &mut entry["transport"] } else { entry };
    for (key, spellings) in KEYS.into_iter().filter(|(key, _)| then[key] != now[key]) {
        let usual = if key == "env" { editor.env_key } else { key };
        let written = spellings.iter().copied().find(|it| entry.get(it).is_some());
        if key == "args" && entry["command"].is_array() {
            let mut words = entry["command"].as_array().cloned().unwrap_or_default();
            let mut args = Value::from(words.split_off(words.len().min(1)));
            update(&mut args, &then[key], &now[key]);
            words.extend(args.as_array().cloned().unwrap_or_default());
            entry["command"] = words.into();
        } else {
            update(&mut entry[written.unwrap_or(usual)], &then[key], &now[key]);
        }
    }
    if then["headers"]["Authorization"] != now["headers"]["Authorization"] {
        // These stood for that header.
        let keys = [
            "bearerToken",
            "bearer_token",
            "bearerTokenEnv",
            "bearer_token_env",
            "bearer_token_env_var",
        ];
        keys.into_iter().for_each(|key| entry[key] = Value::Null);
    }
    entry.as_object_mut().into_iter().for_each(|keys| keys.retain(|_, value| !value.is_null()));
}

/// Changes in `written` what differs between `then` and `now`. The rest keeps the editor's spelling.
fn update(written: &mut Value, then: &Value, now: &Value) {
    match (written, then, now) {
        _ if then == now => {}
        (Value::Object(written), Value::Object(then), Value::Object(now)) => {
            written.retain(|key, _| now.contains_key(key) || !then.contains_key(key));
            let changed = now.iter().filter(|(key, value)| then.get(*key) != Some(value));
            written.extend(changed.map(|(key, value)| (key.clone(), value.clone())));
        }
        (Value::Array(written), Value::Array(then), Value::Array(now))
            if written.len() == then.len() =>
        {
            let as_written = |word| then.iter().position(|it| it == word).map(|at| &written[at]);
            *written = now.iter().map(|word| as_written(word).unwrap_or(word).clone()).collect();
        }
        (written, ..) => written.clone_from(now),
    }
}

/// The editor cannot look up our secrets, so it gets their values, as it had before.
fn with_secrets(text: &str, vault: &Vault) -> String {
    const OPENING: &str = "${secret:";
    let mut parts = text.split(OPENING);
    let start = parts.next().unwrap_or_default().to_owned();
    parts.fold(start, |filled, part| {
        let known =
            part.split_once('}').and_then(|(name, rest)| Some((vault.get(name).ok()?, rest)));
        match known {
            Some((secret, rest)) => filled + secret.expose() + rest,
            None => filled + OPENING + part,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_replaced_token_is_gone_from_every_place_where_an_editor_keeps_one() {
        for (editor, entry) in [
            ("cursor", json!({"command": "x", "env": {"KEY": "old", "B": "${env:B}"}})),
            ("cursor", json!({"command": "x", "args": ["${env:B}", "--key=old"]})),
            ("windsurf", json!({"serverUrl": "https://a.test/old"})),
            ("codex", json!({"url": "https://a.test", "http_headers": {"X-Key": "old"}})),
            (
                "opencode",
                json!({"type": "local", "command": ["x", "old", "{env:B}"], "environment": {"KEY": "old"}}),
            ),
            (
                "cline",
                json!({"transport": {"type": "stdio", "command": "x", "env": {"KEY": "old"}}}),
            ),
        ] {
            let editor = Editor::named(editor).unwrap();
            let renewed =
                |value: &Value| value.to_string().replace("old", "new").parse::<Value>().unwrap();
            let copy = Value::from(editor.translate(&entry).unwrap().body);
            for (ours, expected) in
                [(copy.clone(), entry.clone()), (renewed(&copy), renewed(&entry))]
            {
                let mut returned = entry.clone();
                carry_over(editor, &ours, &Vault::default(), &mut returned);
                assert_eq!(returned, expected);
            }
        }
    }
}
