//! `--share`: each server keeps its name and the editor's keys, and runs in Switchboard.

use super::*;

const CLAUDE: &str = "home/.claude.json";

/// Calls a tool through an editor's entry, as the editor would from `folder`.
fn call_through(world: &World, entry: &Value, folder: &str, tool: &str) -> String {
    fs::create_dir_all(world.path(folder)).unwrap();
    fs::create_dir_all(world.path(&folder[..1]).join(".git")).unwrap();
    let words = entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
    let call = json!({"id": 1, "method": "tools/call", "params": {"name": tool}});
    let bridge = world.command(entry["command"].as_str().unwrap()).args(words);
    text_of(&bridge.cwd(world.path(folder)).feed(&format!("{call}\n")).json()["result"])
}

#[test]
fn a_server_keeps_its_name_keys_and_folder_and_an_undo_restores_the_bytes() {
    let world = World::new();
    put_server_on_path(&world);
    let mut theirs = server("db");
    theirs["timeout"] = 5000.into();
    declare(&world, CLAUDE, json!({"db": theirs}));
    let before = world.read(CLAUDE);
    assert_mentions(
        install(&world, &["claude-code", "--share", "--dry-run"]),
        &["for each editor or agent"],
    );
    assert_eq!(world.read(CLAUDE), before);

    install(&world, &["claude-code", "--share"]);
    assert_eq!(names(&world, CLAUDE), ["db"]);
    let entry = &parsed(&world, CLAUDE)["mcpServers"]["db"];
    assert_eq!(entry["args"], json!(["mcp", "--server", "db"]));
    assert_eq!(entry["timeout"], 5000);
    let counts = ["a", "b", "a"].map(|project| call_through(&world, entry, project, "counter"));
    assert_eq!(counts, ["1", "1", "1"]);
    assert_eq!(call_through(&world, entry, "b/src", "cwd"), world.path("b/src").to_str().unwrap());
    assert_mentions(install(&world, &["claude-code", "--share"]), &["Nothing to do"]);

    install(&world, &["claude-code", "--undo"]);
    assert_eq!(world.read(CLAUDE), before);
    assert_eq!(names(&world, OWN), [""; 0]);
}

#[test]
fn two_editors_have_one_copy_and_share_its_instance_only_if_asked_to() {
    let world = World::new();
    put_server_on_path(&world);
    let windsurf = "home/.codeium/windsurf/mcp_config.json";
    for (editor, file) in [("cursor", CURSOR), ("windsurf", windsurf)] {
        declare(&world, file, json!({"db": server("db")}));
        assert_mentions(install(&world, &[editor, "--share"]), &["swb scope db user"]);
    }
    assert_eq!(names(&world, OWN), ["db"]);
    let count = |(file, project)| {
        call_through(&world, &parsed(&world, file)["mcpServers"]["db"], project, "counter")
    };
    assert_eq!([(CURSOR, "a"), (windsurf, "b")].map(count), ["1", "1"]);
    world.run(&["scope", "db", "user"]).ok();
    assert_eq!([(CURSOR, "a"), (windsurf, "b")].map(count), ["1", "2"]);
}

#[test]
fn a_server_that_the_user_has_added_stays_shared() {
    let world = World::new();
    put_server_on_path(&world);
    world.servers(json!({"db": server("db")}));
    declare(&world, CURSOR, json!({"db": server("db")}));
    assert_mentions(install(&world, &["cursor", "--share"]), &["for all", "swb scope db host"]);
    let entry = &parsed(&world, CURSOR)["mcpServers"]["db"];
    assert_eq!(["a", "b"].map(|it| call_through(&world, entry, it, "counter")), ["1", "2"]);
}

#[test]
fn the_check_runs_nothing_from_a_folder_that_is_not_trusted() {
    let world = World::new();
    let script = world.write("work/server.sh", "touch ran");
    declare(&world, CLAUDE, json!({"own": {"command": "sh", "args": ["server.sh"]}}));
    install(&world, &["claude-code", "--share"]);
    assert_eq!(names(&world, OWN), ["own"]);
    assert!(!script.with_file_name("ran").exists());
}

#[test]
fn one_that_fails_its_check_stays_in_the_editor_with_the_reason() {
    let world = World::new();
    put_server_on_path(&world);
    let broken = json!({"command": "server", "args": ["--exit-if", "/"]});
    declare(&world, CURSOR, json!({"good": server("good"), "bad": broken}));
    assert_mentions(install(&world, &["cursor", "--share"]), &["bad stays", "widget database"]);
    assert_eq!(parsed(&world, CURSOR)["mcpServers"]["bad"], broken);
    assert_eq!(names(&world, OWN), ["good"]);
}

#[test]
fn the_merged_bridge_gives_way_so_that_no_tool_is_seen_twice() {
    let world = World::new();
    put_server_on_path(&world);
    world.servers(json!({"ours": server("ours")}));
    declare(&world, CURSOR, json!({"theirs": server("theirs")}));
    install(&world, &["cursor"]);
    install(&world, &["cursor", "--share"]);
    assert_eq!(names(&world, CURSOR), ["theirs", "ours"]);
    install(&world, &["cursor"]);
    assert_eq!(names(&world, CURSOR), ["theirs", "ours"]);
}

#[test]
fn codex_and_gemini_are_told_to_forward_what_they_would_withhold() {
    let world = World::new();
    put_server_on_path(&world);
    world.write(CODEX, "[mcp_servers.a]\ncommand = \"server\"\nenv_vars = [\"TOKEN\"]\n");
    let gemini = "home/.gemini/settings.json";
    declare(&world, gemini, json!({"b": {"command": "server", "env": {"KEY": "$TOKEN"}}}));
    for editor in ["codex", "gemini"] {
        world.swb(&["install", editor, "--share", "--yes"]).env("TOKEN", "t0ps3cret").run().ok();
    }
    assert_mentions(world.read(CODEX), &["\"--server\", \"a\"", "env_vars = [\"TOKEN\"]"]);
    assert_eq!(parsed(&world, gemini)["mcpServers"]["b"]["env"]["TOKEN"], "$TOKEN");
    for file in [CODEX, gemini, OWN] {
        assert!(!world.read(file).contains("t0ps3cret"), "{file}");
    }
}

#[test]
fn qwen_and_copilot_share_like_the_others() {
    for (editor, file) in
        [("qwen", "home/.qwen/settings.json"), ("copilot", "home/.copilot/mcp-config.json")]
    {
        let world = World::new();
        put_server_on_path(&world);
        declare(&world, file, json!({"db": server(editor)}));
        install(&world, &[editor, "--share"]);
        let entry = &parsed(&world, file)["mcpServers"]["db"];
        assert_eq!(entry["args"][1], "--server");
        assert_eq!(call_through(&world, entry, "a", "tag"), editor);
    }
}

#[test]
fn a_server_with_an_mcp_command_of_its_own_is_not_taken_for_the_bridge() {
    let world = World::new();
    put_server_on_path(&world);
    let script = world.write("home/bin/docker", "#!/bin/sh\nexec server --tag=docker\n");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    declare(
        &world,
        CURSOR,
        json!({"hub": {"command": "docker", "args": ["mcp", "gateway", "run"]}}),
    );
    let before = world.read(CURSOR);
    install(&world, &["cursor", "--share"]);
    let entry = &parsed(&world, CURSOR)["mcpServers"]["hub"];
    assert_eq!(entry["args"], json!(["mcp", "--server", "hub"]));
    assert_eq!(call_through(&world, entry, "a", "tag"), "docker");
    install(&world, &["cursor", "--undo"]);
    assert_eq!(world.read(CURSOR), before);
}

#[test]
fn sharing_a_server_again_replaces_its_copy_and_removing_that_names_the_editor() {
    let world = World::new();
    put_server_on_path(&world);
    for tag in ["old", "new"] {
        declare(&world, CURSOR, json!({"db": server(tag)}));
        install(&world, &["cursor", "--share"]);
    }
    assert_eq!(names(&world, OWN), ["db"]);
    assert_eq!(world.call("db.tag"), "new");
    assert_mentions(world.run(&["remove", "db"]).both(), &["swb install cursor --undo"]);
}

#[test]
fn a_token_written_in_the_editor_is_warned_of_and_survives_an_undo() {
    let world = World::new();
    put_server_on_path(&world);
    declare(&world, CURSOR, json!({"db": {"command": "server", "env": {"TOKEN": "old"}}}));
    install(&world, &["cursor", "--share"]);
    edit(&world, CURSOR, "\"SWB_HOME\"", "\"TOKEN\": \"new\", \"SWB_HOME\"");
    assert_mentions(install(&world, &["cursor"]), &["TOKEN in the editor's entry has no effect"]);
    install(&world, &["cursor", "--undo"]);
    assert_eq!(parsed(&world, CURSOR)["mcpServers"]["db"]["env"], json!({"TOKEN": "new"}));
}
