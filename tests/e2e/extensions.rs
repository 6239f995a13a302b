//! What extension authors rely on: the OpenRPC document, the protocol page and the examples.

use std::fs;

use crate::harness::*;

const REGENERATE: &str = "SWB_UPDATE_OPENRPC=1 cargo test --test e2e openrpc";

fn discover() -> Value {
    World::new().client().request("rpc.discover", json!({}))
}

fn messages(document: &Value) -> impl Iterator<Item = &Value> {
    ["methods", "x-questions", "x-notifications"]
        .into_iter()
        .flat_map(|key| document[key].as_array().unwrap())
}

fn references<'a>(value: &'a Value, found: &mut Vec<&'a str>) {
    found.extend(value["$ref"].as_str());
    let members = value.as_object().into_iter().flat_map(|map| map.values());
    members
        .chain(value.as_array().into_iter().flatten())
        .for_each(|inner| references(inner, found));
}

fn put_swb_on_path(world: &World) {
    fs::create_dir_all(world.path("home/bin")).unwrap();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_swb"), world.path("home/bin/swb")).unwrap();
}

#[test]
fn the_openrpc_file_is_current() {
    let (file, current) = (repo("docs/openrpc.json"), format!("{:#}\n", discover()));
    if std::env::var_os("SWB_UPDATE_OPENRPC").is_some() {
        fs::write(&file, &current).unwrap();
    }
    let is_current = fs::read_to_string(file).unwrap() == current;
    assert!(is_current, "docs/openrpc.json is out of date. Run: {REGENERATE}");
}

#[test]
fn discovery_describes_every_method_and_error() {
    let world = World::new();
    let mut client = world.connect(Framing::Lines);
    let offered = client.request("initialize", json!({}))["capabilities"]["methods"].take();
    let document = client.request("rpc.discover", json!({}));
    assert_eq!(json!(strings(&document["methods"], "name")), offered);

    let call = messages(&document).find(|method| method["name"] == "tools/call").unwrap();
    assert_eq!(
        (&call["params"][0]["name"], &call["params"][0]["required"]),
        (&json!("name"), &json!(true))
    );
    assert_mentions(&call["params"], &["textArguments", "progressToken"]);

    let mut found = Vec::new();
    references(&document, &mut found);
    assert!(found.len() > 50);
    for reference in found {
        assert!(document.pointer(&reference[1..]).is_some(), "{reference} leads nowhere");
    }

    let id = client.send("tools/call", json!({"name": "nowhere.nothing"}));
    let errors = &document["components"]["errors"];
    assert_eq!(client.error(id, "unknown_name")["code"], errors["unknown_name"]["code"]);
    assert_eq!(errors["unknown_method"]["code"], -32601);
}

#[test]
fn the_protocol_page_has_every_method_param_and_error() {
    let (document, page) = (discover(), fs::read_to_string(repo("docs/protocol.md")).unwrap());
    let mut missing = Vec::new();
    for message in messages(&document) {
        let name = message["name"].as_str().unwrap();
        let Some(row) = page.lines().find(|line| line.starts_with(&format!("| `{name}` |"))) else {
            missing.push(name.to_owned());
            continue;
        };
        for param in message["params"].as_array().unwrap() {
            let Some(key) = param["name"].as_str() else { continue };
            let written = format!("`{key}{}`", if param["required"] == true { "" } else { "?" });
            missing.extend((!row.contains(&written)).then(|| format!("{name}: {written}")));
        }
    }
    let kinds = document["components"]["errors"].as_object().unwrap().keys();
    missing.extend(kinds.filter(|kind| !page.contains(&format!("`{kind}`"))).cloned());
    assert!(missing.is_empty(), "the tables in docs/protocol.md lack: {missing:#?}");
}

#[test]
fn the_shell_example_calls_a_tool() {
    let world = World::new();
    put_swb_on_path(&world);
    let reply = world.command(repo("examples/clients/call.sh")).run().json();
    assert_eq!(text_of(&reply["result"]), "42");
}

#[test]
fn the_node_example_gets_results_progress_events_and_errors() {
    let world = World::new();
    put_swb_on_path(&world);
    let modules = pins::installed("jsonrpc").join("node_modules");
    let run = |args: &[&str]| {
        let node = world.command(&*pins::NODE).env("NODE_PATH", &modules);
        node.args([repo("examples/clients/call.cjs")]).args(args).run()
    };
    assert_eq!(run(&[]).ok(), "42");
    run(&["demo.missing"]).fails(1, &["unknown_name"]);

    world.servers(json!({"fx": world.fixture("fx").entry()}));
    let output = run(&["fx.progress", r#"{"steps": 2, "interval": 0.01}"#]);
    output.ok();
    assert_mentions(
        output.stderr,
        &[r#"progress: {"kind":"report""#, r#"event: {"kind":"serverState""#],
    );
}
