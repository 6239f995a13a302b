//! What an editor denies stays denied, by whichever route its server has come.

use super::*;

/// The editor, the file with the rule, and the rule. `~` is the home folder, and `.` the project.
const RULES: [(&str, &str, &str); 16] = [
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
        let git = |args: &[&str]| {
            world
                .command("git")
                .args(["-c", "user.name=t", "-c", "user.email=t@t"])
                .args(args)
                .run()
                .ok()
        };
        git(&["init", "-q"]);
        git(&["commit", "-q", "--allow-empty", "-m", "first"]);
        git(&["worktree", "add", "-q", "../tree"]);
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
