//! `swb acp`, driven as an editor drives it, with a scripted model and real server processes.

use std::ops::{Deref, DerefMut};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixListener;
use std::process::{Child, Command};

use crate::harness::*;

const SWB: &str = env!("CARGO_BIN_EXE_swb");

/// The editor's end of `swb acp`'s stdio.
struct Editor {
    wire: Client,
    agent: Child,
    cwd: Value,
}

impl Editor {
    fn start(world: &World, flags: &[&str]) -> Self {
        let path = world.path("stdio.sock");
        let listener = UnixListener::bind(&path).unwrap();
        let mut wire = Client::connect(&path, Framing::Lines).unwrap();
        let stdio = OwnedFd::from(listener.accept().unwrap().0);
        std::fs::remove_file(path).unwrap();
        let mut command = Command::new(SWB);
        command.arg("acp").args(flags).env_clear().envs(world.environment());
        command.current_dir(world.path("home")).stdin(stdio.try_clone().unwrap()).stdout(stdio);
        let agent = command.spawn().unwrap();
        let hello = wire.request("initialize", json!({"protocolVersion": 1}));
        assert_eq!(hello["protocolVersion"], 1);
        assert_eq!(hello["agentCapabilities"]["loadSession"], true);
        Self { wire, agent, cwd: json!(world.path("work")) }
    }

    fn open(&mut self, servers: Value) -> String {
        let params = json!({"cwd": self.cwd, "mcpServers": servers});
        self.request("session/new", params)["sessionId"].as_str().unwrap().to_owned()
    }

    fn load(&mut self, session: &str) -> u64 {
        let params = json!({"sessionId": session, "cwd": self.cwd, "mcpServers": []});
        self.send("session/load", params)
    }

    fn say(&mut self, session: &str, text: &str) -> u64 {
        let prompt = json!([{"type": "text", "text": text}]);
        self.send("session/prompt", json!({"sessionId": session, "prompt": prompt}))
    }

    /// Runs a turn to its end, and returns its updates.
    #[track_caller]
    fn turn(&mut self, session: &str, text: &str) -> Vec<String> {
        let id = self.say(session, text);
        self.ended(id, "end_turn")
    }

    #[track_caller]
    fn ended(&mut self, prompt: u64, reason: &str) -> Vec<String> {
        assert_eq!(self.result(prompt)["stopReason"], reason);
        self.updates()
    }

    /// A line for each update. A permission request that nobody expected is a line too.
    fn updates(&mut self) -> Vec<String> {
        let line = |message: &Value| {
            let it = &message["params"]["update"];
            let kind = it.get("sessionUpdate").unwrap_or(&message["method"]);
            let result = &it["content"][0]["content"]["text"];
            let facts = [
                kind,
                &it["toolCallId"],
                &it["title"],
                &it["kind"],
                &it["status"],
                &it["content"]["text"],
                result,
            ];
            let line = facts.into_iter().filter_map(Value::as_str).collect::<Vec<_>>().join(" ");
            line.replace("```\n", "").replace("\n```", "")
        };
        self.drain().iter().map(line).collect()
    }

    fn answer(&mut self, question: &Value, outcome: Value) {
        let reply = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"outcome": outcome}});
        self.send_text(&reply.to_string());
    }

    fn interrupt(&mut self, session: &str) {
        let params = json!({"sessionId": session});
        self.send_text(
            &json!({"jsonrpc": "2.0", "method": "session/cancel", "params": params}).to_string(),
        );
    }
}

impl Deref for Editor {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.wire
    }
}

impl DerefMut for Editor {
    fn deref_mut(&mut self) -> &mut Client {
        &mut self.wire
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        let _ = self.agent.kill();
        let _ = self.agent.wait();
    }
}

/// Calls the tool that a question such as `fx_add {"a": 1}` names, and otherwise says "Done."
fn obedient_model() -> Model {
    Model::answering(|request| {
        let last = request.body["messages"].as_array().unwrap().last().unwrap();
        let question = last["content"].as_str().filter(|_| last["role"] == "user");
        let order = question.and_then(|text| text.lines().last()?.split_once(' '));
        match order.map(|(tool, arguments)| (tool, serde_json::from_str(arguments))) {
            Some((tool, Ok(arguments))) => Reply::calls([("c", tool, arguments)]),
            _ => Reply::text("Done."),
        }
    })
}

fn world_with(model: &Model) -> (World, Fixture) {
    let (world, fixture) = World::with_fixture();
    world.config(model.config(json!({"fx": fixture.entry()})));
    // A slow start would leave the server out of the turn as pending.
    world.run(&["tools", "fx"]).ok();
    (world, fixture)
}

fn stdio(name: &str, fixture: &Fixture, env: Value) -> Value {
    let words = fixture.words();
    json!({"name": name, "command": words[0], "args": words[1..], "env": env})
}

fn one_delta(delta: Value, finish: &str) -> Reply {
    let chunk = json!({"choices": [{"index": 0, "delta": delta, "finish_reason": finish}]});
    Reply::http(200, "text/event-stream", format!("data: {chunk}\n\ndata: [DONE]\n\n"))
}

#[test]
fn a_turn_streams_thoughts_text_and_each_stage_of_its_calls() {
    let model = Model::scripted([
        Reply::calls([("c", "fx_add", json!({"a": 18, "b": 24}))]),
        Reply::calls([("c", "fx_fail", json!({}))]),
        one_delta(json!({"reasoning_content": "Hm.", "content": "42"}), "stop"),
    ]);
    let (world, _) = world_with(&model);
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([]));
    let updates = editor.turn(&session, "Add them");
    let second = updates[3].split(' ').nth(1).unwrap();
    assert_ne!(second, "c");
    assert_eq!(
        updates,
        [
            "tool_call c fx_add",
            "tool_call_update c fx.add read in_progress",
            "tool_call_update c completed 42",
            &format!("tool_call {second} fx_fail"),
            &format!("tool_call_update {second} fx.fail read in_progress"),
            &format!("tool_call_update {second} failed the disk is full"),
            "agent_thought_chunk Hm.",
            "agent_message_chunk 42",
        ]
    );
}

#[test]
fn a_chat_moves_between_the_editor_and_the_shell() {
    let model = obedient_model();
    let (world, _) = world_with(&model);
    let mut editor = Editor::start(&world, &[]);
    let [session, unused] = [(); 2].map(|()| editor.open(json!([])));
    assert!(session.starts_with("acp-work-"), "{session}");
    editor.turn(&session, "fx_tag {}");
    world.run(&["ask", "--chat", &session, "More"]).ok();
    assert_mentions(&model.requests()[2].body, &["fx_tag {}", "More"]);
    world.run(&["ask", "--chat", "notes", "Hello"]).ok();

    let mut editor = Editor::start(&world, &[]);
    let listed = editor.request("session/list", json!({"cwd": world.path("work")}));
    assert_eq!(strings(&listed["sessions"], "sessionId"), ["notes", &session]);
    let mut history = |session| {
        let id = editor.load(session);
        editor.result(id);
        editor.updates()
    };
    let done = "agent_message_chunk Done.";
    let call =
        ["user_message_chunk fx_tag {}", "tool_call c fx_tag", "tool_call_update c completed fx"];
    assert_eq!(history(&session), [call, [done, "user_message_chunk More", done]].concat());
    assert_eq!(history("notes"), ["user_message_chunk Hello", done]);
    assert_eq!(history(&unused), [""; 0]);
    assert_eq!(editor.turn("notes", "Again"), [done]);
    assert_mentions(&model.requests().pop().unwrap().body, &["Hello", "Again"]);

    let id = editor.load("notse");
    assert_mentions(editor.error(id, "unknown_name"), &["Did you mean", "notes"]);
    let id = editor.say("notse", "Hello");
    editor.error(id, "unknown_name");
}

#[test]
fn images_links_and_embedded_files_reach_the_model() {
    let model = obedient_model();
    let (world, _) = world_with(&model);
    world.write("work/a b.txt", "linked words");
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([]));
    let link = |uri: String| json!({"type": "resource_link", "name": "it", "uri": uri});
    let prompt = json!([
        {"type": "text", "text": "Compare "},
        link(format!("file://{}/a%20b.txt", world.path("work").display())),
        link("notes://today".into()),
        {"type": "resource", "resource": {"uri": "file:///unsaved.rs", "text": "embedded words"}},
        {"type": "image", "mimeType": "image/png", "data": "AAAA"},
    ]);
    editor.request("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    let parts = [
        "Compare <file:",
        "linked words",
        "notes://today",
        "embedded words",
        "image/png;base64,AAAA",
    ];
    assert_mentions(&model.requests()[0].body, &parts);

    let prompt =
        json!([{"type": "resource", "resource": {"uri": "file:///a.zip", "blob": "AAAA"}}]);
    let id = editor.send("session/prompt", json!({"sessionId": session, "prompt": prompt}));
    assert_mentions(editor.error(id, "invalid_params"), &["a.zip", "Remove it"]);
}

#[test]
fn each_answer_to_a_permission_request_lasts_as_long_as_it_says() {
    let model = obedient_model();
    let (world, fixture) = world_with(&model);
    let mut editor = Editor::start(&world, &[]);
    let [first, second, third] = [(); 3].map(|()| editor.open(json!([])));
    for (session, choice, calls) in [
        (&first, Some("no"), 0),
        (&first, Some("not an option"), 0),
        (&first, Some("once"), 1),
        (&first, Some("chat"), 2),
        (&first, None, 3),
        (&second, Some("always"), 4),
        (&third, None, 5),
    ] {
        let id = editor.say(session, "fx_counter {}");
        if let Some(choice) = choice {
            let question = editor.incoming("session/request_permission");
            let Value::Object(params) = &question["params"] else { panic!("{question}") };
            assert_eq!(strings(&params["options"], "optionId"), ["once", "chat", "always", "no"]);
            assert_eq!(params["toolCall"]["title"], "fx.counter");
            assert_eq!(params["toolCall"]["rawInput"], json!({}));
            editor.answer(&question, json!({"outcome": "selected", "optionId": choice}));
        }
        editor.ended(id, "end_turn");
        assert_eq!(fixture.calls("counter"), calls, "{choice:?}");
        // A new rule would otherwise wait for the config's watcher.
        world.run(&["reload"]).ok();
    }
    assert_mentions(world.read("swb/config.json"), &["fx.counter"]);
}

#[test]
fn a_cancel_ends_one_turn_and_keeps_the_servers_and_other_sessions() {
    let model = obedient_model();
    let (world, shared) = world_with(&model);
    let own = world.fixture("own");
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([stdio("own", &own, json!([]))]));
    let other = editor.open(json!([]));
    let waiting = editor.say(&other, &format!("fx_gate {}", json!({"path": world.path("open")})));
    shared.wait_for_calls("gate", 1);

    let [running, queued] = ["own_hang {}", "Never"].map(|text| editor.say(&session, text));
    own.wait_for_calls("hang", 1);
    editor.interrupt(&session);
    assert_mentions(editor.ended(running, "cancelled").join("\n"), &["c failed The turn ended"]);
    editor.ended(queued, "cancelled");
    own.wait_for_event("cancelled");

    assert_mentions(editor.turn(&session, "own_tag {}").join("\n"), &["completed own"]);
    assert_eq!(own.starts().len(), 1);
    world.write("open", "");
    editor.ended(waiting, "end_turn");
}

#[test]
fn a_turn_can_be_cancelled_while_a_permission_request_is_open() {
    let model = obedient_model();
    let (world, fixture) = world_with(&model);
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([]));
    let ways: [fn(&World, &mut Editor, &str, &Value); 3] = [
        |_, editor, session, _| editor.interrupt(session),
        |_, editor, _, question| editor.answer(question, json!({"outcome": "cancelled"})),
        |world, _, chat, _| drop(world.client().request("chats/cancel", json!({"chat": chat}))),
    ];
    for cancel in ways {
        let id = editor.say(&session, "fx_counter {}");
        let question = editor.incoming("session/request_permission");
        cancel(&world, &mut editor, &session, &question);
        editor.ended(id, "cancelled");
    }
    assert_eq!((fixture.calls("counter"), model.requests().len()), (0, 3));
    assert_eq!(editor.turn(&session, "Hello"), ["agent_message_chunk Done."]);
}

#[test]
fn limits_and_refusals_are_stop_reasons() {
    let model = Model::scripted([
        one_delta(json!({"content": "It is"}), "length"),
        one_delta(json!({"content": "No."}), "content_filter"),
        Reply::calls([("c", "fx_tag", json!({}))]),
    ]);
    let world = World::new();
    let mut config = model.config(json!({}));
    config["limits"] = json!({"modelRounds": 1});
    world.config(config);
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([]));
    for reason in ["max_tokens", "refusal", "max_turn_requests"] {
        let id = editor.say(&session, "Go");
        editor.ended(id, reason);
    }
}

#[test]
fn the_editors_servers_belong_to_their_session_and_outlast_a_daemon() {
    let model = obedient_model();
    let (world, _) = world_with(&model);
    let own = world.fixture("own");
    let (_server, url) = world.fixture("web").serve("json");
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([
        stdio("own", &own, json!([{"name": "PRICE", "value": "${HOME}"}])),
        {"type": "http", "name": "web", "url": url, "headers": [{"name": "X-Team", "value": "blue"}]},
        {"type": "http", "name": "broken", "url": "no address", "headers": []},
        {"name": "bridge", "command": SWB, "args": ["mcp"], "env": []},
    ]));
    let first = editor.turn(&session, "own_env {}").join("\n");
    assert_mentions(first, &[r#""PRICE": "${HOME}""#, "**Warning:**", "broken"]);
    assert!(!model.requests()[0].tool_names().iter().any(|name| name.starts_with("bridge")));
    let second = editor.turn(&session, "web_headers {}").join("\n");
    assert!(second.contains("blue") && !second.contains("Warning"), "{second}");

    let other = editor.open(json!([]));
    editor.turn(&other, "Hello");
    assert!(!model.requests().pop().unwrap().tool_names().contains(&"own_env"));

    world.run(&["daemon", "stop"]).ok();
    let folder = format!("completed {}", world.path("work").display());
    assert_mentions(editor.turn(&session, "own_cwd {}").join("\n"), &[&folder]);

    editor.request("session/close", json!({"sessionId": session}));
    wait_until("the session's server to stop", || !own.starts().into_iter().any(process::is_alive));
}

#[test]
fn a_daemon_that_dies_fails_the_turn_and_the_session_goes_on() {
    let model = obedient_model();
    let (world, _) = world_with(&model);
    let mut editor = Editor::start(&world, &[]);
    let session = editor.open(json!([]));
    let id = editor.say(&session, "fx_counter {}");
    editor.incoming("session/request_permission");
    process::signal(world.daemon_pid(), process::Signal::KILL);
    editor.error(id, "outcome_unknown");
    assert_mentions(editor.updates().join("\n"), &["c failed"]);
    assert_eq!(editor.turn(&session, "Hello"), ["agent_message_chunk Done."]);
}

#[test]
fn flags_apply_and_errors_carry_their_hints() {
    let model = Model::scripted([Reply::error(400, "no credit")]);
    let (world, fixture) = world_with(&model);
    world.config(
        model.config(json!({"fx": fixture.entry(), "other": world.fixture("other").entry()})),
    );
    world.run(&["reload"]).ok();

    let mut editor = Editor::start(&world, &["--model", "scriptde"]);
    let session = editor.open(json!([]));
    let id = editor.say(&session, "Hello");
    assert_mentions(&editor.error(id, "unknown_name")["message"], &["scriptde", "scripted"]);
    let id = editor.send("session/new", json!({"cwd": "work", "mcpServers": []}));
    assert_mentions(editor.error(id, "invalid_params"), &["absolute"]);

    let mut editor = Editor::start(&world, &["--server", "fx"]);
    let session = editor.open(json!([]));
    let id = editor.say(&session, "Hello");
    let error = editor.error(id, "model_error");
    assert_eq!(error["code"], -32603, "-32000 would ask for a login");
    assert_mentions(error, &["no credit"]);
    let request = &model.requests()[0];
    assert!(
        request.tool_names().contains(&"fx_add") && !request.tool_names().contains(&"other_add")
    );
}

#[test]
fn closing_stdin_cancels_the_turn_and_ends_the_process() {
    let model = obedient_model();
    let (world, fixture) = world_with(&model);
    let mut editor = Editor::start(&world, &[]);
    editor.send_text("not JSON");
    assert_eq!(editor.receive()["error"]["code"], -32700);
    let session = editor.open(json!([]));
    editor.say(&session, "fx_hang {}");
    fixture.wait_for_calls("hang", 1);
    editor.close_sending();
    assert!(wait_for("swb acp to exit", || editor.agent.try_wait().unwrap()).success());
    fixture.wait_for_event("cancelled");
}

#[test]
#[ignore = "needs Node 22, so tests/interop/acpx/run runs it"]
fn acpx_runs_a_turn_and_its_answer_decides_the_call() {
    let acpx = pins::installed("acpx").join("node_modules/.bin/acpx");
    let model = obedient_model();
    let (world, fixture) = world_with(&model);
    let run = |policy| {
        let agent = format!("'{SWB}' acp");
        world
            .command(&*pins::NODE)
            .args([&acpx])
            .args([policy, "--agent", &agent, "exec", "fx_counter {}"])
            .run()
    };
    assert_mentions(run("--approve-all").ok(), &["fx.counter", "completed", "Done.", "end_turn"]);
    assert_mentions(run("--deny-all").stdout, &["declined", "Done.", "end_turn"]);
    assert_eq!(fixture.calls("counter"), 1);
}

#[test]
fn a_sessions_servers_run_in_its_folder_and_it_is_listed_only_for_that() {
    let model = Model::scripted([Reply::calls([("c", "own_cwd", json!({}))]), Reply::text("ok")]);
    let world = World::new();
    let mut config = model.config(json!({}));
    config["approvals"] = json!({"allow": ["own.cwd"]});
    world.config(config);
    world.write("work/.git/HEAD", "");
    let folder = world.write("work/app/README", "").parent().unwrap().to_owned();
    let mut editor = Editor::start(&world, &[]);
    editor.cwd = json!(folder);
    let mut server = world.fixture("own").entry();
    (server["name"], server["env"]) = (json!("own"), json!([]));
    let session = editor.open(json!([server]));
    editor.turn(&session, "where?");
    assert_eq!(model.tool_results()[0][1], folder.to_str().unwrap());
    for (cwd, count) in [(json!(folder), 1), (json!(world.path("work")), 0), (Value::Null, 1)] {
        let listed = editor.request("session/list", json!({"cwd": cwd}));
        assert_eq!(strings(&listed["sessions"], "cwd"), vec![folder.to_str().unwrap(); count]);
    }
}
