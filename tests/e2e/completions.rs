//! Completion, from the hidden command up to a real bash, and the manual page.

use std::os::unix::fs::symlink;

use crate::harness::process::{self, Signal};
use crate::harness::*;

const HOSTILE: &str = "x $(touch ran);`touch ran` 'q\" *:!\\";

fn setting() -> (World, Fixture) {
    let city = json!({"type": "object", "properties": {"city": {"enum": ["New York", "Paris"]}}});
    let tools = [HOSTILE, "x\x1b[2J", "x\nforged", "weather"]
        .map(|name| json!({"name": name, "description": "a\tb\x07", "inputSchema": city}))
        .map(|tool| tool.to_string());
    World::with_custom_fixture(|it| it.flags(tools.iter().flat_map(|it| ["--extra-tool", it])))
}

fn words(world: &World, line: &str) -> Vec<String> {
    let printed = world.run(&["complete", "--", line]).ok();
    assert!(!printed.contains(['\x1b', '\x07']));
    printed.lines().map(|line| line.split_once('\t').unwrap().0.to_owned()).collect()
}

/// A loaded machine may miss completion's short deadline, as it is meant to.
#[track_caller]
fn offers(world: &World, line: &str, expected: &[&str]) {
    wait_until(&format!("{expected:?} after {line:?}"), || words(world, line) == expected);
}

#[test]
fn each_place_in_the_line_has_its_own_names() {
    let (world, _fixture) = setting();
    world.run(&["call", "fx.pid", "--session", "work"]).ok();
    world.call("fx.pid");
    for (line, expected) in [
        ("swb compl", &["completions"][..]),
        ("swb daemon sto", &["stop"]),
        ("swb call --se", &["--session"]),
        ("swb add x --scope wo", &["workspace"]),
        ("swb restart ", &["fx"]),
        ("swb restart fx ", &[]),
        ("swb ask --server=", &["--server=fx"]),
        ("swb tools fx.ad", &["fx.add"]),
        ("swb history ", &["fx"]),
        ("swb history --failed fx.ad", &["fx.add"]),
        ("swb call fx.x", &[&format!("fx.{HOSTILE}")]),
        ("swb --json call --session work fx.add ", &["a=", "b="]),
        ("swb call fx.add a=1 ", &["b="]),
        ("swb call fx.weather 'city=N", &["city=New York"]),
        ("swb call fx.add --session ", &["work"]),
        ("swb prompt fx.p1", &["fx.p1"]),
        ("swb prompt fx.p1 ", &["topic="]),
        ("swb read fx note://2", &["note://2"]),
    ] {
        offers(&world, line, expected);
    }
}

#[test]
fn chats_and_models_are_offered() {
    let (world, model) = (World::new(), Model::answering(|_| Reply::text("Hello.")));
    world.config(model.config(json!({})));
    world.run(&["ask", "--chat", "plans", "Hello?"]).ok();
    for line in ["swb chat p", "swb chats show ", "swb ask --chat "] {
        offers(&world, line, &["plans"]);
    }
    offers(&world, "swb ask -m ", &["scripted"]);
}

#[test]
fn completing_starts_nothing_and_gives_up_on_a_frozen_daemon() {
    let (world, fixture) = setting();
    assert!(words(&world, "swb call ").is_empty());
    assert!(!world.socket().exists());

    world.run(&["daemon", "start"]).ok();
    offers(&world, "swb logs ", &["fx"]);
    for line in ["swb call ", "swb call fx.add ", "swb prompt ", "swb read fx "] {
        assert!(words(&world, line).is_empty());
    }
    assert!(fixture.starts().is_empty());

    world.run(&["tools"]).ok();
    world.run(&["daemon", "restart"]).ok();
    offers(&world, "swb call fx.ad", &["fx.add"]);
    assert_eq!(fixture.starts().len(), 1);

    let daemon = world.daemon_pid();
    process::signal(daemon, Signal::STOP);
    let offered = words(&world, "swb call ");
    process::signal(daemon, Signal::CONT);
    assert!(offered.is_empty());
}

#[test]
fn bash_inserts_a_hostile_name_as_one_word() {
    let (world, _fixture) = setting();
    world.call("fx.pid");
    let folder = world.write("home/bin/my notes", "").with_file_name("");
    symlink(env!("CARGO_BIN_EXE_swb"), folder.join("swb")).unwrap();
    // The function shows the words that the command would get. The script bypasses it.
    let start = r#"eval "$(swb completions bash)"; swb() { printf '<%s>' "$@"; }; PS1='ready> '"#;
    world.write("home/.bashrc", start);
    let script = "import pty; pty.spawn(['bash', '-i'])";
    let expected = format!("<call><fx.{HOSTILE}><city=New York><file=@my notes>");
    wait_until(&expected, || {
        let python = world.command(&*pins::PYTHON).args(["-Sc", script]).cwd(&folder);
        let mut bash = python.env("TERM", "xterm").piped().spawn();
        bash.wait_for("ready> ");
        bash.write("swb call fx.x\tci\tN\tfile=@my\t\nexit 0\n");
        bash.finish().ok().contains(&expected)
    });
    assert!(!folder.join("ran").exists());
}

#[test]
fn the_manual_has_every_command_and_no_hidden_one() {
    let world = World::new();
    let page = world.run(&["man"]).ok();
    let commands = words(&world, "swb ");
    assert!(commands.len() > 20);
    for command in commands.iter().filter(|command| *command != "help") {
        assert_mentions(&page, &[&format!("\n.SS \"swb {command}\"\n")]);
    }
    assert_mentions(&page, &[r#".SS "swb daemon stop""#, r"\-\-session", r#".SH "EXIT STATUS""#]);
    let of_run = page.split(r#".SS "swb daemon run""#).nth(1).unwrap().split(".SS").next().unwrap();
    assert!(!of_run.contains("detach") && !page.contains(r#".SS "swb complete""#));
}
