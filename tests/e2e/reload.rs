//! A config edit disturbs only the servers that it changes, and their running calls finish.

use std::fs;
use std::io::Write;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::harness::*;

fn tagged(fixture: &Fixture, tag: &str) -> Value {
    fixture.clone().flags(["--tag", tag]).entry()
}

#[track_caller]
fn wait_for_tag(world: &World, server: &str, tag: &str) {
    let call = || world.run(&["call", &format!("{server}.tag")]).stdout;
    wait_until(&format!("{server} to answer {tag}"), || call().trim_end() == tag);
}

#[test]
fn servers_are_added_changed_and_removed_live_while_the_rest_keep_their_state() {
    let world = World::new();
    let [kept, edited] = ["kept", "edited"].map(|name| world.fixture(name));
    world.servers(json!({"kept": kept.entry()}));
    assert_eq!(world.call("kept.counter"), "1");

    for tag in ["first", "second"] {
        world.servers(json!({"kept": kept.entry(), "edited": tagged(&edited, tag)}));
        wait_for_tag(&world, "edited", tag);
    }
    world.servers(json!({"kept": kept.entry()}));
    wait_until("both to end", || !edited.starts().into_iter().any(process::is_alive));
    world.run(&["call", "edited.tag"]).fails(2, &["edited"]);
    assert_eq!(world.call("kept.counter"), "2");
}

#[test]
fn a_changed_server_finishes_its_calls_and_new_ones_wait_for_its_successor() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let running = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);

    world.servers(json!({"fx": tagged(&fixture, "new")}));
    world.wait_for_state("fx", "draining");
    let waiting = client.start_call("fx.tag", json!({}));
    client.request("daemon/status", json!({}));
    assert_eq!(fixture.starts().len(), 1, "the two must not overlap");

    world.write("open", "");
    assert_eq!([client.text(running), client.text(waiting)], ["fx", "new"]);
    assert!(!process::is_alive(fixture.starts()[0]));
    assert_eq!(fixture.calls("gate"), 1);
}

#[test]
fn a_removed_server_finishes_its_calls() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let running = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    world.servers(json!({}));
    world.run(&["reload"]).ok();
    world.write("open", "");
    assert_eq!(client.text(running), "fx");
    fixture.wait_for_event("exit");
}

#[test]
fn a_call_that_outlasts_the_drain_time_out_has_an_unknown_outcome() {
    let (world, fixture) =
        World::with_custom_fixture(|fixture| fixture.set("drainTimeout", "200ms"));
    let mut client = world.client();
    let stuck = client.start_call("fx.hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    world.servers(json!({"fx": tagged(&fixture, "new")}));
    client.error(stuck, "outcome_unknown");
    assert_eq!(client.call("fx.tag", json!({})), "new");
    assert_eq!(fixture.calls("hang"), 1);
}

#[test]
fn a_comment_or_policy_edit_restarts_nothing() {
    let (world, fixture) = World::with_fixture();
    assert_eq!(world.call("fx.counter"), "1");
    let entry = fixture.clone().set("callTimeout", "5m").set("excludeTools", ["pid"]).entry();
    let config = json!({"approvals": {"deny": ["fx.cwd"]}, "mcpServers": {"fx": entry}});
    world.write("swb/config.json", format!("// a new comment\n{config}"));
    wait_until("the exclusion", || world.run(&["call", "fx.pid"]).code == Some(2));
    world.run(&["call", "fx.cwd"]).fails(2, &[]);
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn an_edit_is_seen_however_the_file_is_saved_or_linked() {
    let (world, fixture) = World::with_fixture();
    let config = world.path("swb/config.json");
    let link = |target: &str| {
        symlink(world.path(target), world.path("link")).unwrap();
        fs::rename(world.path("link"), &config).unwrap();
    };
    type Save<'a> = &'a dyn Fn(&str);
    let saves: [(&str, Save); 7] = [
        ("in place", &|text| fs::write(&config, text).unwrap()),
        ("renamed over", &|text| drop(world.write("swb/config.json", text))),
        ("moved aside first", &|text| {
            fs::rename(&config, world.path("swb/config.json~")).unwrap();
            fs::write(&config, text).unwrap();
        }),
        ("made a link", &|text| {
            world.write("dotfiles/swb.json", text);
            link("dotfiles/swb.json");
        }),
        ("target renamed over", &|text| drop(world.write("dotfiles/swb.json", text))),
        ("link moved", &|text| {
            world.write("store/swb.json", text);
            link("store/swb.json");
        }),
        ("new target in place", &|text| fs::write(world.path("store/swb.json"), text).unwrap()),
    ];
    wait_for_tag(&world, "fx", "fx");
    for (how, save) in saves {
        save(&json!({"mcpServers": {"fx": tagged(&fixture, how)}}).to_string());
        wait_for_tag(&world, "fx", how);
    }
}

#[test]
fn a_half_saved_emptied_or_missing_file_keeps_the_last_good_config() {
    let (world, _) = World::with_fixture();
    assert_eq!(world.call("fx.counter"), "1");
    let good = world.read("swb/config.json");
    for (count, broken) in (2..).zip([Some(&good[..good.len() / 2]), Some(""), None]) {
        match broken {
            Some(text) => drop(world.write("swb/config.json", text)),
            None => fs::remove_file(world.path("swb/config.json")).unwrap(),
        }
        world.wait_for_problem("config.json");
        assert_eq!(world.call("fx.counter"), count.to_string());
        world.write("swb/config.json", &good);
        wait_until("the problem to clear", || world.status()["problems"] == json!([]));
    }
    assert_eq!(world.call("fx.counter"), "5");
}

#[test]
fn an_edit_to_a_command_that_does_not_exist_leaves_the_old_process_running() {
    let (world, fixture) = World::with_fixture();
    assert_eq!(world.call("fx.counter"), "1");
    world.servers(json!({"fx": {"command": "no-such-program"}}));
    assert_mentions(
        world.run(&["reload"]).both() + &world.status().to_string(),
        &["no-such-program"],
    );
    world.servers(json!({"fx": fixture.entry()}));
    world.run(&["reload"]).ok();
    assert_eq!(world.call("fx.counter"), "2");
}

#[test]
fn an_edit_to_dot_env_restarts_only_the_servers_that_use_the_value() {
    let world = World::new();
    let user = world.fixture("user");
    world.write("swb/.env", "TAG=first\n");
    world
        .servers(json!({"user": tagged(&user, "${TAG}"), "other": world.fixture("other").entry()}));
    assert_eq!([world.call("user.tag"), world.call("other.counter")], ["first", "1"]);
    world.write("swb/.env", "TAG=second\n");
    wait_for_tag(&world, "user", "second");
    wait_until("the old process to end", || !process::is_alive(user.starts()[0]));
    assert_eq!(world.call("other.counter"), "2");
}

#[test]
fn an_edit_to_an_imported_file_takes_effect() {
    let world = World::new();
    let fixture = world.fixture("fx");
    world.config(json!({"imports": ["cursor"]}));
    world.run(&["daemon", "start"]).ok();
    for tag in ["created", "edited"] {
        let config = json!({"mcpServers": {"fx": tagged(&fixture, tag)}});
        world.write("home/.cursor/mcp.json", config.to_string());
        wait_for_tag(&world, "fx", tag);
    }
}

#[test]
fn reload_reports_what_the_edit_did() {
    let world = World::new();
    let entry = |tag| json!({"command": "server", "args": [tag]});
    world.servers(json!({"kept": entry("a"), "changed": entry("b"), "removed": entry("c")}));
    let mut client = world.client();
    world.servers(json!({"kept": entry("a"), "changed": entry("B"), "added": entry("d")}));
    let report = client.request("config/reload", json!({}));
    for key in ["added", "changed", "removed", "kept"] {
        assert_eq!(report[key], json!([key]), "{report}");
    }
}

#[test]
fn reload_reports_an_edit_that_took_effect_already_and_reports_it_once() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.tag");
    world.servers(json!({"fx": tagged(&fixture, "new")}));
    wait_for_tag(&world, "fx", "new");
    for key in ["changed", "kept"] {
        assert_eq!(world.run(&["reload", "--json"]).json()[key], json!(["fx"]));
    }
}

#[test]
fn an_edit_may_need_a_variable_that_only_a_later_caller_has() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.tag");
    world.servers(json!({"fx": tagged(&fixture, "${TAG}")}));
    world.run(&["reload"]);
    assert_eq!(world.swb(&["call", "fx.tag"]).env("TAG", "new").run().ok(), "new");
}

#[test]
fn an_edit_may_need_a_path_that_only_a_later_caller_has() {
    let (world, fixture) = World::with_fixture();
    world.call("fx.tag");
    let script = world.write("tools/launcher", "#!/bin/sh\nexec \"$@\" --tag new\n");
    fs::set_permissions(script, fs::Permissions::from_mode(0o755)).unwrap();
    world.servers(json!({"fx": {"command": "launcher", "args": fixture.words()}}));
    world.wait_for_problem("launcher");
    assert_eq!(world.swb(&["call", "fx.tag"]).env("PATH", world.path("tools")).run().ok(), "new");
}

#[test]
fn a_rule_that_denies_a_waiting_call_holds() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let running = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    let servers = json!({"fx": tagged(&fixture, "new")});
    world.servers(servers.clone());
    world.wait_for_state("fx", "draining");
    let waiting = client.start_call("fx.counter", json!({}));
    client.request("daemon/status", json!({}));

    world.config(json!({"mcpServers": servers, "approvals": {"deny": ["fx.counter"]}}));
    world.run(&["reload"]).ok();
    world.write("open", "");
    client.result(running);
    client.error(waiting, "not_permitted");
    assert_eq!(fixture.calls("counter"), 0);
}

#[test]
fn calls_queued_for_an_exclusive_server_move_to_its_successor() {
    let (world, fixture) = World::with_custom_fixture(|fixture| fixture.set("exclusive", true));
    let mut client = world.client();
    let running = client.start_call("fx.gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    let queued = [(); 3].map(|()| client.start_call("fx.tag", json!({})));
    client.request("daemon/status", json!({}));
    world.servers(json!({"fx": tagged(&fixture, "new")}));
    world.wait_for_state("fx", "draining");
    world.write("open", "");
    assert_eq!(client.text(running), "fx");
    assert_eq!(queued.map(|id| client.text(id)), ["new"; 3]);
    assert_eq!(fixture.calls("tag"), 3);
}

#[test]
fn an_edit_through_a_hard_link_reaches_a_connected_client() {
    let (world, fixture) = World::with_fixture();
    let mut client = world.client();
    let link = world.path("home/linked.json");
    fs::hard_link(world.path("swb/config.json"), &link).unwrap();
    for tag in ["first", "second"] {
        fs::write(&link, json!({"mcpServers": {"fx": tagged(&fixture, tag)}}).to_string()).unwrap();
        wait_until("the edit", || client.call("fx.tag", json!({})) == tag);
    }
}

#[test]
fn a_valid_half_of_a_file_that_is_being_saved_loses_no_session() {
    let world = World::new();
    let fixture = world.fixture("fx");
    let words = fixture.words();
    let (command, args) = (json!(words[0]), json!(words[1..]));
    let toml = format!("[mcp_servers.linked]\ncommand = {command}\n|args = {args}\n");
    let files = [
        ("swb/.env", "A=1\nTAG=abc|def\n", "own"),
        ("swb/key", "abc|def", "own"),
        ("home/.codex/config.toml", &toml, "linked"),
    ];
    for (path, text, _) in files {
        world.write(path, text.replace('|', ""));
    }
    let own = tagged(&fixture, "${TAG}${file:key}");
    world.config(json!({"imports": ["codex"], "mcpServers": {"own": own}}));
    let mut client = world.client();
    for (path, text, server) in files {
        let pid = client.call(&format!("{server}.pid"), json!({}));
        let (head, tail) = text.split_once('|').unwrap();
        let mut file = fs::File::create(world.path(path)).unwrap();
        file.write_all(head.as_bytes()).unwrap();
        let report = client.request("config/reload", json!({}));
        file.write_all(tail.as_bytes()).unwrap();
        drop(file);
        assert_eq!(report["changed"], json!([]), "{path}");
        assert_eq!(world.call(&format!("{server}.pid")), pid, "{path}");
    }
}

#[test]
fn a_shortened_file_takes_effect_even_if_its_writer_keeps_it_open() {
    let (world, _) = World::with_custom_fixture(|fixture| fixture.flags(["--tag", "${TAG}"]));
    let path = world.write("swb/.env", "TAG=abcdef\n");
    let mut client = world.client();
    let mut file = fs::File::create(path).unwrap();
    file.write_all(b"TAG=abc").unwrap();
    wait_until("the edit", || client.call("fx.tag", json!({})) == "abc");
}
