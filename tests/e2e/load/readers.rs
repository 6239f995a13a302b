//! A client that goes on reading gets all of its output, on every way out, and one that stops is cut.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::net::UnixStream;
use std::thread;
use std::time::{Duration, Instant};

use super::*;

const SIZE: usize = 16 << 20;

#[derive(Clone, Copy, Debug)]
enum WayOut {
    Socket,
    HttpJson,
    HttpEvents,
}

fn on_every_way_out(check: impl Fn(WayOut) + Sync) {
    thread::scope(|scope| {
        for way in [WayOut::Socket, WayOut::HttpJson, WayOut::HttpEvents] {
            let named = thread::Builder::new().name(format!("{way:?}"));
            let check = &check;
            named.spawn_scoped(scope, move || check(way)).unwrap();
        }
    });
}

/// Makes a call with a large result, and returns once the call has ended.
fn unread_reply(world: &World, fixture: &Fixture, way: WayOut) -> Box<dyn Read> {
    let params = json!({"name": "fx_huge", "arguments": {"size": SIZE}});
    let call = json!({"id": 1, "method": "tools/call", "params": params});
    let web = batching_session(world);
    let reply: Box<dyn Read> = match way {
        WayOut::Socket => {
            let mut stream = UnixStream::connect(world.socket()).unwrap();
            stream.set_read_timeout(Some(DEADLINE)).unwrap();
            writeln!(stream, "{}", json!({"id": 0, "method": "gateway/open", "params": {}}))
                .unwrap();
            BufReader::new(&stream).read_line(&mut String::new()).unwrap();
            writeln!(stream, "{call}").unwrap();
            Box::new(stream)
        }
        WayOut::HttpJson => Box::new(web.start("POST", &call.to_string())),
        WayOut::HttpEvents => Box::new(web.start("POST", &json!([call]).to_string())),
    };
    fixture.wait_for_calls("huge", 1);
    wait_until_idle(world);
    reply
}

/// Reads 64 KiB a second for `time`, and then the rest of the reply at once.
fn assert_whole_when_read_slowly(mut reply: impl Read, time: Duration) {
    let (started, mut read) = (Instant::now(), Vec::new());
    while started.elapsed() < time {
        reply.by_ref().take(16 << 10).read_to_end(&mut read).unwrap();
        thread::sleep(Duration::from_millis(250));
    }
    BufReader::new(reply).read_until(b'}', &mut read).unwrap();
    assert!(read.len() > SIZE, "the reply was cut after {} bytes", read.len());
}

#[test]
fn a_restart_waits_for_a_slow_reader() {
    on_every_way_out(|way| {
        let (world, fixture) = world_with(json!({}));
        let reply = unread_reply(&world, &fixture, way);
        let restart = world.swb(&["daemon", "restart"]).spawn();
        assert_whole_when_read_slowly(reply, Duration::from_secs(3));
        restart.finish().ok();
    });
}

#[test]
fn a_slow_reader_that_is_past_the_limit_is_not_taken_for_one_that_has_stopped() {
    on_every_way_out(|way| {
        let (world, fixture) = world_with(json!({"unsentBytes": 1 << 20}));
        assert_whole_when_read_slowly(unread_reply(&world, &fixture, way), Duration::from_secs(18));
    });
}

#[test]
fn a_reader_that_is_past_the_limit_and_has_stopped_is_disconnected() {
    on_every_way_out(|way| {
        let (world, fixture) = world_with(json!({"unsentBytes": 1 << 20}));
        let mut reply = unread_reply(&world, &fixture, way);
        let is_logged = || world.read("swb/logs/daemon.log").contains("stopped reading");
        wait_until("the disconnection", is_logged);
        assert!(reply.read_to_end(&mut Vec::new()).unwrap() < SIZE);
    });
}
