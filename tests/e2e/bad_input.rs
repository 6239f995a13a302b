//! Each usual mistake gets one message with its cause and a next step, and the daemon lives on.

use crate::harness::*;

/// Expects the command to fail in this way without harming the daemon. Returns its stderr.
#[track_caller]
fn refused(world: &World, args: &[&str], code: i32, parts: &[&str]) -> String {
    let daemon = world.daemon_pid();
    let output = world.run(args);
    output.fails(code, parts);
    assert_eq!(output.stdout, "");
    assert!(output.stderr.lines().count() >= 2, "no next step: {output}");
    assert_eq!(world.daemon_pid(), daemon);
    output.stderr
}

#[test]
fn a_missing_command_is_reported_with_the_path_searched() {
    let world = World::new();
    world.servers(json!({"lost": {"command": "no-such-program"}}));
    refused(&world, &["call", "lost.add"], 3, &["lost", "no-such-program", "/bin:/usr/bin:/bin"]);
}

#[test]
fn a_server_that_exits_at_start_is_reported_with_its_last_words() {
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(["--exit-if", "/"]));
    refused(&world, &["call", "fx.pid"], 3, &["cannot open the widget database", "swb logs fx"]);
}

#[test]
fn log_lines_on_a_servers_stdout_are_skipped_and_logged() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.flags(["--chatty"]));
    for line in ["line=[1, 2]", r#"line={"level": "info"}"#, "line={broken"] {
        assert_eq!(world.run(&["call", "fx.noise", "stream=stdout", line, "times=2"]).ok(), "done");
    }
    wait_until("the log", || world.run(&["logs", "fx"]).ok().contains("INFO about to reply"));
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn a_mistyped_name_gets_a_suggestion_that_is_not_run() {
    let (world, fixture) = World::with_fixture();
    refused(&world, &["call", "fx.countr"], 2, &["countr", "counter"]);
    refused(&world, &["call", "fxx.counter"], 2, &["fxx"]);
    assert!(fixture.events("call").is_empty());
}

#[test]
fn wrong_arguments_get_the_signature_and_are_not_sent() {
    let (world, fixture) = World::with_fixture();
    for arguments in [&["a=1"][..], &["a=1", "b=two"], &["--args", r#"{"a": 1, "b": "2"}"#]] {
        let args = [&["call", "fx.add"], arguments].concat();
        refused(&world, &args, 2, &["add(a: integer, b: integer)"]);
    }
    assert_eq!(fixture.calls("add"), 0);
}

#[test]
fn with_no_model_ask_says_in_three_lines_how_to_get_one() {
    let message = refused(&World::new(), &["ask", "hello"], 2, &["model", "OPENAI_API_KEY"]);
    assert_eq!(message.lines().count(), 3, "{message}");
}

#[test]
fn a_rejected_key_is_named_but_never_shown() {
    let model = Model::answering(|_| Reply::error(401, "Incorrect key: sk-very-secret-123"));
    let world = World::new();
    let mut config = model.config(json!({}));
    config["models"]["scripted"]["apiKey"] = json!("sk-very-secret-123");
    world.config(config);
    let message = refused(&world, &["ask", "hello"], 1, &["401", "apiKey"]);
    assert!(!(message + &world.run(&["logs"]).ok()).contains("very-secret"));
    assert_eq!(model.requests().len(), 1);
}

#[test]
fn a_base_url_that_is_not_a_model_api_is_named() {
    for status in [200, 404] {
        let site = Model::answering(move |_| Reply::http(status, "text/html", "<html>Hi</html>"));
        let world = World::new();
        world.config(site.config(json!({})));
        refused(&world, &["ask", "hello"], 2, &[&site.url("/v1"), "baseUrl"]);
    }
}

#[test]
fn an_mcp_url_that_is_a_model_port_is_recognised() {
    let model = Model::with_list(|request| match request.target.as_str() {
        "GET /v1/models" => Reply::http(200, "application/json", r#"{"object":"list","data":[]}"#),
        _ => Reply::http(404, "text/plain", "404 page not found"),
    });
    let world = World::new();
    world.servers(json!({"swapped": {"url": model.url("/mcp")}}));
    refused(&world, &["call", "swapped.add"], 3, &["swapped", "model"]);
}

#[test]
fn an_empty_tool_list_is_explained() {
    let model = Model::answering(|_| Reply::text("Hi."));
    let world = World::new();
    world.config(model.config(json!({"fx": world.fixture("fx").flags(["--no-tools"]).entry()})));
    assert_mentions(world.run(&["tools", "fx"]).stderr.to_lowercase(), &["no tools"]);
    refused(&world, &["call", "fx.add"], 2, &["no tools"]);
    assert_eq!(world.run(&["ask", "hello"]).ok(), "Hi.");
    assert_eq!(model.requests()[0].body.get("tools"), None, "providers reject an empty list");
}

#[test]
fn a_config_broken_from_the_start_is_reported_with_its_line() {
    let world = World::new();
    world.write("swb/config.json", "{\n  \"mcpServers\": {\n    \"fx\": oops!\n");
    refused(&world, &["call", "fx.pid"], 2, &["config.json:3:"]);
    world.servers(json!({"fx": world.fixture("fx").entry()}));
    wait_until("the repair", || world.run(&["call", "fx.pid"]).code == Some(0));
}

#[test]
fn a_bad_entry_costs_only_itself() {
    let world = World::new();
    let good = world.fixture("fx").set("calTimeout", "5s").entry();
    world.servers(json!({"typo": {"comand": "server"}, "fx": good}));
    refused(&world, &["call", "typo.add"], 2, &["typo", "command"]);
    assert_eq!(world.call("fx.tag"), "fx");
    assert_mentions(world.wait_for_problem("calTimeout"), &["callTimeout"]);
}

#[test]
fn a_tool_named_without_its_dot_gets_the_right_name() {
    let world = World::new();
    world.run(&["tools", "demo"]).ok();
    for name in [&["add"][..], &["demo_add"], &["demo", "add"]] {
        let output = world.swb(&["call"]).args(name).args(["a=1", "b=2"]).run();
        output.fails(2, &["Did you mean demo.add?"]);
    }
}

#[test]
fn add_points_out_what_was_probably_not_meant() {
    let world = World::new();
    world.run(&["add", "x", "127.0.0.1:40311/mcp"]).fails(2, &["http://127.0.0.1:40311/mcp"]);
    for (args, warning) in [
        (&["first", "sh"][..], None),
        (&["its-flag", "--", "sh", "x.sh", "--env", "A=b"], None),
        (&["missing", "--", "no-such-program"], Some("not found")),
    ] {
        let output = world.swb(&["add"]).args(args).run();
        output.fails(0, warning.as_slice());
        assert_eq!(output.stderr.matches("warning:").count(), warning.iter().count(), "{output}");
    }
}
