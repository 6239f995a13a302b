//! Emphasis, code spans and links within one line.
//!
//! A marker is dropped only once its partner has been seen, so `*.rs` and `2*3` lose nothing.

use anstyle::Style;

use super::flow::Spans;
use crate::cli::ui::terminal::{DIM, NAME};

/// How far a marker's partner may be, in characters. It bounds how long text is held back.
const REACH: usize = 240;

enum Found {
    /// The offset of the partner.
    At(usize),
    Never,
    NotYet,
}

/// Styles as much of `text` as is certain, and returns how much that was. `before` is the character
/// that preceded it, and `whole` says that the line ends with it.
pub fn read(text: &[char], before: char, whole: bool, style: Style, out: &mut Spans) -> usize {
    let mut at = 0;
    while at < text.len() {
        let before = if at == 0 { before } else { text[at - 1] };
        let end = text.len().min(at + REACH);
        let settled = whole || end - at == REACH;
        match piece(&text[at..end], before, settled, style, out) {
            Some(length) => at += length,
            None => break,
        }
    }
    at
}

/// Styles the construct that opens `text`, and returns its length, unless that is still unknown.
fn piece(text: &[char], before: char, whole: bool, style: Style, out: &mut Spans) -> Option<usize> {
    let marker = text[0];
    if !"\\`*_~[".contains(marker) {
        out.push(style, marker);
        return Some(1);
    }
    let run = if "\\[".contains(marker) { 1 } else { run_at(text, 0) };
    let found = match (marker, text.get(run)) {
        (_, None) => missing(whole),
        ('\\', Some(next)) if "`*_~[]|#".contains(*next) => {
            out.push(style, *next);
            return Some(2);
        }
        ('`', _) => partner(text, run, whole, |_| true),
        ('[', _) => link_end(text, whole),
        (_, Some(next)) if opens(marker, run, before, *next) => partner(text, run, whole, |at| {
            let in_word = text.get(at + run).is_some_and(|next| next.is_ascii_alphanumeric());
            let in_glob = text[at - 1] == '/';
            !(text[at - 1].is_whitespace() || run == 1 && (in_word || in_glob))
        }),
        _ => Found::Never,
    };
    let end = match found {
        Found::At(end) => end,
        Found::NotYet => return None,
        Found::Never => {
            out.extend(style, &text[..run]);
            return Some(run);
        }
    };
    let inner = &text[run..end];
    let style = match (marker, run) {
        ('`', _) => {
            out.extend(NAME.effects(style.get_effects()), inner);
            return Some(end + run);
        }
        ('[', _) => {
            let middle = inner.iter().position(|c| *c == ']').unwrap_or(0);
            read(&inner[..middle], ' ', true, style.underline(), out);
            // The address is always shown, so that a label cannot disguise it.
            out.push(style, ' ');
            out.extend(DIM, &text[middle + 2..=end]);
            return Some(end + 1);
        }
        ('~', _) => style.strikethrough(),
        (_, 1) => style.italic(),
        (_, 2) => style.bold(),
        _ => style.bold().italic(),
    };
    read(inner, ' ', true, style, out);
    Some(end + run)
}

fn opens(marker: char, run: usize, before: char, next: char) -> bool {
    !next.is_whitespace()
        && match marker {
            // Beside a slash, or before a dot, it is a glob.
            '*' => {
                run <= 3 && !before.is_ascii_alphanumeric() && before != '/' && !"./".contains(next)
            }
            // Two underscores are far more often Python's `__init__` than bold.
            '_' => run == 1 && !before.is_alphanumeric(),
            '~' => run == 2,
            _ => false,
        }
}

/// The next run of markers that is as long as the opening one and that `closes` accepts.
fn partner(text: &[char], run: usize, whole: bool, closes: impl Fn(usize) -> bool) -> Found {
    let mut at = run;
    while at < text.len() {
        let length = run_at(text, at);
        let ended = whole || at + length < text.len();
        if text[at] == text[0] && length == run && ended && closes(at) {
            return Found::At(at);
        }
        at += length;
    }
    missing(whole)
}

fn link_end(text: &[char], whole: bool) -> Found {
    let Some(middle) = text.iter().position(|c| *c == ']') else { return missing(whole) };
    if text.get(middle + 1).is_some_and(|next| *next != '(') {
        return Found::Never;
    }
    match text[middle..].iter().position(|c| *c == ')') {
        // Without a slash it is more likely code, such as `handlers[0](event)`.
        Some(length) if text[middle..][..length].contains(&'/') => Found::At(middle + length),
        Some(_) => Found::Never,
        None => missing(whole),
    }
}

fn missing(whole: bool) -> Found {
    if whole { Found::Never } else { Found::NotYet }
}

fn run_at(text: &[char], at: usize) -> usize {
    text[at..].iter().take_while(|c| **c == text[at]).count()
}
