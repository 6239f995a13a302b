//! Search mode, on a catalog of 2,000 tools.

use super::*;

fn large_catalog() -> World {
    let world = World::new();
    let filler =
        (0..1992).map(|n| (format!("record_{n}"), format!("Updates record {n}. 更新用户的记录。")));
    let wanted =
        [("wx", "查询城市的天气预报"), ("createPullRequest", "Proposes a change for review")];
    let schema = json!({"type": "object", "properties": {"city": {"type": "string"}}});
    let tools = filler.chain(wanted.map(|(name, text)| (name.to_owned(), text.to_owned())));
    let tools =
        tools.map(|(name, text)| json!({"name": name, "description": text, "inputSchema": schema}));
    world.config(config(json!({"big": rich_with_tools(&world, "big", tools.collect()).entry()})));
    world
}

#[test]
fn three_small_tools_find_describe_and_call_the_rest() {
    let world = large_catalog();
    let mut plain = Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED);
    assert_eq!(plain.names("tools").len(), 2000);
    for way in ways() {
        let mut host = Host::attach(&world, way, View::SEARCH);
        let list = host.request("tools/list", json!({}));
        assert_eq!(strings(&list["tools"], "name"), ["search_tools", "describe_tool", "call_tool"]);
        // Tokenizers take three bytes or more of such English and JSON to a token.
        let shown = format!("{list}{}", host.greeting["instructions"]);
        assert!(shown.len() < 2 * 1000, "{} bytes", shown.len());

        for (query, first) in
            [("明天杭州的天气", "big_wx"), ("create pull requests", "big_createPullRequest")]
        {
            let found = host.call("search_tools", json!({"query": query}));
            assert!(found.starts_with(first), "{query}: {found}");
        }
        assert_eq!(host.call("search_tools", json!({"query": "record"})).lines().count(), 8);
        let most = host.call("search_tools", json!({"query": "记录", "limit": 5000}));
        assert_eq!(most.lines().count(), 50);
        assert_mentions(
            host.call("describe_tool", json!({"name": "big_wx"})),
            &["天气预报", "city"],
        );
        for arguments in [json!({"city": "杭州"}), json!(r#"{"city": "杭州"}"#), Value::Null] {
            let call = json!({"name": "big_wx", "arguments": arguments});
            assert_eq!(host.call("call_tool", call), "big ran wx");
        }
    }
    let found = world.run(&["tools", "--search", "明天杭州的天气", "--json"]).json();
    assert_eq!(found["tools"][0]["name"], "wx");
}

#[test]
fn a_models_mistakes_come_back_as_results_that_it_can_read() {
    let (world, server) = world_with_rich(Era::Legacy);
    let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::SEARCH);
    for (tool, arguments, expected) in [
        ("search_tools", json!({}), "query"),
        ("describe_tool", json!({"name": "a_toch"}), "a_touch"),
        ("call_tool", json!({"name": "a_toch"}), "a_touch"),
        ("call_tool", json!({}), "name"),
        ("call_tool", json!({"name": "a_link", "arguments": "{not json"}), "JSON object"),
        ("call_tool", json!({"name": "a_touch", "uri": "a://own"}), "inside \"arguments\""),
    ] {
        let id = host.start_call(tool, arguments);
        let result = host.result(id);
        assert_eq!(result["isError"], true, "{result}");
        assert_mentions(text_of(&result), &[expected]);
    }
    assert_eq!(server.events("call").len(), 0);
    assert_mentions(host.call("search_tools", json!({"query": "zebra"})), &["No tool"]);
}
