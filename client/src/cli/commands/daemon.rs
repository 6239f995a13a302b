//! `daemon run|start|stop|restart`. Starting a running daemon or stopping a stopped one succeeds.

use std::process::ExitCode;

use swb_protocol::{
    DaemonDrain, DaemonShutdown, DaemonStatus, Empty, ErrorKind, Result, ServerState,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::outcome::Outcome;
use crate::cli::ui::terminal;
use crate::dial;

#[derive(clap::Subcommand)]
pub enum Action {
    /// Run in the foreground, for systemd and launchd
    Run {
        #[arg(long, hide = true)]
        detach: bool,
    },
    /// Start in the background, unless it is running
    Start,
    /// Stop every server, then the daemon
    Stop,
    /// Let running calls finish, stop, then start; servers lose their state
    Restart,
}

pub fn run(action: Action, format: Format) -> Result<Outcome> {
    match action {
        Action::Run { detach } => {
            return Ok(Outcome::RunDaemon { places: dial::places()?, detach });
        }
        Action::Start => start(format)?,
        Action::Stop => {
            let said = if stop()? { "Stopped the daemon." } else { "The daemon is not running." };
            format.done(&Empty {}, said)?;
        }
        Action::Restart => {
            if let Some(client) = CliClient::attach()? {
                drain(client)?;
            }
            start(format)?;
        }
    }
    Ok(Outcome::Exit(ExitCode::SUCCESS))
}

fn start(format: Format) -> Result<()> {
    let status = CliClient::open()?.request::<DaemonStatus>("Starting the daemon", &Empty {})?;
    format.done(&status, &format!("The daemon is running (pid {}).", status.daemon.pid))
}

/// Returns once the daemon and its servers are gone, and says whether there was one.
fn stop() -> Result<bool> {
    let Some(mut client) = CliClient::attach()? else { return Ok(false) };
    let asked = client.request::<DaemonShutdown>("Stopping the daemon", &Empty {});
    wait_until_gone(client, asked).map(|()| true)
}

/// Stops the daemon once its running calls have finished, and names the state that ends with it.
fn drain(mut client: CliClient) -> Result<()> {
    let status = client.request::<DaemonStatus>("Asking the daemon", &Empty {});
    let asked = match client.request::<DaemonDrain>("Waiting for running calls", &Empty {}) {
        Err(error) if error.kind == ErrorKind::UnknownMethod => {
            client.request::<DaemonShutdown>("Stopping the daemon", &Empty {})
        }
        asked => asked,
    };
    wait_until_gone(client, asked)?;
    let servers = status.map(|status| status.servers).unwrap_or_default();
    let used = servers.iter().filter(|row| row.state == ServerState::Ready && row.calls > 0);
    let names: Vec<_> = used
        .map(|row| match &row.owner {
            Some(owner) => format!("{} ({owner})", row.name),
            None => row.name.clone(),
        })
        .collect();
    if !names.is_empty() {
        terminal::warn(&format!("the restart ended the state of {}", names.join(", ")), None);
    }
    Ok(())
}

fn wait_until_gone(client: CliClient, asked: Result<Empty>) -> Result<()> {
    match asked {
        // These come from a daemon that was already on its way out.
        Err(error) if !matches!(error.kind, ErrorKind::OutcomeUnknown | ErrorKind::Unreachable) => {
            Err(error)
        }
        _ => {
            client.into_inner().wait_until_closed();
            Ok(())
        }
    }
}
