//! Every MCP revision works with no setting, whatever a server makes of the probe.

use crate::harness::*;

/// Calls the SDK server from this set of pins, and returns the revision in use.
fn revision_of_sdk(pins: &str, start_delay: &str) -> Value {
    let world = World::new();
    let (python, script) = (pins::python(pins), repo("tests/data/fixtures/sdk_server.py"));
    let args = json!(["-c", r#"sleep "$0"; exec "$@""#, start_delay, python, script]);
    world.servers(json!({"sdk": {"command": "sh", "args": args}}));
    assert_eq!(world.run(&["call", "sdk.add", "a=18", "b=24"]).ok(), "42");
    world.server("sdk")["protocol"].take()
}

#[test]
fn python_sdk_1_6_which_dies_when_probed() {
    assert_eq!(revision_of_sdk("mcp-1.6", "0"), "2024-11-05");
}

#[test]
fn python_sdk_1_30() {
    assert_eq!(revision_of_sdk("mcp-1.30", "0"), "2025-11-25");
}

#[test]
fn python_sdk_2() {
    let revision = revision_of_sdk("fastmcp", "0");
    assert!(revision == "2026-07-28" || revision == "2025-11-25", "it speaks both: {revision}");
}

#[test]
fn python_sdk_2_that_takes_30_seconds_to_start() {
    assert!(revision_of_sdk("fastmcp", "30").is_string());
}

#[test]
fn each_revision_is_negotiated() {
    for revision in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", "2026-07-28"] {
        let era = if revision < "2026" { "legacy" } else { "modern" };
        let flags = ["--era", era, "--revision", revision];
        let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(flags));
        assert_eq!(world.call("fx.counter"), "1");
        assert_eq!(world.server("fx")["protocol"], revision);
    }
}

#[test]
fn a_server_that_mishandles_the_probe_works_and_is_not_probed_again() {
    for era in ["dies-on-probe", "silent-on-probe", "empty-on-probe"] {
        let (world, fixture) = World::with_custom_fixture(|fixture| fixture.flags(["--era", era]));
        assert_eq!(world.call("fx.counter"), "1", "{era}");
        world.run(&["daemon", "stop"]).ok();
        let starts = fixture.starts().len();
        assert_eq!(world.call("fx.counter"), "1", "{era}");
        assert_eq!(fixture.starts().len(), starts + 1, "{era}");
    }
}

#[test]
fn a_server_upgraded_in_place_to_another_era_still_works() {
    let world = World::new();
    let command = world.path("server.sh");
    world.servers(json!({"fx": {"command": "sh", "args": [command]}}));
    for era in ["legacy", "modern", "dies-on-probe"] {
        let fixture = world.fixture("fx").flags(["--era", era]);
        world.write("server.sh", format!("exec '{}'", fixture.words().join("' '")));
        assert_eq!(world.call("fx.counter"), "1", "{era}");
        world.run(&["daemon", "stop"]).ok();
    }
}
