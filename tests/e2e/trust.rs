//! Nothing from a project's files runs before the user trusts it.

use crate::harness::*;

fn project(world: &World, folder: &str, servers: Value) {
    world.write(&format!("{folder}/.mcp.json"), json!({"mcpServers": servers}).to_string());
}

#[test]
fn a_projects_server_runs_only_between_trust_and_revoke() {
    let world = World::new();
    let fixture = world.fixture("fx");
    project(&world, "work", json!({"fx": fixture.entry()}));
    world.run(&["call", "fx.pid"]).fails(2, &["swb trust"]);
    world.run(&["tools"]);
    assert_mentions(world.run(&["trust"]).both(), &fixture.words());
    assert_eq!(world.server("fx")["state"], "untrusted");
    assert!(fixture.starts().is_empty());

    world.run(&["trust", "--yes"]).ok();
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(world.path("work"), world.call("fx.cwd"));

    world.run(&["trust", "--revoke"]).ok();
    world.run(&["call", "fx.pid"]).fails(2, &["swb trust"]);
    fixture.wait_for_event("exit");
}

#[test]
fn a_changed_entry_needs_approval_again_and_the_others_do_not() {
    let world = World::new();
    let [kept, edited] = ["kept", "edited"].map(|name| world.fixture(name));
    project(&world, "work", json!({"kept": kept.entry(), "edited": edited.entry()}));
    world.run(&["trust", "--yes"]).ok();
    assert_eq!([world.call("kept.counter"), world.call("edited.counter")], ["1", "1"]);

    let changed = edited.clone().set("env", json!({"EXTRA": "1"}));
    project(&world, "work", json!({"kept": kept.entry(), "edited": changed.entry()}));
    wait_until("the refusal", || world.run(&["call", "edited.pid"]).code == Some(2));
    assert_eq!(edited.starts().len(), 1);
    world.run(&["trust", "--yes"]).ok();
    assert_eq!([world.call("kept.counter"), world.call("edited.counter")], ["2", "1"]);
}

#[test]
fn what_is_approved_is_what_was_shown() {
    let world = World::new();
    let [shown, swapped] = ["shown", "swapped"].map(|name| world.fixture(name));
    project(&world, "work", json!({"fx": shown.entry()}));
    let mut client = world.client();
    let hash = client.request("config/trust", json!({}))["entries"][0]["hash"].take();
    project(&world, "work", json!({"fx": swapped.entry()}));
    client.request("config/reload", json!({}));
    let approval = client.send("config/trust", json!({"approve": [hash]}));
    client.reply(approval);
    world.run(&["call", "fx.pid"]).fails(2, &["swb trust"]);
    assert!(swapped.starts().is_empty());
}

#[test]
fn trust_does_not_carry_to_another_folder_with_the_same_file() {
    let world = World::new();
    for folder in ["work", "clone"] {
        project(&world, folder, json!({"fx": world.fixture("fx").entry()}));
    }
    world.run(&["trust", "--yes"]).ok();
    world.swb(&["call", "fx.pid"]).cwd(world.path("clone")).run().fails(2, &["swb trust"]);
}

#[test]
fn an_untrusted_entry_neither_runs_nor_passes_its_calls_to_the_users_own() {
    let (world, own) = World::with_fixture();
    let theirs = world.fixture("theirs");
    project(&world, "work", json!({"fx": theirs.entry()}));
    world.run(&["call", "fx.tag"]).fails(2, &["swb trust"]);
    assert_eq!((own.starts().len(), theirs.starts().len()), (0, 0));
}

#[test]
fn a_project_cannot_set_models_or_approvals() {
    let model = Model::answering(|_| Reply::text("Hi."));
    let world = World::new();
    let mut config = model.config(json!({"fx": world.fixture("fx").entry()}));
    config["approvals"] = json!({"deny": ["*"]});
    world.write("work/.mcp.json", config.to_string());
    world.run(&["trust", "--yes"]).ok();
    assert_eq!(world.call("fx.tag"), "fx");
    world.run(&["ask", "hello"]).fails(2, &["model"]);
    assert_eq!(model.connections(), 0);
}

#[test]
fn a_revocation_stops_a_call_that_is_still_queued() {
    let world = World::new();
    let fixture = world.fixture("fx").set("exclusive", true);
    project(&world, "work", json!({"fx": fixture.entry()}));
    world.run(&["trust", "--yes"]).ok();
    let mut client = world.client();
    let running = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    let queued = client.start_call("fx.counter", json!({}));
    client.request("daemon/status", json!({}));
    world.run(&["trust", "--revoke"]).ok();
    world.write("open", "");
    client.result(running);
    client.error(queued, "not_permitted");
    assert_eq!(fixture.calls("counter"), 0);
}

#[test]
fn a_project_file_that_appears_after_connecting_is_seen() {
    let world = World::new();
    let mut client = world.client();
    project(&world, "work", json!({"fx": world.fixture("fx").entry()}));
    let id = client.start_call("fx.tag", json!({}));
    assert_mentions(client.error(id, "not_permitted"), &["swb trust"]);
}

#[test]
fn a_deleted_project_file_takes_its_servers_with_it() {
    let world = World::new();
    let fixture = world.fixture("fx");
    project(&world, "work", json!({"fx": fixture.entry()}));
    world.run(&["trust", "--yes"]).ok();
    world.call("fx.tag");
    std::fs::remove_file(world.path("work/.mcp.json")).unwrap();
    fixture.wait_for_event("exit");
    world.run(&["call", "fx.tag"]).fails(2, &["no server named"]);
    assert_eq!(world.status()["problems"], json!([]));
}
