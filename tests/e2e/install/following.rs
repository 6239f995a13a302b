//! `--follow`: the hooks that it adds, keeps up to date and removes.

use super::*;

const CLAUDE: &str = "home/.claude.json";
const SETTINGS: &str = "home/.claude/settings.json";

fn with_claude() -> World {
    let world = World::new();
    put_server_on_path(&world);
    declare(&world, CLAUDE, json!({"my.db": server("db")}));
    world
}

fn matchers(world: &World) -> Vec<String> {
    let settings = parsed(world, SETTINGS);
    strings(&settings["hooks"]["PreToolUse"], "matcher").into_iter().map(str::to_owned).collect()
}

#[test]
fn the_users_hooks_are_kept_and_an_undo_leaves_the_file_as_it_was() {
    let own = r#"{"hooks": {"PreToolUse": [ {"matcher": "Bash", "hooks": [{"type": "command", "command": "x"}]} ]}}"#;
    for before in [None, Some("{}"), Some(r#"{"hooks": {}}"#), Some(own)] {
        let world = with_claude();
        before.inspect(|text| drop(world.write(SETTINGS, text)));
        assert_mentions(install(&world, &["claude-code", "--share"]), &["--follow"]);
        install(&world, &["claude-code", "--share", "--follow"]);
        assert_eq!(matchers(&world).len(), if before == Some(own) { 2 } else { 1 });
        assert_mentions(
            install(&world, &["claude-code", "--share", "--follow"]),
            &["Nothing to do"],
        );
        world.run(&["add", "later", "--", "server", "--tag=later"]).ok();
        install(&world, &["claude-code"]);
        assert!(matchers(&world).ends_with(&["^mcp__later__.*".into(), "^mcp__my_db__.*".into()]));
        install(&world, &["claude-code", "--undo"]);
        assert_eq!(fs::read_to_string(world.path(SETTINGS)).ok().as_deref(), before);
    }
}

#[test]
fn doctor_says_when_hooks_are_off_and_an_undo_keeps_that_edit() {
    let world = with_claude();
    install(&world, &["claude-code", "--share", "--follow"]);
    assert!(!world.run(&["doctor"]).both().contains("switched off"));
    edit(&world, SETTINGS, "{", r#"{"disableAllHooks": true,"#);
    assert_mentions(world.run(&["doctor"]).both(), &["hooks are switched off", "disableAllHooks"]);
    install(&world, &["--undo"]);
    assert_eq!(parsed(&world, SETTINGS), json!({"disableAllHooks": true}));
}

#[test]
fn a_host_that_cannot_report_is_refused_with_the_reason() {
    let world = with_claude();
    for (editor, why) in [("gemini", "no hook"), ("codex", "already")] {
        world.run(&["install", editor, "--share", "--follow", "--yes"]).fails(2, &[why]);
    }
}

#[test]
fn a_browser_that_would_share_its_profile_is_pointed_out() {
    let world = with_claude();
    declare(&world, CLAUDE, json!({"browser": server("@playwright/mcp")}));
    assert_mentions(install(&world, &["claude-code", "--share", "--follow"]), &["--isolated"]);
}
