//! `daemon run|start|stop|restart`. Starting a running daemon or stopping a stopped one succeeds.

use std::process::ExitCode;

use swb_protocol::{DaemonShutdown, DaemonStatus, Empty, ErrorKind, Result};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::outcome::Outcome;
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
    /// Stop, then start; servers lose their state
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
        Action::Restart => stop().and_then(|_| start(format))?,
    }
    Ok(Outcome::Exit(ExitCode::SUCCESS))
}

fn start(format: Format) -> Result<()> {
    let status = CliClient::open()?.request::<DaemonStatus>("Starting the daemon", &Empty {})?;
    format.done(&status, &format!("The daemon is running (pid {}).", status.daemon.pid))
}

/// Returns once the daemon and its servers are gone, and says whether there was one.
fn stop() -> Result<bool> {
    let Some(mut client) = CliClient::attach()?.map(CliClient::into_inner) else {
        return Ok(false);
    };
    match client.request::<DaemonShutdown>(&Empty {}) {
        // These come from a daemon that was already on its way out.
        Err(error) if !matches!(error.kind, ErrorKind::OutcomeUnknown | ErrorKind::Unreachable) => {
            return Err(error);
        }
        _ => client.wait_until_closed(),
    }
    Ok(true)
}
