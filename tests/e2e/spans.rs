//! Following a request through `swb logs` with `SWB_LOG`.

use crate::harness::process::Signal;
use crate::harness::*;

const SECRET: &str = "hunter2-in-the-environment";

fn world_logging(filter: &str) -> (World, Fixture) {
    let (world, fixture) = World::with_custom_fixture(|fx| fx.set("env", json!({"KEY": SECRET})));
    world.swb(&["daemon", "start"]).env("SWB_LOG", filter).run().ok();
    (world, fixture)
}

/// Waits for a line of the daemon's log that has all these parts, and returns the whole log.
#[track_caller]
fn logged(world: &World, parts: &[&str]) -> String {
    let has_line = |log: &String| log.lines().any(|line| parts.iter().all(|it| line.contains(it)));
    wait_for(&format!("a line with {parts:?}"), || Some(world.run(&["logs"]).ok()).filter(has_line))
}

#[test]
fn a_call_is_followed_by_its_fields_and_never_by_its_content() {
    let (world, _fixture) = world_logging("trace");
    assert_mentions(
        world.run(&["call", "fx.echo", "value=private-words"]).ok(),
        &["private-words"],
    );
    let call = r#"method="tools/call" server="fx" tool="echo""#;
    logged(&world, &["request{client=", call, "waiting for the server to start"]);
    logged(&world, &[r#"start{server="fx" client="#, r#"outcome="ok""#]);
    logged(&world, &[call, "sent to server"]);
    let log = logged(&world, &[call, r#"outcome="ok""#, "close"]);
    assert!(!log.contains("private-words") && !log.contains(SECRET), "{log}");
}

#[test]
fn a_request_that_fails_or_is_cancelled_says_so() {
    let (world, fixture) = world_logging("debug");
    world.run(&["call", "fx.no\nsuch"]).fails(2, &[]);
    logged(&world, &[r#"tool="no\nsuch" outcome="unknown_name""#]);
    let call = world.swb(&["call", "fx.hang"]).spawn();
    fixture.wait_for_calls("hang", 1);
    call.signal(Signal::KILL);
    logged(&world, &[r#"tool="hang" outcome="cancelled""#]);
}

#[test]
fn a_hosts_call_has_a_span_too() {
    let (world, _fixture) = world_logging("request=debug");
    let mut host = world.client();
    host.request("gateway/open", json!({}));
    host.request("tools/call", json!({"name": "fx_counter"}));
    host.send("tools/call", json!({"name": "fx_none"}));
    logged(&world, &[r#"tool="fx_none" outcome="unknown_name""#]);
    host.send("tools/call", json!({"name": "fx_crash"}));
    logged(&world, &[r#"tool="crash" outcome="outcome_unknown"}"#]);
    let log = logged(&world, &[r#"server="fx" tool="counter" outcome="ok""#]);
    assert!(!log.contains("start{"), "{log}");
}

#[test]
fn a_filter_that_cannot_be_read_is_named_and_leaves_the_default() {
    let (world, _fixture) = world_logging("verbose");
    world.call("fx.counter");
    let log = logged(&world, &[r#"server "fx" is ready"#]);
    assert_mentions(&log, &["SWB_LOG is ignored"]);
    assert!(!log.contains("request{"), "{log}");
}
