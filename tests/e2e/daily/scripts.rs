use crate::harness::*;

#[test]
fn with_json_each_of_our_errors_is_one_line_of_json() {
    let (world, _fixture) = World::with_fixture();
    for (args, kind, code) in [
        (&["call", "fx.nothing"][..], "unknown_name", 2),
        (&["call", "fx.hang", "--timeout", "0.3"], "outcome_unknown", 4),
        (&["call", "--nonsense"], "invalid_params", 2),
    ] {
        world.call("fx.pid");
        let output = world.run(&[args, &["--json"]].concat());
        let error: Value = serde_json::from_str(&output.stderr).unwrap();
        assert_eq!((&error["error"]["kind"], output.code), (&json!(kind), Some(code)), "{output}");
    }
}

#[test]
fn a_timeout_cancels_the_call_and_overrules_the_entrys_own() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("callTimeout", "50ms"));
    world.run(&["call", "fx.sleep", "seconds=0.3", "--timeout", "1m"]).ok();
    world.run(&["call", "fx.hang", "--timeout", "300ms"]).fails(4, &["timed out"]);
    fixture.wait_for_event("cancelled");
}

#[test]
fn a_result_goes_to_a_file_and_an_error_never_does() {
    let (world, fixture) = World::with_fixture();
    assert_eq!(world.run(&["call", "fx.echo", "value=kept", "-o", "out"]).ok(), "");
    for flags in [&["--fail"][..], &["-o", "out"], &["--fail", "--json"]] {
        let output = world.run(&[&["call", "fx.fail"], flags].concat());
        assert_eq!((&*output.stdout, output.code), ("", Some(1)));
    }
    assert_eq!(world.read("work/out"), "kept");
    world.run(&["call", "fx.image", "-o", "a.png"]).ok();
    assert!(std::fs::read(world.path("work/a.png")).unwrap().starts_with(b"\x89PNG"));
    world.run(&["call", "fx.counter", "-o", "nowhere/a"]).fails(2, &["does not exist"]);
    assert_eq!(fixture.calls("counter"), 0);

    let members = r#"members="result":{"content":[{"type":"text","text":"x"}],"structuredContent":{"n":1.10}}"#;
    assert_eq!(world.run(&["call", "fx.raw", members, "--structured"]).ok(), r#"{"n":1.10}"#);
    world.run(&["call", "fx.pid", "--structured"]).fails(1, &["no structuredContent"]);
}

#[test]
fn a_long_batch_is_slowed_and_never_refused() {
    let (world, fixture) = World::with_fixture();
    world.config(json!({"mcpServers": {"fx": fixture.entry()}, "limits": {"requestsInFlight": 4}}));
    let call = |id| json!({"id": id, "jsonrpc": "2.0", "method": "tools/call", "params": {"name": "fx.pid"}});
    let batch: String = (0..200).map(|id| format!("{}\n", call(id))).collect();
    assert_eq!(world.swb(&["rpc"]).feed(&batch).ok().matches("\"result\"").count(), 200);
}

#[test]
fn a_coding_agent_is_taught_in_few_words_and_can_ask_about_a_tool() {
    let world = World::new();
    assert!(world.run(&["skill"]).ok().len() < 1200);
    assert_mentions(world.run(&["call", "demo.add", "--help"]).ok(), &["demo.add(a:", "Input"]);
    assert_mentions(world.run(&["call", "--help"]).ok(), &["Usage: swb call", "--once"]);
}
