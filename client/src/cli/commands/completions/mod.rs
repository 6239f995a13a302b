//! `swb completions`, and the hidden `swb complete` that its scripts call on each Tab.
//!
//! A script hands over the line up to the cursor and inserts what comes back. All decisions are
//! made here, and no script evaluates a name, so whatever a server calls a tool stays text.
//!
//! clap_complete is not used: its static scripts know no live names, and its dynamic engine hands
//! names to bash unquoted, so a tool's name could become shell code.

mod candidate;
mod grammar;
mod names;
mod typed;

use std::fmt::Write;

use swb_protocol::Result;

use self::candidate::Candidate;
use self::grammar::Expected;
use self::typed::PartialLine;
use crate::cli::ui::terminal::{self, StyledText};

pub const HELP: &str = "\
Server, tool, argument and chat names come from the running daemon. Completing starts nothing.

To set it up, add the line for your shell:
  ~/.bashrc                    eval \"$(swb completions bash)\"
  ~/.zshrc, after compinit     eval \"$(swb completions zsh)\"
  ~/.config/fish/config.fish   eval \"$(swb completions fish)\"
  $PROFILE                     swb completions powershell | Out-String | Invoke-Expression";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

#[derive(clap::Args)]
pub struct Args {
    /// The command line up to the cursor, as it was typed
    line: String,
    /// For bash, which quotes nothing itself: the end of the line that it will replace
    replaced: Option<String>,
}

pub fn script(shell: Shell) -> Result<()> {
    terminal::data(match shell {
        Shell::Bash => include_str!("swb.bash"),
        Shell::Zsh => include_str!("swb.zsh"),
        Shell::Fish => include_str!("swb.fish"),
        Shell::Powershell => include_str!("swb.ps1"),
    })
}

/// Prints a line for each candidate: the word, a tab and its description, or for bash just the
/// text to insert. A lone tab asks the shell to complete a file's name instead.
pub fn complete(cli: clap::Command, Args { line, replaced }: Args) -> Result<()> {
    let Some(typed) = PartialLine::read(&line) else { return Ok(()) };
    let (prefix, expected) = grammar::at_cursor(cli, &typed);
    let candidates = match expected {
        Expected::File => return terminal::data("\t\n"),
        Expected::Fixed(candidates) => candidates,
        Expected::Live(subject) => names::of(subject),
    };
    let mut lines = String::new();
    for Candidate { word, about } in candidates {
        let word = format!("{prefix}{word}");
        // A name that would have to be escaped for the terminal cannot be typed either.
        if !word.starts_with(&typed.current) || StyledText::from(&word).to_string() != word {
            continue;
        }
        let about = StyledText::from(about.trim().lines().next().unwrap_or_default()).fit(72);
        let entry = match &replaced {
            Some(replaced) => typed::replacement(&line, replaced, &word),
            None => Some(format!("{word}\t{}", anstream::adapter::strip_str(&about.to_string()))),
        };
        if let Some(entry) = entry {
            let _ = writeln!(lines, "{entry}");
        }
    }
    terminal::data(&lines)
}
