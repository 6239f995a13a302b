//! A chat belongs to the user, not to a client, a daemon or a model.

use super::*;

#[test]
fn a_chat_goes_on_from_another_client_after_a_restart_and_with_another_model() {
    let (stage, other) = (Stage::new(), Model::answering(|request| obey(&request.body)));
    stage.configure(|config| {
        config["models"]["other"] = json!({"baseUrl": other.url("/v1"), "model": "second"})
    });
    let ask = |args: &[&str]| stage.world.swb(&["ask", "--chat", "c"]).args(args).run().ok();
    ask(&[r#"fx_add {"a": 18, "b": 24}"#, "--system", "Be kind."]);
    stage.ask("From the socket.");
    stage.world.run(&["daemon", "restart"]).ok();
    ask(&["After the restart.", "--model", "other"]);
    ask(&["With the model that it had last."]);

    assert_eq!(other.requests().len(), 2);
    let history = &other.requests()[1].body["messages"];
    assert_eq!(history[0], json!({"role": "system", "content": "Be kind."}));
    assert_mentions(history, &["fx_add", "\"42\"", "From the socket.", "After the restart."]);
    let writers = ["scripted", "scripted", "scripted", "other", "other"];
    assert_eq!(strings(&stage.record(), "model"), writers);

    stage.configure(|_| ());
    stage.world.run(&["ask", "--chat", "c", "Still?"]).fails(2, &["\"other\"", "--model"]);
    ask(&["Still?", "--model", "scripted"]);
}

#[test]
fn chats_are_listed_read_and_deleted() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    client.request("chats/ask", json!({"question": "Not stored."}));
    let diary = json!({"chat": "日记", "question": "\nFirst\nsecond", "context": "zebra-words"});
    client.request("chats/ask", diary);
    stage.ask("Hello.");
    let chats = client.request("chats/list", json!({}))["chats"].take();
    assert_eq!(strings(&chats, "name"), ["c", "日记"]);
    assert_eq!(strings(&chats, "title"), ["Hello.", "First"]);
    let end = client.request("chats/get", json!({"chat": "c", "last": 1}));
    assert_eq!(strings(&end["messages"], "content"), ["All done."]);
    assert_eq!(end["chat"]["messageCount"], 2);

    let on_disk = || {
        let bytes = ["swb/swb.db", "swb/swb.db-wal"].map(|it| std::fs::read(stage.world.path(it)));
        String::from_utf8_lossy(&bytes.map(Result::unwrap).concat()).contains("zebra-words")
    };
    assert!(on_disk());
    client.request("chats/delete", json!({"chat": "日记"}));
    assert!(!on_disk());
    for method in ["chats/get", "chats/delete", "chats/attach", "chats/cancel"] {
        let id = client.send(method, json!({"chat": "日记"}));
        assert_mentions(client.error(id, "unknown_name"), &["no chat named"]);
    }
    assert_eq!(strings(&client.request("chats/list", json!({}))["chats"], "name"), ["c"]);
}

#[test]
fn a_turn_that_cannot_begin_stores_nothing() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    for (key, value) in [
        ("chat", json!(" ")),
        ("chat", json!("two\nlines")),
        ("chat", json!("x".repeat(201))),
        ("question", json!("")),
        ("model", json!("missing")),
        ("servers", json!(["missing"])),
        ("allow", json!(["["])),
    ] {
        let mut params = turn("Hello.");
        params[key] = value;
        let id = client.send("chats/ask", &params);
        assert!(client.reply(id)["error"].is_object(), "{params}");
    }
    assert_eq!(client.request("chats/list", json!({}))["chats"], json!([]));
    assert!(stage.model.requests().is_empty());
}

#[test]
fn a_client_that_attaches_mid_turn_sees_all_that_the_starter_sees() {
    let stage = Stage::new();
    let (mut starter, mut follower) = (stage.world.client(), stage.world.client());
    let rounds = "fx_gate {\"path\": \"open\"}\nfx_progress {\"steps\": 2, \"interval\": 0}";
    let asked = starter.send("chats/ask", turn(rounds));
    stage.fixture.wait_for_calls("gate", 1);
    let attached = follower.send("chats/attach", json!({"chat": "c", "progressToken": "turn"}));
    let mut seen = progress_until(&mut follower, "call");

    let mut leaver = stage.world.client();
    leaver.send("chats/attach", json!({"chat": "c", "progressToken": "turn"}));
    progress_until(&mut leaver, "call");
    drop(leaver);
    assert_eq!(strings(&stage.record(), "role"), ["user", "assistant"], "no outcome yet");

    stage.world.write("swb/open", "");
    assert_eq!(starter.result(asked)["answer"], "All done.");
    assert_eq!(follower.result(attached)["finishReason"], "stop");
    let values = |client: &mut Client| {
        client.drain().into_iter().map(|mut report| report["params"]["value"].take())
    };
    seen.extend(values(&mut follower));
    assert_eq!(seen, values(&mut starter).collect::<Vec<_>>());
    assert_mentions(json!(seen), &["step 2", "\"delta\":\"All \""]);
    assert!(follower.request("chats/attach", json!({"chat": "c"}))["finishReason"].is_null());
}

#[test]
fn a_chat_has_one_turn_at_a_time_and_holds_up_no_other() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let first = client.send("chats/ask", turn(r#"fx_gate {"path": "open"}"#));
    stage.fixture.wait_for_calls("gate", 1);
    let delete = client.send("chats/delete", json!({"chat": "c"}));
    stage.world.run(&["ask", "--chat", "c", "Me too."]).fails(3, &["swb chats attach c"]);
    client.error(delete, "busy");
    stage.world.run(&["ask", "--chat", "d", "Elsewhere."]).ok();
    let chats = client.request("chats/list", json!({}))["chats"].take();
    assert_eq!([&chats[0]["running"], &chats[1]["running"]], [false, true]);

    stage.world.write("swb/open", "");
    client.result(first);
    assert_eq!(strings(&stage.record(), "role"), ["user", "assistant", "tool", "assistant"]);
}
