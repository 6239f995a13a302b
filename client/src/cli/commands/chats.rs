//! `chats`: the stored chats, and the turns that are running in them.

use std::path::PathBuf;
use std::time::SystemTime;

use swb_protocol::{
    Chat, ChatGetParams, ChatList, ChatParams, ChatsAttach, ChatsCancel, ChatsDelete, ChatsGet,
    ChatsList, Empty, ErrorKind, Result,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::export::ExportFormat;
use crate::cli::ui::terminal::{self, DIM, GOOD, NAME, StyledText, Table};
use crate::cli::ui::turn::TurnView;

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the chats, the latest first
    List,
    /// Show a chat's messages
    Show {
        name: String,
        /// Only this many, from the end
        #[arg(short = 'n', long, value_name = "COUNT")]
        last: Option<usize>,
    },
    /// Write a chat's full record as Markdown or JSON
    Export {
        name: String,
        /// [default: markdown, or json for a FILE that ends in .json]
        #[arg(long)]
        format: Option<ExportFormat>,
        /// Write to this file instead of stdout
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Delete a chat
    Delete { name: String },
    /// Follow a chat's running turn, from its start
    Attach { name: String },
    /// Cancel a chat's running turn, whoever started it
    Cancel { name: String },
}

pub fn run(action: Option<Action>, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    match action.unwrap_or(Action::List) {
        Action::List => {
            format.show(&client.request::<ChatsList>("Listing chats", &Empty {})?, list)
        }
        Action::Show { name, last } => format.show(&read(&mut client, name, last)?, show),
        Action::Export { name, format: kind, output } => {
            let chat = read(&mut client, name, None)?;
            let output = output.filter(|path| path.as_os_str() != "-");
            let kind = kind.or(format.json.then_some(ExportFormat::Json));
            match output {
                Some(path) => kind.unwrap_or(ExportFormat::of_file(&path)).save(&chat, &path),
                None => terminal::data(&kind.unwrap_or(ExportFormat::Markdown).document(&chat)),
            }
        }
        Action::Delete { name } => {
            let message = format!("Deleted the chat \"{name}\".");
            let done = client.request::<ChatsDelete>("Deleting", &ChatParams { chat: name })?;
            format.done(&done, &message)
        }
        Action::Attach { name } => attach(&mut client, name, format),
        Action::Cancel { name } => {
            let params = ChatParams { chat: name };
            let end = client.request::<ChatsCancel>("Cancelling", &params)?;
            match end.finish_reason.as_deref() {
                Some("cancelled") => format.done(&end, "Cancelled the turn."),
                _ => format.done(&end, &idle(&params.chat)),
            }
        }
    }
}

fn read(client: &mut CliClient, chat: String, last: Option<usize>) -> Result<Chat> {
    client.request::<ChatsGet>("Reading the chat", &ChatGetParams { chat, last })
}

fn list(ChatList { chats }: &ChatList) -> Result<()> {
    if chats.is_empty() {
        terminal::say("There are no chats. To start one, run: swb chat");
        return Ok(());
    }
    let mut table = Table::described();
    table.row(
        ["NAME", "USED", "MESSAGES", "MODEL", "TITLE"].map(|it| StyledText::of(terminal::BOLD, it)),
    );
    for chat in chats {
        let used = match humantime::parse_rfc3339(&chat.updated_at) {
            _ if chat.running => StyledText::of(GOOD, "running"),
            Ok(time) => ago(SystemTime::now().duration_since(time).unwrap_or_default().as_secs()),
            Err(_) => StyledText::from(&chat.updated_at),
        };
        let name = StyledText::of(NAME, &chat.name);
        let count = chat.message_count.to_string();
        table.row([
            name,
            used,
            count.into(),
            StyledText::from(&chat.model),
            StyledText::of(DIM, &chat.title),
        ]);
    }
    table.print()
}

fn show(chat: &Chat) -> Result<()> {
    if !terminal::stdout_is_terminal() {
        return terminal::data(&ExportFormat::Markdown.document(chat));
    }
    TurnView::conversation().with_user_messages().replay(&chat.messages);
    Ok(())
}

fn attach(client: &mut CliClient, chat: String, format: Format) -> Result<()> {
    let params = ChatParams { chat };
    let mut turn = if format.json {
        TurnView::new(false, false)
    } else {
        TurnView::conversation().with_user_messages()
    };
    let end = client.request_with::<ChatsAttach>(&params, &mut turn);
    turn.finish(None);
    let end = end.map_err(|error| match error.kind {
        ErrorKind::Cancelled => error.kind.error("stopped following; the turn goes on"),
        _ => error,
    })?;
    format.show(&end, |_| Ok(()))?;
    match end.finish_reason.as_deref() {
        Some("cancelled") => terminal::say("The turn was cancelled."),
        None => terminal::say(idle(&params.chat)),
        Some("stop") => {}
        Some(other) => return Err(super::ask::unfinished(other, end.finish_detail.as_deref())),
    }
    Ok(())
}

fn idle(chat: &str) -> String {
    format!("No turn is running in the chat \"{chat}\".")
}

fn ago(seconds: u64) -> StyledText {
    StyledText::from(match seconds {
        0..60 => "just now".into(),
        60..3600 => format!("{}m ago", seconds / 60),
        3600..86400 => format!("{}h ago", seconds / 3600),
        _ => format!("{}d ago", seconds / 86400),
    })
}
