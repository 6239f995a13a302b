//! Elicitation, sampling and roots reach the host whose call caused them, and no other.

use super::*;

const METHODS: [&str; 3] = ["elicitation/create", "sampling/createMessage", "roots/list"];

/// A call of `a_ask`, in whichever way its host's era takes questions.
struct Asking {
    id: u64,
    params: Value,
    /// A legacy host's request, or a modern one's `input_required` result.
    asked: Value,
}

impl Asking {
    fn start(host: &mut Host, method: &str, message: &str) -> Self {
        let question = json!({"method": method, "params": {"message": message}});
        let params = json!({"name": "a_ask", "arguments": question});
        Self { id: host.send("tools/call", params.clone()), params, asked: Value::Null }
    }

    /// Waits for the question, and checks that it is this call's own.
    fn hear(mut self, host: &mut Host) -> Self {
        let mut expected = self.params["arguments"].clone();
        if expected["method"] == "elicitation/create" {
            let message = &mut expected["params"]["message"];
            *message = json!(format!("[a] {}", message.as_str().unwrap()));
        }
        self.asked = match host.era {
            Era::Legacy => host.incoming(expected["method"].as_str().unwrap()),
            Era::Modern => host.result(self.id),
        };
        let question = self.only_request().map_or(&self.asked, |(_, question)| question);
        assert_eq!(question["params"], expected["params"], "{}", self.asked);
        self
    }

    /// Answers, and checks that the server got this answer.
    fn answer(&self, host: &mut Host, word: &str) {
        let answer = json!({"action": "accept", "content": {"word": word}});
        let result = match host.era {
            Era::Legacy => {
                host.answer(&self.asked, answer.clone());
                host.result(self.id)
            }
            Era::Modern => host.request("tools/call", self.retry(&answer)),
        };
        assert_eq!(serde_json::from_str::<Value>(&text_of(&result)).unwrap(), answer);
    }

    fn retry(&self, answer: &Value) -> Value {
        let mut params = self.params.clone();
        params["inputResponses"][self.only_request().unwrap().0] = answer.clone();
        params["requestState"] = self.asked["requestState"].clone();
        params
    }

    fn only_request(&self) -> Option<(&String, &Value)> {
        self.asked["inputRequests"].as_object()?.iter().next()
    }
}

/// A host that takes all three kinds of question, and has told the daemon of its project.
fn host_with_roots(world: &World, way: (Route, Era)) -> Host {
    let able = json!({"elicitation": {}, "sampling": {}, "roots": {}});
    let mut host = Host::able(world, way, View::MERGED, able);
    if host.era == Era::Legacy {
        host.send("tools/list", json!({}));
        let asked = host.incoming("roots/list");
        host.answer(&asked, json!({"roots": []}));
    }
    host
}

#[test]
fn in_all_four_pairings_only_the_caller_is_asked() {
    for era in ERAS {
        let (world, server) = world_with_rich(era);
        let mut bystander = Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED);
        for way in ways() {
            let mut host = host_with_roots(&world, way);
            for method in METHODS {
                Asking::start(&mut host, method, "谁？").hear(&mut host).answer(&mut host, "我");
            }
        }
        bystander.request("ping", json!({}));
        assert!(METHODS.iter().all(|method| bystander.overheard(method).is_empty()));
        if era == Era::Legacy {
            assert_eq!(server.calls("ask"), 18, "a retry must not run the tool again");
        }
    }
}

#[test]
fn a_modern_server_asks_many_hosts_at_once() {
    let (world, _) = world_with_rich(Era::Modern);
    for method in METHODS {
        let asked = ways().map(|way| {
            let mut host = host_with_roots(&world, way);
            let asking = Asking::start(&mut host, method, &format!("{way:?}")).hear(&mut host);
            (way, host, asking)
        });
        for (way, mut host, asking) in asked.collect::<Vec<_>>().into_iter().rev() {
            asking.answer(&mut host, &format!("{way:?}"));
        }
    }
}

#[test]
fn a_legacy_question_that_could_be_for_either_host_goes_to_neither() {
    let (world, server) = world_with_rich(Era::Legacy);
    let [mut waiting, mut host] =
        [(); 2].map(|()| Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED));
    waiting.start_call("a_hang", json!({}));
    server.wait_for_calls("hang", 1);
    let asking = Asking::start(&mut host, METHODS[0], "secret");
    assert_mentions(text_of(&host.result(asking.id)), &["exclusive"]);
    waiting.request("ping", json!({}));
    assert!(waiting.overheard(METHODS[0]).is_empty() && host.overheard(METHODS[0]).is_empty());
}

#[test]
fn an_exclusive_legacy_server_asks_two_hosts_in_turn() {
    let world = World::new();
    world.config(config(
        json!({"a": rich(&world, "a", Era::Legacy).set("exclusive", true).entry()}),
    ));
    for way in ways() {
        let [mut first, mut second] = [(); 2].map(|()| Host::attach(&world, way, View::MERGED));
        let one = Asking::start(&mut first, METHODS[1], "one").hear(&mut first);
        let two = Asking::start(&mut second, METHODS[1], "two");
        one.answer(&mut first, "1");
        two.hear(&mut second).answer(&mut second, "2");
    }
}

#[test]
fn a_parked_call_resumes_once_and_ends_with_its_host() {
    let (world, server) = world_with_rich(Era::Legacy);
    let mut host = Host::attach(&world, (Route::Socket, Era::Modern), View::MERGED);
    let asking = Asking::start(&mut host, METHODS[0], "once").hear(&mut host);
    let mut other_tool = asking.retry(&json!({}));
    other_tool["name"] = json!("a_say");
    assert_eq!(host.refusal("tools/call", other_tool)["code"], -32602);
    asking.answer(&mut host, "yes");
    assert_eq!(host.refusal("tools/call", asking.retry(&json!({})))["code"], -32602);

    Asking::start(&mut host, METHODS[0], "never answered").hear(&mut host);
    drop(host);
    server.wait_for_event("cancelled");
}

#[test]
fn a_host_is_not_asked_what_it_cannot_answer() {
    let (world, _) = world_with_rich(Era::Legacy);
    for way in ways() {
        let mut host = Host::able(&world, way, View::MERGED, json!({}));
        let asking = Asking::start(&mut host, METHODS[1], "unanswerable");
        let (reply, text) = host.reply(asking.id);
        assert_mentions(text, &["sampling"]);
        assert_eq!(reply["error"]["code"] == -32021, way.1 == Era::Modern, "{reply}");
        assert!(host.overheard(METHODS[1]).is_empty());
    }
}
