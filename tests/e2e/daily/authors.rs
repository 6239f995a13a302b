use rustix::process::Signal;

use crate::harness::*;

#[test]
fn once_runs_a_server_here_and_leaves_nothing() {
    let world = World::new();
    let fixture = world.fixture("fx");
    let line = fixture.words().iter().map(|word| format!("'{word}'")).collect::<Vec<_>>().join(" ");
    let once =
        |args: &[&str]| world.swb(&[args, &["--once", &line]].concat()).env("MINE", "1").run();
    assert_eq!(once(&["call", "add", "a=1", "b=2"]).ok(), "3");
    assert_eq!(once(&["call", "cwd"]).ok(), world.path("work").to_str().unwrap());
    assert_mentions(once(&["tools"]).ok(), &["once.add("]);
    assert_mentions(once(&["info"]).ok(), &["revision"]);
    assert_eq!(fixture.starts().len(), 4);
    wait_until("its processes end", || world.status()["servers"].as_array().unwrap().len() == 1);
    assert!(!world.path("swb/config.json").exists());
}

#[test]
fn a_trace_shows_the_wire_without_secrets_or_other_clients_calls() {
    let (world, fixture) =
        World::with_custom_fixture(|it| it.set("env", json!({"API_KEY": "hunter\"2222"})));
    let traced = world.run(&["call", "fx.echo", "value=hunter\"2222", "--trace"]);
    assert_eq!(traced.ok(), "hunter\"2222");
    assert_mentions(&traced.stderr, &["-> {", "<- {", "tools/list", "tools/call", "<hidden>"]);
    assert!(!traced.stderr.contains("hunter"), "{traced}");

    let held = world.swb(&["call", "fx.hang", "--trace"]).spawn();
    fixture.wait_for_calls("hang", 1);
    world.run(&["call", "fx.echo", "value=private"]).ok();
    held.signal(Signal::INT);
    assert!(!held.finish().stderr.contains("private"));
}

#[test]
fn a_save_restarts_a_watching_server_once_its_calls_are_done() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("watch", json!(["src/**/*.py"])));
    world.write("swb/src/deep/a.py", "1");
    let first = world.call("fx.pid");
    world.write("swb/src/notes.txt", "not watched");
    assert_eq!(world.call("fx.pid"), first);

    let gate = format!("path={}", world.path("open").display());
    let held = world.swb(&["call", "fx.gate", &gate]).spawn();
    fixture.wait_for_calls("gate", 1);
    world.write("swb/src/deep/a.py", "22");
    world.wait_for_state("fx", "draining");
    world.write("open", "");
    held.finish().ok();
    wait_until("it is started again", || fixture.starts().len() == 2);
}

#[test]
fn a_reply_that_breaks_the_rules_is_named_and_passes_whole() {
    let (world, _fixture) = World::with_fixture();
    let result = r#"{"content":[{"type":"text","text":7}]}"#;
    let output = world.run(&["call", "fx.raw", &format!(r#"members="result":{result}"#), "--json"]);
    assert_eq!(output.ok(), result);
    assert_mentions(&output.stderr, &["content[0].text is not a string"]);
    let stray = r#"{"jsonrpc":"2.0","id":"lost","result":{}}"#;
    world.run(&["call", "fx.noise", "stream=stdout", &format!("line={stray}"), "times=1"]).ok();
    wait_until("it is logged", || world.run(&["logs", "fx"]).ok().contains("unknown id: \"lost\""));

    let schema = json!({"type": "object", "required": ["n"]});
    let tools = json!([{"name": "t", "inputSchema": {"type": "object"}, "outputSchema": schema}]);
    let file = world.write("tools.json", tools.to_string());
    let server =
        world.fixture("s").script("rich_server.py").flags(["--tools", file.to_str().unwrap()]);
    world.servers(json!({"s": server.entry()}));
    assert_mentions(world.run(&["call", "s.t"]).stderr, &["does not fit its outputSchema"]);
}
