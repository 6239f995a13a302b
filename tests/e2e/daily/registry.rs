use crate::harness::*;

fn record(name: &str, description: &str, status: &str) -> Value {
    let token = json!({"name": "TOKEN", "isRequired": true, "isSecret": true});
    let package = json!({
        "registryType": "npm", "identifier": "@a/b", "version": "1.2.3", "transport": {"type": "stdio"},
        "environmentVariables": [token], "packageArguments": [{"type": "positional", "value": "${HOME}; id"}],
    });
    json!({
        "server": {"name": name, "version": "1.2.3", "description": description, "packages": [package]},
        "_meta": {"io.modelcontextprotocol.registry/official": {"status": status}},
    })
}

#[test]
fn a_server_is_found_and_added_pinned_and_the_registrys_text_stays_text() {
    let world = World::new();
    let records = json!([
        record("a/notes-old", "Old", "deprecated"),
        record("a/notes-gone", "Gone", "deleted"),
        {"server": {"name": "a/notes-odd", "packages": 7}},
        record("a/notes", "Plain \u{1b}[2J", "active"),
        record("a/notes-sync", "With cloud sync", "active"),
    ]);
    let file = world.write("records.json", records.to_string());
    let registry =
        Cli::new(&*pins::PYTHON).args([repo("tests/data/fixtures/registry.py"), file]).spawn();
    registry.wait_for("\n");
    world.config(json!({"registry": format!("http://{}", registry.wait_for("http://").trim())}));
    let found = world.run(&["find", "Notes", "cloud", "--json"]).json();
    assert_eq!(strings(&found["servers"], "id"), ["a/notes-sync", "a/notes", "a/notes-old"]);
    assert!(!world.run(&["find", "notes"]).ok().contains('\u{1b}'));

    let add = |more: &[&str]| world.run(&[&["add", "n", "--registry", "a/notes"], more].concat());
    add(&[]).fails(2, &["--input TOKEN=VALUE"]);
    let shown = add(&["--input", "TOKEN=hunter2"]);
    shown.fails(2, &["@a/b@1.2.3", "<hidden>", "--yes"]);
    assert!(!shown.both().contains("hunter2") && !world.read("swb/config.json").contains("npx"));
    world.run(&["add", "n", "--registry", "a/notes-gone"]).fails(2, &["has no server"]);

    let mut asked = world.terminal(&["add", "n", "--registry", "a/notes"]).spawn();
    asked.wait_for("out of the file)");
    asked.write("${MY_TOKEN}\n");
    asked.wait_for("[y/N]");
    asked.write("y\n");
    asked.finish().ok();
    let config: Value = serde_json::from_str(&world.read("swb/config.json")).unwrap();
    let args = json!(["-y", "@a/b@1.2.3", "$${HOME}; id"]);
    assert_eq!(
        config["mcpServers"]["n"],
        json!({"command": "npx", "args": args, "env": {"TOKEN": "${MY_TOKEN}"}})
    );
}
