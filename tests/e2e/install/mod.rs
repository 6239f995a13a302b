//! `swb install`: each editor's shape, the preview, and what keeps a file safe.

mod adoption;
mod following;
mod sharing;
mod taking;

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

/// Makes the fixture a program named `server`, so that an entry's text is the same in every world.
fn put_server_on_path(world: &World) {
    let script = format!("#!/bin/sh\nexec '{}' \"$@\"\n", world.fixture("fx").words().join("' '"));
    let program = world.write("home/bin/server", script);
    fs::set_permissions(program, fs::Permissions::from_mode(0o755)).unwrap();
}

/// An entry for that program.
fn server(tag: &str) -> Value {
    json!({"command": "server", "args": [format!("--tag={tag}")]})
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
      "command": "server", // inside
      "args": ["--tag", "hunter2"],
      "env": {"KEY": "hunter2"},
    },
    "web": {"url": "http://u:hunter2@ADDRESS/hunter2?k=hunter2", "headers": {"K": "hunter2"}},
  },
  "theme": "dark", // end
}
"#;
    let toml = "# top\n# above\n[mcp_servers.db]\ncommand = 'server' # inside\n\n[mcp_servers.db.env]\n\
                KEY = 'hunter2'\n\n[look]\ntheme = \"dark\" # end\n";
    for (editor, file, text) in [("cursor", CURSOR, json), ("codex", CODEX, toml)] {
        let world = World::new();
        put_server_on_path(&world);
        let (_web, url) = world.fixture("web").serve("json");
        let text = text.replace("ADDRESS", url.split('/').nth(2).unwrap());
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
        let shown = install(&world, &[editor, "--share"]);
        assert_mentions(&shown, &["- mcp", "+ mcpServers.db", "KEY"]);
        assert!(!shown.contains("hunter2"), "{shown}");
        is_well_kept(&["top", "above", "end", "--server"]);
        assert!(!world.read(file).contains("hunter2"));

        let backup = shown.split("Backup: ").nth(1).unwrap().lines().next().unwrap();
        assert_eq!(fs::read_to_string(backup).unwrap(), original);
        assert_eq!(fs::metadata(backup).unwrap().permissions().mode() & 0o777, 0o600);
        assert!(!install(&world, &[editor, "--undo"]).contains("hunter2"));
        assert_eq!(world.read(file), original);

        install(&world, &[editor, "--share"]);
        edit(&world, file, "dark", "light");
        install(&world, &[editor, "--undo"]);
        is_well_kept(&["top", "above", "inside", "end", "light", "hunter2"]);
        assert!(!world.read(file).contains("--server"));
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
    declare(&world, CURSOR, json!({"a": world.fixture("a").entry()}));
    fs::set_permissions(world.path(CURSOR), fs::Permissions::from_mode(0o444)).unwrap();
    world
        .run(&["install", "cursor", "--share", "--yes"])
        .fails(2, &["read-only", "nothing was changed"]);
    assert_eq!(world.read(OWN), "{}");
    assert!(!world.path("swb/installs.json").exists());
}
