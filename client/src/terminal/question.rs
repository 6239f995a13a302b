//! Yes-or-no questions. The answer comes from the terminal, never from piped data.

use std::fs::File;
use std::io::{self, BufRead, BufReader, IsTerminal, Write};

use super::{BOLD, Line, interrupt};

/// Whether there is a person to see a question and answer it.
pub fn can_ask() -> bool {
    super::stderr_is_terminal() && keyboard().is_ok()
}

/// Anything but a yes is a no.
pub fn confirm(question: &str) -> bool {
    let _scope = interrupt::allow();
    let _ = write!(anstream::stderr(), "{}", Line::of(BOLD, question).plain(" [y/N] "));
    let mut answer = String::new();
    let _ = keyboard().and_then(|mut keyboard| keyboard.read_line(&mut answer));
    if !answer.ends_with('\n') {
        super::say("");
    }
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}

fn keyboard() -> io::Result<Box<dyn BufRead>> {
    Ok(match io::stdin().is_terminal() {
        true => Box::new(io::stdin().lock()),
        false => Box::new(BufReader::new(File::open("/dev/tty")?)),
    })
}
