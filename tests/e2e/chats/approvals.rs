//! Who is asked before a model's call runs, and how far each answer reaches.

use super::*;

/// Runs a turn in `chat`, gives these answers, and expects no further question.
#[track_caller]
fn attend(stage: &Stage, chat: &str, question: &str, decisions: &[&str]) -> Client {
    let mut client = stage.approving_client();
    let params = json!({"chat": chat, "question": question, "progressToken": 1});
    let asked = client.send("chats/ask", params);
    decisions.iter().for_each(|decision| drop(decide(&mut client, decision)));
    client.result(asked);
    client
}

#[test]
fn once_and_no_cover_one_call_each() {
    let stage = Stage::new();
    attend(&stage, "c", &"fx_counter {}\n".repeat(4), &["once", "no", "once", "perhaps"]);
    let results = stage.results();
    assert_eq!([&results[0], &results[2]], ["1", "2"]);
    assert_mentions(&results[1], &["declined"]);
    assert_eq!(stage.fixture.calls("counter"), 2);
}

#[test]
fn an_answer_for_the_chat_covers_waiting_calls_and_later_turns_but_no_other_chat() {
    let stage = Stage::new();
    attend(&stage, "c", "fx_counter {} & fx_counter {}", &["chat"]);
    stage.world.run(&["daemon", "restart"]).ok();
    attend(&stage, "c", "fx_counter {}", &[]);
    attend(&stage, "d", "fx_counter {}", &["no"]);
    stage.world.client().request("chats/delete", json!({"chat": "c"}));
    attend(&stage, "c", "fx_counter {}", &["no"]);
    assert_eq!(stage.fixture.calls("counter"), 3);
}

#[test]
fn always_adds_a_rule_and_keeps_the_comments_and_the_server() {
    let stage = Stage::new();
    let plain = stage.world.read("swb/config.json");
    let rules = "{ // mine\n  \"approvals\": {\"allow\": [\"other.*\" /* trusted */]},";
    stage.world.write("swb/config.json", plain.replacen('{', rules, 1));
    attend(&stage, "c", "fx_counter {}\nfx_counter {}", &["always"]);
    let kept = ["// mine", "/* trusted */", "\"other.*\"", "\"fx.counter\""];
    assert_mentions(stage.world.read("swb/config.json"), &kept);
    stage.world.run(&["ask", "fx_counter {}"]).ok();
    assert_eq!(stage.results(), ["3"]);
}

#[test]
fn an_ask_rule_beats_the_read_only_hint_an_allow_rule_and_always() {
    let stage = Stage::new();
    let rules = json!({"allow": ["fx.*"], "ask": ["*.tag"]});
    stage.configure(|config| config["approvals"] = rules);
    let config = stage.world.read("swb/config.json");
    let mut client = attend(&stage, "c", "fx_counter {}\nfx_tag {}", &["always"]);
    assert_eq!(stage.results(), ["1", "fx"]);
    assert_mentions(json!(client.progress("warning")), &["this chat only", "approvals.ask"]);
    assert_eq!(stage.world.read("swb/config.json"), config);
}

#[test]
fn a_deny_rule_beats_yes_an_earlier_answer_and_an_open_question() {
    let stage = Stage::new();
    attend(&stage, "c", "fx_counter {}", &["chat"]);
    let mut client = stage.approving_client();
    let question = json!({"chat": "d", "question": "fx_counter {}", "progressToken": 1});
    let asked = client.send("chats/ask", question);
    let open = client.incoming("approval/request");

    stage.configure(|config| config["approvals"] = json!({"deny": ["fx.count*"]}));
    stage.ask("fx_counter {}");
    let answer = json!({"jsonrpc": "2.0", "id": open["id"], "result": {"decision": "once"}});
    client.send_text(&answer.to_string());
    assert_mentions(&client.result(asked)["messages"], &["approvals.deny"]);
    assert_eq!(stage.fixture.calls("counter"), 1);
}

#[test]
fn only_the_starter_is_asked_and_sees_the_arguments() {
    let stage = Stage::new();
    stage.configure(|config| config["approvals"] = json!({"ask": ["fx.add"]}));
    let rounds = "fx_gate {\"path\": \"open\"}\nfx_add {\"a\": 1, \"b\": 2}";
    for (gates, can_answer) in [(1, true), (2, false)] {
        let mut starter = if can_answer { stage.approving_client() } else { stage.world.client() };
        let asked = starter.send("chats/ask", json!({"chat": "c", "question": rounds}));
        stage.fixture.wait_for_calls("gate", gates);
        let mut follower = stage.approving_client();
        let attached = follower.send("chats/attach", json!({"chat": "c", "progressToken": 1}));
        progress_until(&mut follower, "call");
        let gate = stage.world.write("swb/open", "");
        if can_answer {
            assert_eq!(decide(&mut starter, "once")["arguments"], json!({"a": 1, "b": 2}));
        }
        starter.result(asked);
        follower.result(attached);
        assert!(follower.drain().iter().all(|message| message["method"] == "$/progress"));
        std::fs::remove_file(gate).unwrap();
    }
    assert_eq!(stage.fixture.calls("add"), 1);
}

#[test]
fn with_nobody_to_ask_the_model_is_told_and_the_flag_is_named_once() {
    let stage = Stage::new();
    let output = stage.world.run(&["ask", "fx_counter {} & fx_counter {}"]);
    assert_eq!(output.ok(), "All done.");
    assert_eq!(output.stderr.matches("--allow fx.counter").count(), 1, "{output}");
    assert_mentions(&stage.results()[1], &["Not run", "nobody to ask"]);
    assert_eq!(stage.fixture.calls("counter"), 0);
}

#[test]
fn cancelling_a_turn_withdraws_its_question() {
    let stage = Stage::new();
    let mut client = stage.approving_client();
    client.send("chats/ask", json!({"chat": "c", "question": "fx_counter {}"}));
    let question = client.incoming("approval/request");
    stage.world.client().request("chats/cancel", json!({"chat": "c"}));
    assert_eq!(client.incoming("$/cancelRequest")["params"]["id"], question["id"]);
    assert_eq!(stage.fixture.calls("counter"), 0);
}

#[test]
fn invalid_arguments_are_neither_asked_about_nor_run() {
    let stage = Stage::new();
    stage.configure(|config| config["approvals"] = json!({"ask": ["*"]}));
    let cases = [
        (r#"fx_add {"a": 1, "b":"#, "not valid JSON"),
        (r#"fx_add [{"a": 1, "b": 2}]"#, "not a JSON object"),
        (r#"fx_add {"a": 1}"#, "required"),
        (r#"fx_add {"a": 1, "b": "two"}"#, "integer"),
        (r#"add {"a": 1, "b": 2}"#, "Did you mean fx_add?"),
    ];
    attend(&stage, "c", &cases.map(|(call, _)| call).join(" & "), &[]);
    let results = stage.results();
    cases.iter().enumerate().for_each(|(at, (_, told))| assert_mentions(&results[at], &[told]));
    assert_eq!(stage.fixture.calls("add"), 0);
}
