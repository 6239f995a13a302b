//! Other programs' config files, copied or linked, and files as people really save them.

use crate::harness::*;

const PROGRAMS: [&str; 12] = [
    "claude-desktop",
    "claude-code",
    "cursor",
    "vscode",
    "windsurf",
    "zed",
    "codex",
    "gemini",
    "cline",
    "opencode",
    "qwen",
    "copilot",
];

/// Declares one server in that program's own place and dialect.
pub fn declare(world: &World, program: &str, name: &str, fixture: &Fixture) {
    let entry = fixture.entry();
    let under = |key: &str| json!({key: {name: entry}}).to_string();
    let (file, text) = match program {
        "claude-desktop" => (".config/Claude/claude_desktop_config.json", under("mcpServers")),
        "claude-code" => (".claude.json", under("mcpServers")),
        "cursor" => (".cursor/mcp.json", under("mcpServers")),
        "vscode" => (".config/Code/User/mcp.json", under("servers")),
        "windsurf" => (".codeium/windsurf/mcp_config.json", under("mcpServers")),
        "zed" => (".config/zed/settings.json", under("context_servers")),
        "gemini" => (".gemini/settings.json", under("mcpServers")),
        "qwen" => (".qwen/settings.json", under("mcpServers")),
        "copilot" => (".copilot/mcp-config.json", under("mcpServers")),
        "cline" => (".cline/data/settings/cline_mcp_settings.json", under("mcpServers")),
        "codex" => (
            ".codex/config.toml",
            format!(
                "[mcp_servers.{name}]\ncommand = {}\nargs = {}",
                entry["command"], entry["args"]
            ),
        ),
        "opencode" => (
            ".config/opencode/opencode.json",
            json!({"mcp": {name: {"type": "local", "command": fixture.words()}}}).to_string(),
        ),
        _ => panic!("unknown program {program}"),
    };
    world.write(&format!("home/{file}"), text);
}

fn world_with_every_program() -> World {
    let world = World::new();
    PROGRAMS.iter().for_each(|program| declare(&world, program, program, &world.fixture(program)));
    world
}

#[test]
fn import_copies_from_every_program_once() {
    let world = world_with_every_program();
    assert_mentions(world.run(&["import", "--dry-run"]).both(), &PROGRAMS);
    assert!(!world.path("swb/config.json").exists());

    world.run(&["import"]).ok();
    let copied = world.read("swb/config.json");
    world.run(&["import"]).ok();
    assert_eq!(world.read("swb/config.json"), copied);
    std::fs::remove_dir_all(world.path("home/.config")).unwrap();
    assert_eq!(PROGRAMS.map(|program| world.call(&format!("{program}.tag"))), PROGRAMS);
}

#[test]
fn imports_links_every_program() {
    let world = world_with_every_program();
    world.config(json!({"imports": PROGRAMS}));
    assert_eq!(PROGRAMS.map(|program| world.call(&format!("{program}.tag"))), PROGRAMS);
}

#[test]
fn identical_entries_from_several_programs_are_one_process() {
    let world = World::new();
    let fixture = world.fixture("fx");
    PROGRAMS.iter().for_each(|program| declare(&world, program, "fx", &fixture));
    world.config(json!({"imports": PROGRAMS}));
    world.run(&["tools"]).ok();
    assert_eq!(world.call("fx.counter"), "1");
    assert_eq!(strings(&world.status()["servers"], "name"), ["fx"]);
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn a_literal_dollar_survives_a_copy_and_our_own_bridge_is_skipped() {
    let world = World::new();
    let password = "pa$$w${rd} ${HOME}";
    declare(&world, "codex", "db", &world.fixture("db").flags(["--tag", password]));
    let bridge = "\n[mcp_servers.switchboard]\ncommand = \"swb\"\nargs = [\"mcp\"]\n";
    world.write("home/.codex/config.toml", world.read("home/.codex/config.toml") + bridge);
    world.run(&["import", "codex"]).ok();
    assert_eq!(world.call("db.tag"), password);
    assert!(world.server("switchboard").is_null());
}

#[test]
fn a_file_saved_by_notepad_works_and_its_tools_get_valid_names() {
    let model = Model::answering(|_| Reply::text("Hi."));
    let world = World::new();
    let (entry, models) = (world.fixture("fx").entry(), &model.config(json!({}))["models"]);
    let text = format!(
        "\u{feff}{{\r\n// saved\r\n\"mcpServers\": {{\"数学\": {entry},}},\r\n\"models\": {models},\r\n}}\r\n"
    );
    world.write("swb/config.json", text);
    assert_eq!(world.call("数学.tag"), "fx");
    world.run(&["ask", "hello", "--model", "scripted"]).ok();
    let request = &model.requests()[0];
    let names = request.tool_names();
    let valid = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
    assert!(!names.is_empty() && names.concat().chars().all(valid), "{names:?}");
}

#[test]
fn a_bare_map_of_hand_typed_entries_works() {
    let world = World::new();
    let fixture = world.fixture("fx");
    let (_server, url) = fixture.serve("sse");
    world.config(json!({
        "one-line": {"command": format!("'{}'", fixture.words().join("' '"))},
        "numbers": fixture.clone().set("env", json!({"DEBUG": true, "WORKERS": 2})).entry(),
        "cased": {"type": "Streamable-HTTP", "url": format!(" {url} ")},
        "off": fixture.clone().set("disabled", true).entry(),
    }));
    assert_eq!([world.call("one-line.tag"), world.call("cased.tag")], ["fx", "fx"]);
    let seen = world.run(&["call", "numbers.env"]).json();
    assert_eq!([&seen["DEBUG"], &seen["WORKERS"]], ["true", "2"]);
    world.run(&["call", "off.tag"]).fails(2, &["disabled"]);
}

#[test]
fn a_shared_entry_keeps_running_when_one_program_drops_its_copy() {
    let world = World::new();
    let file = json!({"mcpServers": {"fx": world.fixture("fx").entry()}}).to_string();
    world.write("home/.cursor/mcp.json", &file);
    world.write("home/.claude.json", &file);
    world.config(json!({"imports": ["cursor", "claude-code"]}));
    assert_eq!(world.call("fx.counter"), "1");
    world.write("home/.cursor/mcp.json", "{}");
    assert_eq!(world.run(&["reload", "--json"]).json()["kept"], json!(["fx"]));
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn claude_codes_servers_for_one_project_are_copied_when_asked_for_there() {
    let world = World::new();
    let servers = json!({"mcpServers": {"fx": world.fixture("fx").entry()}});
    let file = json!({"projects": {world.path("work").to_str().unwrap(): servers}});
    world.write("home/.claude.json", file.to_string());
    let import = || world.swb(&["import", "claude-code"]);
    for skipped in [world.run(&["import"]), import().cwd(world.path("home")).run()] {
        assert_mentions(skipped.ok(), &["skipped", "swb import claude-code"]);
    }
    assert_mentions(import().run().both(), &["Copied 1 server", "alone"]);
    assert_eq!(world.path("work"), world.call("fx.cwd"));
}

#[test]
fn a_linked_server_runs_in_a_shells_project_only_once_that_is_trusted() {
    let world = World::new();
    world.write("work/.git/HEAD", "");
    declare(&world, "claude-code", "fx", &world.fixture("fx"));
    declare(&world, "codex", "dot", &world.fixture("dot").flags(["--tag", "."]));
    world.config(json!({"imports": ["claude-code", "codex"]}));
    let call = world.run(&["call", "fx.cwd"]);
    assert!(world.path("work") != call.ok() && call.stderr.contains("swb trust"), "{call}");
    world.run(&["call", "dot.cwd"]).fails(2, &["not trusted"]);
    world.run(&["trust", "--yes"]).ok();
    for tool in ["fx.cwd", "dot.cwd"] {
        assert_eq!(world.path("work"), world.call(tool));
    }
}
