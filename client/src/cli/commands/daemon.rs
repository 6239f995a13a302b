//! `daemon run|start|stop|restart`. Starting a running daemon or stopping a stopped one succeeds.

use std::process::ExitCode;

use swb_protocol::{DaemonShutdown, DaemonStatus, Empty, ErrorKind, Result};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::outcome::Outcome;
use crate::cli::ui::observer::TerminalObserver;
use crate::cli::ui::terminal;
use crate::os::interrupt;
use crate::{dial, upgrade};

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
    match client.request::<DaemonShutdown>("Stopping the daemon", &Empty {}) {
        // These come from a daemon that was already on its way out.
        Err(error) if !matches!(error.kind, ErrorKind::OutcomeUnknown | ErrorKind::Unreachable) => {
            Err(error)
        }
        _ => {
            client.into_inner().wait_until_closed();
            Ok(true)
        }
    }
}

/// Stops the daemon once its running calls have finished, and names the state that ends with it.
fn drain(mut client: CliClient) -> Result<()> {
    let status = client.request::<DaemonStatus>("Asking the daemon", &Empty {});
    let deferred = interrupt::defer();
    client.into_inner().drain(&mut TerminalObserver::new("Waiting for running calls"))?;
    drop(deferred);
    let names = status.map(|status| upgrade::instances_in_use(&status)).unwrap_or_default();
    if !names.is_empty() {
        terminal::warn(&format!("the restart ended the state of {}", names.join(", ")), None);
    }
    Ok(())
}
