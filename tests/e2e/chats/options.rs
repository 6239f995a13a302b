//! What a program can set for one turn.

use super::*;

#[test]
fn two_sessions_share_no_state_and_each_keeps_its_own() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    for (session, count) in [("ann", "1"), ("ann", "2"), ("bob", "1")] {
        let params = json!({"question": "fx_counter {}", "yes": true, "session": session});
        client.request("chats/ask", params);
        assert_eq!(stage.results(), [count]);
    }
    let call = client.send("tools/call", json!({"name": "fx.counter", "session": "ann"}));
    assert_eq!(client.text(call), "3");
}

#[test]
fn a_history_that_the_program_keeps_reaches_the_model_and_is_not_stored() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    let first = json!({"question": "fx_counter {}", "yes": true, "system": "Be brief."});
    let messages = client.request("chats/ask", first)["messages"].take();
    client.request("chats/ask", json!({"question": "And now?", "messages": messages}));
    let sent = stage.last_request()["messages"].take();
    assert_eq!(
        strings(&sent, "role"),
        ["system", "user", "assistant", "tool", "assistant", "user"]
    );
    assert_mentions(sent[0].to_string(), &["Be brief."]);
    assert_eq!(stage.fixture.calls("counter"), 1);
    assert_eq!(client.request("chats/list", json!({}))["chats"], json!([]));
}

#[test]
fn params_that_cannot_go_together_are_refused() {
    let stage = Stage::new();
    let mut client = stage.world.client();
    for mut params in [
        json!({"chat": "c", "messages": [{"role": "user", "content": "Hi."}]}),
        json!({"maxRounds": 0}),
        json!({"timeoutSeconds": 0}),
        json!({"detach": true}),
        json!({"detach": true, "chat": "c", "tools": [{"name": "mine"}]}),
    ] {
        params["question"] = "Hi.".into();
        let asked = client.send("chats/ask", params);
        client.error(asked, "invalid_params");
    }
    assert!(stage.model.requests().is_empty());
}

#[test]
fn the_calls_of_the_last_round_do_not_run() {
    let stage = Stage::new();
    let params = json!({"question": "fx_counter {}\n".repeat(5), "yes": true, "maxRounds": 2});
    assert_eq!(stage.world.client().request("chats/ask", params)["finishReason"], "max_rounds");
    assert_eq!(stage.fixture.calls("counter"), 1);
}

#[test]
fn a_timeout_after_a_call_that_may_have_had_an_effect_is_not_safe_to_retry() {
    let stage = Stage::new();
    stage.world.call("fx.counter");
    let question = "fx_counter {}\nfx_gate {\"path\": \"never\"}";
    stage.world.run(&["ask", "--yes", "--timeout", "3s", question]).fails(4, &["timed out"]);
}

#[test]
fn with_no_tools_no_server_starts() {
    let stage = Stage::new();
    stage.world.run(&["ask", "--no-tools", "Hi."]).ok();
    assert_eq!(stage.last_request().get("tools"), None);
    assert_ne!(stage.world.server("fx")["state"], "ready");
}

#[test]
fn a_file_reaches_the_model_as_what_its_bytes_are() {
    let stage = Stage::with(Model::answering(|_| Reply::text("Read.")), |_| ());
    let ask = |bytes: &[u8]| {
        let file = stage.world.write("attached.txt", bytes);
        stage.world.swb(&["ask", "--no-tools", "What is it?", "--file"]).args([file]).run()
    };
    for (bytes, sent) in [
        (&b"96 eggs"[..], "96 eggs"),
        (b"\xef\xbb\xbf97 eggs", "\\n97 eggs"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "data:image/png;base64,"),
        (b"%PDF-1.4\n", "data:application/pdf;base64,"),
    ] {
        ask(bytes).ok();
        assert_mentions(stage.last_request().to_string(), &[sent]);
    }
    ask(b"PK\x03\x04\0\0\xff\xfe").fails(2, &["attached.txt"]);
    assert_eq!(stage.model.requests().len(), 4);
}
