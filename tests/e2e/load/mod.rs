//! Under load and through faults, the daemon stays bounded and says what is in force.

mod budget;
mod edits;
mod lists;
mod piles;
mod questions;
mod readers;
mod restarts;
mod subscriptions;

use crate::gateway::host::{Era, Host, Route, View};
use crate::gateway::web::{Response, Web};
use crate::harness::*;

/// A world whose one server is the fixture `fx`, with HTTP on.
fn world_with(limits: Value) -> (World, Fixture) {
    let (world, fixture) = World::with_fixture();
    let http = json!({"listen": "127.0.0.1:0"});
    world.config(json!({"mcpServers": {"fx": fixture.entry()}, "limits": limits, "http": http}));
    (world, fixture)
}

fn host(world: &World, route: Route) -> Host {
    Host::attach(world, (route, Era::Legacy), View::MERGED)
}

/// A legacy session at `path`, whose responses the test reads when it likes.
fn http_session(world: &World, path: &str) -> Web {
    http_session_with(world, path, json!({"protocolVersion": "2025-11-25"}))
}

/// A session that may send batches, whose replies come as an event stream.
fn batching_session(world: &World) -> Web {
    http_session_with(world, "/mcp", json!({"protocolVersion": "2025-03-26"}))
}

fn http_session_with(world: &World, path: &str, hello: Value) -> Web {
    let web = Web::of(world).at(path);
    let opened = web.request("initialize", hello);
    web.header("Mcp-Session-Id", opened.header("mcp-session-id").unwrap())
}

/// Returns the params that name the task.
fn start_task(host: &mut Host, name: &str, arguments: Value) -> Value {
    let call = json!({"name": name, "arguments": arguments, "task": {}});
    json!({"taskId": host.request("tools/call", call)["task"]["taskId"]})
}

fn wait_until_idle(world: &World) {
    wait_until("the calls to end", || world.status()["calls"] == json!([]));
}
