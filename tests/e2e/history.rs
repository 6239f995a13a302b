//! `swb history` and `swb logs -f`: what has happened, and what is happening.

use crate::harness::process::Signal;
use crate::harness::*;

/// The calls that match, each as `client server.tool outcome`.
fn calls(world: &World, filters: &[&str]) -> Vec<String> {
    let history = world.swb(&["history", "--json"]).args(filters).run().json();
    let row = |call: &Value| {
        let [client, server, tool, outcome] =
            ["client", "server", "tool", "outcome"].map(|key| call[key].as_str().unwrap());
        format!("{client} {server}.{tool} {outcome}")
    };
    history["calls"].as_array().unwrap().iter().map(row).collect()
}

fn configure(world: &World, fixture: &Fixture, history: Value) {
    world.config(json!({"mcpServers": {"fx": fixture.entry()}, "history": history}));
    world.run(&["reload"]).ok();
}

/// Stops the daemon, and makes its first `count` calls two days older.
fn age(world: &World, count: u32) {
    world.run(&["daemon", "stop"]).ok();
    let database = rusqlite::Connection::open(world.path("swb/swb.db")).unwrap();
    let update = "UPDATE calls SET started = started - 2 * 86400000 WHERE id <= ?";
    assert_eq!(database.execute(update, [count]), Ok(count as usize));
}

#[test]
fn every_outcome_is_recorded_and_can_be_filtered() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("excludeTools", json!(["pid"])));
    let mut client = world.connect(Framing::Lines);
    client.request("initialize", json!({"clientInfo": {"name": "vim"}}));
    client.call("fx.sleep", json!({"seconds": 0.05}));
    let id = client.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    client.cancel(id);
    client.error(id, "cancelled");
    for tool in ["fx.fail", "fx.refuse", "fx.pid", "fx.add", "fx.crash"] {
        assert_ne!(world.run(&["call", tool]).code, Some(0));
    }
    let all = [
        "vim fx.sleep ok",
        "vim fx.hang cancelled",
        "swb fx.fail tool_error",
        "swb fx.refuse server_error",
        "swb fx.pid not_permitted",
        "swb fx.add invalid_arguments",
        "swb fx.crash outcome_unknown",
    ];
    for (filters, expected) in [
        (&[][..], &all[..]),
        (&["fx"], &all),
        (&["f?"], &all),
        (&["other"], &[]),
        (&["fx.f*"], &all[2..3]),
        (&["hang"], &all[1..2]),
        (&["--client", "v*"], &all[..2]),
        (&["--failed"], &all[1..]),
        (&["--failed", "--client", "vim"], &all[1..2]),
        (&["--outcome", "not_permitted"], &all[4..5]),
        (&["-n", "2"], &all[5..]),
    ] {
        assert_eq!(calls(&world, filters), expected, "{filters:?}");
    }
    let slept = world.run(&["history", "sleep", "--json"]).json();
    assert!(slept["calls"][0]["durationMs"].as_f64().unwrap() >= 50.0, "{slept}");
    assert_mentions(world.run(&["history"]).ok(), &["OUTCOME", "vim", "fx.fail", "tool_error"]);
    world.run(&["history", "--outcome", "canceled"]).fails(2, &["no outcome", "cancelled"]);
    world.run(&["history", "--since", "soon"]).fails(2, &["--since"]);
}

#[test]
fn a_models_calls_are_recorded_even_if_they_are_not_approved() {
    let model = Model::scripted([
        Reply::calls([("c1", "fx_tag", json!({}))]),
        Reply::calls([("c2", "fx_counter", json!({}))]),
        Reply::text("Done."),
    ]);
    let world = World::new();
    world.config(model.config(json!({"fx": world.fixture("fx").entry()})));
    world.run(&["ask", "count", "--server", "fx"]).ok();
    assert_eq!(calls(&world, &[]), ["swb fx.tag ok", "swb fx.counter not_permitted"]);
}

#[test]
fn it_survives_restarts_within_its_count() {
    let (world, fixture) = World::with_fixture();
    configure(&world, &fixture, json!({"maxCalls": 2}));
    for tool in ["fx.pid", "fx.tag", "fx.cwd"] {
        world.call(tool);
        world.run(&["daemon", "stop"]).ok();
    }
    assert_eq!(calls(&world, &[]), ["swb fx.tag ok", "swb fx.cwd ok"]);
    configure(&world, &fixture, json!({"maxCalls": 0}));
    world.call("fx.pid");
    assert!(calls(&world, &[]).is_empty());
}

#[test]
fn old_calls_are_left_out_by_since_and_dropped_by_max_age() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.pid");
    world.call("fx.tag");
    age(&world, 1);
    assert_eq!(calls(&world, &["--since", "3d"]).len(), 2);
    assert_eq!(calls(&world, &["--since", "1d"]), ["swb fx.tag ok"]);
    configure(&world, &fixture, json!({"maxAge": "1d"}));
    assert_eq!(calls(&world, &[]), ["swb fx.tag ok"]);
}

#[test]
fn arguments_are_recorded_only_on_request() {
    let (world, fixture) = World::with_fixture();
    world.run(&["call", "fx.echo", "value=private"]).ok();
    configure(&world, &fixture, json!({"arguments": true}));
    world.run(&["call", "fx.echo", "value=公开"]).ok();
    let history = world.run(&["history", "--json"]).json();
    assert_eq!(strings(&history["calls"], "arguments"), [r#"{"value":"公开"}"#]);
    assert_mentions(world.run(&["history"]).ok(), &["ARGUMENTS", "公开"]);
}

fn say(client: &mut Client, line: &str) {
    client.call("fx.noise", json!({"stream": "stderr", "line": line, "times": 1}));
}

#[test]
fn a_log_is_followed_until_the_daemon_stops_and_starts_none() {
    let (world, _) = World::with_fixture();
    world.run(&["logs", "-f"]).fails(3, &["not running"]);
    let mut client = world.client();
    say(&mut client, "before");
    let server = world.swb(&["logs", "-f", "fx"]).spawn();
    let daemon = world.swb(&["logs", "-f", "--json"]).spawn();
    server.wait_for("before");
    daemon.wait_for("is listening");
    say(&mut client, "after\u{1b}[2J");
    server.wait_for("after");
    world.run(&["logs", "-f", "fy"]).fails(2, &["fy"]);

    world.run(&["daemon", "stop"]).ok();
    let shown = server.finish().ok();
    assert_eq!(["before", "after", "\u{1b}"].map(|text| shown.matches(text).count()), [1, 1, 0]);
    for line in daemon.finish().ok().lines() {
        assert!(line.parse::<Value>().unwrap()["line"].is_string(), "{line}");
    }
    assert!(!world.socket().exists());
}

#[test]
fn following_ends_with_ctrl_c_or_with_its_reader() {
    let world = World::new();
    world.run(&["daemon", "start"]).ok();
    let follower = world.swb(&["logs", "-f"]).spawn();
    follower.wait_for("is listening");
    follower.signal(Signal::INT);
    let output = follower.finish();
    assert_eq!((output.code, output.stderr.as_str()), (Some(130), ""));

    let pipeline = ["-c", r#""$0" logs -f | head -n 1"#, env!("CARGO_BIN_EXE_swb")];
    assert_mentions(world.command("/bin/sh").args(pipeline).run().ok(), &["is listening"]);
}
