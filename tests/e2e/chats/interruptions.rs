//! However a turn ends, what was acknowledged stays, no call runs twice, and the chat goes on.

use std::collections::HashSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use super::*;
use crate::harness::process::{self, Signal};

const ONE_HANGS: &str = r#"fx_hang {} & fx_add {"a": 1, "b": 2}"#;

#[test]
fn ctrl_c_closes_the_open_call() {
    let stage = Stage::new();
    let ask = stage.world.swb(&["ask", "--chat", "c", ONE_HANGS]).spawn();
    wait_for_one_open_call(&stage);
    ask.signal(Signal::INT);
    ask.finish().fails(130, &[]);
    assert_goes_on(&stage);
}

#[test]
fn a_vanished_client_ends_its_turn_and_a_follower_is_told() {
    let stage = Stage::new();
    let (mut starter, mut follower) = (stage.world.client(), stage.world.client());
    starter.send("chats/ask", turn(ONE_HANGS));
    wait_for_one_open_call(&stage);
    let attached = follower.send("chats/attach", json!({"chat": "c", "progressToken": 1}));
    progress_until(&mut follower, "call");
    drop(starter);
    assert_eq!(follower.result(attached)["finishReason"], "cancelled");
    assert_goes_on(&stage);
}

#[test]
fn any_client_can_cancel_a_turn() {
    let stage = Stage::new();
    let mut starter = stage.world.client();
    let asked = starter.send("chats/ask", turn(ONE_HANGS));
    wait_for_one_open_call(&stage);
    let cancel = || stage.world.client().request("chats/cancel", json!({"chat": "c"}));
    assert_eq!(cancel()["finishReason"], "cancelled");
    starter.error(asked, "cancelled");
    assert!(cancel()["finishReason"].is_null());
    assert_goes_on(&stage);
}

#[test]
fn a_question_sent_right_behind_a_cancel_is_not_refused() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let asked = client.send("chats/ask", turn(ONE_HANGS));
    wait_for_one_open_call(&stage);
    client.cancel(asked);
    assert_eq!(client.request("chats/ask", turn("Never mind."))["answer"], "All done.");
}

#[test]
fn a_turn_at_its_limit_on_rounds_leaves_a_valid_history() {
    let stage = Stage::new();
    stage.configure(|config| config["limits"]["modelRounds"] = json!(2));
    assert_eq!(stage.ask("fx_counter {}\nfx_counter {}")["finishReason"], "max_rounds");
    stage.ask("Go on.");
    assert_mentions(&stage.results()[1], &["Not run", "limit"]);
    assert_eq!(stage.fixture.calls("counter"), 1);
}

#[test]
fn fifty_kills_lose_nothing_acknowledged_and_repeat_no_call() {
    let (stage, mut random) = (Stage::new(), fastrand::Rng::with_seed(5));
    let mut before = Vec::new();
    for kill in 0..50 {
        let call = |name| format!(r#"fx_typed {{"id": "{kill}{name}"}}"#);
        let question = format!("{} & {}\n{}\nfx_hang {{}}", call('a'), call('b'), call('c'));
        let acknowledged = kill_during(&stage.world, &question, &mut random);
        let record = stage.record().as_array().unwrap().clone();
        assert!(record.starts_with(&before), "kill {kill} changed an earlier turn");
        for message in &acknowledged {
            assert!(record[before.len()..].contains(message), "kill {kill} lost {message}");
        }
        before = record;
    }
    assert_eq!(stage.ask("Still there?")["answer"], "All done.");

    let (record, mut ran) = (json!(before).to_string(), HashSet::new());
    for call in stage.fixture.events("call") {
        let Some(id) = call["arguments"]["id"].as_str() else { continue };
        assert!(ran.insert(id.to_owned()), "{id} ran twice");
        let arguments = json!(format!(r#"{{"id": "{id}"}}"#));
        assert!(record.contains(&format!("\"arguments\":{arguments}")), "{id} ran unrecorded");
    }
    assert!((20..150).contains(&ran.len()), "the kills were not spread: {} ran", ran.len());
    assert!(record.contains("Outcome unknown"));
}

/// Kills the daemon a random moment after a random report, and returns the messages it had reported.
fn kill_during(world: &World, question: &str, random: &mut fastrand::Rng) -> Vec<Value> {
    let daemon = world.daemon_pid();
    let mut socket = UnixStream::connect(world.socket()).unwrap();
    socket.set_read_timeout(Some(DEADLINE)).unwrap();
    let ask = json!({"jsonrpc": "2.0", "id": 1, "method": "chats/ask", "params": turn(question)});
    writeln!(socket, "{ask}").unwrap();
    let lines = BufReader::new(socket).lines().map_while(Result::ok);
    let mut reports = lines.map_while(|line| serde_json::from_str::<Value>(&line).ok()).map(|it| {
        assert!(it["error"].is_null(), "{it}");
        it["params"]["value"].clone()
    });
    // The turn makes eleven reports before it hangs.
    let mut seen: Vec<_> = reports.by_ref().take(random.usize(1..=11)).collect();
    std::thread::sleep(Duration::from_micros(random.u64(0..2000)));
    process::signal(daemon, Signal::KILL);
    seen.extend(reports);
    wait_until("the daemon to die", || UnixStream::connect(world.socket()).is_err());
    seen.retain(|report| report["kind"] == "message");
    seen.into_iter().map(|mut report| report["message"].take()).collect()
}

fn wait_for_one_open_call(stage: &Stage) {
    stage.fixture.wait_for_calls("hang", 1);
    wait_until("the other result", || strings(&stage.record(), "content").contains(&"3"));
}

#[track_caller]
fn assert_goes_on(stage: &Stage) {
    stage.fixture.wait_for_event("cancelled");
    assert_eq!(stage.ask("Go on.")["answer"], "All done.");
    let results = stage.results();
    assert_mentions(&results[0], &["Outcome unknown", "may have run"]);
    assert_eq!(results[1..], ["3"]);
    assert_eq!([stage.fixture.calls("hang"), stage.fixture.calls("add")], [1, 1]);
}
