//! `swb chat`: a stored chat, one turn after another.
//!
//! The daemon holds the chat, so no failure of a turn, of a command or of the daemon itself ends
//! the program. Only the end of input and `/quit` do.

mod conversation;
mod editor;
mod lookup;
mod slash;

use std::ops::ControlFlow;

use swb_protocol::{ErrorKind, Result};

use self::conversation::Conversation;
use self::editor::LineSource;
use crate::cli::client::CliClient;
use crate::cli::commands::Format;
use crate::cli::commands::ask::AgentOptions;
use crate::cli::input::usage;
use crate::cli::ui::terminal::{self, DIM, StyledText};
use crate::dial;

pub const HELP: &str = "\
Enter sends, Alt-Enter starts a new line, Ctrl-C ends a turn and Ctrl-D leaves. /help lists the \
commands. From a pipe, each line is a message or a command.

Examples:
  swb chat
  swb chat release-notes --model local --allow 'git.*'";

#[derive(clap::Args)]
pub struct Args {
    /// The chat to continue or create [default: a new one]
    name: Option<String>,
    #[command(flatten)]
    options: AgentOptions,
}

pub fn run(Args { name, options }: Args, format: Format) -> Result<()> {
    if format.json {
        return Err(usage("chat has no JSON output")
            .hint("For one turn as JSON, run: swb ask --chat NAME --json QUESTION"));
    }
    let mut input = LineSource::open(dial::places()?.data.join("chat-history"))?;
    options.profile.apply();
    options.session.apply();
    let client = CliClient::with_approvals()?;
    let next = options.into_params();
    let interactive = input.is_keyboard();
    let mut chat = Conversation { client, name: String::new(), next, stored: false, interactive };
    chat.enter(name)?;
    let ended = converse(&mut chat, &mut input);
    chat.say_how_to_resume();
    ended
}

/// Runs each line as a command or a message, until the input ends.
fn converse(chat: &mut Conversation, input: &mut LineSource) -> Result<()> {
    let mut failure = None;
    while let Some(line) = input.next()? {
        let outcome = match slash::split(&line) {
            _ if line.trim().is_empty() => continue,
            Some((command, rest)) => slash::run(chat, command, rest),
            None => chat.ask(line.trim_end(), None).map(ControlFlow::Continue),
        };
        match outcome {
            Ok(ControlFlow::Break(())) => break,
            Ok(ControlFlow::Continue(())) => {}
            Err(error) if error.kind != ErrorKind::Cancelled => {
                terminal::error(&error);
                failure = Some(error.kind);
            }
            Err(error) if chat.interactive => terminal::say(StyledText::of(DIM, error.message)),
            Err(error) => return Err(error),
        }
        chat.space();
    }
    let failure = failure.filter(|_| !chat.interactive);
    failure.map_or(Ok(()), |kind| Err(kind.error("not every line succeeded")))
}
