//! The table of servers, under a row for the daemon that sums them up.

use std::collections::VecDeque;

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Row, Table, TableState};
use swb_protocol::{CallRecord, Json, ServerState, ServerStatus};

use super::state::TopState;
use super::text::*;
use crate::cli::commands::status::{duration, megabytes};

/// The title and width of each figure, and the width of the screen from which it is shown.
const FIGURES: [(&str, u16, u16); 8] = [
    ("PID", 7, 110),
    ("UPTIME", 6, 96),
    ("MEMORY", 9, 60),
    ("CLIENTS", 7, 120),
    ("RESTARTS", 8, 136),
    ("BUSY", 4, 0),
    ("CALLS", 6, 0),
    ("MEDIAN", 7, 50),
];
const BARS: [&str; 8] = ["▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

pub fn draw(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let total = sum(state);
    let names = state.status.servers.iter().map(|server| name(server).width());
    let name_width = names.fold(8, usize::max).min(usize::from(area.width / 4)) as u16;
    let states = state.status.servers.iter().map(|server| condition(server.state).width());
    let shown = FIGURES.map(|(.., from)| area.width >= from);
    let mut widths = vec![name_width, states.fold(8, usize::max) as u16];
    widths.extend(pick(shown, FIGURES.map(|(_, width, _)| width)));
    // The borders, the padding, the pointer, and the gaps between columns.
    let used = 6 + widths.iter().map(|width| width + 1).sum::<u16>();
    let room = area.width.saturating_sub(used);
    widths.push(room);

    let line = |name, server: &ServerStatus, calls: Option<&VecDeque<CallRecord>>| {
        let calls: Vec<_> = calls.into_iter().flatten().collect();
        let figures = pick(shown, figures(server, &calls));
        let bars = sparkline(&calls, room.saturating_sub(1).into());
        Row::new([name, condition(server.state)].into_iter().chain(figures).chain([bars]))
    };
    let servers = state.status.servers.iter();
    let rows = [line(left(PLAIN, "(daemon)"), &total, Some(&state.calls))]
        .into_iter()
        .chain(servers.map(|it| line(name(it), it, state.calls_to.get(&it.name))));
    let titles = [left(DIM, "NAME"), left(DIM, "STATE")]
        .into_iter()
        .chain(pick(shown, FIGURES.map(|(title, ..)| right(DIM, title))))
        .chain([left(DIM, " LATENCY")]);
    let table = Table::new(rows, widths.into_iter().map(Constraint::Length))
        .header(Row::new(titles))
        .block(pane("Servers", &state.status.servers.len().to_string()))
        .row_highlight_style(BOLD)
        .highlight_symbol(span(NAME, "▸ "));
    frame.render_stateful_widget(table, area, &mut TableState::new().with_selected(state.row));
}

fn pick<T>(shown: [bool; 8], items: [T; 8]) -> impl Iterator<Item = T> {
    items.into_iter().zip(shown).filter_map(|(item, shown)| shown.then_some(item))
}

fn sum(TopState { status, .. }: &TopState) -> ServerStatus {
    ServerStatus {
        state: ServerState::Ready,
        pid: Some(status.daemon.pid),
        uptime_seconds: Some(status.daemon.uptime_seconds),
        memory_bytes: status.daemon.memory_bytes,
        clients: status.daemon.clients,
        in_flight: status.servers.iter().map(|server| server.in_flight).sum(),
        calls: status.servers.iter().map(|server| server.calls).sum(),
        restarts: status.servers.iter().map(|server| server.restarts).sum(),
        ..Default::default()
    }
}

fn name(server: &ServerStatus) -> Line<'static> {
    let owner =
        server.owner.as_ref().and_then(|owner| owner.rsplit(std::path::is_separator).next());
    let mut line = left(NAME, &server.name);
    line.extend(server.agent.as_deref().or(owner).map(|owner| span(DIM, format!(" {owner}"))));
    line
}

fn condition(state: ServerState) -> Line<'static> {
    let (style, mark) = match state {
        ServerState::Ready => (GOOD, '●'),
        ServerState::Stopped | ServerState::Disabled => (DIM, '○'),
        ServerState::Failed | ServerState::Invalid => (BAD, '●'),
        _ => (CAUTION, '●'),
    };
    let word: String = Json::of(&state).parse().unwrap_or_default();
    left(style, format!("{mark} {}", word.replace('_', " ")))
}

fn figures(server: &ServerStatus, calls: &[&CallRecord]) -> [Line<'static>; 8] {
    let count = |style, count: u64| right(if count == 0 { DIM } else { style }, count.to_string());
    [
        figure(server.pid.map(|pid| pid.to_string())),
        figure(server.uptime_seconds.map(duration)),
        figure(server.memory_bytes.map(megabytes)),
        count(PLAIN, server.clients as u64),
        count(CAUTION, server.restarts),
        count(CAUTION, server.in_flight as u64),
        count(PLAIN, server.calls),
        figure(percentile(calls, 50).map(latency)),
    ]
}

/// A bar for each of the latest calls. A failed call is red. The slowest tenth all get a full bar,
/// because one call that waited for its server to start would flatten the rest.
fn sparkline(calls: &[&CallRecord], width: usize) -> Line<'static> {
    let calls = &calls[calls.len().saturating_sub(width)..];
    let full = percentile(calls, 90).unwrap_or_default().max(f64::MIN_POSITIVE);
    let bars = calls.iter().map(|call| {
        let height = ((call.duration_ms / full).min(1.0) * 7.0).round() as usize;
        span(if call.outcome == "ok" { NAME } else { BAD }, BARS[height])
    });
    [span(PLAIN, " ")].into_iter().chain(bars).collect()
}

fn percentile(calls: &[&CallRecord], percent: usize) -> Option<f64> {
    let mut times: Vec<_> = calls.iter().map(|call| call.duration_ms).collect();
    times.sort_unstable_by(f64::total_cmp);
    times.get(times.len().checked_sub(1)? * percent / 100).copied()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_slow_call_does_not_flatten_the_bars() {
        for (times, bars) in
            [(&[1.0, 900.0, 0.0, 4.0, 7.0][..], " █▁▅█"), (&[0.0], " ▁"), (&[], " ")]
        {
            let call = |&duration_ms| CallRecord { duration_ms, ..Default::default() };
            let calls: Vec<_> = times.iter().map(call).collect();
            assert_eq!(sparkline(&Vec::from_iter(&calls), 4).to_string(), bars);
        }
    }
}
