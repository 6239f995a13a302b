//! `swb mcp` and `swb rpc`: what crosses stdio, and what becomes of it when the daemon goes.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::process::{Child, Command};

use crate::harness::process::{self, Signal};
use crate::harness::*;

const SWB: &str = env!("CARGO_BIN_EXE_swb");
const ONE_SERVER: &[&str] = &["mcp", "--server", "fx"];

/// A bridge whose stdio is a socket, as Node gives its children.
struct Bridge(Child);

impl Bridge {
    fn start(world: &World, args: &[&str], framing: Framing) -> (Self, Client) {
        let listener = UnixListener::bind(world.path("stdio.sock")).unwrap();
        let host = Client::connect(&world.path("stdio.sock"), framing).unwrap();
        let (stdio, _) = listener.accept().unwrap();
        stdio.set_nonblocking(true).unwrap();
        let mut command = Command::new(SWB);
        command.args(args).env_clear().envs(world.environment()).current_dir(world.path("work"));
        command.stdin(OwnedFd::from(stdio.try_clone().unwrap())).stdout(OwnedFd::from(stdio));
        (Self(command.spawn().unwrap()), host)
    }

    fn legacy(world: &World) -> (Self, Client) {
        let (bridge, mut host) = Self::start(world, ONE_SERVER, Framing::Lines);
        let hello = json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}});
        host.request("initialize", hello);
        (bridge, host)
    }

    fn exit_code(&mut self) -> Option<i32> {
        wait_for("the bridge to exit", || self.0.try_wait().unwrap()).code()
    }

    fn kib(&self, measure: &str) -> u64 {
        let status = fs::read_to_string(format!("/proc/{}/status", self.0.id())).unwrap();
        status.split(measure).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
    }
}

impl Drop for Bridge {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn rich() -> (World, Fixture) {
    World::with_custom_fixture(|fixture| fixture.script("rich_server.py"))
}

fn call(host: &mut Client, name: &str, arguments: Value) -> u64 {
    host.send("tools/call", json!({"name": name, "arguments": arguments}))
}

fn modern(mut params: Value) -> Value {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    params
}

fn kill_daemon(world: &World) {
    let pid = world.daemon_pid();
    process::signal(pid, Signal::KILL);
    wait_until("the daemon to die", || !process::is_alive(pid));
}

fn cancel(host: &mut Client, id: u64) {
    let notice = json!({"method": "notifications/cancelled", "params": {"requestId": id}});
    host.send_text(&notice.to_string());
}

#[test]
fn both_bridges_carry_the_folder_and_the_environment() {
    let tagged = |fixture: Fixture| fixture.flags(["--tag", "${WHO} in ${workspaceFolder}"]);
    let (world, _) = World::with_custom_fixture(tagged);
    world.run(&["daemon", "start"]).ok();
    let mcp = r#"{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"fx_tag"}}"#;
    let native = mcp.replace("fx_tag", "fx.tag");
    let introduced = format!("{}\n{native}", r#"{"id":0,"method":"initialize","params":{}}"#);
    for (command, input, lines) in [("mcp", mcp, 1), ("rpc", &native, 1), ("rpc", &introduced, 2)] {
        let output = world.swb(&[command]).env("WHO", command).feed(input).ok();
        assert_eq!(output.lines().count(), lines, "{output}");
        assert_mentions(output, &[&format!("{command} in {}", world.path("work").display())]);
    }
}

#[test]
fn open_requests_fail_once_when_the_daemon_dies_and_the_next_one_works() {
    let (world, fixture) = World::with_fixture();
    let (_bridge, mut host) = Bridge::legacy(&world);
    let [open, cancelled] = [(); 2].map(|()| call(&mut host, "hang", json!({})));
    fixture.wait_for_calls("hang", 2);
    cancel(&mut host, cancelled);
    fixture.wait_for_event("cancelled");
    kill_daemon(&world);
    assert_mentions(host.error(open, "outcome_unknown"), &["the outcome is unknown"]);

    let next = call(&mut host, "tag", json!({}));
    assert_eq!(host.text(next), "fx");
    host.incoming("notifications/tools/list_changed");
    assert!(host.drain().iter().all(|message| message.get("id").is_none()));
    assert_eq!(fixture.calls("hang"), 2);
}

#[test]
fn a_legacy_session_is_rebuilt_but_only_when_the_host_asks_for_something() {
    let (world, fixture) = rich();
    let (_bridge, mut host) = Bridge::legacy(&world);
    host.request("logging/setLevel", json!({"level": "error"}));
    host.request("resources/subscribe", json!({"uri": "fx://own"}));
    let open = call(&mut host, "hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    world.run(&["daemon", "stop"]).ok();
    host.reply(open);
    cancel(&mut host, open);
    world.run(&["status"]).fails(3, &["not running"]);

    host.request("ping", json!({}));
    assert_eq!(host.incoming("notifications/resources/updated")["params"]["uri"], "fx://own");
    assert_eq!(fixture.events("subscribe").len(), 2);
    call(&mut host, "say", json!({"levels": ["info", "error"]}));
    assert_eq!(host.incoming("notifications/message")["params"]["level"], "error");
}

#[test]
fn a_late_answer_does_not_reach_the_next_daemons_question() {
    let (world, _) = rich();
    let (_bridge, mut host) = Bridge::legacy(&world);
    let question = json!({"method": "elicitation/create", "params": {"message": "Sure?"}});
    call(&mut host, "ask", question.clone());
    let old = host.incoming("elicitation/create")["id"].take();
    kill_daemon(&world);
    assert_eq!(host.incoming("notifications/cancelled")["params"]["requestId"], old);

    let asking = call(&mut host, "ask", question);
    let new = host.incoming("elicitation/create")["id"].take();
    for (id, action) in [(old, "accept"), (new, "decline")] {
        host.send_text(&json!({"id": id, "result": {"action": action}}).to_string());
    }
    assert_mentions(host.text(asking), &["decline"]);
}

#[test]
fn a_listen_outlasts_the_daemon_but_not_stdin() {
    let (world, _) = rich();
    let (mut bridge, mut host) = Bridge::start(&world, ONE_SERVER, Framing::Lines);
    let filter = json!({"notifications": {"promptsListChanged": true}});
    let listen = host.send("subscriptions/listen", modern(filter));
    host.incoming("notifications/subscriptions/acknowledged");
    world.run(&["daemon", "stop"]).ok();
    world.run(&["status"]).fails(3, &["not running"]);

    host.request("tools/list", modern(json!({})));
    let missed = host.incoming("notifications/prompts/list_changed");
    assert_eq!(missed["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], listen);
    assert_eq!(host.drain(), [] as [Value; 0]);
    host.request("tools/call", modern(json!({"name": "grow", "arguments": {"kind": "prompts"}})));
    host.incoming("notifications/prompts/list_changed");
    host.close_sending();
    assert_eq!(bridge.exit_code(), Some(0));
}

#[test]
fn half_a_line_from_a_dying_daemon_is_dropped() {
    let world = World::new();
    fs::create_dir(world.path("swb")).unwrap();
    let listener = UnixListener::bind(world.socket()).unwrap();
    let (_bridge, mut host) = Bridge::start(&world, &["mcp"], Framing::Lines);
    let id = host.send("ping", "{}");
    let (mut daemon, _) = listener.accept().unwrap();
    drop(listener);
    let info = json!({"name": "swb", "version": env!("CARGO_PKG_VERSION")});
    let greeting = json!({"protocolVersion": 1, "serverInfo": info, "capabilities": {}});
    writeln!(
        daemon,
        "{}\n{}",
        json!({"id": 0, "result": greeting}),
        json!({"id": 1, "result": {}})
    )
    .unwrap();
    assert_mentions(BufReader::new(&daemon).lines().nth(2).unwrap().unwrap(), &["ping"]);
    daemon.write_all(br#"{"jsonrpc":"2.0","id":1,"result":{"cut"#).unwrap();
    drop(daemon);
    host.error(id, "outcome_unknown");
}

#[test]
fn a_reconnection_that_fails_is_the_requests_error() {
    let (world, fixture) = World::with_fixture();
    let (_bridge, mut host) = Bridge::legacy(&world);
    world.run(&["daemon", "stop"]).ok();
    world.servers(json!({"other": fixture.entry()}));
    let refused = host.send("ping", "{}");
    host.error(refused, "unknown_name");
    world.servers(json!({"fx": fixture.entry()}));
    world.run(&["reload"]).ok();
    assert_eq!(host.request("ping", json!({})), json!({}));
}

#[test]
fn a_host_may_write_everything_before_it_reads_and_the_bridge_stays_small() {
    let (world, _) = World::with_fixture();
    let (bridge, mut host) = Bridge::legacy(&world);
    let value = "x".repeat(20_000);
    let calls: Vec<_> =
        (0..200).map(|_| call(&mut host, "echo", json!({"value": value}))).collect();
    calls.into_iter().for_each(|id| assert_eq!(host.text(id), value));
    let huge = call(&mut host, "huge", json!({"size": 10_000_000}));
    assert_eq!(host.text(huge).len(), 10_000_000);
    wait_until("the memory to be given back", || bridge.kib("RssAnon:") < 5_000);
}

#[test]
fn an_endless_line_is_refused_in_bounded_memory() {
    let (world, _) = World::with_fixture();
    let (bridge, mut host) = Bridge::legacy(&world);
    host.write(r#"{"id":70,"method":"ping","params":""#);
    let megabyte = vec![b'x'; 1 << 20];
    (0..200).for_each(|_| host.write(&megabyte));
    host.write("\"}\nnot json\n");
    host.error(70, "limit");
    assert_eq!(host.receive()["error"]["code"], -32700);
    host.request("ping", json!({}));
    assert!(bridge.kib("VmHWM:") < 100_000);
}

#[test]
fn a_host_that_sends_headers_is_not_left_waiting() {
    let (world, _) = World::with_fixture();
    let (mut bridge, mut host) = Bridge::start(&world, ONE_SERVER, Framing::Lines);
    host.write("Content-Length: 2\r\n\r\n{}");
    assert!(bridge.exit_code().is_some());
}

#[test]
fn a_hung_call_does_not_keep_the_bridge_of_a_host_that_has_gone() {
    let (world, fixture) = World::with_fixture();
    let (mut bridge, mut host) = Bridge::legacy(&world);
    call(&mut host, "hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    drop(host);
    assert_eq!(bridge.exit_code(), Some(0));
    fixture.wait_for_event("cancelled");
}

#[test]
fn a_loop_or_an_unknown_server_is_refused_at_the_start() {
    let (world, _) = World::with_fixture();
    world.run(&["mcp", "--server", "fz"]).fails(2, &["fz"]);
    let marked = |socket: &str| world.swb(&["mcp"]).env("SWB_SERVER_OF", format!("1:{socket}"));
    marked(world.socket().to_str().unwrap()).run().fails(2, &["loop"]);
    assert_eq!(marked(world.path("other.sock").to_str().unwrap()).run().ok(), "");
    world.terminal(&["mcp"]).spawn().wait_for("This is an MCP server");
}

#[test]
fn rpc_keeps_the_clients_framing_and_says_when_a_reply_is_lost() {
    let (world, fixture) = World::with_fixture();
    let (mut bridge, mut client) = Bridge::start(&world, &["rpc"], Framing::ContentLength);
    assert_eq!(client.call("fx.tag", json!({})), "fx");
    assert!(client.drain().iter().all(|message| message.get("id").is_none()));
    client.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    kill_daemon(&world);
    assert_eq!(bridge.exit_code(), Some(4));
}
