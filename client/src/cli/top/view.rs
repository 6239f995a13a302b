//! From the state to a screen of any size.

use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Row, Table, Wrap};
use swb_protocol::Error;

use super::state::{DaemonState, Footer, TopState};
use super::text::*;
use super::{approvals, servers};
use crate::cli::commands::status::{duration, megabytes};

/// After this many seconds without a sample, the header says that the daemon is not answering.
const SILENCE: u64 = 3;

pub fn draw(frame: &mut Frame<'_>, state: &TopState) {
    let [top, body, bottom] = Layout::vertical([Length(1), Fill(1), Length(1)]).areas(frame.area());
    frame.render_widget(header(state), top);
    frame.render_widget(footer(&state.footer), bottom);
    if let Footer::Review(call, line) = &state.footer {
        return approvals::review(frame, body, call, *line);
    }
    match &state.daemon {
        DaemonState::Asked(_) => {}
        DaemonState::Away(error) => absence(frame, body, error),
        DaemonState::Heard(_) if state.log_fills_screen => log(frame, body, state),
        DaemonState::Heard(_) => panes(frame, body, state),
    }
}

fn panes(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let [queue, area] = Layout::vertical([Length(approvals::height(state)), Fill(1)]).areas(area);
    approvals::queue(frame, queue, state);
    let table = (state.status.servers.len() + 4).min(usize::from(area.height / 2).max(5)) as u16;
    let rest = area.height.saturating_sub(table);
    let activity = if rest < 8 { 0 } else { (rest / 2).min(14) };
    let [upper, middle, lower] =
        Layout::vertical([Length(table), Length(activity), Fill(1)]).areas(area);
    let [one_side, other_side] = Layout::horizontal([Fill(2), Fill(3)]).areas(middle);
    servers::draw(frame, upper, state);
    clients(frame, one_side, state);
    calls(frame, other_side, state);
    log(frame, lower, state);
}

fn header(TopState { daemon, status, .. }: &TopState) -> Line<'static> {
    let mut line = left(NAME.bold(), " Switchboard ");
    match daemon {
        DaemonState::Asked(since) | DaemonState::Heard(since)
            if since.elapsed().as_secs() >= SILENCE =>
        {
            let silence = duration(since.elapsed().as_secs());
            line.push_span(span(BAD, format!("The daemon has not answered for {silence}.")));
        }
        DaemonState::Heard(_) => {
            let info = &status.daemon;
            let servers = status.servers.iter();
            let memory = servers.filter_map(|it| it.memory_bytes).chain(info.memory_bytes).sum();
            let up = duration(info.uptime_seconds);
            let memory = megabytes(memory);
            let facts = format!("{} · pid {} · up {up} · {memory} in all", info.version, info.pid);
            line.push_span(span(DIM, facts));
            line.extend(match status.problems.len() {
                0 => None,
                1 => Some(span(CAUTION, "  1 problem")),
                count => Some(span(CAUTION, format!("  {count} problems"))),
            });
        }
        _ => {}
    }
    line
}

fn footer(footer: &Footer) -> Line<'static> {
    match footer {
        Footer::Keys => [("↑↓", "select"), ("enter", "full log"), ("r", "restart"), ("q", "quit")]
            .into_iter()
            .flat_map(|(key, does)| {
                [span(NAME, format!(" {key} ")), span(DIM, format!("{does}  "))]
            })
            .collect(),
        Footer::Confirm(server) => Line::from(vec![
            span(CAUTION.bold(), format!(" Restart {}?", server.name)),
            span(PLAIN, " Every client loses its state there. [y/N]"),
        ]),
        Footer::Review(..) => left(
            CAUTION.bold(),
            " y allows this call, n denies it, ↑↓ scroll, any other key goes back",
        ),
        Footer::Notice(text) => left(PLAIN, format!(" {text}")),
        Footer::Failure(text) => left(BAD, format!(" {text}")),
    }
}

fn absence(frame: &mut Frame<'_>, area: Rect, error: &Error) {
    let lines = vec![
        left(CAUTION, format!("Waiting: {}.", error.message)),
        left(DIM, error.hint.as_deref().unwrap_or_default()),
    ];
    let notice = Paragraph::new(lines).centered().wrap(Wrap { trim: true });
    frame.render_widget(notice, area.centered_vertically(Length(4)));
}

fn clients(frame: &mut Frame<'_>, area: Rect, TopState { status, .. }: &TopState) {
    let rows = status.clients.iter().map(|client| {
        let folder = client.workspace.as_ref().and_then(|path| path.file_name());
        let mut name = left(PLAIN, &client.name);
        name.extend(folder.map(|folder| span(DIM, format!(" {}", folder.display()))));
        Row::new([name, right(DIM, duration(client.uptime_seconds))])
    });
    let block = pane("Clients", &status.clients.len().to_string());
    frame.render_widget(Table::new(rows, [Fill(1), Length(6)]).block(block), area);
}

/// Those in flight, the oldest first, and below them those that have ended, the latest first.
fn calls(frame: &mut Frame<'_>, area: Rect, TopState { status, calls, .. }: &TopState) {
    let running = status.calls.iter().map(|call| {
        let tool = left(CAUTION, format!("{}.{}", call.server, call.tool));
        let time = right(CAUTION, latency(call.duration_ms));
        Row::new([
            left(CAUTION, "▸"),
            tool,
            left(DIM, call.agent.as_ref().unwrap_or(&call.client)),
            time,
        ])
    });
    let ended = calls.iter().rev().map(|call| {
        let mut tool = left(PLAIN, format!("{}.{}", call.server, call.tool));
        let failed = call.outcome != "ok";
        tool.extend(failed.then(|| span(BAD, format!(" {}", call.outcome.replace('_', " ")))));
        let mark = if failed { left(BAD, "✗") } else { left(GOOD, "✓") };
        Row::new([
            mark,
            tool,
            left(DIM, call.agent.as_ref().unwrap_or(&call.client)),
            right(PLAIN, latency(call.duration_ms)),
        ])
    });
    let rows = running.chain(ended).take(area.height.into());
    let block = pane("Calls", &format!("{} in flight", status.calls.len()));
    let table = Table::new(rows, [Length(1), Fill(5), Fill(2), Length(6)]);
    frame.render_widget(table.block(block), area);
}

/// The end of the selected log, and below it what is wrong with its owner.
fn log(frame: &mut Frame<'_>, area: Rect, state: &TopState) {
    let name = state.server().map(|server| &*server.name);
    let block = pane("Log", name.unwrap_or("daemon"));
    let is_current = state.log.server.as_deref() == name;
    let entries = state.log.lines.iter().filter(|_| is_current).map(|line| entry(line));
    let problems = state.status.problems.iter();
    let problems = problems.filter(|problem| name.is_none() || problem.server.as_deref() == name);
    let last_error = state.server().and_then(|server| server.last_error.as_ref());
    let faults = problems.map(|problem| &problem.message).chain(last_error);
    let faults = faults.flat_map(|fault| fault.lines()).map(|line| left(CAUTION, line));

    let inner = block.inner(area);
    let mut lines: Vec<_> = entries.chain(faults).collect();
    lines.drain(..lines.len().saturating_sub(inner.height.into()));
    let lines = lines.into_iter().flat_map(|line| fold(&line, inner.width.into()));
    let mut lines: Vec<_> = lines.collect();
    lines.drain(..lines.len().saturating_sub(inner.height.into()));
    if lines.is_empty() && is_current {
        lines.push(left(DIM, "Nothing so far."));
    }
    frame.render_widget(Paragraph::new(lines).block(block), area);
}

/// A line of a log, with a leading timestamp cut down to the time of day.
fn entry(line: &str) -> Line<'static> {
    let line = line.replace('\t', "    ");
    match line.split_once(' ').filter(|(stamp, _)| humantime::parse_rfc3339(stamp).is_ok()) {
        Some((stamp, rest)) => {
            vec![span(DIM, &stamp[11..19]), span(PLAIN, format!(" {rest}"))].into()
        }
        None => left(PLAIN, line),
    }
}

/// Breaks a line into rows. ratatui's own wrapping cannot keep the last row in view.
fn fold(line: &Line<'_>, width: usize) -> Vec<Line<'static>> {
    let mut rows = Vec::new();
    let mut current = Line::default();
    let mut used = 0;
    for letter in line.styled_graphemes(PLAIN) {
        let letter = span(letter.style, letter.symbol);
        used += letter.width();
        if used > width {
            rows.push(std::mem::take(&mut current));
            used = letter.width();
        }
        current.push_span(letter);
    }
    rows.push(current);
    rows
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use swb_protocol::{CallRecord, ClientInfo, RunningCall, ServerStatus, Status};

    use super::*;
    use crate::cli::top::feed::{Log, Sample};

    fn screen(text: &str, log: &[&str], width: u16, height: u16) -> String {
        let status = Status {
            servers: vec![ServerStatus { name: text.into(), ..Default::default() }; 30],
            clients: vec![ClientInfo { name: text.into(), ..Default::default() }],
            calls: vec![RunningCall { tool: text.into(), ..Default::default() }],
            ..Default::default()
        };
        let calls = vec![CallRecord { server: text.into(), ..Default::default() }];
        let log = Log { server: None, lines: log.iter().map(|&line| line.into()).collect() };
        let mut state = TopState::default();
        state.absorb(Ok(Box::new(Sample { status, calls, log, ..Default::default() })));
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        let frame = terminal.draw(|frame| draw(frame, &state)).unwrap();
        frame.buffer.content.iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn foreign_text_is_inert_at_every_size() {
        let text = "\x1b[2J\u{202e}小\u{9b}";
        for (width, height) in [(0, 0), (1, 1), (5, 40), (200, 3), (40, 12), (80, 24), (200, 60)] {
            let shown = screen(text, &[text], width, height);
            assert!(!shown.contains(|c: char| c.is_control() || c == '\u{202e}'));
            assert!(height < 24 || width < 80 || shown.contains(r"\u001b[2J\u202e小"));
        }
    }

    #[test]
    fn the_end_of_a_long_line_is_in_view() {
        let long = format!("2026-01-02T03:04:05.678Z {}the end", "word ".repeat(300));
        assert!(screen("a", &["first", &long], 80, 24).contains("the end"));
        assert_eq!(entry("2026-01-02T03:04:05.678Z ready").to_string(), "03:04:05 ready");
    }
}
