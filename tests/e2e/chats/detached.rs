//! Turns that outlive their client, and the queue of their approvals.

use super::*;

/// Starts a turn in the chat `c`, and returns the id of its first call that waits.
fn detach(stage: &Stage, question: &str) -> String {
    assert_eq!(stage.world.run(&["ask", "--detach", "--chat", "c", question]).ok().trim(), "c");
    waiting(stage)
}

fn queue(stage: &Stage) -> Value {
    stage.world.run(&["approvals", "--json"]).json()["approvals"].take()
}

fn waiting(stage: &Stage) -> String {
    wait_until("a call to wait", || queue(stage) != json!([]));
    strings(&queue(stage), "id")[0].to_owned()
}

#[test]
fn the_first_answer_counts_and_a_follower_sees_the_call_wait() {
    let stage = Stage::new();
    let first = detach(&stage, "fx_counter {}\nfx_counter {}");
    let follower = stage.world.swb(&["chats", "attach", "c"]).spawn();
    follower.wait_for(&first);
    assert_eq!(stage.fixture.calls("counter"), 0);
    stage.world.run(&["approvals", "allow", &first]).ok();
    stage.world.run(&["approvals", "deny", &first]).fails(2, &["answered already"]);
    stage.world.run(&["approvals", "deny", &waiting(&stage)]).ok();
    assert_mentions(follower.finish().ok(), &["All done."]);
    assert_eq!(stage.fixture.calls("counter"), 1);
    assert_mentions(stage.world.run(&["chats", "attach", "c"]).ok(), &["All done."]);
}

#[test]
fn a_call_that_nobody_answers_is_declined_and_the_turn_goes_on() {
    let stage = Stage::new();
    stage.configure(|config| config["limits"]["approvalTimeout"] = "50ms".into());
    stage.world.run(&["ask", "--detach", "--chat", "c", "fx_counter {}"]).ok();
    assert_mentions(stage.world.run(&["chats", "attach", "c"]).ok(), &["All done."]);
    assert_mentions(&stage.results()[0], &["in time"]);
    assert_eq!((stage.fixture.calls("counter"), queue(&stage)), (0, json!([])));
}

#[test]
fn a_cancel_takes_the_call_out_of_the_queue() {
    let stage = Stage::new();
    let id = detach(&stage, "fx_counter {}");
    stage.world.run(&["chats", "cancel", "c"]).ok();
    stage.world.run(&["approvals", "allow", &id]).fails(2, &["no call waits"]);
    assert_eq!(stage.fixture.calls("counter"), 0);
    let end = stage.world.run(&["chats", "attach", "c", "--json"]).json();
    assert_eq!(end["finishReason"], "cancelled");
}

#[test]
fn a_denial_that_comes_while_a_call_waits_beats_its_approval() {
    let stage = Stage::new();
    let id = detach(&stage, "fx_counter {}");
    stage.configure(|config| config["approvals"] = json!({"deny": ["fx.counter"]}));
    stage.world.run(&["reload"]).ok();
    stage.world.run(&["approvals", "allow", &id]).ok();
    stage.world.run(&["chats", "attach", "c"]).ok();
    assert_eq!(stage.fixture.calls("counter"), 0);
}

#[test]
fn neither_a_host_nor_a_server_can_answer() {
    let stage = Stage::new();
    let id = detach(&stage, "fx_counter {}");
    let mut host = stage.world.client();
    host.request("gateway/open", json!({}));
    let answered = host.send("approvals/answer", json!({"id": id, "decision": "once"}));
    assert!(host.reply(answered)["error"].is_object());
    let as_server =
        stage.world.swb(&["approvals", "allow", &id]).env("SWB_SERVER_OF", stage.world.socket());
    as_server.run().fails(2, &["server"]);
    assert_eq!(strings(&queue(&stage), "id"), [id]);
}

#[test]
fn the_turn_keeps_the_servers_that_its_client_attached() {
    let stage = Stage::new();
    let own = stage.world.fixture("own");
    let mut client = stage.world.client();
    client.request("servers/attach", json!({"servers": {"own": own.entry()}}));
    client.request("chats/ask", json!({"chat": "c", "question": "own_counter {}", "detach": true}));
    drop(client);
    stage.world.run(&["approvals", "allow", &waiting(&stage)]).ok();
    stage.world.run(&["chats", "attach", "c"]).ok();
    assert_eq!(stage.results(), ["1"]);
}

#[test]
fn a_turn_that_failed_says_so_to_whoever_attaches_later() {
    let stage = Stage::with(Model::answering(|_| Reply::error(400, "no such model")), |_| ());
    stage.world.run(&["ask", "--detach", "--chat", "c", "Hi."]).ok();
    stage.world.run(&["chats", "attach", "c"]).fails(1, &["no such model"]);
    stage.world.run(&["daemon", "restart"]).ok();
    stage.world.run(&["chats", "attach", "c"]).fails(1, &["no such model"]);
}

#[test]
fn a_turn_that_its_daemon_did_not_finish_is_no_success() {
    for signal in [process::Signal::TERM, process::Signal::KILL] {
        let stage = Stage::new();
        detach(&stage, "fx_counter {}");
        let daemon = stage.world.daemon_pid();
        process::signal(daemon, signal);
        wait_until("the daemon to end", || !process::is_alive(daemon));
        stage.world.run(&["chats", "attach", "c"]).fails(1, &["the daemon stopped"]);
    }
}
