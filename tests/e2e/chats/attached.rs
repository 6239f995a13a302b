//! Servers that a client brings for its own connection.

use super::*;
use crate::harness::process;

#[track_caller]
fn attach(client: &mut Client, servers: Value) -> Value {
    client.request("servers/attach", json!({"servers": servers}))["problems"].take()
}

#[test]
fn an_attached_server_is_its_clients_alone_and_ends_with_it() {
    let stage = Stage::new();
    let (own, mut client) = (stage.world.fixture("own"), stage.world.client());
    let entry = own.clone().set("env", json!({"PRICE": "${HOME} $5"})).entry();
    assert_eq!(attach(&mut client, json!({"own": entry})), json!([]));
    client.request("chats/ask", turn("own_tag {} & fx_tag {}"));
    assert_eq!(stage.results(), ["own", "fx"]);
    assert_mentions(client.call("own.env", json!({})), &["${HOME} $5"]);
    stage.world.run(&["call", "own.tag"]).fails(2, &["own"]);

    stage.configure(|config| config["approvals"] = json!({"deny": ["own.counter"]}));
    stage.world.run(&["reload"]).ok();
    assert_eq!(client.call("own.pid", json!({})), own.starts()[0].to_string());
    let denied = client.start_call("own.counter", json!({}));
    client.error(denied, "not_permitted");

    drop(client);
    wait_until("the server to stop", || !process::is_alive(own.starts()[0]));
    assert_eq!(stage.ask("Without it.")["answer"], "All done.");
}

#[test]
fn the_configs_own_server_is_shared_and_a_different_namesake_is_not() {
    let stage = Stage::new();
    let (mut client, other) = (stage.world.client(), stage.world.fixture("other"));
    attach(&mut client, json!({"fx": other.entry()}));
    assert_eq!([client.call("fx.tag", json!({})), stage.world.call("fx.tag")], ["other", "fx"]);

    attach(&mut client, json!({"fx": stage.fixture.entry()}));
    assert_eq!(client.call("fx.pid", json!({})), stage.world.call("fx.pid"));
    wait_until("the replaced server to stop", || !process::is_alive(other.starts()[0]));
}

#[test]
fn a_bad_entry_is_reported_and_the_rest_are_attached() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let good = stage.world.fixture("good").entry();
    let servers = json!({"empty": {}, "number": 7, "odd": {"command": "sh", "callTimeout": "soon"}, "good": good});
    assert_eq!(strings(&attach(&mut client, servers), "server"), ["empty", "number", "odd"]);
    assert_eq!(client.call("good.tag", json!({})), "good");
}
