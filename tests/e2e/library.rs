//! The public API of `swb-client`, as another Rust program uses it, against the real daemon.

use std::fs;
use std::ops::ControlFlow;
use std::os::unix::fs::PermissionsExt;

use swb_client::{ClientBuilder, Observer};
use swb_protocol::{
    ApprovalParams, AskParams, CallParams, ChatsAsk, DaemonStatus, Decision, Empty, ErrorKind,
    Implementation, InputParams, Json, Progress, ToolsCall, VERSION,
};

use crate::harness::process::{self, Signal};
use crate::harness::*;

/// A client of the world's daemon. That is started through a script, so that it gets the world's
/// environment and not this process's. `SWB_HOME` is left for the library to pass on.
fn builder(world: &World) -> ClientBuilder {
    let variables = world.environment().into_iter().filter(|(name, _)| *name != "SWB_HOME");
    let variables: String =
        variables.map(|(name, value)| format!("{name}='{}' ", value.display())).collect();
    let swb = env!("CARGO_BIN_EXE_swb");
    let script =
        format!("#!/bin/sh\nexec env -i {variables}SWB_HOME=\"$SWB_HOME\" '{swb}' \"$@\"\n");
    // A child writes the program. A file that this process wrote could still be open in another
    // test's fork, and running it would then fail as busy.
    let draft = world.write("start-swb.txt", script);
    let program = world.path("start-swb");
    world.command("/bin/cp").args([draft.to_str().unwrap(), program.to_str().unwrap()]).run().ok();
    fs::set_permissions(&program, fs::Permissions::from_mode(0o700)).unwrap();
    let builder = swb_client::Client::builder("library");
    builder.home(world.path("swb")).cwd(world.path("work")).program(program)
}

fn call(name: &str, arguments: Value) -> CallParams {
    CallParams { name: name.into(), arguments: Some(Json::of(&arguments)), ..Default::default() }
}

fn text(result: Json) -> String {
    text_of(&result.parse().unwrap())
}

fn asking_server() -> (World, Fixture, CallParams) {
    let (world, fixture) =
        World::with_custom_fixture(|it| it.script("rich_server.py").flags(["--era", "legacy"]));
    let form =
        json!({"message": "Who?", "requestedSchema": {"properties": {"who": {"type": "string"}}}});
    (world, fixture, call("fx.ask", json!({"method": "elicitation/create", "params": form})))
}

/// A model that calls `fx.counter`, which needs approval, and then says that it has finished.
fn counting_agent() -> (World, Fixture, Model, AskParams) {
    let (world, fixture) = World::with_fixture();
    let round = || [Reply::calls([("c1", "fx_counter", json!({}))]), Reply::text("All finished.")];
    let model = Model::scripted([round(), round()].concat());
    world.config(model.config(json!({"fx": fixture.entry()})));
    (world, fixture, model, AskParams { question: "count".into(), ..Default::default() })
}

/// Notes what it is told, and agrees to what it is asked.
#[derive(Default)]
struct Recorder {
    version: Option<String>,
    steps: Vec<String>,
    answer: String,
    questions: Vec<String>,
}

impl Observer for Recorder {
    fn connected(&mut self, daemon: Implementation) {
        self.version = daemon.version;
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Report { message, .. } => self.steps.extend(message),
            Progress::Text { delta } => self.answer += &delta,
            _ => {}
        }
    }

    fn approve(&mut self, call: &ApprovalParams, _: &mut dyn FnMut() -> bool) -> Decision {
        self.questions.push(format!("{}.{}", call.server, call.tool));
        Decision::Once
    }

    fn elicit(&mut self, question: &InputParams, _: &mut dyn FnMut() -> bool) -> Json {
        self.questions.push(question.server.clone());
        Json::of(&json!({"action": "accept", "content": {"who": "me"}}))
    }
}

#[test]
fn a_client_starts_the_daemon_and_starts_it_again_after_a_stop() {
    let world = World::new();
    let mut client = builder(&world).connect().unwrap();
    let first = client.request::<DaemonStatus>(&Empty {}).unwrap().daemon.pid;
    assert_eq!(first, world.daemon_pid());
    world.run(&["daemon", "stop"]).ok();
    let sum = client.request::<ToolsCall>(&call("demo.add", json!({"a": 18, "b": 24})));
    assert_eq!(text(sum.unwrap()), "42");
    assert_ne!(first, world.daemon_pid());
}

#[test]
fn a_missing_program_is_named_in_the_error() {
    let world = World::new();
    let error = builder(&world).program(world.path("absent")).connect().err().unwrap();
    assert_eq!(error.kind, ErrorKind::Unreachable);
    assert_mentions(error, &["cannot run", "absent"]);
}

#[test]
fn progress_arrives_in_order_before_the_result() {
    let (world, _fixture) = World::with_fixture();
    let mut client = builder(&world).connect().unwrap();
    let mut seen = Recorder::default();
    let params = call("fx.progress", json!({"steps": 3, "interval": 0}));
    assert_eq!(text(client.request_with::<ToolsCall>(&params, &mut seen).unwrap()), "done");
    assert_eq!(seen.steps, ["step 1", "step 2", "step 3"]);
    assert_eq!(seen.version.as_deref(), Some(VERSION));
}

#[test]
fn cancelling_reaches_the_server_and_leaves_the_client_usable() {
    struct CancelOnceCalled<'a>(&'a Fixture);
    impl Observer for CancelOnceCalled<'_> {
        fn tick(&mut self) -> ControlFlow<()> {
            if self.0.calls("hang") > 0 {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }
    let (world, fixture) = World::with_fixture();
    let mut client = builder(&world).connect().unwrap();
    let hang = call("fx.hang", json!({}));
    let outcome = client.request_with::<ToolsCall>(&hang, &mut CancelOnceCalled(&fixture));
    assert_eq!(outcome.unwrap_err().kind, ErrorKind::Cancelled);
    fixture.wait_for_event("cancelled");
    let pid = text(client.request::<ToolsCall>(&call("fx.pid", json!({}))).unwrap());
    assert_eq!(fixture.starts(), [pid.parse::<u32>().unwrap()]);
}

#[test]
fn a_server_gets_an_answer_only_from_a_client_that_offers_one() {
    let (world, _fixture, params) = asking_server();
    for (offers, expected) in [
        (true, r#"{"action": "accept", "content": {"who": "me"}}"#),
        (false, r#"{"action": "decline"}"#),
    ] {
        let mut client = builder(&world).elicitation(offers).connect().unwrap();
        let mut seen = Recorder::default();
        assert_eq!(text(client.request_with::<ToolsCall>(&params, &mut seen).unwrap()), expected);
        assert_eq!(seen.questions.len(), usize::from(offers));
    }
}

#[test]
fn a_question_closes_when_its_server_dies() {
    struct KillWhenAsked<'a>(&'a Fixture);
    impl Observer for KillWhenAsked<'_> {
        fn elicit(&mut self, _: &InputParams, still_open: &mut dyn FnMut() -> bool) -> Json {
            assert!(still_open());
            process::signal(self.0.starts()[0], Signal::KILL);
            wait_until("the question is withdrawn", || !still_open());
            Json::of(&json!({"action": "cancel"}))
        }
    }
    let (world, fixture, params) = asking_server();
    let mut client = builder(&world).elicitation(true).connect().unwrap();
    let outcome = client.request_with::<ToolsCall>(&params, &mut KillWhenAsked(&fixture));
    assert_eq!(outcome.unwrap_err().kind, ErrorKind::OutcomeUnknown);
}

#[test]
fn a_model_runs_a_tool_only_once_an_observer_approves() {
    let (world, fixture, _model, params) = counting_agent();
    let mut client = builder(&world).approvals(true).connect().unwrap();
    client.request::<ChatsAsk>(&params).unwrap();
    assert_eq!(fixture.calls("counter"), 0);

    let mut seen = Recorder::default();
    let result = client.request_with::<ChatsAsk>(&params, &mut seen).unwrap();
    assert_eq!(seen.questions, ["fx.counter"]);
    assert_eq!([seen.answer, result.answer], ["All finished."; 2]);
    assert_eq!(fixture.calls("counter"), 1);
}

#[test]
fn a_cancel_during_a_question_wins_over_its_answer() {
    /// Asks to cancel on one tick only, which has to be enough.
    struct CancelWhenAsked(bool);
    impl Observer for CancelWhenAsked {
        fn approve(&mut self, _: &ApprovalParams, _: &mut dyn FnMut() -> bool) -> Decision {
            self.0 = true;
            Decision::Once
        }

        fn tick(&mut self) -> ControlFlow<()> {
            if std::mem::take(&mut self.0) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        }
    }
    let (world, fixture, _model, params) = counting_agent();
    let mut client = builder(&world).approvals(true).connect().unwrap();
    let outcome = client.request_with::<ChatsAsk>(&params, &mut CancelWhenAsked(false));
    assert_eq!(outcome.unwrap_err().kind, ErrorKind::Cancelled);
    assert_eq!(fixture.calls("counter"), 0);
}
