//! What a host sees, merged or of one server, and where its names and URIs lead.

use super::*;

fn two_servers() -> World {
    let world = World::new();
    let (a, b) = (rich(&world, "a", Era::Legacy), rich(&world, "b", Era::Modern));
    world.config(config(json!({"a": a.entry(), "b": b.entry()})));
    world
}

#[track_caller]
fn read(host: &mut Host, uri: &str) -> String {
    let result = host.request("resources/read", json!({"uri": uri}));
    assert_eq!(result["contents"][0]["uri"], uri);
    result["contents"][0]["text"].as_str().unwrap().to_owned()
}

fn complete(host: &mut Host, reference: Value) -> Value {
    let params = json!({"ref": reference, "argument": {"name": "who", "value": ""}});
    host.request("completion/complete", params)["completion"]["values"].take()
}

fn greet(host: &mut Host, prompt: &str) -> Value {
    let params = json!({"name": prompt, "arguments": {"who": "小明"}});
    host.request("prompts/get", params)["messages"][0]["content"]["text"].take()
}

#[test]
fn a_merged_view_leads_each_name_and_uri_to_its_server() {
    let world = two_servers();
    for way in ways() {
        let mut host = Host::attach(&world, way, View::MERGED);
        assert_mentions(host.names("tools").join(" "), &["a_ask", "b_ask"]);
        assert_eq!(host.names("prompts"), ["a_greet", "b_greet"]);
        let resources = host.request("resources/list", json!({}));
        assert_eq!(
            strings(&resources["resources"], "uri"),
            ["a://own", "swb://a/both://readme", "b://own", "swb://b/both://readme"]
        );
        let templates = host.request("resources/templates/list", json!({}));
        assert_eq!(
            strings(&templates["resourceTemplates"], "uriTemplate")[2..],
            ["b://item/{id}", "swb://b/both://item/{id}"]
        );
        for tag in ["a", "b"] {
            let say = host.call(&format!("{tag}_say"), json!({"levels": []}));
            assert_eq!(say, format!("{tag} ran say"));
            assert_eq!(greet(&mut host, &format!("{tag}_greet")), format!("{tag} greets 小明"));
            for uri in [format!("{tag}://own"), format!("{tag}://item/7")] {
                assert_eq!(read(&mut host, &uri), format!("{tag} has {uri}"));
            }
            for uri in ["both://readme", "both://item/7"] {
                assert_eq!(
                    read(&mut host, &format!("swb://{tag}/{uri}")),
                    format!("{tag} has {uri}")
                );
            }
            let prompt = json!({"type": "ref/prompt", "name": format!("{tag}_greet")});
            assert_eq!(complete(&mut host, prompt), json!([tag, "greet"]));
            let uri = format!("swb://{tag}/both://item/{{id}}");
            let template = json!({"type": "ref/resource", "uri": uri});
            assert_eq!(complete(&mut host, template), json!([tag, "both://item/{id}"]));
        }
    }
}

#[test]
fn one_server_is_shown_unchanged() {
    let world = two_servers();
    for (way, tag) in ways().flat_map(|way| [(way, "a"), (way, "b")]) {
        let mut host = Host::attach(&world, way, View::only(tag));
        assert_eq!(host.greeting["instructions"], format!("Use {tag} kindly."));
        assert_eq!(host.names("tools"), ["ask", "say", "touch", "grow", "link", "hang"]);
        assert_eq!(greet(&mut host, "greet"), format!("{tag} greets 小明"));
        let resources = host.request("resources/list", json!({}));
        assert_eq!(resources["resources"][1]["uri"], "both://readme");
        assert_eq!(read(&mut host, "both://readme"), format!("{tag} has both://readme"));
        let prompt = json!({"type": "ref/prompt", "name": "greet"});
        assert_eq!(complete(&mut host, prompt), json!([tag, "greet"]));
    }
}

#[test]
fn a_server_that_is_named_twice_is_still_one_server() {
    let world = two_servers();
    let mut client = world.connect(Framing::Lines);
    client.request("gateway/open", json!({"servers": ["a", "a"]}));
    assert_eq!(client.request("tools/list", json!({}))["tools"][0]["name"], "ask");
}

#[test]
fn a_link_in_a_result_is_read_from_the_server_that_gave_it() {
    let world = two_servers();
    // Over HTTP a modern host has no identity that lasts from one request to the next.
    for way in ways().filter(|way| *way != (Route::Http, Era::Modern)) {
        let mut host = Host::attach(&world, way, View::MERGED);
        let unknown = host.refusal("resources/read", json!({"uri": "unlisted://x"}));
        assert_eq!(unknown["code"], if way.1 == Era::Modern { -32602 } else { -32002 });
        for tag in ["b", "a"] {
            host.request("tools/call", json!({"name": format!("{tag}_link")}));
            assert_eq!(read(&mut host, "unlisted://x"), format!("{tag} has unlisted://x"));
            assert_eq!(read(&mut host, "both://readme"), format!("{tag} has both://readme"));
        }
    }
}

#[test]
fn a_uri_follows_its_server_to_a_new_name() {
    let (world, server) = world_with_rich(Era::Legacy);
    let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::MERGED);
    host.names("resources");
    world.config(config(json!({"renamed": server.entry()})));
    host.incoming("notifications/resources/list_changed");
    assert_eq!(read(&mut host, "a://own"), "a has a://own");
}

#[test]
fn awkward_names_become_valid_unique_and_stable() {
    let world = World::new();
    let long = "a_tool_whose_name_goes_on_and_on_".repeat(3);
    let own =
        ["c", "b_c", "查询", "天气", "get.it", "get it", &format!("{long}1"), &format!("{long}2")];
    let tools = Value::from_iter(own.map(|name| json!({"name": name, "description": name})));
    let tags = ["a", "a_b", "数学", "9 lives"];
    let servers = tags.map(|tag| (tag, rich_with_tools(&world, tag, tools.clone()).entry()));
    world.config(config(Value::from_iter(servers)));
    let way = (Route::Socket, Era::Legacy);
    let list = Host::attach(&world, way, View::MERGED).request("tools/list", json!({}));

    // A host that remembers the names need not list again, even after a restart.
    world.run(&["daemon", "stop"]).ok();
    let mut host = Host::attach(&world, way, View::MERGED);
    let mut reached = std::collections::HashSet::new();
    for tool in list["tools"].as_array().unwrap().iter().filter(|t| t["description"].is_string()) {
        let name = tool["name"].as_str().unwrap();
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_-".contains(c);
        assert!(
            format!("mcp__switchboard__{name}").len() <= 64 && name.chars().all(allowed),
            "{name}"
        );
        let ran = host.call(name, json!({}));
        assert!(ran.ends_with(&format!(" ran {}", tool["description"].as_str().unwrap())), "{ran}");
        reached.insert(ran);
    }
    assert_eq!(reached.len(), own.len() * tags.len());
    assert_eq!(host.request("tools/list", json!({})), list);
}

#[test]
fn a_broken_server_costs_only_its_own_tools_and_mistakes_are_explained() {
    let world = World::new();
    let good = rich(&world, "a", Era::Legacy);
    world.config(config(json!({"a": good.entry(), "gone": {"command": "no-such-program"}})));
    for way in ways() {
        let mut host = Host::attach(&world, way, View::MERGED);
        assert_eq!(host.names("tools").len(), 6);
        assert_mentions(host.refusal("tools/call", json!({"name": "a_toch"})), &["mean a_touch"]);
        assert_mentions(
            host.refusal("tools/call", json!({"name": "gone_x"})),
            &["no-such-program"],
        );
        assert_eq!(host.refusal("tools/call", json!({}))["code"], -32602);
        assert_eq!(host.refusal("no/such", json!({}))["code"], -32601);
    }
}
