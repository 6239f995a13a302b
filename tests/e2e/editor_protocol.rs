//! What the VS Code extension asks of the protocol. `tests/interop/vscode/run` drives the extension itself.

use crate::harness::*;

fn next_event(client: &mut Client, kind: &str) {
    while client.incoming("events/event")["params"]["kind"] != kind {}
}

#[test]
fn servers_list_has_one_row_for_each_server_and_it_is_the_callers_own() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("scope", "client"));
    let mut first = world.client();
    let mut second = world.client();
    let pid = first.call("fx.pid", json!({}));

    let own = first.request("servers/list", json!({}));
    assert_eq!(strings(&own["servers"], "state"), ["ready"]);
    assert_eq!(own["servers"][0]["pid"].to_string(), pid);
    let other = second.request("servers/list", json!({}));
    assert_eq!(strings(&other["servers"], "state"), ["stopped"]);
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn servers_list_names_the_hosts_own_entry_for_a_server() {
    let world = World::new();
    let entry = world.fixture("any").entry();
    world.servers(json!({"same": entry, "bridged": entry, "free": entry}));
    let host_entries = |host: &str| {
        let files = [world.write("mcp.json", host), world.path("absent.json")];
        let list = world.client().request("servers/list", json!({"hostFiles": files}));
        let servers = list["servers"].as_array().unwrap();
        Value::from_iter(servers.iter().map(|server| server["hostEntry"].clone()))
    };

    let some = r#"{"servers": { // as VS Code allows
        "same": {"command": "other"},
        "alias": {"command": "/bin/swb", "args": ["mcp", "--server", "bridged"]},
        "unrelated": {"command": "docker", "args": ["mcp"]},
    }}"#;
    assert_eq!(host_entries(some), json!(["same", "alias", null]));
    let merged = r#"{"servers": {"all": {"command": "swb", "args": ["mcp"]}}}"#;
    assert_eq!(host_entries(merged), json!(["all", "all", "all"]));
    assert_eq!(host_entries("{ broken"), json!([null, null, null]));
}

#[test]
fn a_subscriber_hears_of_another_clients_call_and_of_a_stop() {
    let (world, _fixture) = World::with_fixture();
    let mut watcher = world.client();
    watcher.request("events/subscribe", json!({}));
    watcher.request("history/subscribe", json!({}));

    world.call("fx.counter");
    next_event(&mut watcher, "historyChanged");
    assert_eq!(strings(&watcher.request("history/list", json!({}))["calls"], "tool"), ["counter"]);
    world.run(&["daemon", "stop"]).ok();
    next_event(&mut watcher, "stopping");
}

#[test]
fn config_describe_gives_the_file_and_the_published_schema() {
    let (world, _fixture) = World::with_fixture();
    let described = world.client().request("config/describe", json!({}));
    let published = std::fs::read_to_string(repo("docs/config.schema.json")).unwrap();
    assert_eq!(described["schema"], published.parse::<Value>().unwrap());
    assert_eq!(described["file"], world.status()["daemon"]["config"]);
}

#[test]
fn rpc_with_wait_joins_the_daemon_that_someone_else_starts() {
    let world = World::new();
    let mut bridge = world.swb(&["rpc", "--wait"]).piped().spawn();
    bridge.write("{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"daemon/status\"}\n");
    std::thread::sleep(std::time::Duration::from_millis(300));
    assert!(!world.socket().exists());
    let pid = world.daemon_pid();
    bridge.wait_for(&format!("\"pid\":{pid}"));
}

#[test]
fn typed_words_give_the_entry_that_swb_add_gives() {
    let world = World::new();
    world.write("work/server.py", "");
    let mut client = world.client();
    for text in [
        "cat .",
        "python3 server.py --root=./data 'two words'",
        "https://example.com/mcp",
        r#"{"mcpServers": {"any": {"command": "cat", "args": ["./server.py"],}}}"#,
    ] {
        let typed = json!({"text": text, "folder": world.path("work")});
        client.request("config/add", json!({"server": "a", "typed": typed, "replace": true}));
        world.run(&["add", "--force", "b", text]).ok();
        let config: Value = world.read("swb/config.json").parse().unwrap();
        assert_eq!(config["mcpServers"]["a"], config["mcpServers"]["b"], "{text}");
    }
    assert_mentions(world.read("swb/config.json"), &["work/server.py"]);
}

#[test]
fn a_personal_switch_leaves_the_projects_file_alone_and_the_tool_stays_named() {
    let (world, fixture) = World::with_fixture();
    let team = json!({"mcpServers": {"fx": fixture.entry()}}).to_string();
    let file = world.write("work/.mcp.json", &team);
    let mut client = world.client();
    assert_eq!(client.request("config/trust", json!({}))["entries"][0]["replaces"], true);
    world.run(&["trust", "--yes"]).ok();
    assert_eq!(client.request("servers/list", json!({}))["servers"][0]["projectFile"], json!(file));
    client.request("tools/list", json!({"server": "fx"}));

    for name in ["fx.counter", "fx"] {
        client.request("config/disable", json!({"name": name, "personal": true}));
        assert_eq!(world.run(&["call", "fx.counter"]).code, Some(2), "{name}");
        if name != "fx" {
            let catalog = client.request("catalog/get", json!({"kind": "tools"}));
            assert_eq!(strings(&catalog["disabled"], "name"), ["counter"]);
        }
        world.run(&["enable", name]).ok();
        world.call("fx.counter");
        assert_eq!(world.read("work/.mcp.json"), team);
        assert!(!world.read("swb/config.json").contains("projects"));
    }
}
