//! `swb chat`: a stored chat, one turn after another.
//!
//! The daemon holds the chat, so no failure of a turn, of a command or of the daemon itself ends
//! the program. Only the end of input and `/quit` do.

pub mod editor;
mod lookup;
mod name;
mod slash;

use std::ops::ControlFlow;

use swb_protocol::{
    AskParams, CallParams, Chat, ChatGetParams, ChatParams, ChatsAsk, ChatsAttach, ChatsGet,
    ChatsList, Empty, ErrorKind, Result, Role,
};

use self::editor::Input;
use crate::cli::client::Link;
use crate::cli::commands::Format;
use crate::cli::commands::ask::{self, Options};
use crate::cli::input::usage;
use crate::cli::ui::terminal::{self, BOLD, DIM, Line, quoted};
use crate::cli::ui::turn::Turn;
use crate::dial;

pub const HELP: &str = "\
Enter sends, Alt-Enter starts a new line, Ctrl-C ends a turn and Ctrl-D leaves. /help lists the \
commands. From a pipe, each line is a message or a command.

Examples:
  swb chat
  swb chat release-notes --model local --allow 'git.*'";

/// Resuming shows this many turns, as far as they lie within the last [`RECAP_MESSAGES`].
const RECAP_TURNS: usize = 2;
const RECAP_MESSAGES: usize = 40;

#[derive(clap::Args)]
pub struct Args {
    /// The chat to continue or create [default: a new one]
    name: Option<String>,
    #[command(flatten)]
    options: Options,
}

struct Conversation {
    link: Link,
    name: String,
    /// What the next turn is asked with.
    next: AskParams,
    /// Whether the daemon has this chat yet. It does from the first message on.
    stored: bool,
    interactive: bool,
}

pub fn run(Args { name, options }: Args, format: Format) -> Result<()> {
    if format.json {
        return Err(usage("chat has no JSON output")
            .hint("For one turn as JSON, run: swb ask --chat NAME --json QUESTION"));
    }
    let mut input = Input::open(dial::places()?.data.join("chat-history"))?;
    let mut link = Link::attended()?;
    if terminal::can_ask() {
        link.offer_approvals();
    }
    let (next, interactive) = (options.into_params(), input.is_keyboard());
    let mut chat = Conversation { link, name: String::new(), next, stored: false, interactive };
    chat.enter(name)?;
    let ended = chat.converse(&mut input);
    chat.say_how_to_resume();
    ended
}

impl Conversation {
    fn converse(&mut self, input: &mut Input) -> Result<()> {
        let mut failure = None;
        while let Some(line) = input.next()? {
            let outcome = match slash::split(&line) {
                _ if line.trim().is_empty() => continue,
                Some((command, rest)) => slash::run(self, command, rest),
                None => self.ask(line.trim_end(), None).map(ControlFlow::Continue),
            };
            match outcome {
                Ok(ControlFlow::Break(())) => break,
                Ok(ControlFlow::Continue(())) => {}
                Err(error) if error.kind != ErrorKind::Cancelled => {
                    terminal::error(&error);
                    failure = Some(error.kind);
                }
                Err(error) if self.interactive => terminal::say(Line::of(DIM, error.message)),
                Err(error) => return Err(error),
            }
            self.space();
        }
        let failure = failure.filter(|_| !self.interactive);
        failure.map_or(Ok(()), |kind| Err(kind.error("not every line succeeded")))
    }

    /// Moves to the chat `name`, or to a new one.
    fn enter(&mut self, name: Option<String>) -> Result<()> {
        let chats = self.link.request::<ChatsList>("Opening the chat", &Empty {})?.chats;
        let find = |name: &str| chats.iter().find(|chat| chat.name == name);
        self.name = name.unwrap_or_else(|| name::fresh(|name| find(name).is_some()));
        let known = find(&self.name);
        self.stored = known.is_some();
        if !self.interactive {
            return Ok(());
        }
        let state = known.map_or("new chat".into(), |it| format!("{} messages", it.message_count));
        let model = self.model().ok().flatten().map(|it| format!(" · {it}")).unwrap_or_default();
        let facts = format!(" · {state}{model} · /help for commands");
        terminal::say(Line::of(BOLD, &self.name).styled(DIM, facts));
        self.space();
        if let Some(known) = known {
            self.catch_up(known.running).unwrap_or_else(|error| terminal::error(&error));
            self.space();
        }
        Ok(())
    }

    fn catch_up(&mut self, running: bool) -> Result<()> {
        let mut turn = Turn::conversation().with_questions();
        if running {
            terminal::say(Line::of(DIM, "A turn is running. Ctrl-C stops following it."));
            let params = ChatParams { chat: self.name.clone() };
            let followed = self.link.observe::<ChatsAttach>(&params, &mut turn);
            turn.finish(None);
            return followed.map(drop);
        }
        let messages = self.read(Some(RECAP_MESSAGES))?.messages;
        let questions = (0..messages.len()).filter(|index| messages[*index].role == Role::User);
        let first = questions.rev().nth(RECAP_TURNS - 1).unwrap_or(0);
        turn.replay(&messages[first..]);
        Ok(())
    }

    fn ask(&mut self, question: &str, prompt: Option<CallParams>) -> Result<()> {
        let mut turn = Turn::conversation();
        if prompt.is_some() && self.interactive {
            turn = turn.with_questions();
        }
        if self.interactive {
            turn = turn.hushed();
        }
        let (chat, question) = (Some(self.name.clone()), question.to_owned());
        let params = AskParams { chat, question, prompt, ..self.next.clone() };
        self.space();
        let result = self.link.observe::<ChatsAsk>(&params, &mut turn);
        if turn.began() {
            self.stored = true;
            self.next.resources.clear();
        } else if !self.next.resources.is_empty() {
            terminal::say(Line::of(DIM, "The attachments are kept. To drop them: /resource -"));
        }
        turn.finish(result.as_ref().ok());
        ask::judge(&result?)
    }

    /// The model that the next turn will use, if there is one.
    fn model(&mut self) -> Result<Option<String>> {
        match &self.next.model {
            Some(model) => Ok(Some(model.clone())),
            None if self.stored => Ok(Some(self.read(Some(0))?.chat.model)),
            None => lookup::default_model(&mut self.link),
        }
    }

    fn system(&mut self) -> Result<Option<String>> {
        match &self.next.system {
            None if self.stored => Ok(self.read(Some(0))?.system),
            chosen => Ok(chosen.clone()),
        }
    }

    fn say_how_to_resume(&self) {
        if self.stored {
            let dashes = if self.name.starts_with('-') { "-- " } else { "" };
            let command = format!("swb chat {dashes}{}", quoted(&self.name));
            terminal::say(Line::of(DIM, "To continue this chat, run: ").plain(command));
        }
    }

    fn read(&mut self, last: Option<usize>) -> Result<Chat> {
        let params = ChatGetParams { chat: self.name.clone(), last };
        self.link.request::<ChatsGet>("Reading the chat", &params)
    }

    fn space(&self) {
        if self.interactive {
            terminal::say("");
        }
    }
}
