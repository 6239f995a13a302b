//! GitHub Copilot CLI.

use serde_json::{Value, json};

use super::rewrite::Rewrite;
use super::rules::{self, Rule, texts};
use super::variables::{ShellVariable, is_variable_name};
use super::{Editor, SettingsFiles, TrustRecord, refer_to, write_typed_command};

pub static COPILOT: Editor = Editor {
    name: "copilot",
    files: |folders| vec![folders.movable("COPILOT_HOME", ".copilot").join("mcp-config.json")],
    owns: |folder, file| {
        matches!((folder, file), (".copilot", "mcp-config.json") | (".github", "mcp.json"))
    },
    project_files: &[".mcp.json", ".github/mcp.json"],
    syntax: |_, text| ShellVariable::read(text).map(|it| it.or_as_written()),
    rewrite,
    timeouts: &[("timeout", "callTimeout", 1.0)],
    settings: SettingsFiles { user: &["config.json", "settings.json"], ..SettingsFiles::NONE },
    rules: &[
        Rule::at("disabledMcpServers", rules::off_if_listed),
        Rule::at("mcpServers", rules::is_overridden),
    ],
    trust: Some(TrustRecord {
        file: "config.json",
        folders: |file| {
            texts(&file["trusted_folders"]).chain(texts(&file["trustedFolders"])).collect()
        },
    }),
    write_command: |entry, words| {
        write_typed_command(entry, words);
        if entry.get("tools").is_none() {
            entry["tools"] = json!(["*"]);
        }
    },
    // It leaves the reference to an unset variable as it is written.
    forward: |entry, it| {
        if it.is_set {
            refer_to(entry, it.name, format!("${{{}}}", it.name));
        }
    },
    ..Editor::USUAL
};

fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    if let Some(names) = entry.take("tools").filter(|names| texts(names).all(|name| name != "*")) {
        entry.from.insert("includeTools".into(), names);
    }
    entry.move_to_oauth("oauthClientId", "clientId");
    entry.move_to_oauth("oauthGrantType", "grantType");
    // The secret of any other client is in its keychain.
    if entry.take("oauthPublicClient") == Some(false.into()) {
        return Err("its OAuth client has a secret that only Copilot has".into());
    }
    // It takes a value that is the name of a set variable for that variable.
    let env = entry.from.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
    for (name, value) in &env {
        if let Some(other) = value.as_str().filter(|text| may_name_a_variable(text)) {
            entry.add_to("env", name, format!("${{{other}:-{other}}}"));
        }
    }
    Ok(())
}

/// Words and keys are valid names too, and a key must stay where we can tell that it is one.
fn may_name_a_variable(text: &str) -> bool {
    const LONGEST_WORD: usize = 16;
    let is_in_capitals =
        !text.contains(char::is_lowercase) && (text.contains('_') || text.len() <= LONGEST_WORD);
    let is_in_words = text.contains('_') && text.chars().all(|it| it.is_lowercase() || it == '_');
    is_variable_name(text) && (is_in_capitals || is_in_words)
}
