//! The command line's side of what servers start: questions on a terminal, and resource updates.

use crate::harness::process::{self, Signal};
use crate::harness::*;

fn rich(era: &str) -> (World, Fixture) {
    World::with_custom_fixture(|fixture| fixture.script("rich_server.py").flags(["--era", era]))
}

fn asking(params: Value) -> String {
    json!({"method": "elicitation/create", "params": params}).to_string()
}

fn ask(world: &World, params: Value) -> Running {
    world.terminal(&["call", "fx.ask", "--args", &asking(params)]).env("NO_COLOR", "1").spawn()
}

/// Types each reply once its prompt has appeared after the one before.
fn converse(screen: &mut Running, steps: &[(&str, &str)]) {
    let mut seen = 0;
    for (prompt, keys) in steps {
        seen += wait_for(prompt, || screen.wait_for("")[seen..].find(prompt)) + prompt.len();
        screen.write(keys);
    }
}

fn one_field() -> Value {
    json!({"message": "Who?", "requestedSchema": {"properties": {"who": {"type": "string"}}}})
}

#[test]
fn a_form_takes_every_kind_of_field_from_a_server_of_either_era() {
    let schema = json!({"required": ["who"], "properties": {
        "who": {"type": "string", "title": "Name\u{1b}[2J"},
        "age": {"type": "integer", "minimum": 0},
        "score": {"type": "number", "default": 9.5},
        "sure": {"type": "boolean"},
        "size": {"type": "string", "enum": ["s", "m"]},
        "hue": {"type": "string", "oneOf": [{"const": "r", "title": "Red"}]},
        "tags": {"type": "array", "items": {"enum": ["a", "b", "c"]}},
        "note": {"type": "string"},
    }});
    for era in ["legacy", "modern"] {
        let (world, _) = rich(era);
        let mut screen = ask(&world, json!({"message": "Hi\u{1b}[2J", "requestedSchema": schema}));
        converse(&mut screen, &[("[Y/n] ", "\n"), ("who: ", "\n"), ("who: ", "007\n")]);
        let steps = [
            ("age: ", "-1\n"),
            ("at least 0.\r\nage: ", "30\n"),
            ("score [9.5]: ", "\n"),
            ("sure: ", "y\n"),
            ("size: ", "2\n"),
            ("hue: ", "red\n"),
            ("tags: ", "1, c\n"),
            ("note: ", "\n"),
            ("[Y/n/e] ", "\n"),
        ];
        converse(&mut screen, &steps);
        let shown = screen.finish().ok();
        let content = r#"{"who": "007", "age": 30, "score": 9.5, "sure": true, "size": "m", "hue": "r", "tags": ["a", "c"]}"#;
        assert_mentions(&shown, &[content, r"Hi\u001b[2J", "This one is required"]);
        assert!(!shown.contains("\u{1b}[2J"));
    }
}

#[test]
fn a_question_can_be_declined_dismissed_or_interrupted() {
    let (world, _) = rich("legacy");
    for (steps, code, said) in [
        (&[("[Y/n] ", "n\n")][..], 0, r#"{"action": "decline"}"#),
        (&[("[Y/n] ", "\n"), ("who: ", "a\n"), ("e] ", "n\n")], 0, r#"{"action": "decline"}"#),
        (&[("[Y/n] ", "\n"), ("who: ", "\u{4}")], 0, r#"{"action": "cancel"}"#),
        (&[("[Y/n] ", "\n"), ("who: ", "\u{3}")], 130, "interrupted"),
    ] {
        let mut screen = ask(&world, one_field());
        converse(&mut screen, steps);
        let output = screen.finish();
        assert_eq!(output.code, Some(code), "{output}");
        assert_mentions(output.stdout, &[said]);
    }
}

#[test]
fn a_url_is_shown_and_needs_a_yes() {
    let (world, _) = rich("legacy");
    let url = "https://example.com/sign-in";
    for (keys, action) in [("\n", "decline"), ("y\n", "accept")] {
        let mut screen = ask(&world, json!({"mode": "url", "message": "Sign in", "url": url}));
        converse(&mut screen, &[("[y/N] ", keys)]);
        assert_mentions(screen.finish().ok(), &[url, &format!(r#"{{"action": "{action}"}}"#)]);
    }
}

#[test]
fn a_question_ends_with_the_server_that_asked_it() {
    let (world, fixture) = rich("legacy");
    let screen = ask(&world, one_field());
    screen.wait_for("[Y/n] ");
    process::signal(fixture.starts()[0], Signal::KILL);
    let output = screen.finish();
    assert_eq!(output.code, Some(4), "{output}");
    assert_mentions(output.stdout, &["The question was withdrawn."]);
}

#[test]
fn a_script_declines_at_once() {
    let (world, _) = rich("legacy");
    let output = world.swb(&["call", "fx.ask", "--args", &asking(one_field())]).feed("y\n");
    assert_eq!(output.json(), json!({"action": "decline"}));
}

#[test]
fn watch_reads_again_after_each_update_until_the_daemon_stops() {
    let (world, _) = rich("legacy");
    let watcher = world.swb(&["read", "fx", "fx://own", "--watch"]).spawn();
    for count in 1..=2 {
        watcher.wait_for(&"fx has fx://own\n".repeat(count));
        world.run(&["call", "fx.touch", "uri=fx://own"]).ok();
    }
    watcher.wait_for(&"fx has fx://own\n".repeat(3));
    world.run(&["daemon", "stop"]).ok();
    watcher.finish().fails(3, &["not running"]);
}
