use crate::harness::*;

#[test]
fn a_server_and_a_tool_are_turned_off_and_on_and_the_file_ends_as_it_began() {
    let world = World::new();
    let entry = world.fixture("fx").entry();
    let text = format!("{{\n  // mine\n  \"mcpServers\": {{\n    \"fx\": {entry:#}\n  }}\n}}\n");
    world.write("swb/config.json", &text);
    let pid = world.call("fx.pid");
    world.run(&["disable", "fx.counter"]).ok();
    world.run(&["call", "fx.counter"]).fails(2, &["ruled out"]);
    world.run(&["enable", "fx.counter"]).ok();
    assert_eq!([world.call("fx.counter"), world.call("fx.pid")], ["1", &pid]);
    world.run(&["disable", "fx"]).ok();
    world.run(&["call", "fx.pid"]).fails(2, &["disabled", "swb enable fx"]);
    world.run(&["enable", "fx"]).ok();
    assert_eq!(world.read("swb/config.json"), text);
    assert_mentions(world.run(&["disable", "fx.conter"]).stderr, &["Did you mean fx.counter"]);
    world.run(&["disable", "xf.a"]).fails(2, &["no server named \"xf\""]);
}

#[test]
fn an_imported_server_is_switched_in_our_file_alone() {
    let world = World::new();
    let theirs = json!({"mcpServers": {"fx": world.fixture("fx").entry()}}).to_string();
    world.config(json!({"imports": [world.write("theirs.json", &theirs)]}));
    for (name, reason) in [("fx.pid", "approvals.deny"), ("fx", "disabled")] {
        world.run(&["disable", name]).ok();
        world.run(&["call", "fx.pid"]).fails(2, &[reason]);
        world.run(&["enable", name]).ok();
        world.call("fx.pid");
    }
    assert_eq!(world.read("theirs.json"), theirs);
}

#[test]
fn a_projects_entry_is_trusted_as_added_or_narrowed_but_not_as_widened() {
    let world = World::new();
    let mut entry = world.fixture("fx").entry();
    (entry["excludeTools"], entry["disabled"]) = (json!("env"), json!(false));
    entry["includeTools"] = json!(["cwd", "add", "env", "pid"]);
    let added = world.run(&["add", "--project", "fx", &entry.to_string()]);
    assert_mentions(&added.stderr, &[".mcp.json", "will run in", "each project"]);
    for name in ["fx.cwd", "fx.add", "fx"] {
        world.run(&["disable", name]).ok();
    }
    world.run(&["enable", "fx"]).ok();
    world.run(&["enable", "fx.cwd"]).ok();
    world.write("work/.mcp.json", world.read("work/.mcp.json").replace("\"pid\"", "\"cwd\""));
    world.call("fx.cwd");
    assert_mentions(world.run(&["enable", "fx.env"]).stderr, &["swb trust"]);
    world.run(&["call", "fx.cwd"]).fails(2, &["not trusted"]);
    let elsewhere = world.swb(&["remove", "fx"]).cwd(world.path("home")).run();
    assert!(!elsewhere.stderr.contains(".mcp.json"), "{elsewhere}");
    world.run(&["remove", "fx", "--project"]).ok();
    assert!(!world.read("work/.mcp.json").contains("fx"));
}

#[test]
fn info_describes_a_server_and_stop_ends_it_until_its_next_call() {
    let (world, fixture) = World::with_fixture();
    let info = world.run(&["info", "fx", "--json"]).json();
    let tools = world.run(&["tools", "--json"]).json()["tools"].as_array().unwrap().len();
    assert_eq!(
        [&info["counts"]["tools"], &info["folder"]],
        [&json!(tools), &json!(world.path("swb"))]
    );
    assert_mentions(world.run(&["info", "fx"]).ok(), &["revision", "user: one instance"]);
    world.run(&["stop", "fx"]).ok();
    assert_eq!(world.server("fx")["state"], "stopped");
    world.call("fx.pid");
    assert_eq!(fixture.starts().len(), 2);
}

#[test]
fn what_people_type_or_paste_works_or_is_explained() {
    let world = World::new();
    world.run(&["add", "a", "{'url': 'http://127.0.0.1:9/mcp', /* here */}"]).ok();
    world.run(&["add", "b", "{'command': 'x', # mine\n}"]).fails(2, &["# comment"]);
    world.run(&["add", "c", "--env", "DB=./a.db", "--", "sh", "./new.db"]).ok();
    let paths = ["work/a.db", "work/new.db"].map(|it| world.path(it).display().to_string());
    assert_mentions(world.read("swb/config.json"), &[&paths[0], &paths[1]]);
    world.run(&["list"]).fails(2, &["'status'"]);
    world.write("swb/config.json", "{\n  # mine\n}");
    world.run(&["reload"]).fails(2, &["# comment", ":2:3"]);
}
