//! What we do not know passes between a host and its one server, and skills are in a merged view too.

use super::host::{Era, Host, Route, View};
use crate::harness::*;

const SKILLS: &str = "io.modelcontextprotocol/skills";
const WAYS: [(Route, Era); 4] = [
    (Route::Stdio, Era::Legacy),
    (Route::Stdio, Era::Modern),
    (Route::Http, Era::Legacy),
    (Route::Http, Era::Modern),
];

/// A world with the servers `a` and `b`, once `edit` has been at its config.
fn with_servers(edit: impl FnOnce(&mut Value)) -> World {
    let world = World::new();
    let [a, b] = ["a", "b"].map(|name| {
        world.fixture(name).script("extension_server.py").flags(["--tag", name]).entry()
    });
    let mut config = json!({"mcpServers": {"a": a, "b": b}, "http": {"listen": "127.0.0.1:0"}});
    edit(&mut config);
    world.config(config);
    world
}

fn heard(host: &mut Host) -> Vec<Value> {
    host.request("acme/heard", json!({}))["heard"].as_array().unwrap().clone()
}

#[test]
fn each_side_sees_the_others_extensions_and_notices() {
    for way in WAYS {
        let world = with_servers(|_| {});
        let extensions = json!({"acme/y": {"v": 2}, "io.modelcontextprotocol/tasks": {}});
        let able = json!({"extensions": extensions, "experimental": {"acme/z": {}}});
        let mut host = Host::able(&world, way, View::only("a"), able);
        let shown = &host.greeting["capabilities"];
        assert_eq!(shown["extensions"]["acme/x"], json!({"v": 1}));
        assert_eq!(shown["experimental"], json!({"acme/channel": {}}));
        let declared = heard(&mut host).remove(0);
        assert_eq!(declared["extensions"]["acme/y"], json!({"v": 2}));
        assert_eq!(declared["experimental"], json!({"acme/z": {}}));
        assert!(declared["extensions"]["io.modelcontextprotocol/tasks"].is_null());
        assert_eq!(host.request("skills/list", json!({}))["nextCursor"], "2");
        if way.1 == Era::Legacy {
            let id = host.send("acme/ask", json!({}));
            assert_eq!(host.incoming("notifications/acme/news")["params"]["during"], true);
            let question = host.incoming("acme/question");
            host.answer(&question, json!({"is": 42}));
            assert_eq!(host.result(id)["answer"]["is"], 42);
        }
    }
}

#[test]
fn outside_a_call_a_notice_reaches_the_servers_hosts_and_a_question_only_its_owner() {
    for (scope, outcome) in [("host", json!({"is": 42})), ("user", json!("declined"))] {
        let world = with_servers(|config| config["mcpServers"]["a"]["scope"] = scope.into());
        let mut others =
            [View::MERGED, View::only("b")].map(|it| Host::attach(&world, WAYS[0], it));
        let mut host = Host::attach(&world, WAYS[0], View::only("a"));
        host.notify("notifications/acme/poke");
        assert_eq!(host.incoming("notifications/acme/news")["params"]["during"], false);
        if scope == "host" {
            let question = host.incoming("acme/question");
            host.answer(&question, outcome.clone());
        }
        wait_until("the answer", || heard(&mut host).contains(&outcome));
        for other in &mut others {
            other.request("ping", json!({}));
            assert!(other.overheard("notifications/acme/news").is_empty());
        }
    }
}

#[test]
fn nothing_unknown_reaches_a_server_whose_tools_a_rule_withholds() {
    for (place, rule, passes) in [
        (&["mcpServers", "a", "excludeTools"][..], json!(["drop"]), false),
        (&["mcpServers", "a", "includeTools"], json!(["drop"]), false),
        (&["approvals", "deny"], json!(["a.drop"]), false),
        (&["profiles", "p"], json!(["a.other"]), false),
        (&["approvals", "deny"], json!(["b.*"]), true),
        (&["profiles", "p"], json!(["a"]), true),
    ] {
        let world = with_servers(|config| {
            *place.iter().fold(config, |outer, key| &mut outer[key]) = rule.clone();
        });
        let profile = (place[0] == "profiles").then_some("p");
        let mut host = Host::attach(&world, WAYS[0], View { profile, ..View::only("a") });
        let id = host.send("acme/heard", json!({}));
        assert_eq!(host.reply(id).1.contains("could get round"), !passes, "{place:?} {rule}");
        host.request("skills/list", json!({}));
        for method in ["tools/batch", "Tools/Call"] {
            assert_eq!(host.refusal(method, json!({}))["code"], -32601);
        }
    }
    let world = with_servers(|_| {});
    let mut merged = Host::attach(&world, WAYS[0], View::MERGED);
    assert_eq!(merged.refusal("acme/heard", json!({}))["code"], -32601);
}

#[test]
fn a_merged_view_has_every_skill_and_each_file_leads_to_its_server() {
    for way in WAYS {
        let world = with_servers(|_| {});
        let mut host = Host::attach(&world, way, View::MERGED);
        assert_eq!(host.greeting["capabilities"]["extensions"][SKILLS]["directoryRead"], true);
        let read = |host: &mut Host, uri: &Value| {
            let result = host.request("resources/read", json!({"uri": uri}));
            assert_eq!(&result["contents"][0]["uri"], uri);
            result["contents"][0]["text"].clone()
        };
        assert_eq!(read(&mut host, &json!("skill://b/notes/a.md")), "b");

        let listed = host.request("skills/list", json!({}))["skills"].take();
        let typed: Vec<rmcp::model::Skill> = serde_json::from_value(listed.clone()).unwrap();
        rmcp::model::validate_skills(&typed).unwrap();
        let folders =
            ["swb://a/skill://common", "skill://a", "swb://b/skill://common", "skill://b"];
        assert_eq!(strings(&listed, "uri"), folders.map(|it| format!("{it}/SKILL.md")));
        for (skill, folder) in listed.as_array().unwrap().iter().zip(folders) {
            let server = &skill["frontmatter"]["description"];
            assert_eq!(&host.request("skills/get", json!({"uri": skill["uri"]}))["skill"], skill);
            assert_eq!(&read(&mut host, &skill["resources"][1]["uri"]), server);
            let notes = json!({"uri": format!("{folder}/notes")});
            let file = host.request("resources/directory/read", notes)["resources"][0].take();
            assert_eq!((&file["uri"], &file["name"]), (&skill["resources"][1]["uri"], server));
        }
        let unlisted = host.request("skills/get", json!({"uri": "skill://unlisted-b/SKILL.md"}));
        assert_eq!(unlisted["skill"]["frontmatter"]["description"], "b");
    }
    let (world, _) = World::with_fixture();
    let plain = Host::attach(&world, WAYS[0], View::MERGED);
    assert!(plain.greeting["capabilities"]["extensions"][SKILLS].is_null());
}
