//! What a server inherits from its caller, and which requests go through a proxy.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

#[test]
fn a_server_gets_the_base_variables_and_its_own_but_no_other_secret() {
    let (world, _) = World::with_custom_fixture(|fixture| {
        fixture.set("env", json!({"OWN": "entry"})).set("envFile", "fx.env")
    });
    world.write("swb/fx.env", "OWN=file\nFROM_FILE=yes\n");
    world.write("swb/.env", "OTHER_TOKEN=secret\n");
    let call = world.swb(&["call", "fx.env"]).env("OPENAI_API_KEY", "secret");
    let seen = call.env("NO_PROXY", "example.test").run().json();
    assert_eq!(
        [&seen["OWN"], &seen["FROM_FILE"], &seen["NO_PROXY"]],
        ["entry", "yes", "example.test"]
    );
    assert_eq!([&seen["HOME"], &seen["LANG"]], [&json!(world.path("home")), &json!("C.UTF-8")]);
    assert!(!seen.to_string().contains("secret"), "{seen}");
}

#[test]
fn agents_toolchains_and_mirrors_pass_unless_they_hold_a_secret() {
    let (world, _) = World::with_fixture();
    let passed = ["SSH_AUTH_SOCK", "AWS_PROFILE", "JAVA_HOME", "MISE_DATA_DIR", "UV_INDEX_URL"];
    let call = passed.iter().fold(world.swb(&["call", "fx.env"]), |cli, name| cli.env(name, "x"));
    let call = call.env("PIP_INDEX_URL", "https://me:secret@mirror.invalid");
    let seen = call.env("MISE_GITHUB_TOKEN", "secret").run().json();
    assert!(passed.iter().all(|name| seen[name] == "x"), "{seen}");
    assert!(!seen.to_string().contains("secret"), "{seen}");
}

#[test]
fn every_variable_that_reaches_a_server_separates_callers_unless_it_is_incidental() {
    let of_hosts = ["CLAUDE_CODE_SESSION_ID", "CLAUDE_CODE_MESSAGING_TOKEN", "OPENCODE_PID"];
    let of_shells = ["JAVA_HOME", "PWD", "SSH_AUTH_SOCK", "GIT_ASKPASS", "LC_ALL", "DISPLAY"];
    for (inherit, splitting, others) in [
        (json!(false), ["AWS_PROFILE", "XDG_DATA_HOME"], "APP_TOKEN"),
        (json!(["APP_*", "JAVA_*"]), ["DOCKER_HOST", "APP_MODE"], "OTHER_TOKEN"),
        (json!(true), ["ANTHROPIC_API_KEY", "MEMORY_FILE_PATH"], "TMUX_PANE"),
    ] {
        let (world, _) = World::with_custom_fixture(|it| it.set("inheritEnv", inherit.clone()));
        let pid = |name, value| world.swb(&["call", "fx.pid"]).env(name, value).run().ok();
        let plain = world.call("fx.pid");
        for name in of_hosts.into_iter().chain(of_shells).chain([others]) {
            assert_eq!(pid(name, "/one"), plain, "{name} with {inherit}");
        }
        for name in splitting {
            let one = pid(name, "one");
            assert!(one != plain && one != pid(name, "two"), "{name} with {inherit}");
            assert_eq!([pid(name, "one"), pid(name, "")], [one, plain.clone()]);
            assert_eq!(world.swb(&["call", "fx.env"]).env(name, "one").run().json()[name], "one");
        }
    }
}

#[test]
fn inherit_env_is_shown_for_trust_and_a_change_to_it_restarts_the_server() {
    let (world, fixture) = World::with_fixture();
    let mode = || world.swb(&["call", "fx.env"]).env("MODE", "x").run().json()["MODE"].clone();
    assert_eq!(mode(), Value::Null);
    let entry = world.fixture("fx").set("inheritEnv", true).entry();
    world.servers(json!({"fx": entry}));
    assert_eq!(mode(), "x");
    assert!(!process::is_alive(fixture.starts()[0]));

    world.write("work/.mcp.json", json!({"mcpServers": {"own": entry}}).to_string());
    assert_mentions(world.run(&["trust", "--yes"]).ok(), &["inheritEnv"]);
    world.servers(json!({"bad": {"command": "sh", "inheritEnv": {}}}));
    world.run(&["call", "bad.tag"]).fails(2, &["`inheritEnv` must be true, or a list"]);
}

#[test]
fn inherited_secrets_stay_out_of_logs_whoever_starts_the_server() {
    let world = World::new();
    let args = ["-c", r#"echo "rejected $APP_TOKEN $OPENAI_API_KEY $STORE" >&2; exit 1"#];
    world.servers(json!({"leaky": {"command": "sh", "args": args, "inheritEnv": true}}));
    for key in ["very-secret-1", "very-secret-2"] {
        let call = world.swb(&["call", "leaky.add"]).env("OPENAI_API_KEY", key);
        let call = call.env("APP_TOKEN", "very-secret-3").env("STORE", "db://me:very-secret-4@db");
        let printed = call.run().both() + &world.run(&["logs", "leaky"]).both();
        assert!(printed.contains("rejected") && !printed.contains("very-secret"), "{printed}");
    }
}

#[test]
fn a_token_that_the_host_withholds_fails_by_name_and_one_that_is_unset_is_empty() {
    let (world, _) = World::with_custom_fixture(|it| it.flags(["--tag", "<${APP_TOKEN:-}>"]));
    let tag_under = |host: &str| {
        let mut bridge = world.swb(&["mcp", "--server", "fx"]).piped().spawn();
        let client = json!({"name": host, "version": "1"});
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        for (id, method, params) in
            [(1, "initialize", hello), (2, "tools/call", json!({"name": "tag"}))]
        {
            let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
            bridge.write(&format!("{request}\n"));
        }
        wait_for("the whole reply", || {
            Some(bridge.wait_for(r#""id":2"#)).filter(|it| it.contains('\n'))
        })
    };
    assert_mentions(tag_under("another-host"), &["<>"]);
    assert_mentions(tag_under("codex-mcp-client"), &["APP_TOKEN", "codex withholds", "env_vars"]);
    assert_mentions(tag_under("gemini-cli-mcp-client"), &["gemini withholds", "$APP_TOKEN"]);
    let forwarding = "[mcp_servers.fx]\ncommand = 'swb'\nargs = ['mcp']\nenv_vars = ['APP_TOKEN']";
    world.write("home/.codex/config.toml", forwarding);
    assert_mentions(tag_under("codex-mcp-client"), &["<>"]);
}

#[test]
fn variables_come_from_the_caller_then_dot_env_then_the_default() {
    let tag = "${A} ${env:B} ${C:-default}";
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(["--tag", tag]));
    world.write("swb/.env", "A=file\nB=file\n");
    world.swb(&["daemon", "start"]).env("C", "daemon").run().ok();
    assert_eq!(world.swb(&["call", "fx.tag"]).env("A", "caller").run().ok(), "caller file default");
}

#[test]
fn a_missing_variable_fails_its_entry_by_name_and_is_never_sent() {
    let world = World::new();
    let remote = world.fixture("remote");
    let (_server, url) = remote.serve("json");
    let entry = json!({"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}});
    world.servers(json!({"remote": entry, "fx": world.fixture("fx").entry()}));
    world.run(&["call", "remote.headers"]).fails(2, &["remote", "TOKEN"]);
    assert_eq!(world.call("fx.tag"), "fx");
    assert_eq!(remote.calls("headers"), 0);
    let seen = world.swb(&["call", "remote.headers"]).env("TOKEN", "abc").run().json();
    assert_eq!(seen["authorization"], "Bearer abc");
}

#[test]
fn a_command_is_found_on_the_callers_path_not_the_daemons() {
    let world = World::new();
    let script = format!("#!/bin/sh\nexec '{}'", world.fixture("fx").words().join("' '"));
    let program = world.write("nvm/bin/fx-server", script);
    std::fs::set_permissions(program, PermissionsExt::from_mode(0o755)).unwrap();
    world.servers(json!({"fx": {"command": "fx-server"}}));
    world.run(&["call", "fx.tag"]).fails(3, &["fx-server"]);
    assert_eq!(world.swb(&["call", "fx.tag"]).env("PATH", world.path("nvm/bin")).run().ok(), "fx");
}

#[test]
fn cwd_is_relative_to_the_config() {
    let (world, _) = World::with_custom_fixture(|fixture| fixture.set("cwd", "data"));
    world.write("swb/data/keep", "");
    assert_eq!(world.path("swb/data"), world.call("fx.cwd"));
}

#[test]
fn a_secret_that_a_server_prints_stays_out_of_logs_errors_and_status() {
    let world = World::new();
    let args = ["-c", r#"echo "rejected $TOKEN" >&2; exit 1"#];
    world.servers(json!({"leaky": {"command": "sh", "args": args, "env": {"TOKEN": "${TOKEN}"}}}));
    world.write("swb/.env", "TOKEN=tok-very-secret-123");
    let outputs =
        [&["call", "leaky.add"][..], &["logs", "leaky"], &["logs"], &["status", "--json"]];
    let printed = outputs.map(|args| world.run(args).both()).concat();
    assert!(printed.contains("rejected") && !printed.contains("very-secret"), "{printed}");
}

#[test]
fn loopback_is_never_proxied_and_other_hosts_are() {
    let proxy = Model::answering(|_| Reply::text("From the proxy."));
    let model = Model::answering(|_| Reply::text("Direct."));
    let world = World::new();
    let (_server, url) = world.fixture("fx").serve("json");
    let by_name = url.replace("127.0.0.1", "localhost");
    let mut config = model.config(json!({"ip": {"url": url}, "name": {"url": by_name}}));
    // The reserved name never resolves, so only the proxy can answer for it.
    config["models"]["far"] = json!({"baseUrl": "http://model.invalid/v1", "model": "m"});
    world.config(config);
    let run = |args: &[&str]| {
        let names = ["HTTP_PROXY", "http_proxy", "ALL_PROXY"];
        names.iter().fold(world.swb(args), |cli, name| cli.env(name, proxy.url(""))).run().ok()
    };

    assert_eq!([run(&["call", "ip.tag"]), run(&["call", "name.tag"])], ["fx", "fx"]);
    assert_eq!(run(&["ask", "hello"]), "Direct.");
    assert_eq!(proxy.connections(), 0);
    assert_eq!(run(&["ask", "hello", "--model", "far"]), "From the proxy.");
}
