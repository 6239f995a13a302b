//! Which tools a turn offers.

use super::*;

const META_TOOLS: [&str; 3] = ["search_tools", "describe_tool", "call_tool"];

fn add_tools(config: &mut Value, tools: impl IntoIterator<Item = Value>) {
    let flags = tools.into_iter().flat_map(|tool| [json!("--extra-tool"), json!(tool.to_string())]);
    config["mcpServers"]["fx"]["args"].as_array_mut().unwrap().extend(flags);
}

fn offered(stage: &Stage) -> Vec<Vec<String>> {
    let requests = stage.model.requests();
    requests.iter().map(|it| it.tool_names().into_iter().map(str::to_owned).collect()).collect()
}

#[test]
fn past_the_providers_limit_or_the_token_budget_tools_are_searched_for() {
    let many = |config: &mut Value| {
        let tool = |n| json!({"name": format!("t{n}"), "inputSchema": {"type": "object"}});
        add_tools(config, (0..128).map(tool))
    };
    let costly = |config: &mut Value| config["limits"]["toolTokens"] = json!(100);
    for change in [many, costly] {
        let stage = Stage::new();
        stage.configure(change);
        let rounds = [
            r#"search_tools {"query": "adds integers"}"#,
            r#"describe_tool {"name": "fx_add"}"#,
            r#"call_tool {"name": "fx_add", "arguments": {"a": 1, "b": 2}}"#,
            r#"call_tool {"name": "fx_add", "arguments": "{\"a\": 2, \"b\": 2}"}"#,
            r#"call_tool {"name": "fx_add", "arguments": "{\"a\": 2,"}"#,
            r#"call_tool {"name": "fx_counter"}"#,
        ];
        let output = stage.world.run(&["ask", &rounds.join("\n")]);
        assert!(offered(&stage).iter().all(|names| names == &META_TOOLS), "{output}");
        let results = stage.results();
        assert!(results[0].starts_with("fx_add"), "{}", results[0]);
        assert_mentions(&results[1], &["fx_add", "inputSchema"]);
        assert_eq!(results[2..4], ["3", "4"]);
        assert_mentions(&output.stderr, &["--allow fx.counter"]);
        assert_eq!([stage.fixture.calls("add"), stage.fixture.calls("counter")], [2, 0]);
    }
}

#[test]
fn an_unusable_tool_is_set_aside_alone() {
    let stage = Stage::new();
    let odd = json!({"name": "odd", "inputSchema": {"type": "array"}});
    stage.configure(|config| add_tools(config, [odd]));
    let output = stage.world.run(&["ask", "fx_tag {}"]);
    assert_eq!(output.ok(), "All done.");
    assert_mentions(&output.stderr, &["odd"]);
    assert!(!offered(&stage)[0].contains(&"fx_odd".to_owned()));
    assert_eq!(stage.results(), ["fx"]);
}

#[test]
fn tools_are_fixed_within_a_turn_and_the_next_has_the_reload() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let rounds = "fx_grow {\"name\": \"new\"}\nfx_gate {\"path\": \"open\"}\nlate_tag {}";
    let asked = client.send("chats/ask", turn(rounds));
    stage.fixture.wait_for_calls("gate", 1);
    stage.configure(|config| config["mcpServers"]["late"] = stage.world.fixture("late").entry());
    assert_eq!(stage.world.call("late.tag"), "late");
    stage.world.write("swb/open", "");
    client.result(asked);
    assert!(offered(&stage).windows(2).all(|pair| pair[0] == pair[1]));
    assert_mentions(&stage.results()[2], &["there is no tool"]);

    client.request("chats/ask", turn("late_tag {}"));
    assert_eq!(stage.results()[3], "late");
    assert_mentions(&stage.last_request()["tools"], &["fx_new"]);
}
