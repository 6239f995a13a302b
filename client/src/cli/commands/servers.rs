//! `scope`, `stop`, `restart` and `sessions`: control over servers' instances.

use swb_protocol::{
    ConfigScope, Empty, InstancesParams, Result, ScopeParams, ServerStatus, ServersRestart,
    ServersStop, SessionList, SessionParams, SessionsClose, SessionsList, Stopped,
    sharing_in_words, swb_command,
};

use super::{Format, status};
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, NAME, StyledText, Table};

pub const SCOPES: [&str; 5] = ["user", "workspace", "host", "client", "call"];

pub const SCOPE_HELP: &str = "\
One instance for:
  user       all your editors, agents and shells
  workspace  each project
  host       each editor or agent; shells share one for each project
  client     each connection
  call       each call

Examples:
  swb scope memory user
  swb scope playwright host";

#[derive(clap::Args)]
pub struct Instances {
    /// Its name, as in `swb status`
    server: String,
    /// Also its instances in other projects and in named sessions
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand)]
pub enum SessionAction {
    /// List the named sessions, and the instances of editors and agents (the default)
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

pub fn scope(params: ScopeParams, format: Format) -> Result<()> {
    let edited = CliClient::open()?.request::<ConfigScope>("Editing the config", &params)?;
    let sharing = sharing_in_words(&params.scope);
    let file = edited.file.display();
    format.done(&edited, &format!("\"{}\" now has {sharing}. Saved in {file}.", params.server))?;
    terminal::problems(&edited.problems);
    Ok(())
}

pub fn stop(Instances { server, all }: Instances, format: Format) -> Result<()> {
    let label = format!("Stopping {server}");
    let params = InstancesParams { server, all };
    let outcome = CliClient::open()?.request::<ServersStop>(&label, &params)?;
    let Stopped { stopped, kept } = &outcome;
    let server = &params.server;
    let mut said = match stopped.len() {
        0 if kept.is_empty() => format!("\"{server}\" is not running."),
        0 => format!("\"{server}\" is not running for this project."),
        1 => format!("Stopped \"{server}\"."),
        count => format!("Stopped {count} instances of \"{server}\"."),
    };
    said += " Its next call starts it; `swb disable` prevents that.";
    format.done(&outcome, &said)?;
    if !kept.is_empty() && !format.json {
        let owner = |row: &ServerStatus| row.owner.clone().unwrap_or_else(|| row.scope.clone());
        let owners = kept.iter().map(owner).collect::<Vec<_>>().join(", ");
        terminal::say(format!(
            "It still runs for {owners}. To stop those: {}",
            swb_command("stop --all", &[server])
        ));
    }
    Ok(())
}

pub fn restart(Instances { server, all }: Instances, format: Format) -> Result<()> {
    let label = format!("Restarting {server}");
    let done = format!("Restarted \"{server}\".");
    let params = InstancesParams { server, all };
    format.done(&CliClient::open()?.request::<ServersRestart>(&label, &params)?, &done)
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
    let mut titles = [&["SESSION", "SERVER"][..], &status::VITALS].concat();
    titles.extend(sessions.iter().any(|it| it.agent.is_some()).then_some("AGENT"));
    let mut table = Table::with_header(&titles);
    for session in sessions {
        let names = [
            StyledText::of(NAME, session.owner.as_deref().unwrap_or_default()),
            (&session.name).into(),
        ];
        let agent = session.agent.as_ref().map(StyledText::from);
        table.row(names.into_iter().chain(status::vitals(session)).chain(agent));
    }
    table.print()
}
