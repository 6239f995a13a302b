//! What is meant for one client, or for nobody, reaches no other.

use crate::harness::*;

#[test]
fn the_question_of_a_cancelled_call_is_declined_and_not_put_to_the_next_caller() {
    let (world, fixture) =
        World::with_custom_fixture(|it| it.script("rich_server.py").set("exclusive", true));
    let [mut first, mut second] = [(); 2].map(|()| super::host_of(&world, "fx"));
    let question = json!({"method": "elicitation/create", "params": {"message": "Private?"}});
    let asking = json!({"gate": world.path("open"), "question": question});
    let call = first.start_call("ask_later", asking);
    fixture.wait_for_calls("ask_later", 1);
    first.cancel(call);
    second.start_call("hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    world.write("open", "");
    fixture.wait_for_event("answer");
    assert_mentions(&fixture.events("answer")[0], &["decline"]);
    second.request("ping", json!({}));
    assert!(second.overheard("elicitation/create").is_empty());
}

#[test]
fn each_line_of_a_secret_is_kept_out_of_the_log() {
    let key = "first-line-of-key\r\n  second-line-of-key\n";
    let (world, _) = World::with_custom_fixture(|it| it.set("env", json!({"API_KEY": "${KEY}"})));
    let line = format!("line={key}end");
    world.swb(&["call", "fx.noise", "stream=stderr", &line, "times=1"]).env("KEY", key).run().ok();
    let log = wait_for("the log", || {
        Some(world.run(&["logs", "fx", "--all"]).ok()).filter(|it| it.ends_with("end"))
    });
    assert!(!log.contains("line-of-key"), "{log}");
}
