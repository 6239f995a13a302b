//! A client that meets a daemon of an older release.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixListener;
use std::sync::mpsc::{Receiver, channel};
use std::{fs, thread};

use crate::harness::*;

/// Puts a stand-in for release 0.1.0 in the daemon's place, with the status that the real one has
/// now. Returns the methods that it is sent.
fn age_the_daemon(world: &World, methods: &'static [&str]) -> Receiver<String> {
    let status = world.status();
    world.run(&["daemon", "stop"]).ok();
    let (socket, (sent, received)) = (world.socket(), channel());
    let listener = UnixListener::bind(&socket).unwrap();
    thread::spawn(move || {
        for stream in listener.incoming().map(Result::unwrap) {
            for line in BufReader::new(&stream).lines().map_while(Result::ok) {
                let request: Value = serde_json::from_str(&line).unwrap();
                let method = request["method"].as_str().unwrap();
                let _ = sent.send(method.to_owned());
                let result = match method {
                    "initialize" => json!({
                        "protocolVersion": 1, "serverInfo": {"name": "swb", "version": "0.1.0"},
                        "capabilities": {"methods": methods},
                    }),
                    "daemon/status" => status.clone(),
                    _ => json!({}),
                };
                writeln!(&stream, "{}", json!({"id": request["id"], "result": result})).unwrap();
                if matches!(method, "daemon/drain" | "daemon/shutdown") {
                    return fs::remove_file(socket).unwrap();
                }
            }
        }
    });
    received
}

#[test]
fn an_idle_one_is_replaced() {
    for (methods, stop) in [(&["daemon/drain"][..], "daemon/drain"), (&[], "daemon/shutdown")] {
        let (world, _server) = World::with_fixture();
        world.run(&["tools"]).ok();
        let received = age_the_daemon(&world, methods);
        assert_eq!(world.call("fx.counter"), "1");
        assert_eq!(Vec::from_iter(received), ["initialize", "daemon/status", stop]);
    }
}

#[test]
fn one_that_holds_state_is_sent_nothing_until_the_user_replaces_it() {
    for order in ["stop", "restart"] {
        let (world, _server) = World::with_fixture();
        world.call("fx.counter");
        let received = age_the_daemon(&world, &[]);
        for words in [&["call", "fx.counter"][..], &["mcp"], &["rpc"], &["disable", "fx"]] {
            world.run(words).fails(3, &["0.1.0", "state of fx", "swb daemon restart"]);
        }
        assert_mentions(world.run(&["status"]).both(), &["fx", "0.1.0"]);
        assert!(
            received.try_iter().all(|method| method == "initialize" || method == "daemon/status")
        );
        world.run(&["daemon", order]).ok();
        assert_eq!(world.call("fx.counter"), "1");
    }
}
