//! What a client does about a daemon of an older release, which may ignore part of a request or of
//! the config. It replaces that daemon if nothing would be lost, and otherwise sends it nothing.

use semver::Version;
use swb_protocol::{
    ClientInfo, DaemonDrain, DaemonShutdown, DaemonStatus, Empty, Error, ErrorKind,
    InitializeResult, Method, ServerState, Status, VERSION,
};

use crate::connection::Connection;
use crate::observer::Observer;
use crate::reply::{Ended, ask};

pub(crate) fn is_older(daemon: &InitializeResult) -> bool {
    Version::parse(version_of(daemon)).ok() < Version::parse(VERSION).ok()
}

/// Stops the daemon, unless it holds a call or state.
pub(crate) fn stop_if_idle(
    mut connection: Connection,
    daemon: &InitializeResult,
    observer: &mut dyn Observer,
) -> Result<(), Ended> {
    let status = ask::<DaemonStatus>(&mut connection, &Empty {}, observer)?;
    // The status does not show turns. A command that has been connected for a while may be in one.
    let may_be_in_a_turn =
        |it: &ClientInfo| ["swb", "swb acp"].contains(&&*it.name) && it.uptime_seconds > 0;
    if status.clients.iter().any(may_be_in_a_turn) {
        return Err(Ended::Failed(refusal(daemon, "another command is using it")));
    }
    let used = instances_in_use(&status);
    if !used.is_empty() {
        let why = format!("replacing it would end the state of {}", used.join(", "));
        return Err(Ended::Failed(refusal(daemon, &why)));
    }
    stop_gently(connection, daemon, observer)
}

/// Returns once the daemon is gone. One that can wait for its running calls does so.
pub(crate) fn stop_gently(
    mut connection: Connection,
    daemon: &InitializeResult,
    observer: &mut dyn Observer,
) -> Result<(), Ended> {
    let asked = match daemon.capabilities.methods.iter().any(|it| it == DaemonDrain::NAME) {
        true => ask::<DaemonDrain>(&mut connection, &Empty {}, observer),
        false => ask::<DaemonShutdown>(&mut connection, &Empty {}, observer),
    };
    match asked {
        // A daemon that is already on its way out refuses as unreachable.
        Err(Ended::Failed(error)) if error.kind != ErrorKind::Unreachable => {
            Err(Ended::Failed(error))
        }
        _ => {
            connection.wait_until_closed();
            Ok(())
        }
    }
}

/// The instances that are running a call or have had one, each with its owner.
pub(crate) fn instances_in_use(status: &Status) -> Vec<String> {
    let used = status
        .servers
        .iter()
        .filter(|row| row.in_flight > 0 || row.state == ServerState::Ready && row.calls > 0);
    used.map(|row| match &row.owner {
        Some(owner) => format!("{} ({owner})", row.name),
        None => row.name.clone(),
    })
    .collect()
}

pub(crate) fn refusal(daemon: &InitializeResult, why: &str) -> Error {
    let theirs = version_of(daemon);
    ErrorKind::Unreachable
        .error(format!("this is swb {VERSION}, but the running daemon is {theirs}, and {why}"))
        .hint("Nothing was sent. To replace the daemon, run: swb daemon restart")
}

fn version_of(daemon: &InitializeResult) -> &str {
    daemon.server_info.version.as_deref().unwrap_or("unknown")
}
