//! `stop`, `restart` and `sessions`: control over running servers.

use swb_protocol::{
    Empty, Result, ServerParams, ServersRestart, ServersStop, SessionList, SessionParams,
    SessionsClose, SessionsList,
};

use super::{Format, status};
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, NAME, StyledText, Table};

#[derive(clap::Subcommand)]
pub enum SessionAction {
    /// List the open sessions (the default)
    List,
    /// Close a session and stop its servers
    Close {
        /// The name that was given to --session
        name: String,
        /// Close it on this server only
        #[arg(long, value_name = "NAME")]
        server: Option<String>,
    },
}

pub fn stop(server: String, format: Format) -> Result<()> {
    let label = format!("Stopping {server}");
    let done =
        format!("Stopped \"{server}\". Its next call starts it; `swb disable` prevents that.");
    format
        .done(&CliClient::open()?.request::<ServersStop>(&label, &ServerParams { server })?, &done)
}

pub fn restart(server: String, format: Format) -> Result<()> {
    let label = format!("Restarting {server}");
    let done = format!("Restarted \"{server}\".");
    format.done(
        &CliClient::open()?.request::<ServersRestart>(&label, &ServerParams { server })?,
        &done,
    )
}

pub fn sessions(action: Option<SessionAction>, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    let Some(SessionAction::Close { name, server }) = action else {
        let list = client.request::<SessionsList>("Listing sessions", &Empty {})?;
        return format.show(&list, print_sessions);
    };
    let place = server.as_ref().map(|server| format!(" on \"{server}\"")).unwrap_or_default();
    let done = format!("Closed session \"{name}\"{place}.");
    let params = SessionParams { session: name, server };
    format.done(&client.request::<SessionsClose>("Closing the session", &params)?, &done)
}

fn print_sessions(SessionList { sessions }: &SessionList) -> Result<()> {
    if sessions.is_empty() {
        terminal::say("No session is open. To open one: swb call SERVER.TOOL --session NAME");
        return Ok(());
    }
    let mut table = Table::with_header(&[&["SESSION", "SERVER"][..], &status::VITALS].concat());
    for session in sessions {
        let names = [
            StyledText::of(NAME, session.owner.as_deref().unwrap_or_default()),
            (&session.name).into(),
        ];
        table.row(names.into_iter().chain(status::vitals(session)));
    }
    table.print()
}
