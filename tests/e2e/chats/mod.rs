//! The agent's daemon side, against a model that does as the question says and, like a real API,
//! refuses a history in which a call lacks its result.

mod approvals;
mod attached;
mod context;
mod detached;
mod interruptions;
mod options;
mod own_tools;
mod sampling;
mod sharing;
mod storage;
mod structured;
mod toolsets;
mod usage;

use crate::harness::*;

/// A world with the fixture as `fx` and a model named `scripted`.
struct Stage {
    world: World,
    fixture: Fixture,
    model: Model,
}

impl Stage {
    fn new() -> Self {
        Self::with(Model::answering(|request| obey(&request.body)), |_| ())
    }

    fn with(model: Model, change: impl FnOnce(&mut Value)) -> Self {
        let (world, fixture) = World::with_fixture();
        let stage = Self { world, fixture, model };
        stage.configure(change);
        stage
    }

    /// Writes the first config anew, with a change.
    fn configure(&self, change: impl FnOnce(&mut Value)) {
        let mut config = self.model.config(json!({"fx": self.fixture.entry()}));
        // A slow start must not leave a server out of the turn.
        config["limits"] = json!({"listWait": "90s"});
        change(&mut config);
        self.world.config(config);
    }

    /// A turn in the chat `c`, from a new client, with every tool approved.
    #[track_caller]
    fn ask(&self, question: &str) -> Value {
        self.world.client().request("chats/ask", turn(question))
    }

    /// The stored messages of the chat `c`.
    #[track_caller]
    fn record(&self) -> Value {
        self.world.client().request("chats/get", json!({"chat": "c"}))["messages"].take()
    }

    /// The tool results in the model's latest request.
    fn results(&self) -> Vec<String> {
        self.model.tool_results().into_iter().map(|[_, content]| content).collect()
    }

    fn last_request(&self) -> Value {
        self.model.requests().pop().expect("the model got no request").body
    }

    /// A client that can be asked for approval.
    fn approving_client(&self) -> Client {
        let mut client = self.world.connect(Framing::Lines);
        client.request("initialize", json!({"capabilities": {"approvals": true}}));
        client
    }
}

fn turn(question: &str) -> Value {
    json!({"chat": "c", "question": question, "yes": true, "progressToken": "turn"})
}

/// Each line of the question that has a `{` is a round: `NAME {ARGUMENTS}`, joined by ` & `.
fn obey(request: &Value) -> Reply {
    let messages = request["messages"].as_array().unwrap();
    if !is_valid(messages) {
        return Reply::error(400, "each call must be followed by exactly one result");
    }
    let asked = messages.iter().rposition(|message| message["role"] == "user").unwrap();
    let done = messages[asked..].iter().filter(|message| message["role"] == "assistant").count();
    let question = messages[asked]["content"].as_str().unwrap();
    match question.lines().filter(|line| line.contains('{')).nth(done) {
        Some(round) => calling(round),
        None => Reply::text("All done."),
    }
}

/// Its ids start from zero in every reply, as those of some servers do.
fn calling(round: &str) -> Reply {
    let calls = round.split(" & ").enumerate().map(|(index, call)| {
        let (name, arguments) = call.split_once(' ').unwrap();
        json!({"id": format!("id{index}"), "function": {"name": name, "arguments": arguments}})
    });
    let message = json!({"role": "assistant", "tool_calls": calls.collect::<Vec<_>>()});
    let reply = json!({"choices": [{"message": message, "finish_reason": "tool_calls"}]});
    Reply::http(200, "application/json", reply.to_string())
}

fn is_valid(messages: &[Value]) -> bool {
    let mut open = Vec::new().into_iter();
    for message in messages {
        if open.next() != message["tool_call_id"].as_str() {
            return false;
        }
        if message["tool_calls"].is_array() {
            open = strings(&message["tool_calls"], "id").into_iter();
        }
    }
    open.next().is_none()
}

/// Reads progress up to and including the next report of this kind.
#[track_caller]
fn progress_until(client: &mut Client, kind: &str) -> Vec<Value> {
    let mut seen: Vec<Value> = Vec::new();
    while seen.last().is_none_or(|last| last["kind"] != kind) {
        seen.push(client.incoming("$/progress")["params"]["value"].take());
    }
    seen
}

/// Answers the next request for approval, and returns its params.
#[track_caller]
fn decide(client: &mut Client, decision: &str) -> Value {
    let mut question = client.incoming("approval/request");
    let answer = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"decision": decision}});
    client.send_text(&answer.to_string());
    question["params"].take()
}
