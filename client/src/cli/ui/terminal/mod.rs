//! Everything that a person sees or types. Results go to stdout, all else to stderr.
//!
//! Only [`data`] can write a control character that someone else chose, and only into a pipe or
//! a file. Every other way out takes a [`Line`], which escapes what it is given.

mod question;
mod spinner;
mod styled;
mod table;

use std::io::{self, IsTerminal, Write};

pub use question::{ask_line_while, can_ask, confirm};
use serde::Serialize;
pub use spinner::Spinner;
pub use styled::{BAD, BOLD, CAUTION, DIM, GOOD, Line, NAME, PLAIN, quoted};
use swb_protocol::{Error, ErrorKind, Json, Problem, Result, Severity};
pub use table::Table;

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
pub fn print(lines: impl IntoIterator<Item = Line>) -> Result<()> {
    let text: String = lines.into_iter().map(|line| format!("{line}\n")).collect();
    written(anstream::stdout().write_all(text.as_bytes()))
}

/// Writes styled text to stdout at once, and leaves its line open.
pub fn stream(text: &Line) -> Result<()> {
    let mut out = anstream::stdout();
    written(out.write_all(text.to_string().as_bytes()).and_then(|()| out.flush()))
}

/// The columns that text may fill. The last is left free, because terminals differ on it.
pub fn width() -> usize {
    columns(io::stdout()).or_else(|| columns(io::stderr())).unwrap_or(80) - 1
}

/// Writes a line to stderr. If that fails, there is nowhere left to say so.
pub fn say(line: impl Into<Line>) {
    let _ = anstream::stderr().write_all(format!("{}\n", line.into()).as_bytes());
}

pub fn error(error: &Error) {
    complain(Line::of(BAD, "error: "), &error.message, error.hint.as_deref());
}

pub fn warn(message: &str, hint: Option<&str>) {
    complain(Line::of(CAUTION, "warning: "), message, hint);
}

pub fn problems<'a>(problems: impl IntoIterator<Item = &'a Problem>) {
    for Problem { severity, server, message, hint } in problems {
        let mut label = match severity {
            Severity::Warning => Line::of(CAUTION, "warning: "),
            _ => Line::of(BAD, "problem: "),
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

/// The width of `stream`, if it is a terminal that knows it.
fn columns(stream: impl std::os::fd::AsFd) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}

fn complain(label: Line, message: &str, hint: Option<&str>) {
    say(label.block(PLAIN, message.trim_end()));
    if let Some(hint) = hint {
        say(Line::default().block(PLAIN, hint.trim_end()));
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
