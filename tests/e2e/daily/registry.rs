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

fn serve(world: &World, records: &Value) -> Running {
    let file = world.write("records.json", records.to_string());
    let registry =
        Cli::new(&*pins::PYTHON).args([repo("tests/data/fixtures/registry.py"), file]).spawn();
    registry.wait_for("\n");
    world.config(json!({"registry": format!("http://{}", registry.wait_for("http://").trim())}));
    registry
}

#[test]
fn short_and_common_words_find_the_right_server_and_a_cut_list_says_so() {
    let world = World::new();
    let crowd = (0..1200).map(|number| format!("io.github.a{number}/tool"));
    let wanted = [
        "io.github.github/github-mcp-server",
        "io.github.zed/github",
        "io.github.zed/aws-s3",
        "io.github.zed/aws",
        "io.github.zed/laws3d",
        "com.example/s3",
    ];
    let names = crowd.chain(wanted.map(str::to_owned));
    let _registry = serve(&world, &names.map(|it| record(&it, "", "active")).collect());
    for (words, first, count, is_cut) in [
        ("github", wanted[0], 2, true),
        ("aws s3", wanted[2], 4, false),
        ("S3", wanted[5], 2, false),
        (wanted[2], wanted[2], 1, false),
    ] {
        let found = world.run(&["find", words, "--json"]).json();
        let ids = strings(&found["servers"], "id");
        assert_eq!((ids[0], ids.len(), found["cut"] == true), (first, count, is_cut), "{words}");
        assert_eq!(world.run(&["find", words]).stderr.contains("was cut"), is_cut);
    }
    world.run(&["find", "x"]).fails(2, &["two characters"]);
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
    let _registry = serve(&world, &records);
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
