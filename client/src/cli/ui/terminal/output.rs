//! Writes results to stdout, and warnings and errors to stderr.

use std::io::{self, IsTerminal, Write};

use serde::Serialize;
use swb_protocol::{Error, ErrorKind, Json, Problem, Result, Severity};

use super::styled::{self, BAD, CAUTION, PLAIN, StyledText};
use crate::os::tty::columns;

/// Writes a piece of a result to stdout: exact in a pipe, escaped on a terminal.
pub fn data(text: &str) -> Result<()> {
    write_data(text, "")
}

/// Like [`data`], and ends the last line if it is open.
pub fn data_line(text: &str) -> Result<()> {
    write_data(text, if text.ends_with('\n') { "" } else { "\n" })
}

/// Writes one line of JSON to stdout. The escapes on a terminal are JSON's own.
pub fn json(value: &impl Serialize) -> Result<()> {
    data_line(Json::of(value).text())
}

/// Writes a report to stdout.
pub fn print(lines: impl IntoIterator<Item = StyledText>) -> Result<()> {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    written(anstream::stdout().write_all(text.as_bytes()))
}

/// Writes styled text to stdout at once, and leaves its line open.
pub fn stream(text: &StyledText) -> Result<()> {
    let mut out = anstream::stdout();
    written(out.write_all(text.to_string().as_bytes()).and_then(|()| out.flush()))
}

/// The columns that text may fill. The last is left free, because terminals differ on it.
pub fn width() -> usize {
    columns(io::stdout()).or_else(|| columns(io::stderr())).unwrap_or(80) - 1
}

/// Writes a line to stderr. If that fails, there is nowhere left to say so.
pub fn say(line: impl Into<StyledText>) {
    let _ = anstream::stderr().write_all(format!("{}\n", line.into()).as_bytes());
}

pub fn error(error: &Error) {
    complain(StyledText::of(BAD, "error: "), &error.message, error.hint.as_deref());
}

pub fn warn(message: &str, hint: Option<&str>) {
    complain(StyledText::of(CAUTION, "warning: "), message, hint);
}

pub fn problems<'a>(problems: impl IntoIterator<Item = &'a Problem>) {
    for Problem { severity, server, message, hint } in problems {
        let mut label = match severity {
            Severity::Warning => StyledText::of(CAUTION, "warning: "),
            _ => StyledText::of(BAD, "problem: "),
        };
        if let Some(server) = server.as_ref().filter(|server| !message.contains(*server)) {
            label = label.plain(format!("{server}: "));
        }
        complain(label, message, hint.as_deref());
    }
}

pub fn stdout_is_terminal() -> bool {
    io::stdout().is_terminal()
}

pub fn stderr_is_terminal() -> bool {
    io::stderr().is_terminal()
}

fn complain(label: StyledText, message: &str, hint: Option<&str>) {
    say(label.block(PLAIN, message.trim_end()));
    if let Some(hint) = hint {
        say(StyledText::default().block(PLAIN, hint.trim_end()));
    }
}

fn write_data(text: &str, end: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    let text = if out.is_terminal() {
        styled::escape_block(text).into()
    } else {
        std::borrow::Cow::from(text)
    };
    written(write!(out, "{text}{end}").and_then(|()| out.flush()))
}

/// A reader that has seen enough, as in `| head`, is not a failure.
fn written(outcome: io::Result<()>) -> Result<()> {
    match outcome {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(ErrorKind::Internal.error(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}
