//! How a failure is reported: in words, or with `--json` as one line of JSON on stderr.

use std::env;
use std::io::{self, Write};

use clap::error::{ContextKind, ContextValue};
use serde_json::json;
use swb_protocol::{Error, ErrorKind};

use super::ui::terminal;

/// What people type when they want `status`.
const LISTS: [&str; 4] = ["list", "ls", "ps", "servers"];

pub fn report(error: &Error) {
    if !wants_json() {
        return terminal::error(error);
    }
    let Error { kind, message, hint, .. } = error;
    let line = json!({"error": {"kind": kind, "message": message, "hint": hint}}).to_string();
    let _ = writeln!(io::stderr(), "{}", terminal::escape_block(&line));
}

/// Prints clap's help or its complaint, and exits.
pub fn exit_with(mut error: clap::Error) -> ! {
    if let Some(ContextValue::String(typed)) = error.get(ContextKind::InvalidSubcommand)
        && LISTS.contains(&typed.as_str())
    {
        error.insert(ContextKind::SuggestedSubcommand, ContextValue::String("status".into()));
    }
    if !error.use_stderr() || !wants_json() {
        error.exit();
    }
    let text = error.render().to_string();
    let (message, hint) = text.split_once("\n\n").unwrap_or((&text, ""));
    report(
        &ErrorKind::InvalidParams.error(message.trim_start_matches("error: ")).hint(hint.trim()),
    );
    std::process::exit(error.exit_code())
}

/// It is read from the words themselves, since it also holds for a line that does not parse.
fn wants_json() -> bool {
    env::args_os().take_while(|word| word != "--").any(|word| word == "--json")
}
