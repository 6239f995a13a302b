//! `swb completions`, and the hidden `swb complete` that its scripts call on each Tab.
//!
//! A script hands over the line up to the cursor and inserts what comes back. All decisions are
//! made here, and no script evaluates a name, so whatever a server calls a tool stays text.

mod grammar;
mod names;
mod typed;

use std::fmt::Write;

use swb_protocol::Result;

use self::grammar::Wanted;
use self::typed::Typed;
use crate::cli::ui::terminal::{self, Line};

pub const HELP: &str = "\
Server, tool, argument and chat names come from the running daemon. Completing starts nothing.

To set it up, add the line for your shell:
  ~/.bashrc                    eval \"$(swb completions bash)\"
  ~/.zshrc, after compinit     eval \"$(swb completions zsh)\"
  ~/.config/fish/config.fish   eval \"$(swb completions fish)\"";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
}

#[derive(clap::Args)]
pub struct Request {
    /// The command line up to the cursor, as it was typed
    line: String,
    /// For bash, which quotes nothing itself: the end of the line that it will replace
    replaced: Option<String>,
}

/// A whole word that could stand at the cursor.
struct Candidate {
    word: String,
    about: String,
}

pub fn script(shell: Shell) -> Result<()> {
    terminal::data(match shell {
        Shell::Bash => include_str!("swb.bash"),
        Shell::Zsh => include_str!("swb.zsh"),
        Shell::Fish => include_str!("swb.fish"),
    })
}

/// Prints a line for each candidate: the word, a tab and its description, or for bash just the
/// text to insert. A lone tab asks the shell to complete a file's name instead.
pub fn complete(cli: clap::Command, Request { line, replaced }: Request) -> Result<()> {
    let Some(typed) = Typed::read(&line) else { return Ok(()) };
    let (prefix, wanted) = grammar::at_cursor(cli, &typed);
    let candidates = match wanted {
        Wanted::File => return terminal::data("\t\n"),
        Wanted::Fixed(candidates) => candidates,
        Wanted::Live(subject) => names::of(subject),
    };
    let mut lines = String::new();
    for Candidate { word, about } in candidates {
        let word = format!("{prefix}{word}");
        // A name that would have to be escaped for the terminal cannot be typed either.
        if !word.starts_with(&typed.current) || Line::from(&word).to_string() != word {
            continue;
        }
        let about = Line::from(about.trim().lines().next().unwrap_or_default()).fit(72);
        let entry = match &replaced {
            Some(replaced) => typed::replacement(&line, replaced, &word),
            None => Some(format!("{word}\t{}", anstream::adapter::strip_str(&about.to_string()))),
        };
        let _ = entry.map(|entry| writeln!(lines, "{entry}"));
    }
    terminal::data(&lines)
}

impl Candidate {
    fn new(word: impl Into<String>, about: Option<impl ToString>) -> Self {
        Self { word: word.into(), about: about.map(|it| it.to_string()).unwrap_or_default() }
    }

    fn bare(word: impl Into<String>) -> Self {
        Self::new(word, None::<&str>)
    }
}
