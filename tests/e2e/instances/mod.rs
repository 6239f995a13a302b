//! Who gets which instance, when it starts, and when it ends.

mod agents;
mod ends;
mod lazy_starts;
mod npx;
mod privacy;
mod shells;

use crate::gateway::host::{Era, Host, Route, View};
use crate::harness::*;

const BRIDGE: (Route, Era) = (Route::Stdio, Era::Legacy);

fn stateful(world: &World) -> Fixture {
    world.fixture("s").script("stateful_server.py")
}

/// A world whose one server, `s`, is declared as `--share` declares it. `work` is a repository.
fn taken_over(change: impl FnOnce(Fixture) -> Fixture) -> (World, Fixture) {
    let world = World::new();
    let server = stateful(&world).set("scope", "host").set("cwd", "${hostFolder}");
    let server = change(server.set("inheritEnv", true));
    world.config(json!({"mcpServers": {"s": server.entry()}, "http": {"listen": "127.0.0.1:0"}}));
    world.git(&["init", "-q"]);
    world.git(&["commit", "-q", "--allow-empty", "-m", "first"]);
    (world, server)
}

fn host_in(world: &World, folder: &str) -> Host {
    Host::attach(world, BRIDGE, View { folder: Some(folder), ..View::only("s") })
}

fn count(host: &mut Host) -> String {
    host.call("counter", json!({}))
}

fn pid_of(host: &mut Host) -> u32 {
    host.call("pid", json!({})).parse().unwrap()
}

fn running(server: &Fixture) -> usize {
    server.starts().into_iter().filter(|pid| process::is_alive(*pid)).count()
}
