//! Other programs' entries, rewritten in Switchboard's keys so that they mean the same.
//!
//! The dialect follows the file and never the key: `timeout` differs a thousandfold between
//! programs, and a `$` is a variable in one and part of a password in another.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::variables::translate_variables;
use super::{oauth, sandbox};
use crate::config::files::document::Document;
use crate::config::files::editors::Editor;
use crate::config::files::outline::{self, Declaration};
use crate::config::files::table::fold;

pub struct Translation {
    pub body: Map<String, Value>,
    /// Keys that were left behind and that the user may miss.
    pub dropped: Vec<String>,
}

/// The servers in a program's file. `None` stands for a file of Switchboard's own kind.
pub fn servers(editor: Option<Editor>, document: &Document) -> Vec<Declaration> {
    let containers: &[&[&str]] = match editor {
        None => return outline::servers(document).0,
        Some(Editor::VsCode) => &[&["servers"], &["mcp", "servers"]],
        Some(Editor::Zed) => &[&["context_servers"]],
        Some(Editor::Codex) => &[&["mcp_servers"]],
        Some(Editor::Opencode) => &[&["mcp"], &["mcp", "servers"]],
        Some(_) => &[&["mcpServers"]],
    };
    let mut servers: Vec<_> =
        containers.iter().flat_map(|container| outline::members(document, container)).collect();
    servers.retain(|declared| declared.body.is_object() && declared.path != ["mcp", "servers"]);
    // VS Code also has one policy for the whole file.
    let shared_policy = Some(&document.value["sandbox"]).filter(|policy| policy.is_object());
    for Declaration { body, .. } in
        servers.iter_mut().filter(|it| it.body[sandbox::ENABLED] == true)
    {
        if let (Some(policy), None) = (shared_policy, body.get("sandbox")) {
            body["sandbox"] = policy.clone();
        }
    }
    servers
}

/// The error is why the entry cannot be carried over.
pub fn translate(editor: Option<Editor>, entry: &Value) -> Result<Translation, &'static str> {
    let mut from = entry.as_object().cloned().unwrap_or_default();
    from.retain(|_, value| !value.is_null());

    if from.contains_key("headersHelper") || from.contains_key("http_headers_helper") {
        return Err("it gets its headers from a command, which Switchboard does not run");
    }
    let Some(editor) = editor else { return Ok(Translation { body: from, dropped: Vec::new() }) };

    let mut rewrite = Rewrite { editor, from, to: Map::new() };
    rewrite.reshape();
    rewrite.target()?;
    rewrite.oauth();
    rewrite.policy();
    rewrite.sandbox();
    let Rewrite { from, to: body, .. } = rewrite;
    let is_cosmetic = |key: &str| {
        ["source", "settings", "remote", "required", "gallery", "version", "dev", "name"]
            .contains(&key)
            || key == "description"
    };
    let dropped =
        from.into_iter().filter(|(key, value)| !is_cosmetic(key) && !is_empty_value(value));
    Ok(Translation { body, dropped: dropped.map(|(key, _)| key).collect() })
}

pub fn is_empty_value(value: &Value) -> bool {
    [json!(null), json!(false), json!([]), json!({})].contains(value)
}

pub fn for_each_text(value: &mut Value, change: &impl Fn(&mut String)) {
    match value {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| for_each_text(item, change)),
        Value::Object(map) => map.values_mut().for_each(|item| for_each_text(item, change)),
        _ => {}
    }
}

/// Moves keys from a program's entry to ours. What remains in `from` was not understood.
struct Rewrite {
    editor: Editor,
    from: Map<String, Value>,
    to: Map<String, Value>,
}

impl Rewrite {
    /// Gives the command and the address their usual keys.
    fn reshape(&mut self) {
        match self.take("command") {
            // Zed's oldest form.
            Some(Value::Object(command)) => {
                self.from.extend(command.into_iter().map(|(key, value)| {
                    (if key == "path" { "command".to_owned() } else { key }, value)
                }))
            }
            // opencode's.
            Some(Value::Array(mut words)) if !words.is_empty() => {
                self.from.insert("command".into(), words.remove(0));
                self.from.insert("args".into(), words.into());
            }
            command => self.from.extend(command.map(|command| ("command".to_owned(), command))),
        }
        if self.from.contains_key("httpUrl") {
            self.from.insert("type".into(), "http".into());
        }
        for (theirs, ours) in [
            ("environment", "env"),
            ("serverUrl", "url"),
            ("httpUrl", "url"),
            ("http_headers", "headers"),
            ("transportType", "transport"),
            ("enabled_tools", "includeTools"),
            ("disabled_tools", "excludeTools"),
            ("disabledTools", "excludeTools"),
        ] {
            if let Some(value) = self.take(theirs) {
                self.from.insert(ours.into(), value);
            }
        }
    }

    fn target(&mut self) -> Result<(), &'static str> {
        if !self.from.contains_key("command") && !self.from.contains_key("url") {
            return Err(match self.editor {
                Editor::Zed => "it belongs to a Zed extension and has no command",
                _ => "it has no command and no URL",
            });
        }
        let kind = self.take("type");
        let transport = self.take("transport");
        let kind = kind.or(transport).and_then(|kind| kind.as_str().map(fold));
        let kind = match kind.as_deref() {
            Some("streamablehttp" | "http") if self.editor != Editor::VsCode => Some("http"),
            // These try streamable HTTP and then SSE, as an entry of ours with no type does.
            Some("stdio" | "local" | "remote" | "http") => None,
            None if self.from.contains_key("command") => None,
            None if matches!(self.editor, Editor::Cline | Editor::Qwen) => Some("sse"),
            None if self.editor == Editor::Codex => Some("http"),
            other => other,
        };
        self.to.extend(kind.map(|kind| ("type".to_owned(), kind.into())));
        for key in ["command", "args", "env", "envFile", "cwd", "url", "headers"] {
            if let Some(mut value) = self.take(key).filter(|value| !is_empty_value(value)) {
                for_each_text(&mut value, &|text| {
                    *text = translate_variables(self.editor, key, text)
                });
                self.to.insert(key.into(), value);
            }
        }
        if self.editor == Editor::Codex {
            self.codex_variables();
        }
        Ok(())
    }

    /// Codex names the variables that hold secrets, and leaves out those that are not set.
    fn codex_variables(&mut self) {
        let forwarded = self.take("env_vars").unwrap_or_default();
        for item in forwarded.as_array().into_iter().flatten() {
            if let Some(name) = item.as_str().or(item["name"].as_str()) {
                self.add_to("env", name, format!("${{{name}:-}}"));
            }
        }
        let headers = self.take("env_http_headers").unwrap_or_default();
        for (header, name) in headers.as_object().into_iter().flatten() {
            self.add_to("headers", header, format!("${{{}:-}}", name.as_str().unwrap_or_default()));
        }
        if let Some(Value::String(name)) = self.take("bearer_token_env_var") {
            self.add_to("headers", "Authorization", format!("Bearer ${{{name}}}"));
        }
    }

    /// Cursor says `auth` and `CLIENT_ID`, Zed `client_id`, opencode `scope`; Codex has
    /// `scopes` outside.
    fn oauth(&mut self) {
        let mut settings = match self.take("oauth").or_else(|| self.take("auth")) {
            Some(Value::Object(settings)) => settings,
            Some(Value::Bool(false)) => {
                self.to.insert("oauth".into(), false.into());
                return;
            }
            _ => Map::new(),
        };
        settings.extend(self.take("scopes").map(|scopes| ("scopes".to_owned(), scopes)));
        for (key, mut value) in settings.into_iter().filter(|(_, value)| !is_empty_value(value)) {
            let name = if key == "scope" { "scopes".to_owned() } else { fold(&key) };
            match oauth::KEYS.iter().find(|ours| fold(ours) == name) {
                Some(&ours) => {
                    if matches!(ours, "clientId" | "clientSecret") {
                        for_each_text(&mut value, &|text| {
                            *text = translate_variables(self.editor, "headers", text)
                        });
                    }
                    self.to.entry("oauth").or_insert(json!({}))[ours] = value;
                }
                None if key == "enabled" => {}
                None => {
                    self.from.insert(format!("oauth.{key}"), value);
                }
            }
        }
    }

    fn policy(&mut self) {
        let enabled = self.take("enabled");
        let disabled = self.take("disabled");
        if enabled == Some(false.into()) || disabled == Some(true.into()) {
            self.to.insert("disabled".into(), true.into());
        }
        if self.editor == Editor::Copilot
            && let Some(names) = self.take("tools")
            && names != "*"
            && !names.as_array().is_some_and(|names| names.contains(&"*".into()))
        {
            self.from.insert("includeTools".into(), names);
        }
        if matches!(self.editor, Editor::Gemini | Editor::Qwen)
            && let Some(names) = self.from.get_mut("includeTools")
        {
            // They take `name(anything)` for the tool `name`.
            for_each_text(names, &|name| name.truncate(name.find('(').unwrap_or(name.len())));
        }
        for key in ["includeTools", "excludeTools"] {
            let Some(mut names) = self.take(key) else { continue };
            // Their lists hold names, where ours hold patterns.
            for name in names.as_array_mut().into_iter().flatten() {
                *name = name.as_str().map_or(name.clone(), |name| globset::escape(name).into());
            }
            if key == "includeTools" || !is_empty_value(&names) {
                self.to.insert(key.into(), names);
            }
        }
        let timeouts: &[(&str, &str, f64)] = match self.editor {
            Editor::Zed | Editor::Cline => &[("timeout", "callTimeout", 1000.0)],
            Editor::Gemini | Editor::Qwen | Editor::Copilot | Editor::Opencode => {
                &[("timeout", "callTimeout", 1.0)]
            }
            Editor::Codex => &[
                ("startup_timeout_ms", "startTimeout", 1.0),
                ("startup_timeout_sec", "startTimeout", 1000.0),
                ("tool_timeout_sec", "callTimeout", 1000.0),
            ],
            _ => &[],
        };
        for (theirs, ours, millis_per_unit) in timeouts {
            let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
            let amount = self.from.get(*theirs).and_then(number);
            let millis = (amount.unwrap_or_default() * millis_per_unit).round() as u64;
            if millis > 0 {
                self.take(theirs);
                let duration = humantime::format_duration(Duration::from_millis(millis));
                self.to.insert((*ours).into(), duration.to_string().into());
            }
        }
    }

    /// VS Code's policy counts only beside its switch.
    fn sandbox(&mut self) {
        let switch = self.take(sandbox::ENABLED).map(|it| it == true);
        let is_enabled = switch.unwrap_or(self.editor != Editor::VsCode);
        let policy = self.take("sandbox").or(switch.map(Value::from));
        if is_enabled && let Some(mut policy) = policy {
            for_each_text(&mut policy, &|text| {
                *text = translate_variables(self.editor, "cwd", text)
            });
            self.to.insert("sandbox".to_owned(), policy);
        }
    }

    fn add_to(&mut self, key: &str, name: &str, value: String) {
        if let Value::Object(map) = self.to.entry(key).or_insert(json!({})) {
            map.entry(name).or_insert(value.into());
        }
    }

    fn take(&mut self, key: &str) -> Option<Value> {
        self.from.shift_remove(key)
    }
}
