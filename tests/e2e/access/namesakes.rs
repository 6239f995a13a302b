//! Servers that share a name or a pin, and must not be taken for each other.

use super::*;

fn declare_in(world: &World, project: &str, entry: Value) {
    world.write(&format!("{project}/.mcp.json"), json!({"mcpServers": {"db": entry}}).to_string());
}

#[test]
fn a_projects_server_that_loses_its_trust_does_not_give_way_to_the_users() {
    let world = World::new();
    let own = world.fixture("own");
    world.servers(json!({"db": own.entry()}));
    declare_in(&world, "work", world.fixture("theirs").entry());
    world.run(&["trust", "--yes"]).ok();
    assert_eq!(world.call("db.tag"), "theirs");
    declare_in(&world, "work", world.fixture("edited").entry());
    world.run(&["call", "db.tag"]).fails(2, &["swb trust"]);
    assert_eq!(own.calls("tag"), 0);
}

#[test]
fn always_holds_for_one_projects_server() {
    let (world, model) = (World::new(), model_calling("db_counter"));
    world.config(model.config(json!({})));
    let servers = ["a", "b"].map(|project| {
        let server = world.fixture(project);
        declare_in(&world, project, server.entry());
        world.swb(&["trust", "--yes"]).cwd(world.path(project)).run().ok();
        server
    });
    let mut client = world.connect(Framing::Lines);
    client.request(
        "initialize",
        json!({"cwd": world.path("a"), "capabilities": {"approvals": true}}),
    );
    let turn = client.send("chats/ask", json!({"question": "go"}));
    let id = client.incoming("approval/request")["id"].take();
    client.send_text(
        &json!({"jsonrpc": "2.0", "id": id, "result": {"decision": "always"}}).to_string(),
    );
    client.result(turn);
    for project in ["a", "b"] {
        world.swb(&["ask", "go"]).cwd(world.path(project)).run();
    }
    assert_eq!(servers.map(|server| server.calls("counter")), [2, 0]);
}

#[test]
fn an_attached_copy_of_a_disabled_server_does_not_start() {
    let (world, server) = World::with_custom_fixture(|it| it.set("disabled", true));
    let copy = server.clone().set("disabled", false).entry();
    for name in ["fx", "mine"] {
        let mut client = world.client();
        client.request("servers/attach", json!({"servers": {name: copy}}));
        let id = client.start_call(&format!("{name}.pid"), json!({}));
        assert_mentions(client.reply(id), &["disabled"]);
    }
    assert!(server.starts().is_empty());
}

#[test]
fn a_pin_that_cannot_be_stored_blocks() {
    let (world, server) = World::with_custom_fixture(|it| it.set("pin", "block"));
    world.write("swb/pins", "not a folder");
    assert_mentions(world.run(&["call", "fx.pid"]).stderr, &["pin"]);
    assert_eq!(server.calls("pid"), 0);
}

#[test]
fn a_project_that_cannot_be_read_or_is_revoked_does_not_give_way_either() {
    let world = World::new();
    let own = world.fixture("own").set("scope", "host");
    world.servers(json!({"db": own.entry()}));
    for (folder, text) in [
        ("conflict", r#"{"mcpServers": {"db": {"command": <<<<<<<"#),
        ("misspelt", r#"{"mcpServrs": {"db": {"command": "x"}}}"#),
    ] {
        world.write(&format!("{folder}/.mcp.json"), text);
        world.swb(&["call", "db.tag"]).cwd(world.path(folder)).run().fails(2, &[".mcp.json"]);
    }
    declare_in(&world, "work", world.fixture("theirs").entry());
    world.run(&["trust", "--yes"]).ok();
    let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), View::only("db"));
    assert_eq!(host.call("tag", json!({})), "theirs");
    world.run(&["trust", "--revoke"]).ok();
    host.refusal("tools/call", json!({"name": "tag"}));
    assert_eq!(own.calls("tag"), 0);
}

#[test]
fn a_switch_stays_with_an_imported_server_when_its_name_changes() {
    let world = World::new();
    let (theirs, own) = (world.fixture("theirs"), world.fixture("own"));
    world.write("home/.cursor/mcp.json", json!({"mcpServers": {"db": theirs.entry()}}).to_string());
    world.config(json!({"imports": ["cursor"]}));
    world.run(&["disable", "db.tag"]).ok();
    world.swb(&["add", "db", "--"]).args(own.words()).run().ok();
    world.run(&["call", "db-cursor.tag"]).fails(2, &["ruled out"]);
    world.run(&["disable", "db-cursor"]).ok();
    world.run(&["remove", "db"]).ok();
    world.run(&["call", "db.pid"]).fails(2, &["disabled"]);
    world.run(&["import", "cursor"]).ok();
    world.run(&["call", "db.pid"]).fails(2, &["disabled"]);
    world.run(&["enable", "db"]).ok();
    world.call("db.pid");
    assert_eq!(theirs.calls("tag"), 0);
}

#[test]
fn an_attached_copy_is_known_even_if_the_original_lacks_a_variable() {
    let (world, server) = World::with_custom_fixture(|it| {
        it.set("env", json!({"TOKEN": "${UNSET}"})).set("excludeTools", json!(["tag"]))
    });
    let copy = server.clone().set("env", json!({"TOKEN": "t"})).set("excludeTools", json!(["pid"]));
    let mut client = world.client();
    client.request("servers/attach", json!({"servers": {"mine": copy.entry()}}));
    for tool in ["mine.tag", "mine.pid"] {
        let id = client.start_call(tool, json!({}));
        client.error(id, "not_permitted");
    }
}
