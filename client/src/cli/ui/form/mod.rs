//! Puts a server's question (MCP's elicitation) to the person at the terminal.
//!
//! Nothing is sent before they agree to it, and no URL is ever opened.

mod field;

use swb_protocol::{InputParams, Json, Object};

use self::field::Field;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, BAD, BOLD, DIM, NAME, PLAIN, StyledText};
use crate::os::interrupt;

/// Returns MCP's result. `still_open` says whether the question is still being asked.
pub fn elicit(question: &InputParams, still_open: &mut dyn FnMut() -> bool) -> Json {
    let params = question.params.clone().unwrap_or_else(Json::empty_object);
    let params = JsonView::of(&params);
    terminal::say(StyledText::from("Server ").styled(NAME, &question.server).plain(" asks:"));
    quote(&params.text("message").unwrap_or_default());
    let mut dialogue = Dialogue { still_open };
    let answer = match params.text("mode").as_deref() {
        None | Some("form") => dialogue.form(&params),
        Some("url") => dialogue.visit(&params.text("url").unwrap_or_default()),
        Some(mode) => Some(unanswerable(&format!("its mode, \"{mode}\", is unknown"))),
    };
    if answer.is_none() && !interrupt::requested() && !still_open() {
        terminal::say(StyledText::of(DIM, "The question was withdrawn."));
    }
    answer.unwrap_or_else(|| action("cancel")).to_json()
}

/// Each step gives `None` if the person dismisses the question, or if it is withdrawn.
struct Dialogue<'a> {
    still_open: &'a mut dyn FnMut() -> bool,
}

impl Dialogue<'_> {
    fn visit(&mut self, url: &str) -> Option<Object> {
        terminal::say(StyledText::from("It wants you to open: ").styled(NAME, url));
        let agreed = self.choose("Will you open it in your browser? [y/N]", "ny")? == 'y';
        Some(action(if agreed { "accept" } else { "decline" }))
    }

    fn form(&mut self, params: &JsonView<'_>) -> Option<Object> {
        let fields = match params.get("requestedSchema").map(|schema| Field::all(&schema)) {
            Some(Err(reason)) => return Some(unanswerable(&reason)),
            fields => fields.and_then(Result::ok).unwrap_or_default(),
        };
        // With nothing to fill in, the question is a confirmation, which Enter must not give.
        let (opening, keys) = if fields.is_empty() {
            ("Accept? [y/N]", "ny")
        } else {
            ("Answer? (n declines, Ctrl-D cancels) [Y/n]", "yn")
        };
        let mut choice = self.choose(opening, keys)?;
        while choice != 'n' {
            let mut content = Object::default();
            for field in &fields {
                if let Some(value) = self.fill(field)? {
                    content.set(&field.name, &value);
                }
            }
            if !fields.is_empty() {
                terminal::say(StyledText::of(DIM, content.to_json().text()));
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
        terminal::say(
            StyledText::of(BOLD, &field.title).styled(DIM, format!(" ({})", field.advice())),
        );
        quote(&field.description);
        for (number, choice) in (1..).zip(field.choices()) {
            terminal::say(StyledText::of(DIM, format!("  {number}. ")).plain(&choice.title));
        }
        let default = field.default.as_ref().map(|it| format!(" [{it}]")).unwrap_or_default();
        let prompt = StyledText::of(NAME, &field.name).styled(DIM, default).plain(": ");
        loop {
            match field.read(&terminal::ask_line_while(&prompt, self.still_open)?) {
                Ok(value) => return Some(value),
                Err(reason) => terminal::say(StyledText::of(BAD, reason)),
            }
        }
    }

    /// One of the letters in `keys`. Enter picks the first.
    fn choose(&mut self, question: &str, keys: &str) -> Option<char> {
        let prompt = StyledText::of(BOLD, question).plain(" ");
        loop {
            let typed = terminal::ask_line_while(&prompt, self.still_open)?.trim().to_lowercase();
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
        terminal::say(StyledText::of(DIM, "  │ ").block(PLAIN, line));
    }
}

fn unanswerable(reason: &str) -> Object {
    terminal::warn(&format!("declined, because {}", reason.replace('\n', " ")), None);
    action("decline")
}

fn action(name: &str) -> Object {
    Object::default().with("action", name)
}
