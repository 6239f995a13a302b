//! Where a chat's lines come from: a line editor with history and completion, or a pipe.

use std::io::{self, BufRead};
use std::path::PathBuf;

use rustyline::completion::Completer;
use rustyline::error::ReadlineError;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::history::FileHistory;
use rustyline::validate::Validator;
use rustyline::{Behavior, Cmd, CompletionType, Config, Context, KeyCode, KeyEvent, Modifiers};
use swb_protocol::{Error, Result};

use super::slash;
use crate::cli::input::{self, usage};
use crate::cli::ui::terminal::{self, DIM, NAME, StyledText};
use crate::os::interrupt;

const PROMPT: &str = "> ";
const HISTORY_ENTRIES: usize = 2000;

pub enum LineSource {
    Keyboard(Box<LineEditor>),
    Pipe,
}

pub struct LineEditor {
    lines: rustyline::Editor<Completion, FileHistory>,
    /// Absent once it has proved unwritable. rustyline opens it to its owner alone.
    history: Option<PathBuf>,
}

struct Completion;

impl LineSource {
    pub fn open(history: PathBuf) -> Result<Self> {
        if input::stdin_is_piped() {
            return Ok(Self::Pipe);
        }
        // With stdout in a file, the prompt must still reach the person.
        let behavior =
            if terminal::stdout_is_terminal() { Behavior::Stdio } else { Behavior::PreferTerm };
        let config = Config::builder()
            .behavior(behavior)
            .completion_type(CompletionType::List)
            .completion_show_all_if_ambiguous(true)
            .history_ignore_space(true)
            .max_history_size(HISTORY_ENTRIES)
            .map_err(unreadable)?;
        let mut lines = rustyline::Editor::with_config(config.build()).map_err(unreadable)?;
        lines.set_helper(Some(Completion));
        lines.bind_sequence(KeyEvent(KeyCode::Enter, Modifiers::ALT), Cmd::Newline);
        // There is none at first, and any other fault shows when it is saved.
        let _ = lines.load_history(&history);
        interrupt::survive();
        Ok(Self::Keyboard(Box::new(LineEditor { lines, history: Some(history) })))
    }

    pub fn is_keyboard(&self) -> bool {
        matches!(self, Self::Keyboard(_))
    }

    /// `None` at the end of input.
    pub fn next(&mut self) -> Result<Option<String>> {
        if let Self::Keyboard(editor) = self {
            return editor.next();
        }
        let mut line = String::new();
        let length = io::stdin().lock().read_line(&mut line).map_err(unreadable)?;
        Ok((length > 0).then(|| swb_protocol::without_bom(&line).to_owned()))
    }
}

impl LineEditor {
    fn next(&mut self) -> Result<Option<String>> {
        let prompt = (PROMPT, StyledText::of(NAME.bold(), PROMPT).to_string());
        let line = loop {
            match self.lines.readline(&prompt) {
                Ok(line) => break line,
                Err(ReadlineError::Eof) => return Ok(None),
                Err(ReadlineError::Interrupted) => {
                    terminal::say(StyledText::of(DIM, "Ctrl-D leaves."))
                }
                Err(ReadlineError::Io(error)) if error.kind() == io::ErrorKind::InvalidData => {
                    terminal::warn("that was not UTF-8 text, so the line is dropped", None)
                }
                Err(error) => return Err(unreadable(error)),
            }
        };
        if self.lines.add_history_entry(&line).unwrap_or(false)
            && let Some(path) = &self.history
            && let Err(error) = self.lines.append_history(path)
        {
            terminal::warn(&format!("cannot save history in {}: {error}", path.display()), None);
            self.history = None;
        }
        Ok(Some(line))
    }
}

impl Completer for Completion {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        Ok(slash::complete(&line[..cursor]))
    }
}

impl Hinter for Completion {
    type Hint = String;
}

impl Highlighter for Completion {}

impl Validator for Completion {}

impl rustyline::Helper for Completion {}

fn unreadable(error: impl std::fmt::Display) -> Error {
    usage(format!("cannot read stdin: {error}"))
}
