//! Which servers `--share` takes, and the way back.

use super::*;

#[test]
fn a_server_that_could_not_run_here_stays_with_the_reason() {
    let world = World::new();
    let file = "home/.config/Code/User/mcp.json";
    let servers = json!({
        "fx": world.fixture("fx").entry(),
        "boxed": {"command": "cat", "sandboxEnabled": true},
        "asks": {"command": "cat", "env": {"KEY": "${input:key}"}},
    });
    world.write(file, json!({"servers": servers}).to_string());
    assert_mentions(
        install(&world, &["vscode", "--share"]),
        &["boxed stays", "sandbox", "asks stays"],
    );
    let left = parsed(&world, file);
    assert_eq!(
        left["servers"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["fx", "boxed", "asks"]
    );
    assert_eq!(names(&world, OWN), ["fx"]);
    assert_eq!(world.call("fx.tag"), "fx");
}

#[test]
fn a_server_of_one_project_is_not_taken() {
    let world = World::new();
    let file = "home/.claude.json";
    let projects = json!({"/shop": {"mcpServers": {"private": {"command": "b"}}}});
    let content =
        json!({"mcpServers": {"shared": world.fixture("fx").entry()}, "projects": projects});
    world.write(file, content.to_string());
    install(&world, &["claude-code", "--share"]);
    assert_eq!(names(&world, OWN), ["shared"]);
    assert_eq!(parsed(&world, file)["projects"], projects);
}

#[test]
fn a_server_that_the_editor_keeps_from_starting_stays() {
    let servers = json!({"db": server("db"), "dbx": server("dbx")});
    for (mcp, rule) in [
        (json!({"excluded": ["db"]}), "`mcp.excluded`"),
        (json!({"allowed": ["dbx"]}), "`mcp.allowed`"),
    ] {
        let world = World::new();
        put_server_on_path(&world);
        let content = json!({"mcpServers": servers, "mcp": mcp});
        world.write("home/.gemini/settings.json", content.to_string());
        assert_mentions(install(&world, &["gemini", "--share"]), &["db stays", rule]);
        assert_eq!(names(&world, OWN), ["dbx"], "{rule}");
    }
}

#[test]
fn a_linked_server_keeps_its_name() {
    let world = World::new();
    let (first, second) = (world.fixture("first"), world.fixture("second"));
    declare(&world, "home/.gemini/settings.json", json!({"db": first.entry()}));
    declare(&world, CURSOR, json!({"db": second.entry()}));
    world.config(json!({"imports": ["gemini", "cursor"]}));
    assert_eq!(world.call("db-cursor.tag"), "second");
    install(&world, &["cursor", "--share"]);
    assert_eq!(names(&world, CURSOR), ["db"]);
    assert_eq!(
        (world.call("db.tag"), world.call("db-cursor.tag")),
        ("first".into(), "second".into())
    );
    assert_eq!(world.status()["problems"], json!([]));
    install(&world, &["cursor", "--undo"]);
    assert_eq!(world.call("db-cursor.tag"), "second");
    assert!(names(&world, OWN).is_empty());
}

#[test]
fn sharing_does_not_lift_a_rule_on_a_linked_name() {
    let world = World::new();
    let entry = world.fixture("fx").entry();
    declare(&world, CURSOR, json!({"theirs": entry}));
    let rules = json!({"deny": ["theirs.tag"]});
    world.config(json!({"mcpServers": {"ours": entry}, "imports": ["cursor"], "approvals": rules}));
    assert_mentions(install(&world, &["cursor", "--share"]), &["theirs stays"]);
    world.run(&["call", "ours.tag"]).fails(2, &["deny"]);
}

#[test]
fn undo_keeps_later_edits_and_what_another_editor_shares() {
    let world = World::new();
    put_server_on_path(&world);
    let windsurf = "home/.codeium/windsurf/mcp_config.json";
    let servers = ["shared", "edited", "again", "plain"].map(|name| (name, server(name)));
    declare(&world, CURSOR, servers.into_iter().collect());
    declare(&world, windsurf, json!({"shared": server("shared")}));
    install(&world, &["cursor", "--share"]);
    install(&world, &["windsurf", "--share"]);
    edit(&world, OWN, "--tag=edited", "--tag=since");
    let mut content = parsed(&world, CURSOR);
    content["mcpServers"]["again"] = json!({"command": "new"});
    world.write(CURSOR, content.to_string());

    assert_mentions(
        install(&world, &["cursor", "--undo"]),
        &["again stays", "has been edited", "windsurf too"],
    );
    assert_eq!(names(&world, CURSOR), ["shared", "edited", "again", "plain"]);
    assert_eq!(parsed(&world, CURSOR)["mcpServers"]["again"]["command"], "new");
    assert_eq!(names(&world, OWN), ["shared", "edited", "again"]);
    install(&world, &["windsurf", "--undo"]);
    assert_eq!(names(&world, OWN), ["edited", "again"]);
}

#[test]
fn a_record_of_version_1_is_read_and_a_later_one_is_left_alone() {
    let world = World::new();
    declare(&world, CURSOR, json!({"switchboard": {"command": "swb", "args": ["mcp"]}}));
    let moved =
        json!([{"path": ["mcpServers", "a"], "text": r#"{"command": "cat"}"#, "name": "a"}]);
    let exact = json!({"backup": null, "written": "0"});
    let files = json!({world.path(CURSOR).to_str().unwrap(): {"editor": "cursor", "moved": moved, "exact": exact}});
    for (text, why) in [(r#"{"version": 4}"#, "newer release"), ("{", "damaged")] {
        world.write("swb/installs.json", text);
        world.run(&["install", "cursor", "--yes"]).fails(2, &[why]);
        assert_eq!(world.read("swb/installs.json"), text);
    }
    world
        .write("swb/installs.json", json!({"version": 1, "files": files, "added": {}}).to_string());
    install(&world, &["cursor", "--undo"]);
    assert_eq!(parsed(&world, CURSOR), json!({"mcpServers": {"a": {"command": "cat"}}}));
}

#[test]
fn an_undo_keeps_a_bridge_that_was_there_before_the_install() {
    let json =
        r#"{"theme": "dark", "mcpServers": {"switchboard": {"command": "swb", "args": ["mcp"]}}}"#;
    let toml = "theme = 'dark'\n\n[mcp_servers.switchboard]\ncommand = 'swb'\nargs = ['mcp']\n";
    for (editor, file, original) in [("cursor", CURSOR, json), ("codex", CODEX, toml)] {
        let world = World::new();
        world.write(file, original);
        assert_mentions(install(&world, &[editor, "--undo"]), &["no record"]);
        assert_eq!(world.read(file), original);

        install(&world, &[editor]);
        install(&world, &[editor, "--search"]);
        install(&world, &[editor, "--undo"]);
        assert_eq!(world.read(file), original);

        install(&world, &[editor]);
        edit(&world, file, "dark", "light");
        install(&world, &[editor, "--undo"]);
        let compact = |text: &str| text.split_whitespace().collect::<String>();
        assert_eq!(compact(&world.read(file)), compact(&original.replace("dark", "light")));
    }
}
