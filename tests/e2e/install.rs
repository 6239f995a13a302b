//! `swb install`: each editor's shape, the preview, moving servers, and the way back.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const CURSOR: &str = "home/.cursor/mcp.json";
const CODEX: &str = "home/.codex/config.toml";
const OWN: &str = "swb/config.json";

fn install(world: &World, args: &[&str]) -> String {
    let output = world.swb(&["install", "--yes"]).args(args).run();
    output.ok();
    output.both()
}

fn parsed(world: &World, file: &str) -> Value {
    serde_json::from_str(&world.read(file)).unwrap()
}

fn names(world: &World, file: &str) -> Vec<String> {
    parsed(world, file)["mcpServers"].as_object().unwrap().keys().cloned().collect()
}

fn declare(world: &World, file: &str, servers: Value) {
    world.write(file, format!("{:#}", json!({"mcpServers": servers})));
}

fn edit(world: &World, file: &str, old: &str, new: &str) {
    assert_mentions(world.read(file), &[old]);
    world.write(file, world.read(file).replacen(old, new, 1));
}

fn swb() -> std::path::PathBuf {
    fs::canonicalize(env!("CARGO_BIN_EXE_swb")).unwrap()
}

#[test]
fn each_editor_gets_its_own_shape_once_and_loses_it_again() {
    let world = World::new();
    let env = json!({"SWB_HOME": world.path("swb")});
    let plain = json!({"switchboard": {"command": swb(), "args": ["mcp"], "env": env}});
    let mut typed = plain.clone();
    typed["switchboard"]["type"] = "stdio".into();
    let local =
        json!({"switchboard": {"type": "local", "command": [swb(), "mcp"], "environment": env}});
    let cline =
        ".config/Code/User/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json";
    for (editor, file, content) in [
        (
            "claude-desktop",
            ".config/Claude/claude_desktop_config.json",
            json!({"mcpServers": plain}),
        ),
        ("claude-code", ".claude.json", json!({"mcpServers": typed})),
        ("cursor", ".cursor/mcp.json", json!({"mcpServers": typed})),
        ("vscode", ".config/Code/User/mcp.json", json!({"servers": typed})),
        ("windsurf", ".codeium/windsurf/mcp_config.json", json!({"mcpServers": plain})),
        ("zed", ".config/zed/settings.json", json!({"context_servers": plain})),
        ("gemini", ".gemini/settings.json", json!({"mcpServers": plain})),
        ("cline", cline, json!({"mcpServers": plain})),
        ("opencode", ".config/opencode/opencode.json", json!({"mcp": local})),
    ] {
        let file = format!("home/{file}");
        install(&world, &[editor]);
        assert_eq!(parsed(&world, &file), content, "{editor}");
        assert_mentions(install(&world, &[editor]), &["already installed"]);
        install(&world, &[editor, "--undo"]);
        assert!(!world.path(&file).exists(), "{editor}");
        assert_mentions(install(&world, &[editor, "--undo"]), &["not installed"]);
    }
    install(&world, &["codex"]);
    let (swb, home) = (swb(), world.path("swb"));
    let table = format!("command = {swb:?}\nargs = [\"mcp\"]\nenv = {{ SWB_HOME = {home:?} }}\n");
    assert_eq!(world.read(CODEX), format!("[mcp_servers.switchboard]\n{table}"));
    assert_mentions(install(&world, &["codex"]), &["already installed"]);

    let newer = "home/.config/opencode/opencode.jsonc";
    world.write(newer, r#"{"mcp": {"servers": {}}}"#);
    install(&world, &["opencode"]);
    assert_eq!(parsed(&world, newer), json!({"mcp": {"servers": local}}));
    world.run(&["install", "curser"]).fails(2, &["cursor"]);
}

#[test]
fn the_installed_entry_reaches_the_daemon_with_no_path() {
    let world = World::new();
    install(&world, &["cursor", "--search"]);
    let entry = &parsed(&world, CURSOR)["mcpServers"]["switchboard"];
    assert_eq!(entry["args"], json!(["mcp", "--search"]));
    let mut host = Cli::new(entry["command"].as_str().unwrap())
        .args(["mcp"])
        .env("HOME", world.path("home"))
        .env("SWB_HOME", entry["env"]["SWB_HOME"].as_str().unwrap())
        .piped()
        .spawn();
    let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "editor", "version": "1"}});
    host.write(&format!(
        "{}\n",
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    ));
    host.write("{\"jsonrpc\":\"2.0\",\"id\":2,\"method\":\"tools/list\"}\n");
    host.wait_for("demo_counter");
}

#[test]
fn installing_again_keeps_what_the_user_gave_the_bridge() {
    let world = World::new();
    let old =
        json!({"command": "swb", "args": ["mcp", "--server", "a"], "env": {"KEY": "hunter2"}});
    declare(&world, CURSOR, json!({"switchboard": old}));
    assert!(!install(&world, &["cursor", "--search"]).contains("hunter2"));
    let entry = &parsed(&world, CURSOR)["mcpServers"]["switchboard"];
    assert_eq!(entry["args"], json!(["mcp", "--server", "a", "--search"]));
    assert_eq!((&entry["command"], &entry["env"]["KEY"]), (&json!(swb()), &json!("hunter2")));
}

#[test]
fn comments_a_bom_and_line_endings_survive_and_secrets_are_not_shown() {
    let json = r#"// top
{
  "mcpServers": {
    // above
    "db": {
      "command": "cat", // inside
      "args": ["--key", "hunter2"],
      "env": {"KEY": "hunter2"},
    },
    "web": {"url": "http://u:hunter2@127.0.0.1:1/hunter2?k=hunter2", "headers": {"K": "hunter2"}},
  },
  "theme": "dark", // end
}
"#;
    let toml = "# top\n# above\n[mcp_servers.db]\ncommand = 'cat' # inside\n\n[mcp_servers.db.env]\n\
                KEY = 'hunter2'\n\n[look]\ntheme = \"dark\" # end\n";
    for (editor, file, text) in [("cursor", CURSOR, json), ("codex", CODEX, toml)] {
        let world = World::new();
        let original = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        world.write(file, &original);
        let is_well_kept = |comments: &[&str]| {
            let text = world.read(file);
            assert!(
                text.starts_with('\u{feff}') && !text.replace("\r\n", "").contains('\n'),
                "{text:?}"
            );
            assert_mentions(text, comments);
        };
        let shown = install(&world, &[editor, "--move"]);
        assert_mentions(&shown, &["- mcp", "+ mcpServers.db", "KEY"]);
        assert!(!shown.contains("hunter2"), "{shown}");
        is_well_kept(&["top", "above", "end", "switchboard"]);
        assert!(!world.read(file).contains("hunter2"));

        let backup = shown.split("Backup: ").nth(1).unwrap().lines().next().unwrap();
        assert_eq!(fs::read_to_string(backup).unwrap(), original);
        assert_eq!(fs::metadata(backup).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!install(&world, &[editor, "--undo"]).contains("hunter2"));
        assert_eq!(world.read(file), original);

        install(&world, &[editor, "--move"]);
        edit(&world, file, "dark", "light");
        install(&world, &[editor, "--undo"]);
        is_well_kept(&["top", "above", "inside", "end", "light", "hunter2"]);
        assert!(!world.read(file).contains("switchboard"));
        assert!(names(&world, OWN).is_empty());
        world.run(&["import", editor]).ok();
        assert_eq!(parsed(&world, OWN)["mcpServers"]["db"]["env"], json!({"KEY": "hunter2"}));
    }
}

#[test]
fn nothing_is_written_without_a_yes_or_after_a_change() {
    let world = World::new();
    world.write(CURSOR, "{}");
    assert_mentions(
        world.run(&["install", "cursor", "--dry-run"]).ok(),
        &["+ mcpServers.switchboard"],
    );
    world.run(&["install", "cursor"]).fails(2, &["--yes"]);
    let answer = |key: &str, meanwhile: &str| {
        let mut asking = world.terminal(&["install", "cursor"]).spawn();
        asking.wait_for("[y/N]");
        world.write(CURSOR, meanwhile);
        asking.write(key);
        asking.finish()
    };
    assert_eq!(answer("n\n", "{}").code, Some(2));
    assert_eq!(world.read(CURSOR), "{}");
    assert_mentions(answer("y\n", "{ }").both(), &["changed since the preview"]);
    assert_eq!(world.read(CURSOR), "{ }");
    assert!(!world.path("swb/installs.json").exists());
    answer("y\n", "{ }").ok();
    assert_eq!(names(&world, CURSOR), ["switchboard"]);
}

#[test]
fn a_file_that_cannot_take_the_bridge_is_left_alone() {
    let world = World::new();
    for (editor, file, text, why) in [
        ("cursor", CURSOR, "{\n\"a\": 1 \"b\": 2}", "mcp.json:2"),
        ("cursor", CURSOR, r#"{"mcpServers": []}"#, "must be an object"),
        (
            "cursor",
            CURSOR,
            r#"{"mcpServers": {"switchboard": {"command": "x"}}}"#,
            "another server",
        ),
        ("opencode", "home/.config/opencode/opencode.json", r#"{"mcp": 1}"#, "must be an object"),
        ("codex", CODEX, "[mcp_servers\n", "config.toml:1"),
    ] {
        world.write(file, text);
        world.run(&["install", editor, "--yes"]).fails(2, &[why, "nothing was changed"]);
        assert_eq!(world.read(file), text);
    }
}

#[test]
fn a_write_that_fails_takes_back_the_others() {
    let world = World::new();
    world.write(OWN, "{}");
    declare(&world, CURSOR, json!({"a": {"command": "cat"}}));
    fs::set_permissions(world.path(CURSOR), fs::Permissions::from_mode(0o444)).unwrap();
    world
        .run(&["install", "cursor", "--move", "--yes"])
        .fails(2, &["read-only", "nothing was changed"]);
    assert_eq!(world.read(OWN), "{}");
    assert!(!world.path("swb/installs.json").exists());
}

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
        install(&world, &["vscode", "--move"]),
        &["boxed stays", "sandbox", "asks stays"],
    );
    let left = parsed(&world, file);
    assert_eq!(
        left["servers"].as_object().unwrap().keys().collect::<Vec<_>>(),
        ["boxed", "asks", "switchboard"]
    );
    assert_eq!(names(&world, OWN), ["fx"]);
    assert_eq!(world.call("fx.tag"), "fx");
}

#[test]
fn a_server_of_one_project_is_not_moved() {
    let world = World::new();
    let file = "home/.claude.json";
    let projects = json!({"/shop": {"mcpServers": {"private": {"command": "b"}}}});
    let content = json!({"mcpServers": {"shared": {"command": "a"}}, "projects": projects});
    world.write(file, content.to_string());
    install(&world, &["claude-code", "--move"]);
    assert_eq!(names(&world, OWN), ["shared"]);
    assert_eq!(parsed(&world, file)["projects"], projects);
}

#[test]
fn a_move_does_not_lift_a_rule_of_the_editor() {
    let servers = json!({"db": {"command": "a"}, "dbx": {"command": "b"}});
    let gemini =
        |mcp| ("gemini", ".gemini/settings.json", json!({"mcpServers": servers, "mcp": mcp}));
    let opencode = |key: &str, rules| {
        ("opencode", ".config/opencode/opencode.json", json!({"mcp": servers, key: rules}))
    };
    for ((editor, file, content), rule) in [
        (gemini(json!({"excluded": ["db"]})), "`mcp.excluded`"),
        (gemini(json!({"allowed": ["dbx", "switchboard"]})), "`mcp.allowed`"),
        (opencode("tools", json!({"db_*": false, "dbx_read": true})), "`tools`"),
        (opencode("permission", json!({"db_drop": "deny"})), "`permission`"),
    ] {
        let world = World::new();
        world.write(&format!("home/{file}"), content.to_string());
        assert_mentions(install(&world, &[editor, "--move"]), &["db stays", rule]);
        assert_eq!(names(&world, OWN), ["dbx"], "{rule}");
    }

    let world = World::new();
    let (editor, file, content) = gemini(json!({"allowed": ["db", "dbx"]}));
    world.write(&format!("home/{file}"), content.to_string());
    let said = install(&world, &[editor, "--move"]);
    assert_mentions(said, &["db stays", "dbx stays", "from starting", "Edit that list"]);
}

#[test]
fn a_linked_server_keeps_its_name() {
    let world = World::new();
    let (first, second) = (world.fixture("first"), world.fixture("second"));
    declare(&world, "home/.gemini/settings.json", json!({"db": first.entry()}));
    declare(&world, CURSOR, json!({"db": second.entry()}));
    world.config(json!({"imports": ["gemini", "cursor"]}));
    assert_eq!(world.call("db-cursor.tag"), "second");
    install(&world, &["cursor", "--move"]);
    assert_eq!(names(&world, CURSOR), ["switchboard"]);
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
fn a_move_does_not_lift_a_rule_on_a_linked_name() {
    let world = World::new();
    let entry = world.fixture("fx").entry();
    declare(&world, CURSOR, json!({"theirs": entry}));
    let rules = json!({"deny": ["theirs.tag"]});
    world.config(json!({"mcpServers": {"ours": entry}, "imports": ["cursor"], "approvals": rules}));
    assert_mentions(install(&world, &["cursor", "--move"]), &["theirs stays"]);
    world.run(&["call", "ours.tag"]).fails(2, &["deny"]);
}

#[test]
fn undo_keeps_later_edits_and_what_another_editor_moved() {
    let world = World::new();
    let server = |word: &str| json!({"command": "cat", "args": [word]});
    let gemini = "home/.gemini/settings.json";
    let servers = ["shared", "edited", "again", "plain"].map(|name| (name, server(name)));
    declare(&world, CURSOR, servers.into_iter().collect());
    declare(&world, gemini, json!({"shared": server("shared")}));
    install(&world, &["cursor", "--move"]);
    install(&world, &["gemini", "--move"]);
    edit(&world, OWN, r#"["edited"]"#, r#"["since"]"#);
    edit(&world, CURSOR, r#""switchboard""#, r#""again": {"command": "new"}, "switchboard""#);

    assert_mentions(
        install(&world, &["cursor", "--undo"]),
        &["again stays", "has been edited", "gemini too"],
    );
    assert_eq!(names(&world, CURSOR), ["again", "shared", "edited", "plain"]);
    assert_eq!(parsed(&world, CURSOR)["mcpServers"]["again"]["command"], "new");
    assert_eq!(names(&world, OWN), ["shared", "edited", "again"]);
    install(&world, &["gemini", "--undo"]);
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
    for (text, why) in [(r#"{"version": 2}"#, "later release"), ("{", "damaged")] {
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
fn the_preview_of_a_move_warns_that_the_editors_rules_stop_matching() {
    let world = World::new();
    let preview = || install(&world, &["claude-code", "--move", "--dry-run"]);
    assert!(!preview().contains("approvals.deny"));
    declare(&world, "home/.claude.json", json!({"db": {"command": "cat"}}));
    assert_mentions(preview(), &["mcp__db__TOOL", "permissions.deny", "approvals.deny", "db.TOOL"]);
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
