use crate::harness::*;

fn world_with_profile(model: &Model) -> (World, Fixture, Fixture) {
    let world = World::new();
    let overrides =
        json!({"pid": {"description": "Mine.", "annotations": {"readOnlyHint": false}}});
    let (fx, other) = (world.fixture("fx").set("toolOverrides", overrides), world.fixture("other"));
    let mut config = model.config(json!({"fx": fx.entry(), "other": other.entry()}));
    config["profiles"] = json!({"few": ["fx.p*d", "fx.cwd"]});
    config["limits"] = json!({"listWait": "90s"});
    world.config(config);
    (world, fx, other)
}

#[test]
fn a_profile_limits_what_is_listed_called_and_started_on_every_route() {
    let model =
        Model::scripted([Reply::calls([("c", "fx_counter", json!({}))]), Reply::text("no")]);
    let (world, fx, other) = world_with_profile(&model);
    let tools = &world.run(&["tools", "--profile", "few", "--json"]).json()["tools"];
    assert_eq!(strings(tools, "name"), ["pid", "cwd"]);
    assert_eq!(
        [&tools[0]["description"], &tools[0]["annotations"]],
        [&json!("Mine."), &json!({"readOnlyHint": false})]
    );
    world.run(&["call", "fx.counter", "--profile", "few"]).fails(2, &["profile \"few\""]);
    world.run(&["call", "other.pid", "--profile", "few"]).fails(2, &["outside the profile"]);
    world.run(&["tools", "--profile", "fwe"]).fails(2, &["Did you mean `few`"]);
    world.run(&["ask", "--yes", "--profile", "few", "count"]).ok();
    assert_eq!(model.requests()[0].tool_names(), ["fx_cwd", "fx_pid"]);

    for (view, call) in [
        (json!({}), json!({"name": "fx_counter"})),
        (json!({"servers": ["fx"]}), json!({"name": "counter"})),
        (
            json!({"search": true}),
            json!({"name": "call_tool", "arguments": {"name": "fx_counter"}}),
        ),
    ] {
        let (mut host, mut view) = (world.client(), view);
        view["profile"] = json!("few");
        host.request("gateway/open", view);
        host.request("initialize", json!({"protocolVersion": "2025-06-18", "capabilities": {}}));
        let id = host.send("tools/call", call);
        let reply = host.reply(id);
        assert!(reply["error"].is_object() || reply["result"]["isError"] == true, "{reply}");
    }
    assert_eq!((fx.calls("counter"), other.starts().len()), (0, 0));
    assert!(world.run(&["tools", "fx"]).ok().contains("fx.counter"));
}

#[test]
fn an_install_keeps_its_profile_until_it_is_given_another() {
    let (world, ..) = world_with_profile(&Model::scripted([]));
    world.run(&["install", "cursor", "--profile", "none", "--yes"]).fails(2, &["no profile"]);
    world.run(&["install", "cursor", "--profile", "few", "--yes"]).ok();
    world.run(&["install", "cursor", "--search", "--yes"]).ok();
    assert_mentions(world.read("home/.cursor/mcp.json"), &["--profile=few", "--search"]);
}

#[test]
fn servers_that_are_called_profiles_and_registry_stay_servers() {
    let world = World::new();
    let entry = world.fixture("fx").entry();
    world.config(json!({"profiles": entry, "registry": entry}));
    assert_ne!(world.call("profiles.pid"), world.call("registry.pid"));
    assert_eq!(world.status()["problems"], json!([]));
}
