//! One command for every editor and project, and one to reverse it.

use super::*;
use crate::gateway::host::{Era, Host, Route, View};

const CLAUDE: &str = "home/.claude.json";

/// `work` is a repository with the worktree `tree`, a team's file and a record in Claude Code.
fn with_project() -> World {
    let world = World::new();
    put_server_on_path(&world);
    let team = ["team", "unapproved", "refused"].map(|name| (name.to_owned(), server(name)));
    declare(&world, "work/.mcp.json", Value::Object(team.into_iter().collect()));
    world.git(&["init", "-q"]);
    world.git(&["add", "."]);
    world.git(&["commit", "-q", "-m", "first"]);
    world.git(&["worktree", "add", "-q", "../tree"]);
    let record = json!({
        "mcpServers": {"local": server("local")},
        "enabledMcpjsonServers": ["team", "refused"],
        "disabledMcpjsonServers": ["refused"],
    });
    let projects = json!({world.path("work").to_str().unwrap(): record});
    world.write(CLAUDE, format!("{:#}", json!({"projects": projects})));
    world.write("other/.git/HEAD", "");
    world
}

fn host(world: &World, folder: &str, server: &str) -> Host {
    Host::attach(
        world,
        (Route::Stdio, Era::Legacy),
        View { folder: Some(folder), ..View::only(server) },
    )
}

#[test]
fn every_editor_is_shared_in_one_plan_and_returned_byte_for_byte() {
    let world = World::new();
    put_server_on_path(&world);
    let layers = ["home/.config/opencode/opencode.json", "home/.opencode/opencode.json"];
    for (file, name) in layers.into_iter().zip(["first", "second"]) {
        let entry = json!({"type": "local", "command": ["server", format!("--tag={name}")]});
        world.write(file, json!({"mcp": {name: entry}}).to_string());
    }
    declare(&world, CLAUDE, json!({"db": server("a"), "both": server("both")}));
    declare(
        &world,
        "home/.gemini/settings.json",
        json!({"db": server("b"), "both": server("both")}),
    );
    world.write(CURSOR, "{ broken");
    let files = [CLAUDE, "home/.gemini/settings.json", layers[0], layers[1]];
    let before = files.map(|file| world.read(file));

    assert_mentions(install(&world, &["--share"]), &["claude-code, gemini, opencode", "mcp.json"]);
    assert_eq!(names(&world, OWN), ["db", "both", "db-gemini", "first", "second"]);
    assert_eq!(names(&world, CLAUDE), ["db", "both"]);
    assert_mentions(install(&world, &["--share"]), &["Nothing to do"]);
    let home = world.path("swb");
    assert_mentions(
        install(&world, &["--undo"]),
        &["remove Switchboard altogether", home.to_str().unwrap()],
    );
    assert_eq!(files.map(|file| world.read(file)), before);
    assert!(names(&world, OWN).is_empty());
}

#[test]
fn a_projects_servers_are_taken_over_for_that_project_alone() {
    let world = with_project();
    let (before, team_file) = (world.read(CLAUDE), world.read("work/.mcp.json"));
    let said = install(&world, &["claude-code", "--share"]);
    assert_mentions(said, &["local runs as", "team stays", "swb trust"]);
    world.run(&["trust", "--yes"]).ok();
    let said = install(&world, &["claude-code", "--share"]);
    assert_mentions(said, &["team runs as", "not been approved", "disabledMcpjsonServers"]);
    let claude = parsed(&world, CLAUDE);
    let record = &claude["projects"][world.path("work").to_str().unwrap()]["mcpServers"];
    for name in ["local", "team"] {
        assert_eq!(record[name]["args"], json!(["mcp", "--server", name]));
        for folder in ["work", "work", "tree"] {
            assert_eq!(
                host(&world, folder, name).call("counter", json!({})),
                "1",
                "{name} in {folder}"
            );
        }
        let elsewhere = world.swb(&["call", &format!("{name}.tag")]).cwd(world.path("other"));
        elsewhere.run().fails(2, &[name]);
    }
    assert_eq!(world.read("work/.mcp.json"), team_file);

    edit(&world, "work/.mcp.json", "--tag=team", "--tag=edited");
    world.run(&["call", "team.tag"]).fails(2, &["not trusted"]);
    world.run(&["trust", "--yes"]).ok();
    assert_eq!(host(&world, "work", "team").call("tag", json!({})), "edited");
    install(&world, &["--undo"]);
    assert_eq!((world.read(CLAUDE), parsed(&world, OWN)), (before, json!({})));
}

#[test]
fn a_worktree_has_its_repositorys_trust_for_identical_entries_alone() {
    let world = with_project();
    world.run(&["trust", "--yes"]).ok();
    let in_folder = |folder: &str, args: &[&str]| world.swb(args).cwd(world.path(folder)).run();
    edit(&world, "tree/.mcp.json", "--tag=refused", "--tag=changed");
    in_folder("tree", &["call", "team.tag"]).ok();
    in_folder("tree", &["call", "refused.tag"]).fails(2, &["not trusted"]);
    for file in [".git", ".mcp.json"] {
        world.write(&format!("forged/{file}"), world.read(&format!("tree/{file}")));
    }
    in_folder("forged", &["call", "team.tag"]).fails(2, &["not trusted"]);
    in_folder("tree", &["trust", "--revoke"]).ok();
    in_folder("tree", &["call", "team.tag"]).fails(2, &["not trusted"]);
    in_folder("work", &["call", "team.tag"]).ok();
}

#[test]
fn a_worktree_keeps_the_entry_that_its_repository_trusted_before_an_edit() {
    let world = with_project();
    let call_in = |folder: &str| world.swb(&["call", "team.tag"]).cwd(world.path(folder)).run();
    world.run(&["trust", "--yes"]).ok();
    edit(&world, "work/.mcp.json", "--tag=team", "--tag=edited");
    world.run(&["trust", "--yes"]).ok();
    assert_eq!(["work", "tree"].map(|it| call_in(it).ok()), ["edited", "team"]);
    edit(&world, "work/.mcp.json", "--tag=edited", "--tag=team");
    call_in("work").fails(2, &["not trusted"]);
    world.run(&["trust", "--revoke"]).ok();
    call_in("tree").fails(2, &["not trusted"]);
    edit(&world, "work/.mcp.json", "--tag=team", "--tag=later");
    world.run(&["trust", "--yes"]).ok();
    call_in("tree").fails(2, &["not trusted"]);
}

#[test]
fn a_projects_server_runs_in_the_subfolder_where_its_host_started() {
    let world = with_project();
    let subfolder = world.write("work/src/file", "").with_file_name("");
    world.run(&["trust", "--yes"]).ok();
    install(&world, &["claude-code", "--share"]);
    for name in ["local", "team"] {
        let folder = host(&world, "work/src", name).call("cwd", json!({}));
        assert_eq!(std::path::Path::new(&folder), subfolder, "{name}");
    }
}

#[test]
fn another_editors_server_is_never_replaced_by_a_projects_of_the_same_name() {
    const GEMINI: &str = "home/.gemini/settings.json";
    for editors in [["claude-code", "gemini"], ["gemini", "claude-code"]] {
        let world = with_project();
        world.run(&["trust", "--yes"]).ok();
        declare(&world, GEMINI, json!({"local": server("own"), "team": server("own")}));
        editors.iter().for_each(|editor| drop(install(&world, &[editor, "--share"])));
        for name in ["local", "team"] {
            let is_shared = parsed(&world, GEMINI)["mcpServers"][name] != server("own");
            assert_eq!(is_shared, editors[0] == "gemini");
            let expected = if is_shared { "own" } else { name };
            assert_eq!(host(&world, "work", name).call("tag", json!({})), expected);
        }
    }
}

#[test]
fn a_server_that_has_left_the_teams_file_loses_its_local_entry() {
    let world = with_project();
    world.run(&["trust", "--yes"]).ok();
    install(&world, &["claude-code", "--share"]);
    declare(&world, "work/.mcp.json", json!({}));
    install(&world, &["claude-code", "--share"]);
    assert!(!world.read(CLAUDE).contains(r#""team": "#) && !world.read(OWN).contains("team"));
    assert_eq!(host(&world, "work", "local").call("tag", json!({})), "local");
}

#[test]
fn an_undo_finds_the_hooks_that_a_variable_led_to() {
    let world = World::new();
    put_server_on_path(&world);
    declare(&world, "moved/.claude.json", json!({"a": server("a")}));
    let share = world.swb(&["install", "claude-code", "--share", "--follow", "--yes"]);
    share.env("CLAUDE_CONFIG_DIR", world.path("moved")).run().ok();
    assert_mentions(world.read("moved/settings.json"), &["mcp__a__"]);
    install(&world, &["--undo"]);
    assert!(!world.path("moved/settings.json").exists());
}

#[test]
fn a_hook_goes_with_the_entry_that_it_was_for() {
    let world = World::new();
    put_server_on_path(&world);
    declare(&world, CLAUDE, json!({"a": server("a"), "b": server("b")}));
    install(&world, &["claude-code", "--share", "--follow"]);
    declare(&world, CLAUDE, json!({"b": parsed(&world, CLAUDE)["mcpServers"]["b"]}));
    install(&world, &["claude-code", "--share"]);
    let hooks = &parsed(&world, "home/.claude/settings.json")["hooks"]["PreToolUse"];
    assert_eq!(strings(hooks, "matcher"), ["^mcp__b__.*"]);
}

#[test]
fn an_undo_returns_the_token_that_is_in_use() {
    for is_secret in [false, true] {
        let world = World::new();
        put_server_on_path(&world);
        let entry = json!({"command": "server", "env": {"API_TOKEN": "leaked-0123456789"}});
        declare(&world, CURSOR, json!({"db": entry}));
        install(&world, &["cursor", "--share"]);
        if is_secret {
            world.swb(&["secret", "set", "db"]).feed("renewed-0123456789").ok();
        }
        edit(
            &world,
            OWN,
            "leaked-0123456789",
            if is_secret { "${secret:db}" } else { "renewed-0123456789" },
        );
        assert!(!install(&world, &["cursor", "--undo"]).contains("0123456789"));
        assert_eq!(
            parsed(&world, CURSOR)["mcpServers"]["db"]["env"]["API_TOKEN"],
            "renewed-0123456789"
        );
    }
}

#[test]
fn an_editor_with_no_servers_gets_the_users_own() {
    let world = World::new();
    put_server_on_path(&world);
    let added = world.run(&["add", "files", "--", "server"]);
    assert!(!added.both().contains("warning"), "{added}");
    install(&world, &["claude-code", "--share"]);
    assert_eq!(names(&world, CLAUDE), ["files"]);
}
