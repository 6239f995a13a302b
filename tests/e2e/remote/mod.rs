//! Real FastMCP servers on both HTTP transports, while they restart and the network breaks.

mod headers;
mod sessions;

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::harness::*;

/// A set of pins, and a transport. `fastmcp` on `http` is stateless; the others have sessions.
type Kind = (&'static str, &'static str);

struct Server {
    kind: Kind,
    port: u16,
    process: Option<Running>,
}

/// Passes bytes between the daemon and a server, until it is cut.
struct Relay {
    port: u16,
    /// The daemon's side and the server's side of each connection.
    open: Arc<Mutex<Vec<[TcpStream; 2]>>>,
}

impl Server {
    fn new(world: &World, kind: Kind) -> Self {
        let mut server = Self { kind, port: 0, process: None };
        server.start(world);
        server
    }

    fn start(&mut self, world: &World) {
        let (pins, transport) = self.kind;
        let script = repo("tests/data/fixtures/remote_server.py");
        let command = world.command(pins::python(pins)).args([script]);
        let process =
            command.args([transport, &self.port.to_string()]).args([world.path("ran")]).spawn();
        process.wait_for("CTRL+C");
        let rest = process.wait_for("Uvicorn running on http://127.0.0.1:");
        self.port = rest.split(' ').next().unwrap().parse().unwrap();
        self.process = Some(process);
    }

    fn kill(&mut self) {
        self.process = None;
    }

    /// Its address, by way of `port`.
    fn url(&self, port: u16) -> String {
        format!("http://127.0.0.1:{port}/{}", if self.kind.1 == "sse" { "sse" } else { "mcp" })
    }
}

impl Relay {
    fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { port: listener.local_addr().unwrap().port(), open: Arc::default() };
        let open = Arc::downgrade(&relay.open);
        thread::spawn(move || {
            for near in listener.incoming().flatten() {
                let Some(open) = open.upgrade() else { return };
                let Ok(far) = TcpStream::connect(("127.0.0.1", target)) else { continue };
                let both = || [&near, &far].map(|stream| stream.try_clone().unwrap());
                open.lock().unwrap().push(both());
                let [[mut near, mut to_far], [mut to_near, mut far]] = [both(), both()];
                thread::spawn(move || io::copy(&mut near, &mut to_far));
                thread::spawn(move || {
                    let _ = io::copy(&mut far, &mut to_near);
                    to_near.shutdown(Shutdown::Both)
                });
            }
        });
        relay
    }

    fn cut(&self) {
        self.cut_unnoticed().iter().for_each(hang_up);
    }

    /// Returns the server's sides, which it still takes to be connected.
    fn cut_unnoticed(&self) -> Vec<TcpStream> {
        let open = std::mem::take(&mut *self.open.lock().unwrap());
        open.into_iter().inspect(|[near, _]| hang_up(near)).map(|[_, far]| far).collect()
    }
}

/// A world with `hosted_server.py` as the server `r`, whose entry has these `keys` too.
fn hosted(keys: impl FnOnce(&World) -> Value) -> (World, Fixture, Running) {
    let world = World::new();
    let fixture = world.fixture("hosted").script("hosted_server.py");
    let (running, url) = fixture.serve("json");
    let mut entry = keys(&world);
    entry["url"] = url.into();
    world.servers(json!({"r": entry}));
    (world, fixture, running)
}

fn hang_up(stream: &TcpStream) {
    let _ = stream.shutdown(Shutdown::Both);
}

fn runs(world: &World) -> String {
    std::fs::read_to_string(world.path("ran")).unwrap_or_default()
}

/// Starts a call that never ends, and returns once the server is running it.
fn start_work(world: &World, client: &mut Client, name: &str) -> u64 {
    let id = client.start_call("r.work", json!({"name": name, "seconds": 600}));
    wait_until("the tool to run", || runs(world).contains(name));
    id
}

fn subscribe(client: &mut Client) {
    client.request("resources/subscribe", json!({"server": "r", "uri": "note://one"}));
}

/// A new session brings one update of its own, so it takes several to show that the server's arrive.
fn expect_updates(client: &mut Client) {
    client.drain();
    let mut updates = 0;
    wait_until("the resource's updates", || {
        client.call("r.touch", json!({}));
        let heard = client.drain();
        updates += heard.iter().filter(|it| it["params"]["kind"] == "resourceUpdated").count();
        updates >= 5
    });
}

fn survives_restarts(kind: Kind, subscribes: bool) {
    let world = World::new();
    let mut server = Server::new(&world, kind);
    world.servers(json!({"r": {"url": server.url(server.port)}}));
    let mut client = world.client();
    let first = client.call("r.pid", json!({}));
    assert_eq!(world.server("r")["transport"], kind.1, "a url with no type finds its transport");

    server.kill();
    server.start(&world);
    assert_ne!(client.call("r.pid", json!({})), first, "the very next call works");

    if subscribes {
        subscribe(&mut client);
        expect_updates(&mut client);
    }
    let id = start_work(&world, &mut client, "doomed");
    server.kill();
    client.error(id, "outcome_unknown");
    world.wait_for_state("r", "failed");
    world.run(&["call", "r.work", "name=unsent"]).fails(3, &["cannot be reached"]);
    assert_mentions(&world.server("r")["lastError"], &["cannot be reached"]);

    server.start(&world);
    assert_eq!(client.call("r.work", json!({"name": "after"})), "after");
    assert_eq!(world.server("r")["state"], "ready");
    if subscribes {
        expect_updates(&mut client);
    }
    assert_eq!(runs(&world), "doomed\nafter\n");
}

fn survives_a_break(kind: Kind) {
    let world = World::new();
    let server = Server::new(&world, kind);
    let relay = Relay::to(server.port);
    world.servers(json!({"r": {"type": kind.1, "url": server.url(relay.port)}}));
    let mut client = world.client();
    subscribe(&mut client);
    expect_updates(&mut client);

    let id = start_work(&world, &mut client, "cut");
    relay.cut();
    client.error(id, "outcome_unknown");
    assert_eq!(client.call("r.work", json!({"name": "after"})), "after");
    expect_updates(&mut client);
    assert_eq!(runs(&world), "cut\nafter\n");
    assert_eq!(world.server("r")["state"], "ready");
}

#[test]
fn fastmcp_on_streamable_http_survives_restarts() {
    survives_restarts(("fastmcp", "http"), true);
}

/// It offers subscriptions only in the stateless revision, which HTTP+SSE does not carry.
#[test]
fn fastmcp_on_sse_survives_restarts() {
    survives_restarts(("fastmcp", "sse"), false);
}

#[test]
fn a_streamable_http_session_survives_restarts() {
    survives_restarts(("mcp-1.30", "http"), true);
}

#[test]
fn an_sse_session_survives_restarts() {
    survives_restarts(("mcp-1.30", "sse"), true);
}

#[test]
fn fastmcp_on_streamable_http_survives_a_network_break() {
    survives_a_break(("fastmcp", "http"));
}

#[test]
fn a_streamable_http_session_survives_a_network_break() {
    survives_a_break(("mcp-1.30", "http"));
}

#[test]
fn an_sse_session_survives_a_network_break() {
    survives_a_break(("mcp-1.30", "sse"));
}

#[test]
fn updates_return_after_a_break_that_the_server_notices_late() {
    let world = World::new();
    let server = Server::new(&world, ("mcp-1.30", "http"));
    let relay = Relay::to(server.port);
    world.servers(json!({"r": {"url": server.url(relay.port)}}));
    let mut client = world.client();
    subscribe(&mut client);
    expect_updates(&mut client);

    let stale = relay.cut_unnoticed();
    server.process.as_ref().unwrap().wait_for("409 Conflict");
    stale.iter().for_each(hang_up);
    expect_updates(&mut client);
}

#[test]
fn an_expired_session_is_replaced_and_the_request_runs_once() {
    let world = World::new();
    let server = Server::new(&world, ("mcp-1.30", "http"));
    world.servers(json!({"r": {"url": server.url(server.port)}}));
    let mut client = world.client();
    client.call("r.expire", json!({}));
    subscribe(&mut client);
    expect_updates(&mut client);

    client.call("r.expire", json!({}));
    assert_eq!(client.call("r.work", json!({"name": "once"})), "once");
    assert_eq!(client.progress("reset").len(), 1, "the caller hears that the state is gone");
    expect_updates(&mut client);
    assert_eq!(runs(&world), "once\n");
}

#[test]
fn an_endpoint_on_another_origin_is_refused() {
    let other = Model::scripted([]);
    let event = format!("event: endpoint\ndata: {}\n\n", other.url("/messages"));
    let server = Model::answering(move |request| match request.target.as_str() {
        "GET /sse" => Reply::http(200, "text/event-stream", &event),
        _ => Reply::http(405, "text/plain", ""),
    });
    let world = World::new();
    let url = server.url("/sse");
    world.servers(json!({"typed": {"type": "sse", "url": url}, "untyped": {"url": url}}));
    for name in ["typed", "untyped"] {
        world.run(&["tools", name]).fails(3, &["an endpoint on another origin"]);
    }
    assert_eq!(other.connections(), 0);
}

#[test]
fn a_wrong_type_is_named_and_a_remote_servers_log_tells_of_its_connections() {
    let world = World::new();
    let mut server = Server::new(&world, ("mcp-1.30", "sse"));
    let url = server.url(server.port);
    world.servers(json!({"r": {"url": url}, "typed": {"type": "http", "url": url}}));
    let logged = |name, text| wait_until(text, || world.run(&["logs", name]).ok().contains(text));
    world.run(&["call", "typed.pid"]).fails(3, &["405", "Remove \"type\""]);
    logged("typed", "405");

    world.call("r.pid");
    logged("r", "is ready");
    server.kill();
    logged("r", "closed its event stream");
}
