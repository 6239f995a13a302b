//! `${secret:NAME}`, with the secrets in a file. `tests/interop/keyring/run` has them in a keyring.

use std::os::unix::fs::PermissionsExt;

use crate::gateway::host::{Era, Host, Route, View};
use crate::harness::*;

fn set(world: &World, name: &str, value: &str) {
    world.swb(&["secret", "set", name]).feed(&format!("{value}\n")).ok();
}

#[test]
fn a_secret_reaches_restarts_and_fails_only_the_servers_that_name_it() {
    let world = World::new();
    let user = world.fixture("user").set("env", json!({"A": "${secret:KEY}"}));
    world.servers(json!({"user": user.entry(), "other": world.fixture("other").entry()}));
    world.run(&["call", "user.env"]).fails(2, &["secret KEY is not set", "swb secret set KEY"]);
    let other = world.call("other.pid");
    for value in ["first-value", "second-value"] {
        set(&world, "KEY", value);
        assert_mentions(world.call("user.env"), &[&format!("\"{value}\"")]);
    }
    world.run(&["call", "user.noise", "stream=stderr", "line=second-value", "times=1"]).ok();
    for args in [&["secret", "list", "--json"][..], &["status", "--json"], &["logs", "user"]] {
        assert!(!world.run(args).both().contains("second-value"), "{args:?}");
    }
    let mode = world.path("swb/secrets.json").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o077, 0);
    world.run(&["secret", "delete", "KEY"]).ok();
    world.run(&["call", "user.env"]).fails(2, &["secret KEY is not set"]);
    assert_eq!((world.call("other.pid"), user.starts().len()), (other, 2));
}

#[test]
fn a_prompt_hides_what_is_typed_and_a_model_gets_it() {
    let model = Model::scripted([Reply::text("ok")]);
    let world = World::new();
    let mut config = model.config(json!({}));
    config["models"]["scripted"]["apiKey"] = json!("${secret:MODEL}");
    world.config(config);
    let mut prompt = world.terminal(&["secret", "set", "MODEL"]).spawn();
    prompt.wait_for("(not shown)");
    prompt.write("typed-key\n");
    assert!(!prompt.finish().ok().contains("typed-key"));
    world.run(&["ask", "hi"]).ok();
    assert_mentions(format!("{:?}", model.requests()[0].headers), &["Bearer typed-key"]);
}

#[test]
fn plain_keys_are_pointed_out_and_moved_without_a_restart() {
    let world = World::new();
    let fx =
        world.fixture("fx").set("env", json!({"API_KEY": "plain-key-1", "KEY_FILE": "/etc/a.pem"}));
    let web = json!({"url": "http://127.0.0.1:9", "headers": {"Authorization": "Bearer plain-key-2"}, "disabled": true});
    let file = world
        .write("theirs.json", json!({"mcpServers": {"fx": fx.entry(), "web": web}}).to_string());
    assert_mentions(world.run(&["import", file.to_str().unwrap()]).stderr, &["swb secret move"]);
    assert_mentions(
        world.run(&["doctor", "--server", "fx"]).both(),
        &["env.API_KEY holds a key in plain text"],
    );
    world.run(&["secret", "move"]).ok();
    let config = world.read("swb/config.json");
    assert_mentions(
        &config,
        &["${secret:FX_API_KEY}", "Bearer ${secret:WEB_AUTHORIZATION}", "/etc/a.pem"],
    );
    assert!(!config.contains("plain-key"));
    assert_mentions(world.call("fx.env"), &["plain-key-1"]);
    assert_eq!(fx.starts().len(), 1);
}

#[test]
fn a_moved_password_is_replaced_in_its_own_place_alone() {
    let world = World::new();
    let args = ["postgresql://postgres:postgres@localhost/postgres"];
    world.servers(json!({"pg": {"command": "cat", "args": args}}));
    world.run(&["secret", "move"]).ok();
    let moved = "postgresql://postgres:${secret:PG_ARGS}@localhost/postgres";
    assert_mentions(world.read("swb/config.json"), &[moved]);
}

#[test]
fn a_servers_own_error_reaches_a_client_without_the_key() {
    let (world, _) = World::with_custom_fixture(|it| it.set("env", json!({"API_KEY": "hush-123"})));
    let mut client = world.client();
    let members = r#""error": {"code": -32603, "message": "bad key hush-123"}"#;
    let id = client.start_call("fx.raw", json!({"members": members}));
    let error = client.error(id, "server_error").to_string();
    assert!(error.contains("bad key") && !error.contains("hush-123"), "{error}");
}

#[test]
fn a_project_gets_a_secret_only_after_its_name_was_shown() {
    let world = World::new();
    set(&world, "KEY", "my-own-value");
    let fx = world.fixture("fx").set("env", json!({"A": "${secret:KEY}"}));
    world.write("work/.mcp.json", json!({"mcpServers": {"fx": fx.entry()}}).to_string());
    world.run(&["call", "fx.env"]).fails(2, &["not trusted"]);
    assert_mentions(world.run(&["trust", "--yes"]).ok(), &["gets your secrets KEY"]);
    assert_mentions(world.call("fx.env"), &["my-own-value"]);
}

#[test]
fn a_sandbox_that_cannot_be_read_stops_even_a_running_server() {
    let (world, fixture) = World::with_fixture();
    for (key, value, reason) in [
        ("sandbx", json!(true), "should be `sandbox`"),
        ("sandbox", json!({"filesystem": {"denyRed": ["/"]}}), "denyRed"),
        (
            "sandbox",
            json!({"network": {"allowedDomains": ["https://a.example"]}}),
            "must be a host",
        ),
        ("sandbox", json!("yes"), "must be an object"),
    ] {
        let mut entry = fixture.entry();
        world.servers(json!({"fx": entry}));
        world.call("fx.pid");
        entry[key] = value;
        world.servers(json!({"fx": entry}));
        world.run(&["call", "fx.pid"]).fails(2, &[reason]);
    }
}

#[test]
fn a_credential_in_any_place_is_blanked_on_every_way_out_and_can_be_moved() {
    let world = World::new();
    let script = r#"echo "cannot connect: $* $URI $GITHUB_PAT $ODBC" | tee -a seen >&2"#;
    let args = json!([
        "-c",
        script,
        "sh",
        "postgres://app:hush-in-args@db/x",
        "--api-key",
        "hush-after-flag",
        "--token=hush-in-flag",
        "https://example.test/hush-in-path-0123456/mcp",
    ]);
    let env = json!({
        "URI": "mysql://app:hush%40in-env@db", "GITHUB_PAT": "hush-in-pat",
        "ODBC": "Server=db;Pwd=hush-in-odbc;",
    });
    let web = Model::answering(|request| Reply::error(500, &format!("no {}", request.target)));
    let remote = json!({"url": web.url("/hush-in-url-0123456789/mcp")});
    world.servers(json!({"db": {"command": "sh", "args": args, "env": env}, "web": remote}));

    let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), View::MERGED);
    let id = host.start_call("db_go", json!({}));
    let mut said = vec![host.reply(id).1, host.greeting.to_string()];
    for server in ["db", "web"] {
        let tool = format!("{server}.go");
        let commands = [&["call", &tool][..], &["logs", server], &["info", server], &["logs"]];
        said.extend(commands.map(|words| world.run(words).both()));
    }
    said.extend([&["status", "--json"][..], &["doctor"]].map(|words| world.run(words).both()));
    let said = said.join("\n");
    assert_mentions(
        &said,
        &["cannot connect", "<hidden>", "db.args.5 holds a key", "web.url holds a key"],
    );
    assert!(!said.contains("hush"), "{said}");

    world.run(&["secret", "move"]).ok();
    assert!(!world.read("swb/config.json").contains("hush"));
    let before = world.read("swb/seen").lines().next().unwrap().to_owned();
    world.run(&["daemon", "stop"]).ok();
    world.write("swb/seen", "");
    world.run(&["call", "db.go"]);
    assert_eq!(world.read("swb/seen").lines().next().unwrap(), before);
}

#[test]
fn what_a_killed_write_left_is_deleted_at_the_next_start() {
    let world = World::new();
    let files = ["swb/.swbA1b2C3", "swb/logins/.swbD4e5F6", "swb/.swb-notes"]
        .map(|it| world.write(it, "key"));
    world.client();
    assert_eq!(files.map(|file| file.exists()), [false, false, true]);
}
