//! Random calls to a server with state end as they do when they are run one by one.

use super::*;

const CALLS: u64 = 40;

/// Calls with random kinds, delays and sizes. A large one takes longer to check.
fn random_calls(seed: u64) -> Vec<(&'static str, Value)> {
    let mut random = fastrand::Rng::with_seed(seed);
    let call = |value: u64| {
        let pad = "x".repeat([0, 0, 100, 30_000][random.usize(..4)]);
        let arguments = json!({"value": value, "ms": random.u64(..8), "pad": pad});
        (if random.bool() { "append" } else { "read" }, arguments)
    };
    (0..CALLS).map(call).collect()
}

fn ledger(world: &World) -> Value {
    world.fixture("ledger").script("ledger_server.py").entry()
}

fn assert_came_in_order(arrivals: &str) {
    assert_eq!(serde_json::from_str::<Vec<u64>>(arrivals).unwrap(), Vec::from_iter(0..CALLS));
}

#[test]
fn the_calls_of_a_reply_end_as_they_do_one_by_one() {
    for seed in 0..4 {
        let calls = random_calls(seed);
        let written = calls.iter().enumerate().map(|(at, (tool, arguments))| {
            let function = json!({"name": format!("s_{tool}"), "arguments": arguments.to_string()});
            json!({"id": format!("c{at}"), "type": "function", "function": function})
        });
        let first = reply(json!({"tool_calls": Value::from_iter(written)}), "tool_calls", 10);
        let (world, model) = (World::new(), Model::scripted([first, Reply::text("Done.")]));
        let mut config = model.config(json!({"s": ledger(&world)}));
        config["models"]["scripted"]["contextWindow"] = json!(2_000_000);
        world.config(config);
        world.run(&["ask", "--yes", "go"]).ok();

        let (mut expected, results) = (Vec::new(), model.tool_results());
        assert_eq!(results.len(), calls.len());
        for (at, ((tool, _), [_, result])) in calls.iter().zip(results).enumerate() {
            expected.extend((*tool == "append").then_some(at));
            assert_eq!(serde_json::from_str::<Vec<usize>>(&result).unwrap(), expected, "{seed}");
        }
        assert_came_in_order(&world.call("s.arrivals"));
    }
}

#[test]
fn calls_that_a_client_sends_in_a_row_arrive_in_that_order() {
    for seed in 0..4 {
        let world = World::new();
        world.servers(json!({"s": ledger(&world)}));
        let mut client = world.client();
        let send = |(tool, arguments)| client.start_call(&format!("s.{tool}"), arguments);
        for id in Vec::from_iter(random_calls(seed).into_iter().map(send)) {
            client.result(id);
        }
        assert_came_in_order(&client.call("s.arrivals", json!({})));
    }
}
