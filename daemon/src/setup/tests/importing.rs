//! Other programs' files, both linked and copied.

use swb_protocol::{ImportParams, ImportResult};

use super::*;
use crate::editors::{Editor, UserFolders};

impl Home {
    fn import(&self, sources: &[&str], dry_run: bool) -> Result<ImportResult> {
        let params =
            ImportParams { sources: sources.iter().map(|s| s.to_string()).collect(), dry_run };
        let result = setup::import(&self.settings, params, &self.caller(&[]));
        self.reload();
        result
    }
}

/// Runs `check` on a live link to `source`, and then on a copy.
fn linked_and_copied(source: &str, files: &[(&str, &str)], check: impl Fn(&Home)) {
    let home = Home::with(files);
    home.save(CONFIG, &json!({"imports": [source]}).to_string());
    check(&home);
    home.save(CONFIG, "{}");
    home.import(&[source], false).unwrap();
    check(&home);
    let again = home.import(&[source], false).unwrap();
    assert!(again.servers.iter().all(|server| server.skipped.is_some()), "{again:?}");
}

#[test]
fn a_codex_file_keeps_its_meaning() {
    linked_and_copied("~/codex.toml", &[("codex.toml", &sample("codex.toml"))], |home| {
        assert_eq!(home.names(), ["db", "remote"]);
        assert_eq!(home.runs("db", &[]), "db-server|--password|pa$$w${rd");
        let db = home.entry("db");
        assert_eq!(db.timeouts.call.as_secs(), 300);
        assert!(home.offers("db", "select") && !home.offers("db", "drop_table"));
        assert_has(&home.runs("remote", &[("REMOTE_TOKEN", "t")]), "Authorization=Bearer t");
    });
}

#[test]
fn each_program_is_read_by_its_own_rules() {
    let env = r#""env": {"K": "$V ${V} ${env:V} {env:V}"}"#;
    let local = format!(r#"{{"mcpServers": {{"a": {{"command": "x", {env}, "timeout": 7000}}}}}}"#);
    let remote = |key: &str| format!(r#"{{"mcpServers": {{"a": {{"{key}": "http://h/"}}}}}}"#);
    let zed = r#"{"context_servers": {"e": {"settings": {}}, "a": {"command": {"path": "x", "args": ["${V}"]}, "timeout": 7}}}"#;
    let opencode = format!(
        r#""a": {{"type": "local", "command": ["x", "y"], {}}}"#,
        env.replace("\"env\"", "\"environment\"")
    );
    for (editor, text, expected, seconds) in [
        ("claude-desktop", local.clone(), "K=$V ${V} ${env:V} {env:V}|x", 120),
        ("claude-code", local.clone(), "K=$V 1 ${env:V} {env:V}|x", 120),
        ("cursor", local.clone(), "K=$V ${V} 1 {env:V}|x", 120),
        ("vscode", local.replace("mcpServers", "servers"), "K=$V ${V} 1 {env:V}|x", 120),
        ("windsurf", remote("serverUrl"), "http://h/", 120),
        ("zed", zed.into(), "x|${V}", 7),
        ("codex", "[mcp_servers.a]\ncommand = 'x'\nenv_vars = ['V']".into(), "V=1|x", 120),
        ("gemini", local.clone(), "K=1 1 ${env:V} {env:V}|x", 7),
        ("gemini", remote("url"), "http://h/", 120),
        ("qwen", remote("url"), "Sse|http://h/", 120),
        ("qwen", local.clone(), "K=1 1 ${env:V} {env:V}|x", 7),
        ("copilot", local.clone(), "K=1 1 ${env:V} {env:V}|x", 7),
        ("gemini", remote("httpUrl"), "StreamableHttp|http://h/", 120),
        ("cline", local.clone(), "K=$V ${V} 1 {env:V}|x", 7000),
        ("zed", zed.replace('7', "\"8\""), "x|${V}", 8),
        ("cline", remote("url"), "Sse|http://h/", 120),
        ("opencode", format!(r#"{{"mcp": {{{opencode}}}}}"#), "K=$V ${V} $1 1|x|y", 120),
        (
            "opencode",
            format!(r#"{{"mcp": {{"servers": {{{opencode}}}}}}}"#),
            "K=$V ${V} $1 1|x|y",
            120,
        ),
    ] {
        let editor = Editor::named(editor).unwrap();
        let file = editor
            .files(&UserFolders::new(Arc::new([("HOME".into(), "/".into())].into())))
            .remove(0);
        linked_and_copied(editor.name, &[(&file.to_string_lossy()[1..], &text)], |home| {
            assert_eq!(home.names(), ["a"], "{editor:?}");
            assert_eq!(home.runs("a", &[("V", "1")]), expected, "{editor:?}");
            assert_eq!(home.entry("a").timeouts.call.as_secs(), seconds, "{editor:?}");
        });
    }
}

#[test]
fn relative_paths_stay_relative_to_their_own_file() {
    let text = r#"{"a": {"command": "x", "args": ["s.py", "${file:key}"], "envFile": "e"}}"#;
    let files = [("o/f.json", text), ("o/s.py", ""), ("o/key", "k\n"), ("o/e", "E=1")];
    linked_and_copied("~/o/f.json", &files, |home| {
        assert_eq!([home.runs("a", &[]), home.cwd("a")], ["E=1|x|s.py|k", "@/o"]);
    });
}

#[test]
fn identical_entries_merge_and_different_ones_get_their_own_names() {
    let claude = json!({"mcpServers": {
        "a": {"command": "y"},
        "twin": {"type": "stdio", "command": "x", "args": [], "env": {}},
    }});
    let config = json!({"imports": ["cursor", "claude-code"], "approvals": {"deny": ["twin.t"]}});
    let home = Home::with(&[
        (CONFIG, &config.to_string()),
        (".cursor/mcp.json", &running("x")),
        (".claude.json", &claude.to_string()),
    ]);
    assert_eq!(home.names(), ["a", "a-claude-code"]);
    assert!(Arc::ptr_eq(&home.entry("twin"), &home.entry("a")));
    assert!(!home.offers("a", "t"));
}

#[test]
fn what_would_widen_a_servers_reach_is_named_and_left_behind() {
    let cursor = json!({"mcpServers": {
        "a": {"command": "x", "autoApprove": ["t"]},
        "boxed": {"command": "y", "sandboxEnabled": true},
    }});
    let claude =
        json!({"projects": {"/p": {"history": [], "mcpServers": {"local": {"command": "z"}}}}});
    let home = Home::with(&[
        (".cursor/mcp.json", &cursor.to_string()),
        (".claude.json", &claude.to_string()),
    ]);
    let result = home.import(&[], true).unwrap();
    let skipped: Vec<_> = result.servers.iter().map(|s| (&*s.name, s.skipped.is_some())).collect();
    assert_eq!(skipped, [("local", true), ("a", false), ("boxed", false)]);
    assert_has(&result.problems[0].message, "\"autoApprove\" is not imported");
    assert!(!home.root.join(CONFIG).exists());
    assert_has(&home.import(&["cursr"], false).unwrap_err().to_string(), "Did you mean `cursor`?");
}

#[test]
fn the_users_own_entries_absorb_or_switch_off_linked_ones() {
    let own = json!({"a": {"command": "${env:V}"}, "b": {"disabled": true}});
    let cursor = json!({"mcpServers": {"a": {"command": "${env:V}"}, "b": {"command": "y"}}});
    let home = Home::with(&[
        (CONFIG, &json!({"imports": ["cursor"], "mcpServers": own}).to_string()),
        (".cursor/mcp.json", &cursor.to_string()),
    ]);
    assert_eq!(home.names(), ["a", "b"]);
    assert!(home.entry("b").disabled);
    assert_eq!(home.problems(), "");
}

#[test]
fn each_programs_oauth_settings_carry_over() {
    let ours = json!({"clientId": "id", "scopes": ["a"]});
    for (editor, mut entry, expected) in [
        ("cursor", json!({"auth": {"CLIENT_ID": "id", "scopes": ["a"]}}), ours.clone()),
        ("codex", json!({"oauth": {"client_id": "id"}, "scopes": ["a"]}), ours),
        (
            "gemini",
            json!({"oauth": {"enabled": true, "clientId": "id", "scopes": ["a"]}}),
            json!({"clientId": "id", "scopes": ["a"], "redirectUri": "http://localhost:7777/oauth/callback"}),
        ),
        (
            "opencode",
            json!({"oauth": {"clientId": "{env:ID}", "scope": "a b", "callbackPort": 81}}),
            json!({"clientId": "${ID:-}", "scopes": "a b", "redirectUri": "http://127.0.0.1:81/mcp/oauth/callback"}),
        ),
        ("opencode", json!({"oauth": false}), json!(false)),
    ] {
        entry["url"] = "https://mcp.example/mcp".into();
        let translation = Editor::named(editor).unwrap().translate(&entry).unwrap();
        assert_eq!((&translation.body["oauth"], translation.dropped), (&expected, vec![]));
    }
}

#[test]
fn an_entry_runs_where_its_program_ran_it_whatever_its_words() {
    for (program, file, folder) in [
        ("gemini", ".gemini/settings.json", "@/project"),
        ("claude-code", ".claude.json", "@/project"),
        ("cline", ".cline/data/settings/cline_mcp_settings.json", "@/project"),
        ("cursor", ".cursor/mcp.json", "@"),
        ("mcporter", ".mcporter/mcporter.json", "@/.mcporter"),
    ] {
        for command in ["git-server --repository .", "files docs", "serena --project-from-cwd"] {
            linked_and_copied(program, &[(file, &running(command))], |home| {
                assert_eq!(home.cwd("a"), folder, "{program}: {command}");
            });
        }
    }
}

#[test]
fn a_caller_with_no_project_gets_the_default_or_an_error() {
    let home = Home::of(json!({
        "a": {"command": "x", "cwd": "${hostFolder}"},
        "b": {"command": "x", "cwd": "${workspaceFolder}"},
    }));
    let mut caller = home.caller(&[]);
    caller.workspace = None;
    let launch = home.entry("a").launch(&caller).unwrap();
    assert!(matches!(&launch.target, crate::config::Target::Program(p) if p.cwd == home.root));
    assert_has(&home.entry("b").launch(&caller).unwrap_err().message, "no project folder");
}

#[test]
fn a_projects_file_resolves_in_that_project_and_is_offered_nowhere_else() {
    let entry = json!({"command": "x", "args": ["b/i.py"], "envFile": "${workspaceFolder}/.env"});
    for (file, key) in [
        (".vscode/mcp.json", "servers"),
        (".cursor/mcp.json", "mcpServers"),
        (".mcp.json", "mcpServers"),
    ] {
        let (file, text) = (format!("project/{file}"), json!({key: {"a": entry}}).to_string());
        linked_and_copied(
            &format!("~/{file}"),
            &[(&file, &text), ("project/.env", "E=1")],
            |home| {
                assert_eq!([home.runs("a", &[]), home.cwd("a")], ["E=1|x|b/i.py", "@/project"]);
                assert!(
                    home.settings.current().server("a", Some(&home.root.join("other"))).is_none()
                );
            },
        );
    }
}

#[test]
fn mcporters_keys_keep_their_meaning() {
    for (entry, expected) in [
        (
            json!({"baseUrl": "http://h/", "bearerToken": "${V}"}),
            "http://h/|Authorization=Bearer 1",
        ),
        (json!({"base_url": "http://h/", "bearer_token_env": "V"}), "http://h/|Authorization=1"),
        (
            json!({"server_url": "http://h/", "headers": {"K": "$env:V"}, "auth": "oauth"}),
            "http://h/|K=1",
        ),
        (
            json!({"executable": ["x", "y"], "env": {"K": "${NO:-d}"}, "lifecycle": "keep-alive"}),
            "K=d|x|y",
        ),
        (json!({"command": "x 'y z'", "description": "d", "logging": {"daemon": {}}}), "x|y z"),
    ] {
        let text = json!({"mcpServers": {"a": entry}, "imports": []}).to_string();
        linked_and_copied("mcporter", &[(".mcporter/mcporter.json", &text)], |home| {
            assert_eq!([home.runs("a", &[("V", "1")]), home.problems()], [expected, ""]);
        });
    }
}

#[test]
fn an_entry_whose_login_would_be_lost_is_not_taken() {
    for (editor, mut entry) in [
        ("gemini", json!({"authProviderType": "google_credentials"})),
        ("qwen", json!({"oauth": {"clientId": "a", "tokenUrl": "https://h/token"}})),
        ("codex", json!({"auth": "chatgpt"})),
        ("copilot", json!({"oauthClientId": "a", "oauthPublicClient": false})),
        ("copilot", json!({"oidc": true})),
        ("mcporter", json!({"auth": "refreshable_bearer"})),
    ] {
        entry["url"] = "https://mcp.example/mcp".into();
        assert!(Editor::named(editor).unwrap().translate(&entry).is_err(), "{editor}: {entry}");
    }
}

#[test]
fn opencodes_files_are_merged_key_by_key() {
    let first = json!({"mcp": {"a": {"type": "local", "command": ["x"], "environment": {"A": "1"}, "enabled": false}}});
    let last = json!({"mcp": {"a": {"environment": {"B": "2"}, "enabled": true}}});
    let (first, last) = (first.to_string(), last.to_string());
    let files = [(".config/opencode/config.json", &*first), (".opencode/opencode.jsonc", &*last)];
    linked_and_copied("opencode", &files, |home| assert_eq!(home.runs("a", &[]), "A=1|B=2|x"));
}

#[test]
fn gemini_and_qwen_fill_in_arguments_and_leave_unset_variables_as_text() {
    let args = ["$V", "${V}", "$NO", "${NO}", "${NO:-d}", "${workspaceFolder}"];
    let text = json!({"mcpServers": {"a": {"command": "x", "args": args}}}).to_string();
    for (name, default) in [("gemini", "d"), ("qwen", "${NO:-d}")] {
        linked_and_copied(name, &[(&format!(".{name}/settings.json"), &text)], |home| {
            let expected = format!("x|1|1|$NO|${{NO}}|{default}|${{workspaceFolder}}");
            assert_eq!(home.runs("a", &[("V", "1")]), expected);
        });
    }
}

#[test]
fn a_server_that_its_program_switched_off_stays_off() {
    for (name, mcp, switches, is_off) in [
        ("gemini", json!({"excluded": ["ab"]}), "{}", true),
        ("gemini", json!({"allowed": ["c"]}), "{}", true),
        ("gemini", json!({"allowed": []}), "{}", false),
        ("gemini", json!({}), r#"{"ab": {"enabled": false}}"#, true),
        ("qwen", json!({"excluded": ["a*"]}), "{}", true),
        ("qwen", json!({"allowed": []}), "{}", true),
        ("qwen", json!({"allowed": ["a?"]}), "{}", false),
    ] {
        let text = json!({"mcp": mcp, "mcpServers": {"ab": {"command": "x"}}}).to_string();
        let file = format!(".{name}/settings.json");
        let files = [(&*file, &*text), (".gemini/mcp-server-enablement.json", switches)];
        linked_and_copied(name, &files, |home| {
            assert_eq!(home.entry("ab").disabled, is_off, "{name} {mcp}");
        });
    }
}

#[test]
fn a_tool_that_its_program_withheld_is_not_offered() {
    let copilot = r#"{"mcpServers": {"a": {"type": "local", "command": "x", "tools": ["t"]}}}"#;
    let files = [
        (".copilot/mcp-config.json", copilot),
        ("p/servers.json", copilot),
        (".claude.json", &running("x")),
        (".claude/settings.json", r#"{"permissions": {"deny": ["mcp__a__erase", "mcp__b"]}}"#),
    ];
    for source in ["copilot", "~/p/servers.json", "claude-code"] {
        linked_and_copied(source, &files, |home| {
            assert_eq!(home.runs("a", &[]), "x");
            assert!(home.offers("a", "t") && !home.offers("a", "erase"), "{source}");
        });
    }
}

#[test]
fn an_env_file_with_bare_carriage_returns_is_refused_by_cause() {
    let home = Home::with(&[(CONFIG, "{}"), ("swb/.env", "A=1\rB=2\r")]);
    assert_has(&home.problems(), "CR alone");
}

#[test]
fn vs_codes_sandbox_is_imported_only_where_it_is_switched_on() {
    let policy = json!({"network": {"allowedDomains": ["a.example"]}});
    let theirs = json!({"sandbox": policy, "servers": {
        "on": {"command": "x", "sandboxEnabled": true},
        "off": {"command": "y", "sandbox": policy},
    }});
    let home = Home::with(&[(".config/Code/User/mcp.json", &theirs.to_string())]);
    let file = home.import(&["vscode"], false).unwrap().file;
    let ours: serde_json::Value = serde_json::from_slice(&std::fs::read(file).unwrap()).unwrap();
    assert_eq!(
        ["on", "off"].map(|it| ours["mcpServers"][it].get("sandbox")),
        [Some(&policy), None]
    );
}
