//! What belongs at the cursor, read from the command line's own definition. It does no I/O.

use clap::{Arg, Command, ValueHint};
use swb_protocol::CatalogKind::{Prompts, Tools};

use super::candidate::Candidate;
use super::names::Subject;
use super::typed::PartialLine;

pub enum Expected {
    Fixed(Vec<Candidate>),
    Live(Subject),
    File,
}

/// Also returns what goes in front of each candidate, which is the `--flag=` of a joined value.
pub fn at_cursor(
    mut cli: Command,
    PartialLine { before, current, .. }: &PartialLine,
) -> (String, Expected) {
    cli.build();
    let mut command = &cli;
    let mut path = Vec::new();
    let mut operands = Vec::new();
    let mut awaited = None;
    let mut flags_ended = false;
    for word in before {
        if awaited.take().is_some() {
            continue;
        } else if word == "--" {
            flags_ended = true;
        } else if word.starts_with('-') && !flags_ended {
            awaited = flag(command, word).filter(|arg| arg.get_action().takes_values());
        } else if let Some(inner) = command.find_subcommand(word) {
            command = inner;
            path.push(inner.get_name());
        } else {
            operands.push(word.as_str());
        }
    }
    let values = |arg| values(&path, arg, &operands, current);
    let expected = if let Some(arg) = awaited {
        values(arg)
    } else if current.starts_with('-') && !flags_ended {
        match current.split_once('=').and_then(|(name, _)| Some((name, flag(command, name)?))) {
            Some((name, arg)) => return (format!("{name}="), values(arg)),
            None => Expected::Fixed(flags(command)),
        }
    } else if command.has_subcommands() {
        let shown = command.get_subcommands().filter(|inner| !inner.is_hide_set());
        Expected::Fixed(shown.map(|it| Candidate::new(it.get_name(), it.get_about())).collect())
    } else {
        let repeats = |arg: &&Arg| matches!(arg.get_action(), clap::ArgAction::Append);
        let mut positionals = command.get_positionals();
        let arg = positionals.nth(operands.len()).or(command.get_positionals().find(repeats));
        arg.map_or(Expected::Fixed(Vec::new()), values)
    };
    (String::new(), expected)
}

fn flag<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    command.get_arguments().find(|arg| match word.strip_prefix("--") {
        Some(long) => arg.get_long() == Some(long),
        None => arg.get_short().is_some_and(|short| word == format!("-{short}")),
    })
}

fn flags(command: &Command) -> Vec<Candidate> {
    let shown = command.get_arguments().filter(|arg| !arg.is_hide_set());
    let long = |arg: &Arg| Some(Candidate::new(format!("--{}", arg.get_long()?), arg.get_help()));
    shown.filter_map(long).collect()
}

fn values(path: &[&str], arg: &Arg, operands: &[&str], current: &str) -> Expected {
    let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
    let arguments = |kind, name: &str, given| {
        let name = name.to_owned();
        let given = owned(given);
        let current = current.to_owned();
        Subject::Arguments { kind, name, given, current }
    };
    let names_a_file = current.split_once('=').map_or(current, |(_, value)| value).starts_with('@');
    let id = arg.get_long().unwrap_or(arg.get_id().as_str());
    Expected::Live(match (path, id, operands) {
        (_, "pairs" | "args", _) if names_a_file => return Expected::File,
        (["call"], "pairs", [name, given @ ..]) => arguments(Tools, name, given),
        (["prompt"], "pairs", [name, given @ ..]) => arguments(Prompts, name, given),
        (["call"], "name", _) | (_, "allow" | "tool", _) => Subject::Names(Tools),
        (["prompt"], "name", _) | (_, "prompt", _) => Subject::Names(Prompts),
        (["tools" | "enable" | "disable"], "name", _) | (["history"], "pattern", _) => {
            if current.contains('.') { Subject::Names(Tools) } else { Subject::Servers }
        }
        (_, "server" | "servers", _) => Subject::Servers,
        (_, "profile", _) => Subject::Profiles,
        (["read"], "uri", [server]) => Subject::Resources((*server).to_owned()),
        (["chat" | "chats", ..], "name", _) | (_, "chat", _) => Subject::Chats,
        (["models"], "name", _) | (_, "model", _) => Subject::Models,
        (["sessions", ..], "name", _) | (_, "session", _) => Subject::Sessions,
        (["add" | "import"], ..) if arg.is_positional() && id != "name" => return Expected::File,
        _ if arg.get_value_hint() == ValueHint::AnyPath => return Expected::File,
        _ => {
            let values = arg.get_possible_values();
            let values = values.iter().map(|it| Candidate::new(it.get_name(), it.get_help()));
            return Expected::Fixed(values.collect());
        }
    })
}
