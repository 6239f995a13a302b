//! `swb doctor`: each usual fault is named with its fix, and a sound set-up passes.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

/// The checks of a run that must end with this status.
#[track_caller]
fn checks(doctor: Cli, code: i32) -> Vec<Value> {
    let output = doctor.args(["--json"]).run();
    assert_eq!(output.code, Some(code), "{output}");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(report["ok"], code == 0);
    report["checks"].as_array().unwrap().clone()
}

/// Expects a check, known by its name or its layer, to have this verdict and to mention `parts`.
#[track_caller]
fn expect(checks: &[Value], which: &str, verdict: &str, parts: &[&str]) {
    let found = checks.iter().find(|check| check["name"] == which || check["layer"] == which);
    let Some(check) = found else { panic!("no {which} in {checks:#?}") };
    assert_eq!(check["verdict"], verdict, "{check:#}");
    assert_mentions(check, parts);
}

#[track_caller]
fn fails(world: &World, which: &str, parts: &[&str]) {
    expect(&checks(world.swb(&["doctor"]), 1), which, "failed", parts);
}

/// A model API at `/v1` that answers a question with `first`, and a tool's result with `then`.
fn model(first: Reply, then: &'static str) -> Model {
    Model::with_list(move |request| match request.target.as_str() {
        "GET /v1/models" => {
            Reply::http(200, "application/json", r#"{"data":[{"id":"test-model"}]}"#)
        }
        "POST /v1/chat/completions" if request.body.to_string().contains("tool_call_id") => {
            Reply::text(then)
        }
        "POST /v1/chat/completions" => first.clone(),
        _ => Reply::http(404, "text/plain", "404 page not found"),
    })
}

fn adding() -> Reply {
    Reply::calls([("c1", "doctor_add", json!({"a": 317, "b": 425}))])
}

/// Installs the fixture as a program in the home folder.
fn install(world: &World, path: &str) -> String {
    let script = format!("#!/bin/sh\nexec '{}'\n", world.fixture("fx").words().join("' '"));
    let file = world.write(&format!("home/{path}"), script);
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o755)).unwrap();
    file.display().to_string()
}

#[test]
fn a_sound_set_up_passes_and_none_of_its_tools_is_called() {
    let (world, model) = (World::new(), model(adding(), "It is 742."));
    let fixture = world.fixture("fx");
    let off = json!({"command": "absent", "disabled": true});
    world.config(model.config(json!({"fx": fixture.entry(), "off": off})));
    let shown = world.run(&["doctor"]).ok();
    let rows: Vec<_> = shown.lines().map(|line| line.split(':').next().unwrap()).collect();
    let expected = [
        "ok       config",
        "ok       daemon",
        "ok       server fx",
        "skipped  server off",
        "ok       model scripted",
        "ok       tool round scripted",
    ];
    assert_eq!(rows, expected);
    assert_eq!(model.requests().pop().unwrap().tool_names(), ["doctor_add"]);
    assert_eq!(model.tool_results(), [["c1", "742"]]);
    assert!(fixture.events("call").is_empty());

    let layers = |args: &[&str]| strings(&world.run(args).json()["checks"], "layer").join(" ");
    assert_eq!(layers(&["doctor", "--json", "--server", "fx"]), "config daemon server");
    assert_eq!(layers(&["doctor", "--json", "--model", "scripted"]), "config daemon model round");
    assert_eq!(fixture.starts().len(), 1, "a running server is left running");
    world.run(&["doctor", "--server", "fy"]).fails(2, &["fy"]);
}

#[test]
fn a_new_user_with_no_config_and_no_model_has_no_problem() {
    let world = World::new();
    let found = checks(world.swb(&["doctor"]), 0);
    expect(&found, "demo", "ok", &["tools"]);
    expect(&found, "model", "skipped", &["no model is set up"]);
}

#[test]
fn servers_are_started_side_by_side_whatever_the_cache_says() {
    let world = World::new();
    let (gate, broken) = (world.path("gate"), world.path("broken"));
    let slow = world.fixture("slow").flags(["--start-gate", gate.to_str().unwrap()]);
    let cached = world.fixture("cached").flags(["--exit-if", broken.to_str().unwrap()]);
    world.servers(json!({"slow": slow.entry(), "cached": cached.entry()}));
    world.run(&["tools", "cached"]).ok();
    world.run(&["daemon", "stop"]).ok();
    world.write("broken", "");
    let doctor = world.swb(&["doctor"]).spawn();
    world.wait_for_state("cached", "failed");
    world.write("gate", "");
    let output = doctor.finish();
    output.fails(1, &["1 check failed"]);
    assert_mentions(output.stdout, &["ok       server slow", "failed   server cached", "fix: "]);
}

#[test]
fn a_relative_path_is_traced_to_the_file_that_was_meant() {
    let world = World::new();
    let script = world.write("work/server.py", "");
    let entry = |script| json!({"command": *pins::PYTHON, "args": [script]});
    world.servers(json!({"near": entry("./server.py"), "lost": entry("gone.py")}));
    let found = checks(world.swb(&["doctor"]), 1);
    expect(&found, "near", "failed", &["is a relative path", script.to_str().unwrap(), "cwd"]);
    expect(&found, "lost", "failed", &["is a relative path", "Give its full path"]);
}

#[test]
fn a_program_that_only_a_shell_finds_gets_an_entry_that_works_anywhere() {
    let world = World::new();
    install(&world, ".nvm/versions/node/v9.0.0/bin/by-nvm");
    let programs = [
        ("by-nvm", install(&world, ".nvm/versions/node/v22.1.0/bin/by-nvm")),
        ("by-pyenv", install(&world, ".pyenv/shims/by-pyenv")),
        ("by-pipx", install(&world, ".local/bin/by-pipx")),
    ];
    for (name, path) in programs {
        world.servers(json!({"s": {"command": name}}));
        world.run(&["daemon", "stop"]).ok();
        let found = checks(world.swb(&["doctor"]), 1);
        expect(&found, "s", "failed", &["not found on PATH", &path]);
        let fix = found[2]["problems"][0]["hint"].as_str().unwrap().split_once("set ").unwrap().1;
        let entry: Value = format!("{{{}}}", fix.replace(" and ", ",")).parse().unwrap();
        world.servers(json!({"s": entry}));
        world.run(&["reload"]).ok();
        expect(&checks(world.swb(&["doctor"]), 0), "s", "ok", &[]);
    }
}

#[test]
fn a_program_that_works_only_from_this_shell_is_a_warning() {
    let world = World::new();
    let path = install(&world, "bin/mine");
    world.servers(json!({"s": {"command": "mine"}}));
    expect(&checks(world.swb(&["doctor"]), 0), "s", "warning", &["this shell's PATH", &path]);
}

#[test]
fn logs_on_stdout_are_a_problem() {
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(["--chatty"]));
    fails(&world, "fx", &["logs on stdout", "stderr"]);
}

#[test]
fn an_unset_variable_is_named() {
    let (world, _) = World::with_custom_fixture(|it| it.set("env", json!({"KEY": "${FX_KEY}"})));
    fails(&world, "fx", &["FX_KEY", ".env"]);
    checks(world.swb(&["doctor"]).env("FX_KEY", "set"), 0);
}

#[test]
fn an_editors_bridge_that_does_not_forward_a_needed_variable_is_named() {
    let (world, _) = World::with_custom_fixture(|it| {
        it.set("env", json!({"KEY": "${FX_KEY}"})).set("inheritEnv", json!(["FX_MODE"]))
    });
    let doctor =
        || world.swb(&["doctor"]).env("FX_KEY", "k").env("FX_MODE", "m").env("AWS_PROFILE", "p");
    let codex = |server: &str, forwarded: &str| {
        let entry = format!("command = 'swb'\nargs = ['mcp', '--server', '{server}']");
        let text = format!("[mcp_servers.b]\n{entry}\nenv_vars = [{forwarded}]");
        world.write("home/.codex/config.toml", text);
    };
    codex("fx", "");
    expect(&checks(doctor(), 1), "fx", "failed", &["FX_KEY", "env_vars", ".codex/config.toml"]);
    codex("fx", "'FX_KEY'");
    expect(&checks(doctor(), 0), "fx", "warning", &["FX_MODE"]);
    for (server, forwarded) in [("fx", "'FX_KEY', 'FX_MODE'"), ("another", "")] {
        codex(server, forwarded);
        expect(&checks(doctor(), 0), "fx", "ok", &[]);
    }

    let gemini = json!({"mcpServers": {"b": {"command": "swb", "args": ["mcp"]}}});
    world.write("home/.gemini/settings.json", gemini.to_string());
    expect(&checks(doctor(), 1), "fx", "failed", &["$FX_KEY", ".gemini/settings.json"]);
    world.write("swb/.env", "FX_KEY=k\n");
    expect(&checks(doctor(), 0), "fx", "ok", &[]);
}

#[test]
fn a_proxy_in_front_of_localhost_is_a_warning_and_is_not_used() {
    let (world, proxy, model) = (World::new(), Model::scripted([]), model(adding(), "742"));
    world.config(model.config(json!({})));
    let address = proxy.url("").replace("//", "//me:hunter2@");
    let doctor = || world.swb(&["doctor"]).env("HTTP_PROXY", &address);
    let found = checks(doctor(), 0);
    expect(&found, "config", "warning", &["HTTP_PROXY", "export NO_PROXY="]);
    assert!(!json!(found).to_string().contains("hunter2"));
    assert_eq!(proxy.connections(), 0);
    expect(&checks(doctor().env("NO_PROXY", "localhost,127.0.0.1"), 0), "config", "ok", &[]);
}

#[test]
fn a_base_url_with_a_missing_or_doubled_v1_is_corrected() {
    let (world, model) = (World::new(), model(adding(), "742"));
    let at = |path| json!({"baseUrl": model.url(path), "model": "test-model"});
    world.config(json!({"models": {"missing": at(""), "doubled": at("/v1/v1")}}));
    let found = checks(world.swb(&["doctor"]), 1);
    expect(&found, "missing", "failed", &[&format!("Try {}", model.url("/v1"))]);
    expect(&found, "doubled", "failed", &["/v1 twice"]);
    expect(&found, "round", "skipped", &[]);
}

#[test]
fn swapped_ports_are_named_on_both_sides() {
    let (world, model) = (World::new(), model(adding(), "742"));
    let script = repo("examples/learning_server.py");
    let server = world.command(pins::python("fastmcp")).args([script, "0".into()]).spawn();
    server.wait_for("CTRL+C");
    let rest = server.wait_for("Uvicorn running on ");
    let base_url = format!("{}/v1", rest.split(' ').next().unwrap());
    world.config(json!({
        "mcpServers": {"s": {"url": model.url("/mcp")}},
        "models": {"m": {"baseUrl": base_url, "model": "test-model"}},
    }));
    let found = checks(world.swb(&["doctor"]), 1);
    expect(&found, "s", "failed", &["serves a model API"]);
    expect(&found, "m", "failed", &["not a model API", "MCP server"]);
}

#[test]
fn a_rejected_key_is_named_and_not_shown() {
    let world = World::new();
    let strict = Model::answering(|_| Reply::error(401, "Incorrect key sk-mistyped"));
    world.config(json!({
        "mcpServers": {
            "keyed": {"url": strict.url("/mcp"), "headers": {"Authorization": "Bearer sk-mistyped"}},
            "guarded": {"url": strict.url("/mcp")},
        },
        "models": {"m": {"baseUrl": strict.url("/v1"), "apiKey": "sk-mistyped"}},
    }));
    let found = checks(world.swb(&["doctor"]), 1);
    expect(&found, "m", "failed", &["key was refused"]);
    expect(&found, "keyed", "failed", &["401", "headers"]);
    expect(&found, "guarded", "failed", &["swb login guarded"]);
    assert!(!json!(found).to_string().contains("sk-mistyped"));
}

#[test]
fn an_empty_tool_list_is_a_problem_unless_the_server_has_other_uses() {
    let world = World::new();
    let source = "from mcp.server.fastmcp import FastMCP\nFastMCP('bare').run()";
    world.servers(json!({
        "bare": {"command": pins::python("mcp-1.30"), "args": ["-c", source]},
        "filtered": world.fixture("a").set("includeTools", json!(["filtered.add"])).entry(),
        "library": world.fixture("b").flags(["--no-tools"]).entry(),
    }));
    let found = checks(world.swb(&["doctor"]), 1);
    expect(&found, "bare", "failed", &["empty tool list", "registers its tools"]);
    expect(&found, "filtered", "failed", &["empty tool list", "includeTools"]);
    expect(&found, "library", "ok", &["0 tools"]);
}

#[test]
fn an_untrusted_entry_is_reported_and_not_run() {
    let world = World::new();
    let fixture = world.fixture("fx");
    world.write("work/.mcp.json", json!({"mcpServers": {"fx": fixture.entry()}}).to_string());
    fails(&world, "fx", &["not trusted", "swb trust"]);
    assert_eq!(world.run(&["doctor"]).stdout.matches("swb trust").count(), 1);
    assert!(fixture.starts().is_empty());
}

#[test]
fn a_broken_config_is_reported_with_its_place() {
    let world = World::new();
    world.write("swb/config.json", "{\n  \"mcpServers\": {]\n}");
    let checks = checks(world.swb(&["doctor"]), 1);
    expect(&checks, "config", "failed", &["config.json:2:"]);
    expect(&checks, "server", "skipped", &["none could be read"]);
}

#[test]
fn a_model_that_cannot_use_tools_fails_the_round() {
    for (first, then, cause) in [
        (Reply::text("742"), "", "did not call the tool"),
        (Reply::calls([("c1", "doctor_add", json!({"x": 1}))]), "742", "tool call failed"),
        (adding(), "I have no result.", "did not arrive at 742"),
        (Reply::error(400, "tools param requires --jinja flag"), "", "with --jinja"),
    ] {
        let (world, model) = (World::new(), model(first, then));
        world.config(model.config(json!({})));
        fails(&world, "round", &[cause]);
    }
}

#[test]
fn a_daemon_that_cannot_start_is_explained() {
    let world = World::new();
    let obstacle = world.write("swb/logs", "");
    let found = checks(world.swb(&["doctor"]), 1);
    expect(&found, "daemon", "failed", &[&format!("{} is a file", obstacle.display()), "Move it"]);
    for layer in ["config", "server", "model", "round"] {
        expect(&found, layer, "skipped", &[]);
    }
}
