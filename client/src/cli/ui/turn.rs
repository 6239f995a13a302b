//! Shows an agent's turn as it happens: the streamed answer, a line for each call, or the trace.
//!
//! The spinner and stderr never write into a line of the answer that is still open.

use std::mem::take;
use std::ops::ControlFlow;

use swb_protocol::{
    ApprovalParams, AskResult, ChatMessage, Decision, Implementation, InputParams, Json, Progress,
    Role,
};

use super::markdown::Markdown;
use super::observer::TerminalObserver;
use super::terminal::{self, BAD, BOLD, DIM, GOOD, NAME, PLAIN, StyledText};
use super::trace;
use crate::observer::Observer;
use crate::os::tty::EchoOff;

const WAITING: &str = "Waiting for the model";

pub struct TurnView {
    inner: TerminalObserver,
    answer: Answer,
    trace: bool,
    shows_calls: bool,
    shows_user_messages: bool,
    echo_off: Option<EchoOff>,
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

impl TurnView {
    pub fn new(streams: bool, trace: bool) -> Self {
        Self {
            inner: TerminalObserver::new(WAITING),
            answer: if streams { Answer::Verbatim } else { Answer::Withheld },
            trace,
            shows_calls: terminal::stderr_is_terminal(),
            shows_user_messages: false,
            echo_off: None,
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
    pub fn with_user_messages(self) -> Self {
        Self { shows_user_messages: true, ..self }
    }

    pub fn without_echo(self) -> Self {
        Self { echo_off: EchoOff::begin(), ..self }
    }

    /// Whether the daemon has accepted the question.
    pub fn began(&self) -> bool {
        self.began
    }

    pub fn replay(mut self, messages: &[ChatMessage]) {
        for message in messages {
            self.message(message);
        }
        self.finish_line();
    }

    /// Tidies up, and returns the text of the last reply as far as it has been shown.
    pub fn finish(mut self, result: Option<&AskResult>) -> String {
        self.finish_line();
        for call in take(&mut self.open_calls).iter().filter(|call| call.running) {
            self.outcome(StyledText::of(BAD, "? "), call, "outcome unknown");
        }
        if let Some(result) = result.filter(|_| self.trace) {
            terminal::say(trace::totals(result));
        }
        self.shown
    }

    fn stream(&mut self, part: Part, delta: &str) {
        let label = if part == Part::Text { "Answering" } else { "Thinking" };
        self.inner.spinner.set(label, None);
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
                    self.inner.spinner.clear();
                    terminal::stream(&text)
                }
            }
            (Answer::Verbatim, Part::Text) => {
                self.begin(part);
                self.inner.spinner.clear();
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
        self.finish_line();
        match message.role {
            _ if self.trace => {
                for line in trace::message(message) {
                    terminal::say(line);
                }
            }
            Role::User if self.shows_user_messages => {
                self.begin(Part::Question);
                for line in message.content.trim().lines() {
                    terminal::say(StyledText::of(NAME.bold(), "> ").block(BOLD, line));
                }
            }
            _ => {}
        }
        if matches!(message.role, Role::Tool | Role::User) {
            self.shown.clear();
        }
        let answered = |call: &OpenCall| Some(&call.id) == message.tool_call_id.as_ref();
        if let Some(index) = self.open_calls.iter().position(answered) {
            let mark = if message.is_error {
                StyledText::of(BAD, "✗ ")
            } else {
                StyledText::of(GOOD, "✓ ")
            };
            let call = self.open_calls.remove(index);
            self.outcome(mark, &call, &message.content);
        }
        self.open_calls.extend(message.tool_calls.iter().map(|call| OpenCall {
            id: call.id.clone(),
            name: call.name.clone(),
            arguments: call.arguments.clone(),
            running: false,
        }));
        self.update_spinner();
    }

    fn name_call(&mut self, id: &str, server: &str, tool: &str, running: bool) {
        if let Some(call) = self.open_calls.iter_mut().find(|call| call.id == id) {
            call.name = format!("{server}.{tool}");
            call.running = running;
        }
        self.update_spinner();
    }

    fn update_spinner(&mut self) {
        let names: Vec<_> = self.open_calls.iter().map(|call| call.name.as_str()).collect();
        if names.is_empty() {
            self.inner.spinner.set(WAITING, None)
        } else {
            self.inner.spinner.set(&format!("Running {}", names.join(", ")), None)
        }
    }

    /// One line for a call. Its arguments get at most half of the room that its name leaves.
    fn outcome(&mut self, mark: StyledText, call: &OpenCall, result: &str) {
        if self.trace || !self.shows_calls {
            return;
        }
        self.begin(Part::Calls);
        let width = terminal::width();
        let one_line = |text: &str| {
            StyledText::of(DIM, text.split_whitespace().take(width).collect::<Vec<_>>().join(" "))
        };
        let name = mark.styled(NAME, &call.name).plain(" ");
        let result = one_line(result);
        let room = width.saturating_sub(name.width() + 3);
        let arguments = one_line(&call.arguments).fit(room - result.width().min(room / 2));
        terminal::say(name.append(arguments).plain(" → ").append(result).fit(width));
    }

    fn begin(&mut self, part: Part) {
        if self.last != Some(part) {
            self.finish_line();
            self.markdown = None;
            if self.last.replace(part).is_some() && self.answer == Answer::Rendered {
                let _ = terminal::data("\n");
            }
        }
    }

    fn finish_line(&mut self) {
        self.inner.spinner.clear();
        let line_was_open = take(&mut self.line_is_open);
        let _ = match &mut self.markdown {
            Some(markdown) => terminal::stream(&markdown.flush()),
            None if line_was_open => terminal::data("\n"),
            None => Ok(()),
        };
    }

    /// Turns echo back on, so that the user sees what they type while `question` is put to them.
    fn asking<T>(&mut self, question: impl FnOnce(&mut TerminalObserver) -> T) -> T {
        self.begin(Part::Calls);
        let echo_was_off = self.echo_off.take().is_some();
        let answer = question(&mut self.inner);
        self.echo_off = echo_was_off.then(EchoOff::begin).flatten();
        answer
    }
}

impl Observer for TurnView {
    fn tick(&mut self) -> ControlFlow<()> {
        if self.line_is_open {
            self.inner.spinner.clear();
        }
        self.inner.tick()
    }

    fn connected(&mut self, daemon: Implementation) {
        self.inner.connected(daemon);
    }

    fn progress(&mut self, progress: Progress) {
        match progress {
            Progress::Text { delta } => self.stream(Part::Text, &delta),
            Progress::Thinking { delta } => self.stream(Part::Thinking, &delta),
            Progress::Message { message } => self.message(&message),
            Progress::Call { call_id, server, tool, .. } => {
                self.name_call(&call_id, &server, &tool, true)
            }
            Progress::Waiting { call_id, server, tool, approval } => {
                self.name_call(&call_id, &server, &tool, false);
                self.inner.spinner.set(&format!("Waiting for approval of {server}.{tool}"), None);
                // The client that started the turn is about to be asked.
                if approval.is_some() || self.shows_user_messages {
                    self.begin(Part::Calls);
                    self.finish_line();
                    let how =
                        approval.map(|id| format!(". To let it run: swb approvals allow {id}"));
                    let line = StyledText::of(NAME, format!("{server}.{tool}"));
                    terminal::say(
                        line.plain(format!(" is waiting for approval{}", how.unwrap_or_default())),
                    );
                }
            }
            Progress::Retrying { reason, seconds } => {
                self.finish_line();
                self.shown.clear();
                terminal::warn(&format!("{reason}; trying again in {seconds:.1} s"), None);
                self.inner.spinner.set("Waiting to try again", None);
            }
            Progress::Compacting => {
                self.finish_line();
                let note =
                    "Summarising the older messages to fit the model. The full record stays.";
                terminal::say(StyledText::of(DIM, note));
                self.inner.spinner.set("Summarising", None);
            }
            Progress::Log { .. } | Progress::Reset { .. } | Progress::Warning { .. } => {
                self.finish_line();
                self.inner.progress(progress);
            }
            _ => self.inner.progress(progress),
        }
    }

    fn elicit(&mut self, question: &InputParams, still_open: &mut dyn FnMut() -> bool) -> Json {
        self.asking(|inner| inner.elicit(question, still_open))
    }

    fn approve(&mut self, call: &ApprovalParams, still_open: &mut dyn FnMut() -> bool) -> Decision {
        self.name_call(&call.call_id, &call.server, &call.tool, false);
        self.asking(|inner| inner.approve(call, still_open))
    }
}
