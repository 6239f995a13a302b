//! A config edit disturbs only the servers that it changes, and their running calls finish.

use std::fs;
use std::os::unix::fs::symlink;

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
