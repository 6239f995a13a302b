//! Input whose size or shape decides what it costs.

use crate::harness::*;

/// A debug build holds about 40 MiB before it has read anything.
const MOST_KIB: u64 = 200 << 10;

fn assert_stayed_small(world: &World) {
    let peak = process::peak_kib(world.daemon_pid());
    assert!(peak < MOST_KIB, "the daemon grew to {peak} KiB");
}

#[test]
fn a_fault_deep_in_a_recursive_union_is_left_to_the_server() {
    let node = json!({"$ref": "#/$defs/node"});
    let branch =
        |kind| json!({"properties": {"kind": {"const": kind}, "of": node}, "type": "object"});
    let schema = json!({
        "properties": {"of": node},
        "$defs": {"node": {"anyOf": [branch("a"), branch("b"), branch("c")]}},
    });
    let tool = json!({"name": "tree", "inputSchema": schema}).to_string();
    let (world, fixture) = World::with_custom_fixture(|it| it.flags(["--extra-tool", &tool]));
    let nested = |depth| (0..depth).fold(json!(1), |of, _| json!({"kind": "a", "of": of}));
    let mut client = world.client();
    let shallow = client.start_call("fx.tree", nested(2));
    client.error(shallow, "invalid_arguments");
    client.call("fx.tree", nested(40));
    assert_eq!(fixture.calls("tree"), 1);
    assert_stayed_small(&world);
}

#[test]
fn a_projects_file_costs_little_whatever_its_shape() {
    let members = |count| (0..count).map(|n| format!("\"{n}\":0")).collect::<Vec<_>>().join(",");
    let long_key = "k".repeat(100_000);
    let (world, _) = World::with_fixture();
    for (index, (bulk, problem)) in [
        (format!(r#""data":[{}1]"#, "1,".repeat(4_000_000)), "not trusted"),
        (format!(r#""{long_key}":{{{}}}"#, members(10_000)), "not trusted"),
        (format!(r#""{long_key}":{{{}"a":0}}"#, r#""a":0,"#.repeat(10_000)), "not trusted"),
        (format!(r#""data":{{{}}}"#, members(1_000_000)), "more than 200000 values"),
    ]
    .into_iter()
    .enumerate()
    {
        let text = format!(r#"{{{bulk},"mcpServers":{{"own":{{"command":"x"}}}}}}"#);
        world.write(&format!("p{index}/.mcp.json"), text);
        let mut client = world.client_in(&format!("p{index}"));
        assert_eq!(client.call("fx.tag", json!({})), "fx");
        wait_until(problem, || {
            client.request("daemon/status", json!({}))["problems"].to_string().contains(problem)
        });
    }
    assert_stayed_small(&world);
}

#[test]
fn a_hosts_call_does_not_wait_for_the_servers_list() {
    let (world, _) = World::with_custom_fixture(|it| it.flags(["--on-list", "hang"]));
    let mut host = super::host_of(&world, "fx");
    assert_eq!(host.call("tag", json!({})), "fx");
}
