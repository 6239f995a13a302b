//! Puts a server's question (MCP's elicitation) to the person at the terminal.
//!
//! Nothing is sent before they agree to it, and no URL is ever opened.

mod field;

use swb_protocol::{InputParams, Json, Object};

use self::field::Field;
use crate::cli::ui::results::View;
use crate::cli::ui::terminal::{self, BAD, BOLD, DIM, Line, NAME, PLAIN};
use crate::os::interrupt;

/// Returns MCP's result. `stands` says whether the question is still being asked.
pub fn elicit(question: &InputParams, stands: &mut dyn FnMut() -> bool) -> Json {
    let params = question.params.clone().unwrap_or_else(Json::empty_object);
    let params = View::of(&params);
    terminal::say(Line::from("Server ").styled(NAME, &question.server).plain(" asks:"));
    quote(&params.text("message").unwrap_or_default());
    let mut dialogue = Dialogue { stands };
    let answer = match params.text("mode").as_deref() {
        None | Some("form") => dialogue.form(&params),
        Some("url") => dialogue.visit(&params.text("url").unwrap_or_default()),
        Some(mode) => Some(unanswerable(&format!("its mode, \"{mode}\", is unknown"))),
    };
    if answer.is_none() && !interrupt::requested() && !stands() {
        terminal::say(Line::of(DIM, "The question was withdrawn."));
    }
    answer.unwrap_or_else(|| action("cancel")).to_json()
}

/// Each step gives `None` if the person dismisses the question, or if it is withdrawn.
struct Dialogue<'a> {
    stands: &'a mut dyn FnMut() -> bool,
}

impl Dialogue<'_> {
    fn visit(&mut self, url: &str) -> Option<Object> {
        terminal::say(Line::from("It wants you to open: ").styled(NAME, url));
        let agreed = self.choose("Will you open it in your browser? [y/N]", "ny")? == 'y';
        Some(action(if agreed { "accept" } else { "decline" }))
    }

    fn form(&mut self, params: &View<'_>) -> Option<Object> {
        let fields = match params.get("requestedSchema").map(|schema| Field::all(&schema)) {
            Some(Err(reason)) => return Some(unanswerable(&reason)),
            fields => fields.and_then(Result::ok).unwrap_or_default(),
        };
        // With nothing to fill in, the question is a confirmation, which Enter must not give.
        let (opening, keys) = match fields.is_empty() {
            true => ("Accept? [y/N]", "ny"),
            false => ("Answer? (n declines, Ctrl-D cancels) [Y/n]", "yn"),
        };
        let mut choice = self.choose(opening, keys)?;
        while choice != 'n' {
            let mut content = Object::default();
            for field in &fields {
                self.fill(field)?.iter().for_each(|value| content.set(&field.name, value));
            }
            if !fields.is_empty() {
                terminal::say(Line::of(DIM, content.to_json().text()));
                choice = self.choose("Send this? (e starts over) [Y/n/e]", "yne")?;
            }
            if choice == 'y' {
                return Some(action("accept").with("content", &content));
            }
        }
        Some(action("decline"))
    }

    /// The inner `None` is an optional field that was left out.
    fn fill(&mut self, field: &Field) -> Option<Option<Json>> {
        terminal::say(Line::of(BOLD, &field.title).styled(DIM, format!(" ({})", field.advice())));
        quote(&field.description);
        for (number, choice) in (1..).zip(field.choices()) {
            terminal::say(Line::of(DIM, format!("  {number}. ")).plain(&choice.title));
        }
        let default = field.default.as_ref().map(|it| format!(" [{it}]")).unwrap_or_default();
        let prompt = Line::of(NAME, &field.name).styled(DIM, default).plain(": ");
        loop {
            match field.read(&terminal::ask_line_while(&prompt, self.stands)?) {
                Ok(value) => return Some(value),
                Err(reason) => terminal::say(Line::of(BAD, reason)),
            }
        }
    }

    /// One of the letters in `keys`. Enter picks the first.
    fn choose(&mut self, question: &str, keys: &str) -> Option<char> {
        let prompt = Line::of(BOLD, question).plain(" ");
        loop {
            let typed = terminal::ask_line_while(&prompt, self.stands)?.trim().to_lowercase();
            let key = match typed.as_str() {
                "" => keys.chars().next(),
                "y" | "yes" | "n" | "no" | "e" => typed.chars().next(),
                _ => None,
            };
            if let Some(key) = key.filter(|key| keys.contains(*key)) {
                return Some(key);
            }
        }
    }
}

/// The bar keeps a server's lines from passing for ours.
fn quote(text: &str) {
    for line in text.trim().lines() {
        terminal::say(Line::of(DIM, "  │ ").block(PLAIN, line));
    }
}

fn unanswerable(reason: &str) -> Object {
    terminal::warn(&format!("declined, because {}", reason.replace('\n', " ")), None);
    action("decline")
}

fn action(name: &str) -> Object {
    Object::default().with("action", name)
}
