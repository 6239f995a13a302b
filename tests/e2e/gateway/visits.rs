//! URL elicitation across revisions, and the modes that a host has declared.

use super::*;

fn world_with_refusals() -> World {
    let world = World::new();
    let tools = ["refuse", "emit"].map(|name| json!({"name": name, "inputSchema": {}}));
    world.config(config(json!({"a": rich_with_tools(&world, "a", json!(tools)).entry()})));
    world
}

fn page() -> Value {
    json!({"mode": "url", "url": "https://example.com/in", "message": "Sign in", "elicitationId": "e1"})
}

fn host_with_urls(world: &World, era: Era) -> Host {
    Host::able(world, (Route::Stdio, era), View::MERGED, json!({"elicitation": {"url": {}}}))
}

/// The arguments with which the fixture demands a visit until the file `visited` exists.
fn demand(world: &World) -> Value {
    let error = json!({"code": -32042, "message": "not yet", "data": {"elicitations": [page()]}});
    json!({"error": error, "until": world.path("visited")})
}

#[test]
fn a_demand_for_a_visit_reaches_each_caller_in_its_own_terms() {
    let world = world_with_refusals();
    let call = json!({"name": "a_refuse", "arguments": demand(&world)});
    let shell = world.run(&["call", "a.refuse", "--args", &demand(&world).to_string()]);
    shell.fails(1, &["Sign in: https://example.com/in"]);
    for era in ERAS {
        let mut unable = Host::attach(&world, (Route::Stdio, era), View::MERGED);
        assert_mentions(unable.call("a_refuse", demand(&world)), &["https://example.com/in"]);
    }

    let [mut asked, mut other] = [(); 2].map(|()| host_with_urls(&world, Era::Legacy));
    let error = asked.refusal("tools/call", call.clone());
    assert_eq!(error["data"]["elicitations"][0]["message"], "[a] Sign in");
    let notice =
        json!({"method": "notifications/elicitation/complete", "params": {"elicitationId": "e1"}});
    other.call("a_emit", notice.clone());
    assert_eq!(asked.incoming("notifications/elicitation/complete")["params"], notice["params"]);
    other.request("ping", json!({}));
    assert!(other.overheard("notifications/elicitation/complete").is_empty());

    let mut modern = host_with_urls(&world, Era::Modern);
    let asking = modern.request("tools/call", call.clone());
    let (key, question) = asking["inputRequests"].as_object().unwrap().iter().next().unwrap();
    assert_eq!(
        question["params"],
        json!({"mode": "url", "url": page()["url"], "message": "[a] Sign in"})
    );
    world.write("visited", "");
    for (action, expected) in [("decline", "nothing ran"), ("accept", "a ran refuse")] {
        let mut retry = call.clone();
        retry["requestState"] = asking["requestState"].clone();
        retry["inputResponses"] = json!({key: {"action": action}});
        assert_mentions(text_of(&modern.request("tools/call", retry)), &[expected]);
    }
}

#[test]
fn a_modern_servers_page_gets_an_id_and_a_completion_for_a_legacy_host() {
    let (world, _server) = world_with_rich(Era::Modern);
    let params = json!({"mode": "url", "url": "https://example.com/in", "message": "Sign in"});
    let question = json!({"method": "elicitation/create", "params": params});
    let mut host = host_with_urls(&world, Era::Legacy);
    let call = host.start_call("a_ask", question.clone());
    let asked = host.incoming("elicitation/create");
    host.answer(&asked, json!({"action": "accept"}));
    host.result(call);
    let id = asked["params"]["elicitationId"].as_str().unwrap();
    assert_eq!(host.incoming("notifications/elicitation/complete")["params"]["elicitationId"], id);

    let mut modern = host_with_urls(&world, Era::Modern);
    let asking = modern.request("tools/call", json!({"name": "a_ask", "arguments": question}));
    assert_eq!(asking["inputRequests"]["q"]["params"]["message"], "[a] Sign in");
}

#[test]
fn a_host_is_not_asked_in_a_mode_or_given_an_error_that_it_lacks() {
    let world = world_with_refusals();
    let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), View::MERGED);
    let answer = host.call("a_ask", json!({"method": "elicitation/create", "params": page()}));
    assert_mentions(answer, &["-32602", "this mode"]);
    let refusal = json!({"error": {"code": -32021, "message": "no"}, "until": ""});
    let error = host.refusal("tools/call", json!({"name": "a_refuse", "arguments": refusal}));
    assert_eq!(error, json!({"code": -32603, "message": "no"}));
}
