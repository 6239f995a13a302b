//! `status` and `paths`: seeing what goes on. Neither starts a daemon.

use std::collections::BTreeSet;

use serde_json::json;
use swb_protocol::{
    DaemonStatus, Empty, Json, Result, ServerState, ServerStatus, Status, sharing_in_words,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{
    self, BAD, BOLD, CAUTION, DIM, GOOD, NAME, PLAIN, StyledText, Table,
};
use crate::dial;

/// The titles of the cells that [`vitals`] gives.
pub const VITALS: [&str; 7] = ["STATE", "PID", "UPTIME", "MEMORY", "CLIENTS", "BUSY", "CALLS"];

pub fn status(format: Format) -> Result<()> {
    let Some(mut client) = CliClient::attach()? else {
        format.show(&json!({"daemon": null, "servers": [], "problems": []}), |_| Ok(()))?;
        return Err(dial::not_running());
    };
    format.show(&client.request::<DaemonStatus>("Asking the daemon", &Empty {})?, print_status)
}

pub fn paths(format: Format) -> Result<()> {
    let places = dial::places()?;
    if format.json {
        let text = serde_json::to_string(&places)
            .map_err(|error| swb_protocol::ErrorKind::Config.error(error.to_string()))?;
        return terminal::data_line(&text);
    }
    let mut table = Table::default();
    for (title, path) in [
        ("config", places.config),
        ("env", places.env_file),
        ("data", places.data),
        ("database", places.database),
        ("logs", places.logs),
        ("socket", places.socket),
        ("lock", places.lock),
    ] {
        table.row([StyledText::of(BOLD, title), path.to_string_lossy().into()]);
    }
    table.print()
}

pub fn vitals(server: &ServerStatus) -> [StyledText; 7] {
    let style = match server.state {
        ServerState::Ready => GOOD,
        ServerState::Stopped | ServerState::Disabled => DIM,
        ServerState::Failed | ServerState::Invalid => BAD,
        _ => CAUTION,
    };
    let state: String = Json::of(&server.state).parse().unwrap_or_default();
    let or_dash =
        |text: Option<String>| text.map_or_else(|| StyledText::of(DIM, "-"), StyledText::from);
    [
        StyledText::of(style, state.replace('_', " ")),
        or_dash(server.pid.map(|pid| pid.to_string())),
        or_dash(server.uptime_seconds.map(duration)),
        or_dash(server.memory_bytes.map(megabytes)),
        server.clients.to_string().into(),
        server.in_flight.to_string().into(),
        server.calls.to_string().into(),
    ]
}

fn print_status(Status { daemon, servers, problems, .. }: &Status) -> Result<()> {
    let facts = [
        Some(format!("pid {}", daemon.pid)),
        Some(format!("up {}", duration(daemon.uptime_seconds))),
        daemon.memory_bytes.map(megabytes),
        Some(format!("{} client{}", daemon.clients, if daemon.clients == 1 { "" } else { "s" })),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
    terminal::print([
        StyledText::of(BOLD, "daemon  ").plain(format!("swb {}, {facts}", daemon.version)),
        StyledText::of(BOLD, "config  ").plain(daemon.config.to_string_lossy()),
    ])?;
    let http = daemon.http.iter().flat_map(|http| {
        let file = http.token_file.as_ref().map(|file| file.to_string_lossy());
        let token =
            StyledText::of(BOLD, "token   ").plain(file.unwrap_or("set in the config".into()));
        [StyledText::of(BOLD, "http    ").plain(&http.url), token]
    });
    terminal::print(http.chain([StyledText::default()]))?;
    if servers.is_empty() {
        terminal::say("There are no servers. Add one with `swb add` or `swb import`.");
    } else {
        print_servers(servers)?;
    }
    terminal::problems(problems);
    Ok(())
}

fn print_servers(servers: &[ServerStatus]) -> Result<()> {
    let mut table = Table::with_header(&[&["SERVER"][..], &VITALS, &["SCOPE"]].concat());
    for server in servers {
        let owner: String =
            server.owner.iter().chain(&server.agent).flat_map(|it| [" ", it]).collect();
        let scope = StyledText::from(&server.scope).styled(DIM, owner);
        let scope = if server.sandboxed { scope.styled(GOOD, " sandboxed") } else { scope };
        table.row(
            [StyledText::of(NAME, &server.name)].into_iter().chain(vitals(server)).chain([scope]),
        );
    }
    table.print()?;
    let scopes: BTreeSet<&str> = servers.iter().map(|server| server.scope.as_str()).collect();
    let meanings =
        scopes.iter().map(|it| StyledText::of(DIM, format!("{it}: {}", sharing_in_words(it))));
    terminal::print([StyledText::default()].into_iter().chain(meanings))?;
    terminal::print(servers.iter().filter_map(|server| {
        let heading = StyledText::default().block(PLAIN, "\n").styled(NAME, &server.name);
        Some(heading.plain(" last error: ").block(PLAIN, server.last_error.as_ref()?))
    }))
}

pub fn duration(seconds: u64) -> String {
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        3600..86_400 => format!("{}h{:02}m", seconds / 3600, seconds / 60 % 60),
        _ => format!("{}d{:02}h", seconds / 86_400, seconds / 3600 % 24),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn uptimes_keep_their_two_largest_units() {
        let shown = [59, 60, 3599, 3660, 90_000].map(duration);
        assert_eq!(shown, ["59s", "1m00s", "59m59s", "1h01m", "1d01h"]);
    }
}
