//! Who shares a server's process: scopes, named sessions and `exclusive`.

use crate::harness::*;

fn scoped(scope: &str) -> (World, Fixture) {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("scope", scope));
    for file in ["a/.git/HEAD", "a/src/main.rs", "b/.git/HEAD"] {
        world.write(file, "");
    }
    (world, fixture)
}

fn call_in(world: &World, folder: &str, tool: &str) -> String {
    world.swb(&["call", tool]).cwd(world.path(folder)).run().ok()
}

#[test]
fn user_scope_is_one_process_in_the_configs_folder() {
    let (world, _) = scoped("user");
    assert_eq!(["a", "b"].map(|folder| call_in(&world, folder, "fx.counter")), ["1", "2"]);
    assert_eq!(world.path("swb"), call_in(&world, "a", "fx.cwd"));
}

#[test]
fn workspace_scope_is_one_process_in_each_projects_root() {
    let (world, _) = scoped("workspace");
    let counts = ["a/src", "b", "a"].map(|folder| call_in(&world, folder, "fx.counter"));
    assert_eq!(counts, ["1", "1", "2"]);
    assert_eq!(world.path("a"), call_in(&world, "a/src", "fx.cwd"));
}

#[test]
fn the_workspace_folder_variable_implies_workspace_scope() {
    let (world, _) = World::with_custom_fixture(|f| f.flags(["--tag", "${workspaceFolder}"]));
    for folder in ["work", "home"] {
        assert_eq!(world.path(folder), call_in(&world, folder, "fx.tag"));
    }
    assert_eq!(world.server("fx")["scope"], "workspace");
}

#[test]
fn client_scope_is_private_and_ends_with_the_connection() {
    let (world, fixture) = scoped("client");
    let (mut first, mut second) = (world.client(), world.client());
    assert_eq!(first.call("fx.counter", json!({})), "1");
    assert_eq!(second.call("fx.counter", json!({})), "1");
    drop(first);
    wait_until("its process to end", || !process::is_alive(fixture.starts()[0]));
    assert_eq!(second.call("fx.counter", json!({})), "2");
}

#[test]
fn call_scope_is_fresh_each_time_and_keeps_no_process() {
    let (world, fixture) = scoped("call");
    let mut client = world.client();
    assert_eq!([(); 3].map(|()| client.call("fx.counter", json!({}))), ["1"; 3]);
    wait_until("every process to end", || !fixture.starts().into_iter().any(process::is_alive));
}

#[test]
fn a_named_session_is_private_and_lasts_until_it_is_closed() {
    let (world, fixture) = World::with_fixture();
    let count = |session| world.run(&["call", "fx.counter", "--session", session]).ok();
    assert_eq!(["red", "blue", "red"].map(count), ["1", "1", "2"]);
    assert_eq!(world.call("fx.counter"), "1");
    assert_mentions(world.run(&["sessions", "list"]).ok(), &["red", "blue"]);

    world.run(&["sessions", "close", "red"]).ok();
    wait_until("its process to end", || !process::is_alive(fixture.starts()[0]));
    assert_eq!(
        strings(&world.run(&["sessions", "list", "--json"]).json()["sessions"], "owner"),
        ["blue"]
    );
    assert_eq!(["red", "blue"].map(count), ["1", "2"]);
    world.run(&["sessions", "close", "green"]).fails(2, &["green"]);
}

#[test]
fn an_exclusive_server_gets_one_call_at_a_time() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("exclusive", true));
    let mut client = world.client();
    let running = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    let [cancelled, queued] = [(); 2].map(|()| client.start_call("fx.counter", json!({})));
    // A whole command gives the queued calls ample time to be sent by mistake.
    world.run(&["status"]).ok();
    client.cancel(cancelled);
    client.error(cancelled, "cancelled");
    assert_eq!(fixture.calls("counter"), 0);

    world.write("open", "");
    assert_eq!([client.text(running), client.text(queued)], ["fx", "1"]);
}
