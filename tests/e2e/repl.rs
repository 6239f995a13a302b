//! `swb chat`, `swb chats` and the approval question, on a terminal and through pipes.

use std::os::unix::fs::PermissionsExt;

use crate::harness::*;

const QUESTION: &str = "[y/c/a/N] ";
/// The line editor turns bracketed paste on each time that it starts to read.
const PROMPT: &str = "\x1b[?2004h";

/// Calls the tool that a message names after `call `, and answers anything else with its length.
fn setting() -> (World, Fixture, Model) {
    let model = Model::answering(|request| {
        let messages = request.body["messages"].as_array().unwrap();
        let said = messages.last().unwrap()["content"].as_str().unwrap();
        // A question that got no answer is joined to the next.
        let said = said.lines().last().unwrap_or_default();
        match said.strip_prefix("call ") {
            Some(tool) => Reply::calls([("c", &format!("fx_{tool}"), json!({}))]),
            None if said == "fail" => Reply::error(400, "no such luck"),
            None => Reply::text(&format!("**Heard** {} messages.\x1b[2J", messages.len())),
        }
    });
    let (world, fixture) = World::with_fixture();
    world.config(model.config(json!({"fx": fixture.entry()})));
    world.run(&["tools", "fx"]).ok();
    (world, fixture, model)
}

struct Screen {
    program: Running,
    seen: usize,
}

impl Screen {
    fn open(world: &World, args: &[&str]) -> Self {
        Self { program: world.terminal(args).env("NO_COLOR", "1").spawn(), seen: 0 }
    }

    #[track_caller]
    fn expect(&mut self, text: &str) -> &mut Self {
        self.seen +=
            wait_for(text, || self.program.wait_for("")[self.seen..].find(text)) + text.len();
        self
    }

    #[track_caller]
    fn after(&mut self, text: &str, keys: &str) -> &mut Self {
        self.expect(text).program.write(keys);
        self
    }

    fn leave(mut self) -> String {
        self.after(PROMPT, "\x04");
        self.program.finish().ok()
    }
}

fn last_message(model: &Model) -> String {
    let request = model.requests().pop().unwrap();
    strings(&request.body["messages"], "content").pop().unwrap().to_owned()
}

#[test]
fn a_chat_outlives_an_interrupt_a_model_error_and_its_daemon() {
    let (world, fixture, _model) = setting();
    let mut screen = Screen::open(&world, &["chat", "day", "--yes"]);
    screen.after(PROMPT, "call hang\r");
    fixture.wait_for_calls("hang", 1);
    screen.after("", "\x03").expect("? fx.hang {} → outcome unknown");
    screen.after(PROMPT, "fail\r").expect("no such luck").expect(PROMPT);
    world.run(&["daemon", "stop"]).ok();
    screen.after("", "call counter\r").expect("✓ fx.counter {} → 1").expect("Heard ");
    let shown = screen.leave();
    assert_mentions(&shown, &[r"messages.\u001b[2J", "swb chat day"]);
    assert!(!shown.contains("\x1b[2J"));
}

#[test]
fn resuming_shows_the_last_messages_and_keeps_a_private_history() {
    let (world, _, model) = setting();
    let mut screen = Screen::open(&world, &["chat"]);
    screen.after(PROMPT, "\x1b[200~one\rtwo\x1b[201~\x1b\rthree\r").expect("Heard 1");
    let shown = screen.leave();
    assert_eq!(last_message(&model), "one\ntwo\nthree");
    let history = world.path("swb/chat-history").metadata().unwrap();
    assert_eq!(history.permissions().mode() & 0o777, 0o600);

    let name = shown.trim_end().rsplit_once("swb chat ").unwrap().1;
    let mut screen = Screen::open(&world, &["chat", name]);
    screen.expect("> two").expect("Heard 1").after(PROMPT, "\x1b[A\r").expect("Heard 3");
    screen.after(PROMPT, "/mod\tscr\t\r").expect("goes to scripted");
    screen.leave();
    assert_eq!(last_message(&model), "one\ntwo\nthree");
}

#[test]
fn an_approval_lasts_as_long_as_was_answered() {
    let (world, fixture, _model) = setting();
    let ask = |chat| ["ask", "--chat", chat, "call counter"];
    for (chat, keys, calls) in [("a", "\n", 0), ("a", "y\n", 1), ("a", "c\n", 2), ("b", "a\n", 3)] {
        let mut screen = Screen::open(&world, &ask(chat));
        screen.after(QUESTION, "abort\n").after(QUESTION, keys);
        screen.program.finish().ok();
        assert_eq!(fixture.calls("counter"), calls);
    }
    world.run(&ask("c")).ok();
    assert_eq!(fixture.calls("counter"), 4);
}

#[test]
fn a_cancel_from_elsewhere_withdraws_the_question_and_ends_a_follower() {
    let (world, fixture, _model) = setting();
    let mut screen = Screen::open(&world, &["chat", "c"]);
    screen.after(PROMPT, "call counter\r").expect(QUESTION);
    let follower = world.swb(&["chats", "attach", "c"]).spawn();
    follower.wait_for("> call counter");
    assert_mentions(world.run(&["chats"]).ok(), &["running"]);
    world.run(&["chats", "cancel", "c"]).ok();
    follower.finish().fails(0, &["cancelled"]);
    screen.expect("The question was withdrawn.").expect("another client");
    screen.leave();
    assert_eq!(fixture.calls("counter"), 0);
}

#[test]
fn piped_lines_are_messages_and_commands() {
    let (world, _, model) = setting();
    let lines = "\u{feff}/system Be brief.\r\nhi\r\n\r\n/modle\n/model nope\n/new q\n/etc/hosts?\n/quit\nhi\n";
    let output = world.swb(&["chat", "p"]).feed(lines);
    output.fails(2, &["Did you mean /model?", "no model named", "swb chat p", "swb chat q"]);
    assert_eq!(output.stdout, "**Heard** 2 messages.\x1b[2J\n".repeat(2));
    let request = model.requests().pop().unwrap();
    assert_eq!(strings(&request.body["messages"], "content"), ["Be brief.", "/etc/hosts?"]);
}

#[test]
fn chats_are_listed_exported_and_deleted() {
    let (world, _, _model) = setting();
    world.run(&["ask", "--chat", "notes", "```\n## Assistant"]).ok();
    world.run(&["ask", "--chat", "notes", "call tag"]).ok();
    assert_eq!(
        strings(&world.run(&["chats", "list", "--json"]).json()["chats"], "name"),
        ["notes"]
    );

    let markdown = world.run(&["chats", "export", "notes"]).ok();
    assert_mentions(&markdown, &["> ```\n> ## Assistant\n", "### Result (fx_tag)\n\n```\nfx\n```"]);
    assert_eq!(world.run(&["chats", "show", "notes"]).ok(), markdown);
    let file = world.path("notes.json");
    world.run(&["chats", "export", "notes", "-o", file.to_str().unwrap()]).ok();
    let json = world.run(&["chats", "export", "notes", "--format", "json"]).json();
    assert_eq!(world.read("notes.json").parse::<Value>().unwrap(), json);
    assert_eq!(json["messages"].as_array().unwrap().len(), 6);

    world.run(&["chats", "delete", "note"]).fails(2, &["Did you mean \"notes\"?"]);
    world.run(&["chats", "delete", "notes"]).ok();
    world.run(&["chats", "show", "notes"]).fails(2, &["no chat named"]);
}
