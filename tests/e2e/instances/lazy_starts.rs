//! Nothing runs until it is called, and what a host is told meanwhile is right.

use super::*;

/// Whether a host that connects in `folder` and lists its tools starts the server, and those tools.
fn chat(world: &World, server: &Fixture, view: View) -> (bool, Vec<String>) {
    let before = server.starts().len();
    let mut host = Host::attach(world, BRIDGE, view);
    let tools = host.names("tools");
    for kind in ["prompts", "resources"] {
        host.names(kind);
    }
    drop(host);
    wait_until("its instance to end", || running(server) == 0);
    (server.starts().len() > before, tools)
}

fn starts_in(world: &World, server: &Fixture, folder: &str) -> bool {
    chat(world, server, View { folder: Some(folder), ..View::only("s") }).0
}

fn add_worktree(world: &World, name: &str) {
    world.git(&["worktree", "add", "-q", &format!("../{name}")]);
}

#[test]
fn a_second_chat_starts_nothing_until_it_calls() {
    let (world, server) = taken_over(|it| it);
    assert!(starts_in(&world, &server, "work"));
    world.run(&["daemon", "restart"]).ok();
    for era in [Era::Legacy, Era::Modern] {
        for view in [View::only("s"), View::MERGED] {
            let mut host = Host::attach(&world, (Route::Stdio, era), view);
            host.follow(None);
            assert_eq!(host.names("tools").len(), 7);
            host.request("resources/templates/list", json!({}));
        }
    }
    assert_eq!(server.starts().len(), 1);
    assert_eq!(count(&mut host_in(&world, "work")), "1");
}

#[test]
fn worktrees_share_a_list_until_it_is_seen_to_differ() {
    let (world, server) = taken_over(|it| it);
    ["a", "b", "c"].into_iter().for_each(|name| add_worktree(&world, name));
    world.write("unrelated/.git/HEAD", "");
    world.write("pretender/.git", world.read("a/.git"));
    let started = ["work", "a", "unrelated", "pretender"].map(|it| starts_in(&world, &server, it));
    assert_eq!(started, [true, false, true, true]);

    world.write("b/extra-tool", "only_in_b");
    let mut host = host_in(&world, "b");
    host.names("tools");
    count(&mut host);
    host.incoming("notifications/tools/list_changed");
    drop(host);
    let (has_started, tools) = chat(&world, &server, View { folder: Some("c"), ..View::only("s") });
    assert!(has_started && !tools.contains(&"only_in_b".to_owned()));
    assert_eq!(["work", "b"].map(|it| starts_in(&world, &server, it)), [false, false]);
}

#[test]
fn a_start_is_reused_only_for_the_same_code_and_variables_within_a_day() {
    let (world, server) = taken_over(|it| it);
    let source = std::fs::read_to_string(repo("tests/data/fixtures/stateful_server.py")).unwrap();
    let mut entry = server.entry();
    entry["args"][1] = json!(world.write("own/server.py", &source));
    world.servers(json!({"s": entry}));
    let starts_with = |env| chat(&world, &server, View { env, ..View::only("s") }).0;
    assert!(starts_with(&[]));
    assert!(!starts_with(&[("CLAUDE_CODE_SESSION_ID", "2"), ("TMUX_PANE", "%3")]));
    assert!(starts_with(&[("ENABLE_WRITES", "1")]));

    world.write("own/server.py", source.replace(r#""block""#, r#""other""#));
    let (has_started, tools) = chat(&world, &server, View::only("s"));
    assert!(has_started && tools.contains(&"other".to_owned()));

    world.run(&["daemon", "stop"]).ok();
    let age = "UPDATE catalog SET value = json_set(value, '$.at.secs_since_epoch', unixepoch() - 86500) \
               WHERE subject = 'good start'";
    rusqlite::Connection::open(world.path("swb/swb.db")).unwrap().execute(age, ()).unwrap();
    assert_eq!([starts_with(&[]), starts_with(&[])], [true, false]);
}

#[test]
fn what_one_hosts_calls_add_to_a_list_is_not_offered_to_the_next() {
    let (world, server) = taken_over(|it| it);
    let mut host = host_in(&world, "work");
    host.call("grow", json!({}));
    assert!(host.names("tools").contains(&"grown".to_owned()));
    drop(host);
    assert!(!chat(&world, &server, View::only("s")).1.contains(&"grown".to_owned()));
}

#[test]
fn only_a_server_that_pushes_or_is_told_to_stays_eager() {
    for (flags, start, is_eager) in [
        (["--capability", "claude/channel"], "lazy", true),
        (["--notify", "notifications/own/news"], "lazy", true),
        (["--notify", "notifications/message"], "lazy", false),
        (["--notify", "notifications/tools/list_changed"], "lazy", false),
        (["--tag", "s"], "eager", true),
    ] {
        let (world, server) = taken_over(|it| it.flags(flags).set("start", start));
        assert!(starts_in(&world, &server, "work"));
        assert_eq!(starts_in(&world, &server, "work"), is_eager, "{flags:?}");
    }
}

#[test]
fn an_instance_that_was_only_listed_stops_and_one_that_was_called_stays() {
    let (world, server) = taken_over(|it| it);
    let mut caller = host_in(&world, "work");
    count(&mut caller);
    let mut lister = host_in(&world, "home");
    wait_until("the listed instance to stop", || running(&server) == 1);
    assert_eq!(count(&mut caller), "2");
    let result = lister.request("tools/call", json!({"name": "counter"}));
    assert_eq!(result["content"], json!([{"type": "text", "text": "1"}]));
}

#[test]
fn the_default_idle_timeout_holds_unless_an_entry_turns_it_off() {
    let world = World::new();
    let [usual, kept] = ["usual", "kept"].map(|name| world.fixture(name));
    let servers = json!({"usual": usual.entry(), "kept": kept.set("idleTimeout", "off").entry()});
    world.config(json!({"mcpServers": servers, "limits": {"idleTimeout": "300ms"}}));
    assert_eq!([world.call("kept.counter"), world.call("usual.counter")], ["1", "1"]);
    world.wait_for_state("usual", "stopped");
    assert_eq!(world.call("kept.counter"), "2");
}

#[test]
fn a_shell_is_not_given_the_cached_tools_of_code_that_has_changed() {
    let world = World::new();
    let fixture = world.fixture("s");
    let entry = fixture.entry();
    let script = |flags: &str| {
        let words = entry["args"].as_array().unwrap().iter().map(|word| format!(" {word}"));
        world.write(
            "swb/server.sh",
            format!("exec {}{} {flags}", entry["command"], String::from_iter(words)),
        );
    };
    script("");
    world.servers(json!({"s": {"command": "sh", "args": ["server.sh"]}}));
    for (edit, starts) in [("", 1), ("", 1), ("# edited", 2)] {
        script(edit);
        world.run(&["tools"]).ok();
        world.run(&["daemon", "stop"]).ok();
        assert_eq!(fixture.starts().len(), starts);
    }
}
