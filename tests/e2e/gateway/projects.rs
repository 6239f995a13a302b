//! A host's project comes from its roots, and a server that asks for roots never mixes two up.

use super::*;

const STDIO: (Route, Era) = (Route::Stdio, Era::Legacy);

fn world_with(change: impl FnOnce(Fixture) -> Fixture) -> (World, Fixture) {
    let (world, server) = World::with_custom_fixture(|fx| change(fx.script("roots_server.py")));
    world.config(config(json!({"fx": server.entry()})));
    for project in ["a", "b"] {
        world.write(&format!("{project}/.git/HEAD"), "");
    }
    (world, server)
}

fn uris(world: &World, folders: &[&str]) -> Value {
    folders.iter().map(|folder| format!("file://{}", world.path(folder).display())).collect()
}

fn from_shell(world: &World, folder: &str) -> Value {
    serde_json::from_str(&world.swb(&["call", "fx.where"]).cwd(world.path(folder)).run().ok())
        .unwrap()
}

fn from_host(host: &mut Host) -> Value {
    serde_json::from_str(&host.call("where", json!({}))).unwrap()
}

fn answer_roots(world: &World, host: &mut Host, folders: &[&str]) {
    let asked = host.incoming("roots/list");
    let roots: Vec<_> =
        uris(world, folders).as_array().unwrap().iter().map(|uri| json!({"uri": uri})).collect();
    host.answer(&asked, json!({"roots": roots}));
}

fn host_with_roots(world: &World, way: (Route, Era), started_in: &str, folders: &[&str]) -> Host {
    let view = View { folder: Some(started_in), ..View::only("fx") };
    let mut host = Host::able(world, way, view, json!({"roots": {"listChanged": true}}));
    let list = host.send("tools/list", json!({}));
    answer_roots(world, &mut host, folders);
    host.result(list);
    host
}

fn change_roots(world: &World, host: &mut Host, folders: &[&str]) {
    host.notify("notifications/roots/list_changed");
    answer_roots(world, host, folders);
}

#[test]
fn a_host_below_a_projects_file_keeps_its_servers_and_its_own_roots() {
    let (world, server) = world_with(|fixture| fixture);
    world.servers(json!({}));
    world.write("a/.mcp.json", json!({"mcpServers": {"fx": server.entry()}}).to_string());
    world.write("a/src/file", "");
    world.swb(&["trust", "--yes"]).cwd(world.path("a")).run().ok();
    let mut host = host_with_roots(&world, STDIO, "a/src", &["a/src"]);
    assert_mentions(from_host(&mut host), &[&uris(&world, &["a/src"]).to_string()]);
}

#[test]
fn each_project_gets_an_instance_and_callers_outside_any_share_one() {
    let (world, server) = world_with(|fx| fx);
    world.write("a/deep/file", "");
    let seen = ["a", "b", "a/deep", "work", "home"].map(|folder| from_shell(&world, folder));
    assert_eq!(seen[0]["roots"], uris(&world, &["a"]));
    assert_eq!(seen[1]["roots"], uris(&world, &["b"]));
    assert_eq!(seen[2], seen[0]);
    assert_eq!(seen[3]["roots"], json!([]));
    assert_eq!(seen[4], seen[3]);
    for route in [Route::Stdio, Route::Http] {
        let mut host = host_with_roots(&world, (route, Era::Legacy), "home", &["b"]);
        assert_eq!(from_host(&mut host), seen[1]);
    }
    assert_eq!(server.starts().len(), 3);
    assert_mentions(&world.status()["servers"], &[world.path("b").to_str().unwrap()]);

    // An edit gives each project a successor of its own.
    world.servers(json!({"fx": server.clone().set("env", json!({"NEW": "1"})).entry()}));
    let after = from_shell(&world, "b");
    assert!(after["roots"] == seen[1]["roots"] && after["pid"] != seen[1]["pid"], "{after}");
}

#[test]
fn projects_that_make_their_first_calls_together_are_kept_apart() {
    for ask in ["start", "call"] {
        let (world, server) = world_with(|fx| fx.flags(["--ask", ask]));
        let mut clients = ["a", "b"].map(|project| (project, world.client_in(project)));
        let calls = clients.each_mut().map(|(_, client)| client.start_call("fx.where", json!({})));
        for ((project, client), call) in clients.iter_mut().zip(calls) {
            let seen: Value = serde_json::from_str(&client.text(call)).unwrap();
            assert_eq!(seen["roots"], uris(&world, &[project]), "asked at {ask}");
        }
        assert_eq!(server.starts().len(), 2);
    }
}

#[test]
fn a_server_that_never_asks_is_shared_by_all() {
    let (world, _server) = world_with(|fx| fx.flags(["--ask", "never"]));
    assert_eq!(from_shell(&world, "a"), from_shell(&world, "b"));
}

#[test]
fn an_explicit_user_scope_stays_one_instance_and_warns_another_project() {
    let (world, server) = world_with(|fx| fx.set("scope", "user"));
    let call = |folder| world.swb(&["call", "fx.where"]).cwd(world.path(folder)).run().both();
    assert!(!call("a").contains("warning"));
    assert_mentions(call("b"), &["works in", "/a, not in", "/b", "\"scope\": \"user\""]);
    assert_eq!(server.starts().len(), 1);
}

#[test]
fn a_folder_among_the_arguments_gives_way_to_roots_only_in_a_hosts_own_instance() {
    for (scope, roots) in [(json!(null), &[][..]), (json!("host"), &["a"])] {
        let (world, _server) = world_with(|fx| fx.flags(["/tmp"]).set("scope", scope));
        assert_eq!(from_shell(&world, "a")["roots"], json!([]));
        let mut host = host_with_roots(&world, STDIO, "a", &["a"]);
        assert_eq!(from_host(&mut host)["roots"], uris(&world, roots));
    }
}

#[test]
fn a_change_of_roots_reaches_a_hosts_own_server_and_spares_a_shared_one() {
    let (world, _server) = world_with(|fx| fx);
    let mut host = host_with_roots(&world, STDIO, "a", &["a"]);
    let first = from_host(&mut host);
    change_roots(&world, &mut host, &["a", "work"]);
    let widened = from_host(&mut host);
    assert_eq!(
        (&widened["roots"], &widened["pid"]),
        (&uris(&world, &["a", "work"]), &first["pid"])
    );

    let mut other = host_with_roots(&world, STDIO, "a", &["a", "work"]);
    assert_eq!(from_host(&mut other), widened);
    change_roots(&world, &mut host, &["a", "b"]);
    assert_eq!(from_host(&mut host)["roots"], uris(&world, &["a", "b"]));
    assert_eq!(from_host(&mut other), widened);
}

#[test]
fn the_home_folder_is_no_hosts_project_unless_its_roots_say_so() {
    let (world, _server) = world_with(|fx| fx.flags(["--ask", "never", "${workspaceFolder}"]));
    for project in ["a", "home"] {
        let mut host = host_with_roots(&world, STDIO, "home", &[project]);
        assert_eq!(from_host(&mut host)["folder"], json!(world.path(project)));
        assert_eq!(host.greeting["instructions"].is_string(), project == "home");
    }
    let view = View { folder: Some("home"), ..View::MERGED };
    let mut host = Host::able(&world, STDIO, view, json!({}));
    assert_mentions(&host.greeting["instructions"], &["fx", "${workspaceFolder}"]);
    assert_mentions(
        host.refusal("tools/call", json!({"name": "fx_where"})),
        &["fx", "${workspaceFolder}"],
    );
    assert_eq!(from_shell(&world, "home")["folder"], json!(world.path("home")));

    let mut modern = Host::able(&world, (Route::Stdio, Era::Modern), view, json!({"roots": {}}));
    let asked = modern.request("tools/call", json!({"name": "fx_where"}));
    let key = asked["inputRequests"].as_object().unwrap().keys().next().unwrap();
    let answers = json!({key: {"roots": [{"uri": uris(&world, &["b"])[0]}]}});
    let retry = json!({"name": "fx_where", "requestState": asked["requestState"], "inputResponses": answers});
    assert_mentions(
        text_of(&modern.request("tools/call", retry)),
        &[world.path("b").to_str().unwrap()],
    );
}
