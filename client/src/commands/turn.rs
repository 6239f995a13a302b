//! Shows an agent's turn as it happens: the streamed answer, a line for each call, or the trace.
//!
//! The spinner and stderr never write into a line of the answer that is still open.

use std::ops::ControlFlow;

use swb_protocol::{
    ApprovalParams, AskResult, ChatMessage, Decision, Implementation, InputParams, Json, Progress,
    Role, Usage,
};

use crate::client::Observer;
use crate::link::Waiting;
use crate::terminal::{self, BAD, BOLD, DIM, Line, NAME, PLAIN};

const WAITING: &str = "Waiting for the model";
const SUMMARY_WIDTH: usize = 79;

pub struct Turn {
    waiting: Waiting,
    streams: bool,
    trace: bool,
    /// What has been streamed since the last tool result.
    shown: String,
    line_is_open: bool,
}

impl Turn {
    pub fn new(streams: bool, trace: bool) -> Self {
        let waiting = Waiting::new(WAITING);
        Self { waiting, streams, trace, shown: String::new(), line_is_open: false }
    }

    /// Tidies up, and returns the text of the last reply as far as it has been shown.
    pub fn finish(mut self, result: Option<&AskResult>) -> String {
        self.make_room();
        if let Some(AskResult { finish_reason, usage, .. }) = result.filter(|_| self.trace) {
            let totals = format!(" finish={finish_reason} {}", tokens(usage));
            terminal::say(Line::of(BOLD, "[turn]").styled(DIM, totals));
        }
        self.shown
    }

    fn stream(&mut self, delta: &str) {
        // Models that think first tend to open their answer with blank lines.
        let delta = if self.shown.is_empty() { delta.trim_start_matches('\n') } else { delta };
        if !delta.is_empty() {
            self.waiting.spinner.clear();
            self.line_is_open = !delta.ends_with('\n');
            // A terminal that fails here fails the final write too, which is reported.
            if terminal::data(&delta.replace('\r', "")).is_ok() {
                self.shown.push_str(delta);
            }
        }
    }

    fn message(&mut self, message: &ChatMessage) {
        self.make_room();
        if self.trace {
            traced(message).into_iter().for_each(terminal::say);
        } else if terminal::stderr_is_terminal() {
            summarised(message).into_iter().for_each(|line| terminal::say(line.fit(SUMMARY_WIDTH)));
        }
        if message.role == Role::Tool {
            self.shown.clear();
        }
        let label = if message.tool_calls.is_empty() { WAITING } else { "Running tools" };
        self.waiting.spinner.set(label, None);
    }

    fn make_room(&mut self) {
        self.waiting.spinner.clear();
        if std::mem::take(&mut self.line_is_open) {
            let _ = terminal::data("\n");
        }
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
            Progress::Text { delta } if self.streams => self.stream(&delta),
            Progress::Text { .. } => self.waiting.spinner.set("Answering", None),
            Progress::Thinking { .. } => self.waiting.spinner.set("Thinking", None),
            Progress::Message { message } => self.message(&message),
            Progress::Log { .. } | Progress::Reset { .. } | Progress::Warning { .. } => {
                self.make_room();
                self.waiting.progress(progress);
            }
            _ => self.waiting.progress(progress),
        }
    }

    fn elicit(&mut self, question: &InputParams, stands: &mut dyn FnMut() -> bool) -> Json {
        self.make_room();
        self.waiting.elicit(question, stands)
    }

    fn approve(&mut self, call: &ApprovalParams) -> Decision {
        self.make_room();
        self.waiting.approve(call)
    }
}

/// One line for each call and each result.
fn summarised(message: &ChatMessage) -> Vec<Line> {
    let one_line =
        |text: &str| text.split_whitespace().take(SUMMARY_WIDTH).collect::<Vec<_>>().join(" ");
    let line = |mark: Line, name: &str, text: &str| {
        mark.styled(NAME, name).plain(" ").styled(DIM, one_line(text))
    };
    if message.role == Role::Tool {
        let mark = if message.is_error { Line::of(BAD, "✗ ") } else { Line::of(DIM, "← ") };
        return vec![line(mark, message.name.as_deref().unwrap_or_default(), &message.content)];
    }
    let calls = message.tool_calls.iter();
    calls.map(|call| line(Line::of(DIM, "→ "), &call.name, &call.arguments)).collect()
}

/// A heading, and the whole message indented under it so that it cannot pass for a heading.
fn traced(message: &ChatMessage) -> Vec<Line> {
    let role = match message.role {
        Role::System => "[system]",
        Role::User => "[user]",
        Role::Assistant => "[assistant]",
        Role::Tool => "[tool]",
    };
    let facts = [
        message.name.clone(),
        message.tool_call_id.as_ref().map(|id| format!("id={id}")),
        message.is_error.then(|| "error".to_owned()),
        message.finish_reason.as_ref().map(|reason| format!("finish={reason}")),
        message.usage.as_ref().map(tokens),
    ];
    let heading = facts
        .iter()
        .flatten()
        .fold(Line::of(BOLD, role), |line, fact| line.plain(" ").styled(DIM, fact));
    let thinking = message.thinking.iter().flat_map(|text| text.trim().lines());
    let body = thinking
        .map(|line| Line::of(DIM, "thinking: ").block(DIM, line))
        .chain(message.content.trim().lines().map(|line| Line::default().block(PLAIN, line)))
        .chain(
            message.images.iter().map(|image| Line::of(DIM, format!("image: {}", image.mime_type))),
        )
        .chain(message.tool_calls.iter().map(|call| {
            let rest = format!(" id={} {}", call.id, call.arguments.replace('\n', " "));
            Line::from("call ").styled(NAME, &call.name).plain(rest)
        }));
    [heading].into_iter().chain(body.map(|line| Line::from("  ").append(line))).collect()
}

fn tokens(Usage { input_tokens, output_tokens, cached_tokens }: &Usage) -> String {
    format!("tokens: {input_tokens} in ({cached_tokens} cached), {output_tokens} out")
}
