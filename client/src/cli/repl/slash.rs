//! The slash commands. One table gives their dispatch, their help and their completion.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::PathBuf;

use swb_protocol::{ChatGetParams, ChatsGet, ErrorKind, Result, Usage, suggest, swb_command};

use super::conversation::Conversation;
use super::lookup;
use crate::cli::commands::{Format, ask, catalog};
use crate::cli::input::{self, usage};
use crate::cli::ui::export::ExportFormat;
use crate::cli::ui::terminal::{self, DIM, NAME, PLAIN, StyledText, Table};
use crate::cli::ui::trace;

const FOR_PEOPLE: Format = Format { json: false };
const KEYS: &str = "\
Alt-Enter starts a new line, Tab completes, Ctrl-R searches the history.
Ctrl-C ends a turn. A leading space sends a line that starts with a slash.";

type Handler = fn(&mut Conversation, &str) -> Result<()>;

/// The name, the arguments, what it does, and how.
const COMMANDS: [(&str, &str, &str, Handler); 13] = [
    ("/retry", "", "Have the last question answered again", |chat, _| chat.retry()),
    ("/usage", "", "Show the tokens that this chat has used", tokens_used),
    ("/model", "[NAME]", "List the models, or switch to one", model),
    ("/tools", "[WORDS]", "List the tools, or search them", tools),
    ("/prompts", "", "List the servers' prompts", |_, _| catalog::prompts(None, FOR_PEOPLE)),
    ("/prompt", "NAME [KEY=VALUE ...]", "Send a server's prompt", prompt),
    ("/resources", "", "List the resources", |_, _| catalog::resources(None, FOR_PEOPLE)),
    ("/resource", "URI", "Attach one to the next message; - drops all", resource),
    ("/system", "[TEXT]", "Show or set the system prompt; - clears it", system),
    ("/new", "[NAME]", "Start another chat", new),
    ("/export", "[FILE]", "Save this chat as Markdown, or as .json", export),
    ("/help", "", "Show this", help),
    ("/quit", "", "Leave, as Ctrl-D does", |_, _| Ok(())),
];

/// A command and the rest of its line. A path such as `/etc/hosts` is not a command.
pub fn split(line: &str) -> Option<(&str, &str)> {
    let (word, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    word.strip_prefix('/')?.chars().all(|c| c.is_ascii_alphabetic()).then_some((word, rest.trim()))
}

pub fn run(chat: &mut Conversation, word: &str, rest: &str) -> Result<ControlFlow<()>> {
    let word = match word {
        "/quit" | "/exit" => return Ok(ControlFlow::Break(())),
        "/" => "/help",
        word => word,
    };
    let Some((.., action)) = COMMANDS.iter().find(|(name, ..)| *name == word) else {
        let near = suggest(word, COMMANDS.iter().map(|(name, ..)| *name));
        let hint = near.map_or("See /help.".into(), |near| format!("Did you mean {near}?"));
        return Err(usage(format!("there is no command {word}")).hint(hint));
    };
    action(chat, rest).map(ControlFlow::Continue)
}

/// Where the last word of `line` starts, and what it could become.
pub fn complete(line: &str) -> (usize, Vec<String>) {
    let (start, mut names) = match line.split_once(' ') {
        None if line.starts_with('/') => {
            (0, COMMANDS.iter().map(|(name, ..)| format!("{name} ")).collect())
        }
        Some((command, word)) if !word.contains(' ') => {
            (command.len() + 1, lookup::names(command).unwrap_or_default())
        }
        _ => (0, Vec::new()),
    };
    // The editor prints these as they are.
    names.retain(|name| {
        name.starts_with(&line[start..]) && StyledText::from(name).to_string() == *name
    });
    (start, names)
}

fn tokens_used(chat: &mut Conversation, _: &str) -> Result<()> {
    let messages = if chat.stored { chat.read(None)?.messages } else { Vec::new() };
    let mut totals: BTreeMap<String, Usage> = BTreeMap::new();
    for (model, usage) in messages.into_iter().filter_map(|it| it.model.zip(it.usage)) {
        *totals.entry(model).or_default() += usage;
    }
    if totals.is_empty() {
        note("No tokens have been counted in this chat.");
    }
    let mut table = Table::described();
    for (model, usage) in &totals {
        table.row([StyledText::of(NAME, model), StyledText::from(trace::tokens(usage))]);
    }
    table.print()
}

fn model(chat: &mut Conversation, name: &str) -> Result<()> {
    if name.is_empty() {
        return list_models(chat);
    }
    if let Some(problem) =
        lookup::models(&mut chat.client, Some(name))?.pop().and_then(|it| it.problem)
    {
        let mut error = ErrorKind::Config.error(problem.message);
        error.hint = problem.hint;
        return Err(error);
    }
    chat.next.model = Some(name.to_owned());
    note(&format!("The next message goes to {name}."));
    Ok(())
}

fn list_models(chat: &mut Conversation) -> Result<()> {
    let models = lookup::models(&mut chat.client, None)?;
    let current = chat.model()?;
    let mut table = Table::described();
    for model in &models {
        let mark = if current.as_ref() == Some(&model.name) { "* " } else { "  " };
        let detail = model.problem.as_ref().map(|it| &it.message).or(model.model.as_ref());
        let detail = StyledText::of(DIM, detail.map_or("", String::as_str));
        table.row([StyledText::from(mark).styled(NAME, &model.name), detail]);
    }
    match current {
        Some(name) if models.iter().all(|model| model.name != name) => {
            table.row([StyledText::from("* ").styled(NAME, name)])
        }
        None if models.is_empty() => note("No model is set up. See: swb models --help"),
        _ => {}
    }
    table.print()
}

fn tools(chat: &mut Conversation, words: &str) -> Result<()> {
    let search: Vec<_> = words.split_whitespace().map(String::from).collect();
    let list = |name| {
        catalog::tools(
            catalog::ToolsArgs { name, search: search.clone(), ..Default::default() },
            FOR_PEOPLE,
        )
    };
    match chat.next.servers.as_slice() {
        [] => list(None),
        servers => servers.iter().try_for_each(|server| list(Some(server.clone()))),
    }
}

fn prompt(chat: &mut Conversation, words: &str) -> Result<()> {
    let prompt = ask::prompt(words, "/prompt", r#"/prompt server.name key="two words""#)?;
    chat.ask("", Some(prompt))
}

fn resource(chat: &mut Conversation, uri: &str) -> Result<()> {
    let attached = &mut chat.next.resources;
    match uri {
        "-" => attached.clear(),
        _ if uri.is_empty() || attached.iter().any(|it| it == uri) => {}
        _ => attached.push(uri.to_owned()),
    }
    note(&if attached.is_empty() {
        "Nothing is attached. To see what can be: /resources".into()
    } else {
        format!("Attached to the next message: {}", attached.join(", "))
    });
    Ok(())
}

fn system(chat: &mut Conversation, text: &str) -> Result<()> {
    if !text.is_empty() {
        chat.next.system = Some(if text == "-" { String::new() } else { text.to_owned() });
        note("The system prompt changes with the next message.");
        return Ok(());
    }
    match chat.system()?.filter(|text| !text.is_empty()) {
        Some(text) => terminal::print([StyledText::default().block(PLAIN, text)])?,
        None => note("This chat has no system prompt of its own."),
    }
    Ok(())
}

fn new(chat: &mut Conversation, name: &str) -> Result<()> {
    let name = Some(name.to_owned()).filter(|name| !name.is_empty());
    let model = chat.model().unwrap_or_default();
    let system = chat.system().unwrap_or_default();
    let exists = |name: &String| chat.client.request::<ChatsGet>("Opening", &head(name)).is_ok();
    if let Some(name) = name.clone().filter(exists) {
        return Err(usage(format!("there is already a chat named \"{name}\""))
            .hint(format!("To continue it, leave and run: {}", swb_command("chat", &[&name]))));
    }
    chat.next.model = model;
    chat.next.system = system;
    chat.say_how_to_resume();
    chat.enter(name)
}

/// Asks for a chat without its messages.
fn head(name: &str) -> ChatGetParams {
    ChatGetParams { chat: name.to_owned(), last: Some(0) }
}

fn export(chat: &mut Conversation, file: &str) -> Result<()> {
    if !chat.stored {
        return Err(usage("this chat has no messages yet"));
    }
    let path = match file {
        "" => PathBuf::from(format!("{}.md", chat.name.replace('/', "-"))),
        _ => input::path(file.trim_matches(['"', '\''])),
    };
    if file.is_empty() && path.exists() {
        return Err(ErrorKind::NotPermitted
            .error(format!("{} exists", path.display()))
            .hint(format!("To replace it: /export {}", path.display())));
    }
    ExportFormat::of_file(&path).save(&chat.read(None)?, &path)?;
    note(&format!("Saved {}", path.display()));
    Ok(())
}

fn help(_: &mut Conversation, _: &str) -> Result<()> {
    let mut table = Table::described();
    for (name, arguments, summary, _) in COMMANDS {
        table.row([
            StyledText::of(NAME, name).plain(" ").plain(arguments),
            StyledText::from(summary),
        ]);
    }
    table.print()?;
    terminal::print([StyledText::default(), StyledText::default().block(DIM, KEYS)])
}

fn note(text: &str) {
    terminal::say(StyledText::of(DIM, text));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_slash_and_letters_make_a_command() {
        for (line, expected) in [
            ("/model  big\r\n", Some(("/model", "big"))),
            ("/system a\nb", Some(("/system", "a\nb"))),
            ("/etc/hosts is empty", None),
            ("/* why? */", None),
            (" /help", None),
        ] {
            assert_eq!(split(line), expected);
        }
    }

    #[test]
    fn commands_complete_and_messages_do_not() {
        assert_eq!(complete("/pro"), (0, vec!["/prompts ".into(), "/prompt ".into()]));
        assert_eq!(complete("pro"), (0, vec![]));
    }
}
