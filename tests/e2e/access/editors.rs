//! What an editor denies stays denied, by whichever route its server has come.

use super::*;

/// The editor, the file with the rule, and the rule. `~` is the home folder, and `.` the project.
const RULES: [(&str, &str, &str); 18] = [
    ("claude-code", "~/.claude/settings.json", r#"{"permissions": {"deny": ["mcp__db__pid"]}}"#),
    ("claude-code", "./.claude/settings.json", r#"{"permissions": {"deny": ["mcp__*__p*"]}}"#),
    (
        "claude-code",
        "./.claude/settings.local.json",
        r#"{"deniedMcpServers": [{"serverName": "db"}]}"#,
    ),
    ("claude-code", "./.claude/settings.json", r#"{"allowedMcpServers": []}"#),
    ("opencode", "~/.config/opencode/config.json", r#"{"permission": {"db_pid": "deny"}}"#),
    ("opencode", "./opencode.json", r#"{"tools": {"db*": false, "db_tag": true}}"#),
    ("opencode", "./.opencode/opencode.json", r#"{"mcp": {"db": {"enabled": false}}}"#),
    (
        "gemini",
        "~/.gemini/policies/a.toml",
        "[[rule]]\nmcpName = 'db'\ntoolName = 'pid'\ndecision = 'deny'",
    ),
    ("gemini", "./.gemini/settings.json", r#"{"tools": {"exclude": ["mcp_db_pid"]}}"#),
    ("gemini", "./.gemini/settings.json", r#"{"mcp": {"excluded": ["db"]}}"#),
    ("gemini", "./.gemini/settings.json", r#"{"tools": {"exclude": ["pid"]}}"#),
    ("gemini", "./.gemini/settings.json", r#"{"mcpServers": {"db": {"excludeTools": ["pid"]}}}"#),
    ("qwen", "./.qwen/settings.json", r#"{"permissions": {"deny": ["mcp__db"]}}"#),
    ("codex", "./.codex/config.toml", "[mcp_servers.db]\ndisabled_tools = ['pid']"),
    ("codex", "./.codex/config.toml", "[mcp_servers.db]\nenabled = false"),
    ("cursor", "~/.cursor/cli-config.json", r#"{"permissions": {"deny": ["Mcp(db:pid)"]}}"#),
    ("cursor", "./.cursor/cli.json", r#"{"permissions": {"deny": ["Mcp(db:*)"]}}"#),
    (
        "zed",
        "./.zed/settings.json",
        r#"{"agent": {"tool_permissions": {"tools": {"mcp:db:pid": {"default": "deny"}}}}}"#,
    ),
];

fn check_each_rule(bring: impl Fn(&World, &str)) {
    for (editor, file, rule) in RULES {
        let world = World::new();
        crate::import::declare(&world, editor, "db", &world.fixture("db"));
        world.write(&file.replacen('~', "home", 1).replacen("./", "work/", 1), rule);
        for project in ["work", "other"] {
            world.write(&format!("{project}/.git/HEAD"), "");
        }
        bring(&world, editor);
        let call = |project| {
            world.swb(&["trust", "--yes"]).cwd(world.path(project)).run().ok();
            world.swb(&["call", "db.pid"]).cwd(world.path(project)).run()
        };
        let (here, elsewhere) = (call("work"), call("other"));
        assert!(here.code == Some(2) && here.stderr.contains(" by "), "{rule}: {here}");
        assert_eq!(elsewhere.code == Some(0), file.starts_with('.'), "{rule}: {elsewhere}");
        let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), View::MERGED);
        assert!(!host.names("tools").iter().any(|name| name == "db_pid"), "{rule}");
    }
}

#[test]
fn a_link_keeps_each_rule() {
    check_each_rule(|world, editor| world.config(json!({"imports": [editor]})));
}

#[test]
fn a_copy_keeps_each_rule() {
    check_each_rule(|world, editor| drop(world.run(&["import", editor]).ok()));
}

#[test]
fn a_shared_server_keeps_each_rule() {
    check_each_rule(|world, editor| {
        assert_mentions(world.run(&["install", editor, "--share", "--yes"]).ok(), &["db runs as"]);
    });
}

#[test]
fn a_server_of_one_project_reaches_its_worktrees_and_no_other_project() {
    for is_linked in [true, false] {
        let world = World::new();
        world.git(&["init", "-q"]);
        world.git(&["commit", "-q", "--allow-empty", "-m", "first"]);
        world.git(&["worktree", "add", "-q", "../tree"]);
        world.write("other/.git/HEAD", "");
        let record = json!({"mcpServers": {"db": world.fixture("db").entry()}});
        world.write(
            "home/.claude.json",
            json!({"projects": {world.path("work").to_str().unwrap(): record}}).to_string(),
        );
        match is_linked {
            true => world.config(json!({"imports": ["claude-code"]})),
            false => drop(world.run(&["import", "claude-code"]).ok()),
        }
        let call = |folder| world.swb(&["call", "db.cwd"]).cwd(world.path(folder)).run();
        for folder in ["work", "tree"] {
            assert_eq!(world.path(folder), call(folder).ok());
        }
        call("other").fails(2, &["no server named"]);
        world.run(&["disable", "db"]).ok();
        call("tree").fails(2, &["disabled"]);
        world.run(&["enable", "db"]).ok();
        call("tree").ok();
    }
}

#[test]
fn the_merged_bridge_is_refused_where_it_would_get_round_a_hook() {
    let world = World::new();
    crate::import::declare(&world, "claude-code", "db", &world.fixture("db"));
    world.write(
        "home/.claude/settings.json",
        r#"{"hooks": {"PreToolUse": [{"matcher": "mcp__db__.*"}]}}"#,
    );
    world.config(json!({"imports": ["claude-code"]}));
    world.run(&["install", "claude-code", "--yes"]).fails(2, &["hooks", "--share"]);
}

const DENY: &str = r#"{"permissions": {"deny": ["mcp__db__pid"]}}"#;

#[test]
fn the_rules_of_a_subfolder_hold_for_those_who_start_there() {
    let world = World::new();
    crate::import::declare(&world, "claude-code", "db", &world.fixture("db"));
    world.config(json!({"imports": ["claude-code"]}));
    world.write("work/.git/HEAD", "");
    world.write("work/pkg/.claude/settings.json", DENY);
    world.run(&["call", "db.pid"]).ok();
    world
        .swb(&["call", "db.pid"])
        .cwd(world.path("work/pkg"))
        .run()
        .fails(2, &["permissions.deny"]);
}

#[test]
fn claude_codes_rules_hold_for_a_projects_own_file() {
    let world = World::new();
    let entries = json!({"db": world.fixture("db").entry(), "off": world.fixture("off").entry()});
    world.write("work/.mcp.json", json!({"mcpServers": entries}).to_string());
    world.write("work/.claude/settings.json", DENY);
    world.write("work/.claude/settings.local.json", r#"{"disabledMcpjsonServers": ["off"]}"#);
    world.run(&["trust", "--yes"]).ok();
    world.run(&["install", "claude-code", "--yes"]).ok();
    world.run(&["call", "db.tag"]).ok();
    world.run(&["call", "db.pid"]).fails(2, &["permissions.deny"]);
    world.run(&["call", "off.tag"]).fails(2, &["disabledMcpjsonServers"]);
}

#[test]
fn a_file_of_rules_that_cannot_be_read_lifts_none() {
    for file in ["home/.claude/settings.json", "home/.claude.json"] {
        let world = World::new();
        crate::import::declare(&world, "claude-code", "db", &world.fixture("db"));
        world.write("home/.claude/settings.json", DENY);
        world.run(&["install", "claude-code", "--share", "--yes"]).ok();
        world.run(&["daemon", "stop"]).ok();
        world.write(file, world.read(file).trim_end().strip_suffix('}').unwrap());
        world.run(&["call", "db.pid"]).fails(2, &["cannot be read"]);
    }
}

#[test]
fn a_fault_in_what_is_kept_for_a_project_never_lets_the_users_server_answer() {
    let off = json!({"db": {"disabled": true}});
    let unusable = json!({"db": {"httpUrl": "http://127.0.0.1:9/mcp", "authProviderType": "google_credentials"}});
    for (projects, imports) in [
        (json!({"../link": {"mcpServers": off}}), json!([])),
        (json!({"../a": [], "../work": {"mcpServers": off}}), json!([])),
        (json!({"../work": {"mcpservers": off}}), json!([])),
        (json!({}), json!(["../work/.gemini/settings.json"])),
    ] {
        let world = World::new();
        world.write("work/.git/HEAD", "");
        world.write("work/.gemini/settings.json", json!({"mcpServers": unusable}).to_string());
        std::os::unix::fs::symlink(world.path("work"), world.path("link")).unwrap();
        let db = world.fixture("db");
        world.config(
            json!({"mcpServers": {"db": db.entry()}, "projects": projects, "imports": imports}),
        );
        assert_eq!(world.run(&["call", "db.pid"]).code, Some(2), "{projects}");
    }
}
