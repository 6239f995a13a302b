//! Crashes, hangs and sloppy replies cost only the calls that they touch, and status says so.

use crate::harness::process::Signal;
use crate::harness::*;

#[test]
fn a_crashed_server_comes_back_and_its_callers_learn_of_the_reset() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    assert_eq!(client.call("fx.counter", json!({})), "1");
    let bystander = client.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    let crash = client.start_call("fx.crash", json!({}));
    for id in [crash, bystander] {
        client.error(id, "outcome_unknown");
    }

    assert_eq!(client.call("fx.counter", json!({})), "1");
    assert_eq!(client.progress("reset").len(), 1);
    assert_eq!(client.call("fx.counter", json!({})), "2");
    assert!(client.progress("reset").is_empty());
    assert_eq!([fixture.calls("crash"), fixture.calls("hang")], [1, 1], "a call was replayed");
    let row = world.server("fx");
    assert_eq!(row["restarts"], 1);
    assert_mentions(&row["lastError"], &["7"]);
}

#[test]
fn a_killed_server_comes_back_unasked_and_the_next_command_is_told() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.counter");
    process::signal(fixture.starts()[0], Signal::KILL);
    wait_until("a second start", || fixture.starts().len() == 2);
    let output = world.run(&["call", "fx.counter"]);
    assert_eq!(output.ok(), "1");
    assert_mentions(&output.stderr, &["fx", "restarted"]);
}

#[test]
fn a_server_that_cannot_come_back_is_shown_as_such_until_it_can() {
    let world = World::new();
    let fixture = world.fixture("fx").flags(["--exit-if", world.path("broken").to_str().unwrap()]);
    world.servers(json!({"fx": fixture.entry()}));
    world.call("fx.pid");
    world.write("broken", "");
    world.run(&["call", "fx.crash"]).fails(4, &[]);
    wait_until("the cause", || world.server("fx")["lastError"].to_string().contains("widget"));
    world.run(&["call", "fx.pid"]).fails(3, &["widget"]);
    assert!(fixture.starts().len() < 20, "it must back off");

    std::fs::remove_file(world.path("broken")).unwrap();
    wait_until("the recovery", || world.run(&["call", "fx.pid"]).code == Some(0));
}

#[test]
fn a_frozen_server_delays_only_its_own_callers() {
    let (world, frozen) = World::with_fixture();
    world.servers(json!({"fx": frozen.entry(), "other": world.fixture("other").entry()}));
    let mut client = world.client();
    client.call("fx.pid", json!({}));
    process::signal(frozen.starts()[0], Signal::STOP);
    // Larger than a pipe, so the write to the server blocks.
    let stuck = client.start_call("fx.echo", json!({"value": "x".repeat(1 << 20)}));
    assert_eq!(client.call("other.tag", json!({})), "other");
    assert_mentions(client.request("tools/list", json!({})), &["other"]);
    process::signal(frozen.starts()[0], Signal::CONT);
    assert_eq!(client.text(stuck).len(), 1 << 20);
}

#[test]
fn silence_times_a_call_out_and_progress_extends_it() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("callTimeout", "2s"));
    let mut client = world.client();
    let busy = client.start_call("fx.progress", json!({"steps": 60, "interval": 0.05}));
    world.run(&["call", "fx.hang"]).fails(4, &["callTimeout"]);
    fixture.wait_for_event("cancelled");
    assert_eq!(client.text(busy), "done");
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn a_vanished_client_cancels_upstream() {
    let (world, fixture) = World::with_fixture();
    let call = world.swb(&["call", "fx.hang"]).spawn();
    fixture.wait_for_calls("hang", 1);
    call.signal(Signal::KILL);
    fixture.wait_for_event("cancelled");
    wait_until("no call in flight", || world.server("fx")["inFlight"] == 0);
}

#[test]
fn cancelling_one_caller_does_not_cancel_a_shared_start() {
    let world = World::new();
    let fixture = world.fixture("fx").flags(["--start-gate", world.path("open").to_str().unwrap()]);
    world.servers(json!({"fx": fixture.entry()}));
    let mut client = world.client();
    let [first, second] = [(); 2].map(|()| client.start_call("fx.counter", json!({})));
    world.wait_for_state("fx", "starting");
    client.cancel(first);
    client.error(first, "cancelled");
    world.write("open", "");
    assert_eq!(client.text(second), "1");
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn status_tells_the_truth() {
    let (world, fixture) = World::with_fixture();
    let (mut first, mut second) = (world.client(), world.client());
    first.call("fx.pid", json!({}));
    second.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);

    let row = &world.run(&["status", "--json"]).json()["servers"][0];
    assert_eq!([&row["state"], &row["transport"], &row["scope"]], ["ready", "stdio", "user"]);
    assert_eq!([&row["pid"], &row["clients"], &row["inFlight"]], [fixture.starts()[0], 2, 1]);
    assert!(row["uptimeSeconds"].is_u64() && row["memoryBytes"].as_u64() > Some(1 << 20), "{row}");
    drop(first);
    wait_until("one client", || world.server("fx")["clients"] == 1);
}

#[test]
fn an_idle_time_out_stops_only_a_server_that_has_one_and_never_during_a_call() {
    let world = World::new();
    let idle = world.fixture("idle").set("idleTimeout", "200ms");
    world.servers(json!({"idle": idle.entry(), "kept": world.fixture("kept").entry()}));
    assert_eq!(world.call("kept.counter"), "1");
    world.run(&["call", "idle.sleep", "seconds=0.6"]).ok();
    world.wait_for_state("idle", "stopped");
    idle.wait_for_event("exit");
    assert_eq!([world.call("idle.counter"), world.call("kept.counter")], ["1", "2"]);
}

#[test]
fn restart_gives_a_fresh_process() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.counter");
    world.run(&["restart", "fx"]).ok();
    assert_eq!(world.call("fx.counter"), "1");
    assert!(!process::is_alive(fixture.starts()[0]));
}

#[test]
fn a_cached_catalog_is_listed_without_starting_the_server() {
    let (world, fixture) = World::with_fixture();
    let list = || world.run(&["tools", "fx", "--json"]).json()["tools"].take();
    let live = list();
    world.run(&["daemon", "stop"]).ok();
    assert_eq!(list(), live);
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn the_catalog_follows_list_changed_events_in_both_eras() {
    for era in ["legacy", "modern"] {
        let (world, fixture) = World::with_custom_fixture(|fixture| fixture.flags(["--era", era]));
        world.run(&["tools", "fx"]).ok();
        if era == "modern" {
            fixture.wait_for_event("listen");
        }
        world.run(&["call", "fx.grow", "name=sprout"]).ok();
        wait_until("the new tool", || world.run(&["tools", "fx"]).ok().contains("sprout"));
        world.call("fx.sprout");
    }
}

#[test]
fn a_flood_on_stderr_never_blocks_a_server_and_its_log_is_bounded() {
    let (world, _) = World::with_fixture();
    let flood = json!({"stream": "stderr", "line": "e".repeat(999), "times": 40_000});
    assert_eq!(world.client().call("fx.noise", flood), "done");
    world.run(&["daemon", "stop"]).ok();
    let logs = std::fs::read_dir(world.path("swb/logs")).unwrap();
    let bytes: u64 = logs.map(|log| log.unwrap().metadata().unwrap().len()).sum();
    assert!((1..30_000_000).contains(&bytes), "the logs hold {bytes} bytes");
}

#[test]
fn a_sloppy_reply_is_answered_at_once_and_costs_no_other_call() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("callTimeout", "1h"));
    let mut client = world.client();
    for members in [
        r#""result":{"content":[],"n":NaN}"#,
        r#""result":{"content":["#,
        r#""result":null"#,
        r#""error":"just a string""#,
        r#""error":{"message":"no code"}"#,
        r#""neither":true"#,
    ] {
        eprintln!("replying with {members}");
        let id = client.start_call("fx.raw", json!({"members": members}));
        client.reply(id);
    }
    assert_eq!(client.call("fx.counter", json!({})), "1");
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn a_sloppy_tool_costs_no_other_tool() {
    let sloppy = [r#"{"name": "bare"}"#, r#"{"name": "odd", "inputSchema": 7}"#, "{}", "null"];
    let flags = sloppy.into_iter().flat_map(|tool| ["--extra-tool", tool]);
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(flags));
    assert_mentions(world.run(&["tools", "fx"]).ok(), &["counter"]);
    assert_eq!(world.call("fx.counter"), "1");
}

#[test]
fn an_expired_http_session_is_renewed_and_the_call_runs_once() {
    let world = World::new();
    let fixture = world.fixture("fx");
    let (_server, url) = fixture.serve("json");
    world.servers(json!({"fx": {"url": url}}));
    world.call("fx.expire");
    assert_eq!(world.call("fx.counter"), "1");
    assert_eq!(fixture.calls("counter"), 1);
}

#[test]
fn an_http_server_that_dies_in_a_call_is_unknown_and_then_unreachable() {
    let world = World::new();
    let (server, url) = world.fixture("fx").serve("json");
    world.servers(json!({"fx": {"url": url}}));
    world.run(&["call", "fx.crash"]).fails(4, &["fx"]);
    server.finish();
    world.run(&["call", "fx.pid"]).fails(3, &["fx"]);
    wait_until("a truthful state", || world.server("fx")["state"] != "ready");
}

#[test]
fn a_tools_own_error_under_an_http_failure_status_is_not_a_lost_session() {
    let world = World::new();
    let fixture = world.fixture("fx");
    let (_server, url) = fixture.serve("json");
    world.servers(json!({"fx": {"url": url}}));
    for (calls, status) in (1..).zip(["status=400", "status=404"]) {
        world.run(&["call", "fx.reject", status]).fails(1, &["row written"]);
        assert_eq!(fixture.calls("reject"), calls);
    }
}

#[test]
fn a_reply_is_found_in_sloppy_output() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("callTimeout", "20s"));
    let mut client = world.client();
    for layout in ["echoed", "prefixed", "pretty", "float-id", "shared-line", "unended"] {
        assert_eq!(client.call("fx.sloppy", json!({"layout": layout})), layout);
        assert_eq!(client.call("fx.tag", json!({})), "fx", "after {layout}");
    }
    assert_eq!(fixture.starts().len(), 1);
}

#[test]
fn a_list_that_hangs_fails_all_its_waiters_at_once() {
    let (world, fixture) =
        World::with_custom_fixture(|f| f.flags(["--on-list", "hang"]).set("callTimeout", "1s"));
    let mut client = world.client();
    for id in [(); 6].map(|()| client.send("tools/list", json!({"server": "fx"}))) {
        let reply = client.reply(id);
        assert!(
            reply["error"].is_object() || reply["result"]["problems"][0].is_object(),
            "{reply}"
        );
    }
    let lists = fixture.events("list").len();
    assert!(lists <= 2, "the waiters took turns: {lists} lists");
}

#[test]
fn a_change_announced_during_every_list_does_not_make_the_daemon_spin() {
    let (world, fixture) = World::with_custom_fixture(|f| f.flags(["--on-list", "announce"]));
    // The call gives a loop the time to show itself.
    world.client().call("fx.sleep", json!({"seconds": 1}));
    let lists = fixture.events("list").len();
    assert!(lists < 15, "{lists} lists");
}
