//! Yes-or-no questions. The answer comes from the terminal, never from piped data, and only from
//! keys that were pressed after the question appeared.

use std::io::Write;

use swb_protocol::ErrorKind;

use super::output::{say, stderr_is_terminal};
use super::styled::{BOLD, StyledText};
use crate::os::interrupt;
use crate::os::tty::{EchoOff, Keyboard};

/// Whether there is a person to see a question and answer it.
pub fn can_ask() -> bool {
    stderr_is_terminal() && Keyboard::open().is_ok()
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> bool {
    let answer = ask_line(&StyledText::of(BOLD, question).plain(" [y/N] ")).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// The line typed after `prompt`, or `None` at the end of input. Ctrl-C exits.
pub fn ask_line(prompt: &StyledText) -> Option<String> {
    let _scope = interrupt::defer();
    let line = ask_line_while(prompt, &mut || true);
    if interrupt::requested() {
        std::process::exit(ErrorKind::Cancelled.exit_code().into());
    }
    line
}

/// As [`ask_line`], with nothing of it shown. At Ctrl-C it gives `None`, so that echo comes back.
pub fn ask_hidden(prompt: &StyledText) -> Option<String> {
    let _deferred = interrupt::defer();
    let _hidden = EchoOff::begin();
    ask_line_while(prompt, &mut || true).inspect(|_| say(""))
}

/// As [`ask_line`], but gives up once `still_open` is false, or at a deferred Ctrl-C.
pub fn ask_line_while(prompt: &StyledText, still_open: &mut dyn FnMut() -> bool) -> Option<String> {
    let mut keyboard = Keyboard::open().ok()?;
    keyboard.discard_pending().ok()?;
    let _ = write!(anstream::stderr(), "{prompt}");
    let line = loop {
        if interrupt::requested() || !still_open() {
            // Half an answer would otherwise be left for the shell.
            let _ = keyboard.discard_pending();
            break None;
        }
        if keyboard.poll() {
            break keyboard.read_line();
        }
    };
    if line.is_none() {
        say("");
    }
    line
}
