//! The chat that the REPL is in, and the requests that open, continue and read it.

use swb_protocol::{
    AskParams, CallParams, Chat, ChatGetParams, ChatParams, ChatsAsk, ChatsAttach, ChatsGet,
    ChatsList, ChatsName, Empty, Result, Role, Usage, swb_command,
};

use super::lookup;
use crate::cli::client::CliClient;
use crate::cli::commands::ask;
use crate::cli::ui::terminal::{self, BOLD, DIM, StyledText};
use crate::cli::ui::trace;
use crate::cli::ui::turn::TurnView;

/// Resuming shows this many turns, as far as they lie within the last [`RECAP_MESSAGES`].
const RECAP_TURNS: usize = 2;
const RECAP_MESSAGES: usize = 40;

pub struct Conversation {
    pub client: CliClient,
    pub name: String,
    /// What the next turn is asked with.
    pub next: AskParams,
    /// Whether the daemon has this chat yet. It does from the first message on.
    pub stored: bool,
    pub interactive: bool,
}

impl Conversation {
    /// Moves to the chat `name`, or to a new one.
    pub fn enter(&mut self, name: Option<String>) -> Result<()> {
        let chats = self.client.request::<ChatsList>("Opening the chat", &Empty {})?.chats;
        let find = |name: &str| chats.iter().find(|chat| chat.name == name);
        self.name = match name {
            Some(name) => name,
            None => self.client.request::<ChatsName>("Naming the chat", &Empty {})?.chat,
        };
        let known = find(&self.name);
        self.stored = known.is_some();
        if !self.interactive {
            return Ok(());
        }
        let state = known.map_or("new chat".into(), |it| format!("{} messages", it.message_count));
        let model = self.model().ok().flatten().map(|it| format!(" · {it}")).unwrap_or_default();
        let facts = format!(" · {state}{model} · /help for commands");
        terminal::say(StyledText::of(BOLD, &self.name).styled(DIM, facts));
        self.space();
        if let Some(known) = known {
            self.catch_up(known.running).unwrap_or_else(|error| terminal::error(&error));
            self.space();
        }
        Ok(())
    }

    fn catch_up(&mut self, running: bool) -> Result<()> {
        let mut turn = TurnView::conversation().with_user_messages();
        if running {
            terminal::say(StyledText::of(DIM, "A turn is running. Ctrl-C stops following it."));
            let params = ChatParams { chat: self.name.clone() };
            let followed = self.client.request_with::<ChatsAttach>(&params, &mut turn);
            turn.finish(None);
            return followed.map(drop);
        }
        let messages = self.read(Some(RECAP_MESSAGES))?.messages;
        let questions = (0..messages.len()).filter(|index| messages[*index].role == Role::User);
        let first = questions.rev().nth(RECAP_TURNS - 1).unwrap_or(0);
        turn.replay(&messages[first..]);
        Ok(())
    }

    pub fn ask(&mut self, question: &str, prompt: Option<CallParams>) -> Result<()> {
        self.turn(AskParams { question: question.to_owned(), prompt, ..self.next.clone() })
    }

    pub fn retry(&mut self) -> Result<()> {
        let attached = std::mem::take(&mut self.next.resources);
        let outcome = self.turn(AskParams { retry: true, ..self.next.clone() });
        self.next.resources = attached;
        outcome
    }

    fn turn(&mut self, params: AskParams) -> Result<()> {
        let mut turn = TurnView::conversation();
        if params.prompt.is_some() && self.interactive {
            turn = turn.with_user_messages();
        }
        if self.interactive {
            turn = turn.without_echo();
        }
        let params = AskParams { chat: Some(self.name.clone()), ..params };
        self.space();
        let result = self.client.request_with::<ChatsAsk>(&params, &mut turn);
        if turn.began() {
            self.stored = true;
            self.next.resources.clear();
        } else if !self.next.resources.is_empty() {
            terminal::say(StyledText::of(
                DIM,
                "The attachments are kept. To drop them: /resource -",
            ));
        }
        turn.finish(result.as_ref().ok());
        let result = result?;
        if result.usage != Usage::default() {
            terminal::say(StyledText::of(DIM, trace::tokens(&result.usage)));
        }
        ask::judge(&result)
    }

    /// The model that the next turn will use, if there is one.
    pub fn model(&mut self) -> Result<Option<String>> {
        match &self.next.model {
            Some(model) => Ok(Some(model.clone())),
            None if self.stored => Ok(Some(self.read(Some(0))?.chat.model)),
            None => lookup::default_model(&mut self.client),
        }
    }

    pub fn system(&mut self) -> Result<Option<String>> {
        match &self.next.system {
            None if self.stored => Ok(self.read(Some(0))?.system),
            chosen => Ok(chosen.clone()),
        }
    }

    pub fn say_how_to_resume(&self) {
        if self.stored {
            let command = swb_command("chat", &[&self.name]);
            terminal::say(StyledText::of(DIM, "To continue this chat, run: ").plain(command));
        }
    }

    pub fn read(&mut self, last: Option<usize>) -> Result<Chat> {
        let params = ChatGetParams { chat: self.name.clone(), last };
        self.client.request::<ChatsGet>("Reading the chat", &params)
    }

    pub fn space(&self) {
        if self.interactive {
            terminal::say("");
        }
    }
}
