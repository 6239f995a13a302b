//! Shows an agent's turn as it happens: the streamed answer, a line for each call, or the trace.
//!
//! The spinner and stderr never write into a line of the answer that is still open.

use std::mem::take;
use std::ops::ControlFlow;

use swb_protocol::{
    ApprovalParams, AskResult, ChatMessage, Decision, Implementation, InputParams, Json, Progress,
    Role,
};

use super::trace;
use crate::cli::client::Waiting;
use crate::cli::repl::editor::Hush;
use crate::cli::ui::markdown::Markdown;
use crate::cli::ui::terminal::{self, BAD, BOLD, DIM, GOOD, Line, NAME, PLAIN};
use crate::reply::Observer;

const WAITING: &str = "Waiting for the model";

pub struct Turn {
    waiting: Waiting,
    answer: Answer,
    trace: bool,
    shows_calls: bool,
    shows_questions: bool,
    hush: Option<Hush>,
    began: bool,
    /// The text of the latest reply, as far as it has been shown.
    shown: String,
    line_is_open: bool,
    /// What was written last. A blank line parts it from the next of another kind.
    last: Option<Part>,
    markdown: Option<Markdown>,
    open_calls: Vec<OpenCall>,
}

#[derive(PartialEq)]
enum Answer {
    Withheld,
    Verbatim,
    Rendered,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Question,
    Thinking,
    Text,
    Calls,
}

/// A call whose result has not come. Results come in any order.
struct OpenCall {
    id: String,
    /// As the model knows it until the call is made, and `server.tool` from then on.
    name: String,
    arguments: String,
    running: bool,
}

impl Turn {
    pub fn new(streams: bool, trace: bool) -> Self {
        Self {
            waiting: Waiting::new(WAITING),
            answer: if streams { Answer::Verbatim } else { Answer::Withheld },
            trace,
            shows_calls: terminal::stderr_is_terminal(),
            shows_questions: false,
            hush: None,
            began: false,
            shown: String::new(),
            line_is_open: false,
            last: None,
            markdown: None,
            open_calls: Vec::new(),
        }
    }

    /// A turn of a chat, whose Markdown and thinking are rendered if stdout is a terminal.
    pub fn conversation() -> Self {
        let answer =
            if terminal::stdout_is_terminal() { Answer::Rendered } else { Answer::Verbatim };
        Self { answer, shows_calls: true, ..Self::new(true, false) }
    }

    /// Shows the user's messages too, for a reader who has not just typed them.
    pub fn with_questions(self) -> Self {
        Self { shows_questions: true, ..self }
    }

    pub fn hushed(self) -> Self {
        Self { hush: Hush::begin(), ..self }
    }

    /// Whether the daemon has accepted the question.
    pub fn began(&self) -> bool {
        self.began
    }

    pub fn replay(mut self, messages: &[ChatMessage]) {
        messages.iter().for_each(|message| self.message(message));
        self.make_room();
    }

    /// Tidies up, and returns the text of the last reply as far as it has been shown.
    pub fn finish(mut self, result: Option<&AskResult>) -> String {
        self.make_room();
        for call in take(&mut self.open_calls).iter().filter(|call| call.running) {
            self.outcome(Line::of(BAD, "? "), call, "outcome unknown");
        }
        if let Some(result) = result.filter(|_| self.trace) {
            terminal::say(trace::totals(result));
        }
        self.shown
    }

    fn stream(&mut self, part: Part, delta: &str) {
        let label = if part == Part::Text { "Answering" } else { "Thinking" };
        self.waiting.spinner.set(label, None);
        // Models that think first tend to open their answer with blank lines.
        let delta = if self.last == Some(part) { delta } else { delta.trim_start_matches('\n') };
        // A terminal that fails here fails the final write too, which is reported.
        let written = match (&self.answer, part) {
            _ if delta.is_empty() => return,
            (Answer::Rendered, _) => {
                self.begin(part);
                let style = if part == Part::Text { PLAIN } else { DIM };
                let new = || Markdown::new(terminal::width(), style);
                let markdown = self.markdown.get_or_insert_with(new);
                let text = markdown.push(delta);
                self.line_is_open = markdown.line_is_open();
                if text.is_empty() {
                    Ok(())
                } else {
                    self.waiting.spinner.clear();
                    terminal::stream(&text)
                }
            }
            (Answer::Verbatim, Part::Text) => {
                self.begin(part);
                self.waiting.spinner.clear();
                self.line_is_open = !delta.ends_with('\n');
                terminal::data(&delta.replace('\r', ""))
            }
            _ => return,
        };
        if part == Part::Text && written.is_ok() {
            self.shown.push_str(delta);
        }
    }

    fn message(&mut self, message: &ChatMessage) {
        self.began |= message.role != Role::System;
        // A stored reply has no deltas.
        if message.role == Role::Assistant && self.shown.is_empty() {
            self.stream(Part::Text, &message.content);
        }
        self.make_room();
        match message.role {
            _ if self.trace => trace::message(message).into_iter().for_each(terminal::say),
            Role::User if self.shows_questions => {
                self.begin(Part::Question);
                for line in message.content.trim().lines() {
                    terminal::say(Line::of(NAME.bold(), "> ").block(BOLD, line));
                }
            }
            _ => {}
        }
        if matches!(message.role, Role::Tool | Role::User) {
            self.shown.clear();
        }
        let answered = |call: &OpenCall| Some(&call.id) == message.tool_call_id.as_ref();
        if let Some(index) = self.open_calls.iter().position(answered) {
            let mark =
                if message.is_error { Line::of(BAD, "✗ ") } else { Line::of(GOOD, "✓ ") };
            let call = self.open_calls.remove(index);
            self.outcome(mark, &call, &message.content);
        }
        self.open_calls.extend(message.tool_calls.iter().map(|call| OpenCall {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            running: false,
        }));
        self.name_the_wait();
    }

    fn name_call(&mut self, id: &str, server: &str, tool: &str, running: bool) {
        if let Some(call) = self.open_calls.iter_mut().find(|call| call.id == id) {
            (call.name, call.running) = (format!("{server}.{tool}"), running);
        }
        self.name_the_wait();
    }

    fn name_the_wait(&mut self) {
        let names: Vec<_> = self.open_calls.iter().map(|call| call.name.as_str()).collect();
        match names.is_empty() {
            true => self.waiting.spinner.set(WAITING, None),
            false => self.waiting.spinner.set(&format!("Running {}", names.join(", ")), None),
        }
    }

    /// One line for a call. Its arguments get at most half of the room that its name leaves.
    fn outcome(&mut self, mark: Line, call: &OpenCall, result: &str) {
        if self.trace || !self.shows_calls {
            return;
        }
        self.begin(Part::Calls);
        let width = terminal::width();
        let one_line = |text: &str| {
            Line::of(DIM, text.split_whitespace().take(width).collect::<Vec<_>>().join(" "))
        };
        let (name, result) = (mark.styled(NAME, &call.name).plain(" "), one_line(result));
        let room = width.saturating_sub(name.width() + 3);
        let arguments = one_line(&call.arguments).fit(room - result.width().min(room / 2));
        terminal::say(name.append(arguments).plain(" → ").append(result).fit(width));
    }

    fn begin(&mut self, part: Part) {
        if self.last != Some(part) {
            self.make_room();
            self.markdown = None;
            if self.last.replace(part).is_some() && self.answer == Answer::Rendered {
                let _ = terminal::data("\n");
            }
        }
    }

    fn make_room(&mut self) {
        self.waiting.spinner.clear();
        let line_was_open = take(&mut self.line_is_open);
        let _ = match &mut self.markdown {
            Some(markdown) => terminal::stream(&markdown.flush()),
            None if line_was_open => terminal::data("\n"),
            None => Ok(()),
        };
    }

    /// Lets the user see what they type while `question` is put to them.
    fn asking<T>(&mut self, question: impl FnOnce(&mut Waiting) -> T) -> T {
        self.begin(Part::Calls);
        let was_hushed = self.hush.take().is_some();
        let answer = question(&mut self.waiting);
        self.hush = was_hushed.then(Hush::begin).flatten();
        answer
    }
}

impl Observer for Turn {
    fn tick(&mut self) -> ControlFlow<()> {
        if self.line_is_open {
            self.waiting.spinner.clear();
        }
        self.waiting.tick()
    }

    fn greeted(&mut self, daemon: Implementation) {
        self.waiting.greeted(daemon);
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Text { delta } => self.stream(Part::Text, &delta),
            Progress::Thinking { delta } => self.stream(Part::Thinking, &delta),
            Progress::Message { message } => self.message(&message),
            Progress::Call { call_id, server, tool, .. } => {
                self.name_call(&call_id, &server, &tool, true)
            }
            Progress::Retrying { reason, seconds } => {
                self.make_room();
                terminal::warn(&format!("{reason}; trying again in {seconds:.1} s"), None);
                self.waiting.spinner.set("Waiting to try again", None);
            }
            Progress::Compacting => {
                self.make_room();
                let note =
                    "Summarising the older messages to fit the model. The full record stays.";
                terminal::say(Line::of(DIM, note));
                self.waiting.spinner.set("Summarising", None);
            }
            Progress::Log { .. } | Progress::Reset { .. } | Progress::Warning { .. } => {
                self.make_room();
                self.waiting.progress(progress);
            }
            _ => self.waiting.progress(progress),
        }
    }

    fn elicit(&mut self, question: &InputParams, stands: &mut dyn FnMut() -> bool) -> Json {
        self.asking(|waiting| waiting.elicit(question, stands))
    }

    fn approve_while(
        &mut self,
        call: &ApprovalParams,
        stands: &mut dyn FnMut() -> bool,
    ) -> Decision {
        self.name_call(&call.call_id, &call.server, &call.tool, false);
        self.asking(|waiting| waiting.approve_while(call, stands))
    }
}
