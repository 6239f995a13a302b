//! Real hosts: the official Python and TypeScript SDKs, and LangChain's `MultiServerMCPClient`.

use super::web::Web;
use super::*;

#[derive(Clone, Copy, Debug)]
enum Sdk {
    Python,
    TypeScript,
    LangChain,
}

/// A running `tests/data/fixtures/sdk_host.*`.
struct RealHost {
    process: Running,
    calls: usize,
}

impl RealHost {
    fn attach(world: &World, sdk: Sdk, route: Route) -> Self {
        let web = Web::of(world);
        let target = match route {
            Route::Http => {
                json!({"url": format!("http://{}/mcp", web.address), "token": web.token})
            }
            _ => json!({"command": env!("CARGO_BIN_EXE_swb"), "args": ["mcp"]}),
        };
        let python =
            |set| world.command(pins::python(set)).args([repo("tests/data/fixtures/sdk_host.py")]);
        let command = match sdk {
            Sdk::Python => python("fastmcp").args(["sdk"]),
            Sdk::LangChain => python("langchain").args(["langchain"]),
            Sdk::TypeScript => world
                .command(&*pins::NODE)
                .env("NODE_PATH", pins::installed("node").join("node_modules"))
                .args([repo("tests/data/fixtures/sdk_host.cjs")]),
        };
        Self { process: command.args([target.to_string()]).piped().spawn(), calls: 0 }
    }

    fn tools(&self) -> String {
        self.printed("tools").to_string()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> String {
        self.calls += 1;
        self.process.write(&format!("{}\n", json!([self.calls, tool, arguments])));
        self.printed(&format!("\n{}", self.calls)).as_str().unwrap().to_owned()
    }

    fn printed(&self, key: &str) -> Value {
        let line =
            || Some(self.process.wait_for(&format!("{key}=")).split_once(";\n")?.0.to_owned());
        serde_json::from_str(&wait_for("the end of the line", line)).unwrap()
    }
}

fn attach_all(world: &World, sdks: &[Sdk]) -> Vec<RealHost> {
    let both =
        |sdk: &Sdk| [Route::Stdio, Route::Http].map(|route| RealHost::attach(world, *sdk, route));
    sdks.iter().flat_map(both).collect()
}

#[test]
fn three_sdks_at_once_advance_one_counter_in_one_process() {
    let (world, server) = World::with_fixture();
    world.config(config(json!({"fx": server.entry()})));
    let mut hosts = attach_all(&world, &[Sdk::Python, Sdk::TypeScript, Sdk::LangChain]);
    hosts.iter().for_each(|host| assert_mentions(host.tools(), &["fx_counter"]));
    for count in 1..=18 {
        assert_eq!(hosts[(count - 1) % 6].call("fx_counter", json!({})), count.to_string());
    }
    assert_eq!(world.call("fx.counter"), "19");
    // An earlier process may have been stopped as unused, if the hosts were slow to come.
    assert_eq!(server.starts().into_iter().filter(|pid| process::is_alive(*pid)).count(), 1);
}

#[test]
fn the_official_sdks_use_server_everything() {
    let world = World::new();
    let script = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";
    let entry = json!({"command": *pins::NODE, "args": [pins::installed("node").join(script)]});
    world.config(config(json!({"all": entry})));
    for mut host in attach_all(&world, &[Sdk::Python, Sdk::TypeScript]) {
        assert_mentions(host.tools(), &["all_get-sum"]);
        for (tool, arguments, expected) in [
            ("get-sum", json!({"a": 18, "b": 24}), "42"),
            ("get-tiny-image", json!({}), " image "),
            ("get-resource-links", json!({"count": 2}), "resource_link"),
            ("get-structured-content", json!({"location": "Chicago"}), "humidity"),
            ("trigger-long-running-operation", json!({"duration": 0.1, "steps": 2}), "completed"),
            ("trigger-sampling-request", json!({"prompt": "hello"}), "sampled by the host"),
        ] {
            assert_mentions(host.call(&format!("all_{tool}"), arguments), &[expected]);
        }
    }
}

#[test]
fn an_odd_tool_does_not_make_a_strict_sdk_reject_the_list() {
    let object = |key: &str, value: Value| json!({"type": "object", key: value});
    let oddities = [
        ("inputSchema", Value::Null),
        ("inputSchema", json!({"anyOf": [{"type": "object"}]})),
        ("inputSchema", object("properties", json!({"any": true, "none": false}))),
        ("inputSchema", object("properties", Value::Null)),
        ("inputSchema", object("properties", json!([]))),
        ("inputSchema", object("required", Value::Null)),
        ("inputSchema", object("required", json!(true))),
        ("outputSchema", json!({"type": "array"})),
        ("outputSchema", json!("text")),
        ("outputSchema", object("properties", json!({"any": true}))),
        ("outputSchema", object("properties", json!({"x": {"$ref": "#/$defs/missing"}}))),
        ("outputSchema", object("properties", json!({"x": {"type": "int"}}))),
        ("annotations", json!({"title": null, "readOnlyHint": "perhaps"})),
        ("annotations", json!([])),
        ("description", json!(["two", "lines"])),
        ("icons", json!("icon.png")),
    ];
    let world = World::new();
    let tools = oddities
        .iter()
        .enumerate()
        .map(|(n, (key, value))| json!({"name": format!("odd{n}"), *key: value}));
    world.config(config(json!({"a": rich_with_tools(&world, "a", tools.collect()).entry()})));
    let sdks = [Sdk::TypeScript, Sdk::Python, Sdk::LangChain];
    for mut host in sdks.map(|sdk| RealHost::attach(&world, sdk, Route::Http)) {
        assert_eq!(host.tools().matches("a_odd").count(), oddities.len());
        assert_eq!(host.call("a_odd2", json!({"any": 1})), "a ran odd2");
    }
}
