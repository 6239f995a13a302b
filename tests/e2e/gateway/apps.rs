//! MCP Apps: pages, and the tools that only a page may call.

use super::*;

const PAGE: &str = "ui://app/page.html";

/// Two servers with a page at one address. Both have `refresh`, and only `a` has `buy`.
fn world_with_apps() -> World {
    let world = World::new();
    let tool =
        |name, ui| json!({"name": name, "inputSchema": {"type": "object"}, "_meta": {"ui": ui}});
    let for_page = |name| tool(name, json!({"visibility": ["app"]}));
    let show = tool("show", json!({"resourceUri": PAGE}));
    let a = rich_with_tools(&world, "a", json!([show, for_page("refresh"), for_page("buy")]));
    let b = rich_with_tools(&world, "b", json!([show, for_page("refresh")]));
    world.config(config(json!({"a": a.entry(), "b": b.entry()})));
    world
}

#[test]
fn each_tool_gets_its_own_servers_page_and_a_page_calls_its_tools_by_their_own_names() {
    let world = world_with_apps();
    for way in ways() {
        let able = json!({"extensions": {"io.modelcontextprotocol/ui": {}}});
        let mut host = Host::able(&world, way, View::MERGED, able);
        let list = host.request("tools/list", json!({}));
        for server in ["a", "b"] {
            let mut tools = list["tools"].as_array().unwrap().iter();
            let show = tools.find(|tool| tool["name"] == format!("{server}_show")).unwrap();
            let uri = show["_meta"]["ui"]["resourceUri"].as_str().unwrap();
            assert!(uri.starts_with("ui://"));
            let page = host.request("resources/read", json!({"uri": uri}));
            assert_eq!(
                page["contents"][0],
                json!({"uri": uri, "text": format!("{server} has {PAGE}")})
            );
        }
        assert!(strings(&list["tools"], "name").contains(&"buy"));
        assert_eq!(host.call("buy", json!({})), "a ran buy");
        assert_eq!(host.refusal("tools/call", json!({"name": "refresh"}))["code"], -32602);
    }
}

#[test]
fn a_tool_for_a_page_is_not_offered_to_a_model() {
    let world = world_with_apps();
    let way = (Route::Socket, Era::Legacy);
    let mut host = Host::attach(&world, way, View::MERGED);
    assert!(!host.names("tools").concat().contains("buy"));
    for name in ["buy", "a_buy"] {
        assert_eq!(host.refusal("tools/call", json!({"name": name}))["code"], -32602);
    }
    for (server, name) in [(None, "a_buy"), (Some("a"), "buy")] {
        let able = json!({"extensions": {"io.modelcontextprotocol/ui": {}}});
        let mut host = Host::able(&world, way, View { server, ..View::SEARCH }, able);
        assert_mentions(host.call("search_tools", json!({"query": "buy"})), &["No tool matches"]);
        for meta_tool in ["describe_tool", "call_tool"] {
            assert_mentions(host.call(meta_tool, json!({"name": name})), &["no tool named"]);
        }
    }

    let model = Model::scripted([Reply::calls([("1", "a_buy", json!({}))]), Reply::text("done")]);
    let config: Value = serde_json::from_str(&world.read("swb/config.json")).unwrap();
    world.config(model.config(config["mcpServers"].clone()));
    world.run(&["reload"]);
    world.run(&["ask", "--yes", "buy it"]).ok();
    let requests = model.requests();
    assert!(
        requests[0].tool_names().contains(&"a_show")
            && !requests[0].tool_names().contains(&"a_buy")
    );
    assert!(!model.tool_results()[0][1].contains("a ran buy"));
}

#[test]
fn the_official_system_monitor_runs_under_the_official_app_host() {
    let world = World::new();
    let packages = pins::installed("apps");
    let monitor =
        packages.join("node_modules/@modelcontextprotocol/server-system-monitor/dist/index.js");
    world
        .config(config(json!({"monitor": {"command": *pins::NODE, "args": [monitor, "--stdio"]}})));
    let host =
        world.command(&*pins::NODE).args([repo("tests/data/fixtures/app_host.mjs"), packages]);
    let seen = host.args([env!("CARGO_BIN_EXE_swb"), "mcp"]).run().json();
    assert_eq!(seen["page"], "text/html;profile=mcp-app");
    assert!(seen["stats"]["memory"].is_object(), "{seen}");
}
