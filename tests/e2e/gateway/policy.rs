//! A tool that the config rules out is neither shown nor run, on any route.

use super::*;

/// Tries `fx.counter`, which `rule` rules out, on every route. `fx.add` stays allowed.
fn holds_everywhere(rule: impl Fn(&mut Value)) {
    let model =
        Model::scripted([Reply::calls([("c1", "fx_counter", json!({}))]), Reply::text("No.")]);
    let (world, server) = World::with_fixture();
    let mut all = config(json!({"fx": server.entry()}));
    all["models"] = model.config(json!({}))["models"].take();
    all["defaultModel"] = json!("scripted");
    all["approvals"] = json!({"allow": ["*"]});
    world.config(all.clone());
    // This host learns the name while it is allowed.
    let mut early = Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED);
    assert!(early.names("tools").contains(&"fx_counter".to_owned()));
    rule(&mut all);
    world.config(all);
    early.incoming("notifications/tools/list_changed");
    assert_mentions(early.refusal("tools/call", json!({"name": "fx_counter"})), &["ruled out"]);

    let hidden =
        |shown: String| assert!(shown.contains("add") && !shown.contains("counter"), "{shown}");
    hidden(world.run(&["tools"]).ok());
    hidden(world.run(&["tools", "--search", "add counter"]).ok());
    let call = world.run(&["call", "fx.counter"]);
    assert!(call.code != Some(0) && call.stderr.contains("ruled out"), "{call}");
    let mut client = world.client();
    hidden(client.request("tools/list", json!({})).to_string());
    let id = client.start_call("fx.counter", json!({}));
    client.error(id, "not_permitted");

    for (way, server) in ways().flat_map(|way| [(way, None), (way, Some("fx"))]) {
        let name = if server.is_some() { "counter" } else { "fx_counter" };
        let mut host = Host::attach(&world, way, View { server, ..View::MERGED });
        hidden(host.names("tools").join(" "));
        assert_eq!(host.refusal("tools/call", json!({"name": name}))["code"], -32602);

        let mut host = Host::attach(&world, way, View { server, ..View::SEARCH });
        hidden(host.call("search_tools", json!({"query": "add counter"})));
        for searcher in ["describe_tool", "call_tool"] {
            let id = host.start_call(searcher, json!({"name": name}));
            assert_eq!(host.result(id)["isError"], true);
        }
        assert_eq!(host.refusal("tools/call", json!({"name": name}))["code"], -32602);
    }

    assert_eq!(world.run(&["ask", "count"]).ok(), "No.");
    hidden(model.requests()[0].tool_names().join(" "));
    assert_eq!(server.calls("counter"), 0);
}

#[test]
fn include_tools_holds_on_every_route() {
    holds_everywhere(|config| config["mcpServers"]["fx"]["includeTools"] = json!(["add"]));
}

#[test]
fn exclude_tools_holds_on_every_route() {
    holds_everywhere(|config| config["mcpServers"]["fx"]["excludeTools"] = json!(["counter"]));
}

#[test]
fn a_denial_holds_on_every_route() {
    holds_everywhere(|config| config["approvals"]["deny"] = json!(["*.count*"]));
}
