//! Yes-or-no questions. The answer comes from the terminal, never from piped data, and only from
//! keys that were pressed after the question appeared.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::os::fd::AsFd;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush};
use swb_protocol::ErrorKind;

use super::{BOLD, Line};
use crate::os::interrupt;

/// How long a question waits for keys before it checks that it still matters.
const GLANCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 80_000_000 };

/// Whether there is a person to see a question and answer it.
pub fn can_ask() -> bool {
    super::stderr_is_terminal() && keyboard().is_ok()
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> bool {
    let answer = ask_line(&Line::of(BOLD, question).plain(" [y/N] ")).unwrap_or_default();
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

/// The line typed after `prompt`, or `None` at the end of input. Ctrl-C exits.
pub fn ask_line(prompt: &Line) -> Option<String> {
    let _scope = interrupt::defer();
    let line = ask_line_while(prompt, &mut || true);
    if interrupt::requested() {
        std::process::exit(ErrorKind::Cancelled.exit_code().into());
    }
    line
}

/// As [`ask_line`], but gives up once `stands` is false, or at a deferred Ctrl-C.
pub fn ask_line_while(prompt: &Line, stands: &mut dyn FnMut() -> bool) -> Option<String> {
    let keyboard = keyboard().ok()?;
    tcflush(&keyboard, QueueSelector::IFlush).ok()?;
    let _ = write!(anstream::stderr(), "{prompt}");
    let line = loop {
        if interrupt::requested() || !stands() {
            // Half an answer would otherwise be left for the shell.
            let _ = tcflush(&keyboard, QueueSelector::IFlush);
            break None;
        }
        if poll(&mut [PollFd::new(&keyboard, PollFlags::IN)], Some(&GLANCE)) == Ok(1) {
            break read_line(keyboard);
        }
    };
    if line.is_none() {
        super::say("");
    }
    line
}

fn keyboard() -> io::Result<File> {
    match io::stdin().is_terminal() {
        true => io::stdin().as_fd().try_clone_to_owned().map(File::from),
        false => File::open("/dev/tty"),
    }
}

/// Reads byte by byte, because a buffer would carry keys over to the next question.
fn read_line(mut keyboard: File) -> Option<String> {
    let (mut line, mut byte) = (Vec::new(), [0]);
    loop {
        keyboard.read_exact(&mut byte).ok()?;
        match byte {
            [b'\n'] => return Some(String::from_utf8_lossy(&line).into_owned()),
            [byte] => line.push(byte),
        }
    }
}
