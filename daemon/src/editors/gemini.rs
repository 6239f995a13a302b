//! Gemini CLI. Qwen Code began as a fork of it, and shares some of this.

use serde_json::Value;

use super::rewrite::Rewrite;
use super::rules::{self, Effect, Rule, Server, texts};
use super::variables::{ShellVariable, Variable};
use super::{
    Editor, SettingsFiles, TrustRecord, Withholding, claude_code, for_each_text, keys_where,
    refer_to,
};

const PREFIX: &str = "mcp_NAME_";
/// Its releases have named tools in each of these ways.
const PREFIXES: [&str; 3] = [PREFIX, claude_code::PREFIX, "NAME__"];
/// It withholds a variable whose name has one of these.
const SECRET_NAMES: [&str; 21] = [
    "AUTH",
    "CERT",
    "CREDENTIAL",
    "CREDS",
    "KEY",
    "PASSWD",
    "PASSWORD",
    "PRIVATE",
    "SECRET",
    "TOKEN",
    "AWS_DEFAULT_REGION",
    "AZURE_TENANT_ID",
    "CLIENT_ID",
    "CONNECTION_STRING",
    "DATABASE_URL",
    "DB_URI",
    "FIREBASE_PROJECT_ID",
    "GOOGLE_CLOUD_ACCOUNT",
    "GOOGLE_CLOUD_PROJECT",
    "SLACK_WEBHOOK_URL",
    "TWILIO_ACCOUNT_SID",
];

pub(super) const TRUST: TrustRecord = TrustRecord {
    file: "trustedFolders.json",
    folders: |file| keys_where(file, |it| it == "TRUST_FOLDER"),
};

pub static GEMINI: Editor = Editor {
    name: "gemini",
    files: |folders| vec![folders.movable("GEMINI_CLI_HOME", "").join(".gemini/settings.json")],
    owns: |folder, file| (folder, file) == (".gemini", "settings.json"),
    project_files: &[".gemini/settings.json"],
    withholding: Some(Withholding {
        client_name: "gemini-cli-mcp-client",
        withholds: |name| SECRET_NAMES.iter().any(|part| name.to_uppercase().contains(part)),
        remedy: |name| format!("add \"{name}\": \"${name}\" to \"env\""),
    }),
    syntax: variable,
    rewrite,
    timeouts: &[("timeout", "callTimeout", 1.0)],
    redirect,
    settings: SettingsFiles {
        user: &["trustedFolders.json", "projects.json", "mcp-server-enablement.json", "policies"],
        managed: &[
            "/etc/gemini-cli",
            "/etc/gemini-cli/policies",
            "/Library/Application Support/GeminiCli",
            "/Library/Application Support/GeminiCli/policies",
            r"C:\ProgramData\gemini-cli",
            r"C:\ProgramData\gemini-cli\policies",
        ],
        project: &[".gemini/policies"],
        ..SettingsFiles::NONE
    },
    rules: &[
        Rule::at("mcp.excluded", rules::off_if_listed),
        Rule::at("mcp.allowed", |list, server| {
            let is_left_out =
                texts(list).next().is_some() && texts(list).all(|it| it != server.name);
            is_left_out.then_some(Effect::Off)
        }),
        // `gemini mcp disable` writes a file of these.
        Rule::at("", |switches, server| {
            let is_off = switches[server.name.trim().to_lowercase()]["enabled"] == false;
            (is_off && server.file.ends_with("mcp-server-enablement.json")).then_some(Effect::Off)
        }),
        Rule::at("tools.exclude", excludes),
        Rule::at("tools.exclude", excludes_by_own_name),
        Rule::at("tools.exclude", names_tools),
        Rule::at("rule.*", denied_by_policy),
        Rule::at("rule.*.mcpName", |name, server| {
            (name == server.name).then_some(Effect::NamesTools)
        }),
        Rule::at("rule.*.toolName", names_tools),
        Rule::at("hooks.*.*.matcher", mentions),
        Rule::at("mcpServers", rules::is_overridden),
        Rule::at("mcpServers", limits_of_projects_entry),
    ],
    trust: Some(TRUST),
    // It makes an unset variable empty, which would hide the value in our `.env`.
    forward: |entry, it| {
        if it.is_set || !it.is_stored {
            refer_to(entry, it.name, format!("${}", it.name));
        }
    },
    ..Editor::USUAL
};

pub(super) fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    entry.from.retain(|key, value| key != "authProviderType" || value != "dynamic_discovery");
    // It takes `name(anything)` for the tool `name`.
    if let Some(names) = entry.from.get_mut("includeTools") {
        for_each_text(names, &|name| name.truncate(name.find('(').unwrap_or(name.len())));
    }
    Ok(())
}

pub(super) fn redirect(port: Option<u64>) -> Option<String> {
    Some(format!("http://localhost:{}/oauth/callback", port.unwrap_or(7777)))
}

pub(super) fn excludes(list: &Value, server: &Server) -> Option<Effect> {
    let on_tools =
        |glob| PREFIXES.map(|prefix| rules::on_tools(glob, prefix, server.name)).concat();
    Effect::limits(None, texts(list).flat_map(on_tools).collect())
}

/// A name with no server's prefix stands for that tool of any server.
fn excludes_by_own_name(list: &Value, _: &Server) -> Option<Effect> {
    let is_bare = |name: &&str| {
        !name.starts_with("mcp_") && !name.contains("__") && rules::in_tool_name(name) == *name
    };
    Effect::limits(None, texts(list).filter(is_bare).map(str::to_owned).collect())
}

/// A project's entry takes the place of the user's, and what it leaves out is not to be had there.
fn limits_of_projects_entry(servers: &Value, server: &Server) -> Option<Effect> {
    rules::is_overridden(servers, server)?;
    let names = |list: &Value| Vec::from_iter(texts(list).map(globset::escape));
    let entry = &servers[server.name];
    Effect::limits(entry.get("includeTools").map(names), names(&entry["excludeTools"]))
}

pub(super) fn names_tools(list: &Value, server: &Server) -> Option<Effect> {
    PREFIXES.iter().find_map(|prefix| rules::names_tools(texts(list), prefix, server))
}

pub(super) fn mentions(text: &Value, server: &Server) -> Option<Effect> {
    rules::mentions(text, PREFIX, server).or_else(|| claude_code::mentions(text, server))
}

fn variable(key: &str, text: &str) -> Option<Variable> {
    let variable = ShellVariable::read(text)?;
    Some(match key {
        "env" => variable.or_else(Some("")),
        // It would send an empty token. An error that names the variable helps more.
        "headers" => variable.or_else(None),
        _ => variable.or_as_written(),
    })
}

/// A rule of its policy engine. With `mcpName`, `toolName` has the server's own names for tools.
fn denied_by_policy(rule: &Value, server: &Server) -> Option<Effect> {
    if rule["decision"] != "deny" {
        return None;
    }
    let denial = match (rule["mcpName"].as_str(), rule.get("toolName")) {
        (Some(name), _) if !rules::matches(name, server.name) => None,
        (Some(_), Some(tools)) => rules::denies(tools, "", server),
        (Some(_), None) => Effect::limits(None, vec!["*".to_owned()]),
        (None, tools) => excludes(tools?, server),
    };
    let has_condition =
        ["argsPattern", "toolAnnotations"].iter().any(|key| rule.get(key).is_some());
    denial.map(|denial| if has_condition { Effect::Conditional } else { denial })
}
