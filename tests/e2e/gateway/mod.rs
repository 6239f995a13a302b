//! The gateway as MCP hosts meet it: on the socket, through `swb mcp` and over HTTP, in both eras.

mod apps;
mod changes;
mod extensions;
mod failures;
mod fidelity;
mod history;
pub mod host;
mod http;
mod policy;
mod projects;
mod questions;
mod rust_sdk;
mod sdks;
mod search;
mod tasks;
mod views;
mod visits;
pub mod web;

use self::host::{Era, Host, Route, View};
use crate::harness::*;

const ERAS: [Era; 2] = [Era::Legacy, Era::Modern];
const ROUTES: [Route; 3] = [Route::Socket, Route::Stdio, Route::Http];

/// Every way that a host can be attached.
fn ways() -> impl Iterator<Item = (Route, Era)> {
    ROUTES.into_iter().flat_map(|route| ERAS.map(|era| (route, era)))
}

/// `tests/data/fixtures/rich_server.py`, under this name.
fn rich(world: &World, name: &str, era: Era) -> Fixture {
    world.fixture(name).script("rich_server.py").flags(["--era", era.flag()])
}

/// A legacy `rich` server with further tools.
fn rich_with_tools(world: &World, name: &str, tools: Value) -> Fixture {
    let file = world.write(&format!("{name}.tools"), tools.to_string());
    rich(world, name, Era::Legacy).flags(["--tools", file.to_str().unwrap()])
}

/// A config with HTTP on, in which a list waits for even the slowest start.
fn config(servers: Value) -> Value {
    json!({"mcpServers": servers, "http": {"listen": "127.0.0.1:0"}, "limits": {"listWait": "90s"}})
}

/// A world whose one server is a `rich` one named `a`.
fn world_with_rich(era: Era) -> (World, Fixture) {
    let world = World::new();
    let server = rich(&world, "a", era);
    world.config(config(json!({"a": server.entry()})));
    (world, server)
}
