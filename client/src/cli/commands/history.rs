//! `history`: which client called which tool, when, for how long and with what outcome.

use std::time::Duration;

use swb_protocol::{CallRecord, HistoryList, HistoryParams, Result};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, BAD, CAUTION, DIM, GOOD, NAME, StyledText, Table};

pub const HELP: &str = "\
Examples:
  swb history                       The latest calls
  swb history 'files.write_*'       Calls of some tools
  swb history --failed --since 2h   What went wrong lately";

#[derive(clap::Args)]
pub struct Args {
    /// Only this SERVER, TOOL or SERVER.TOOL; * and ? are wildcards
    pattern: Option<String>,
    /// Only the calls of clients with this name
    #[arg(long, value_name = "GLOB")]
    client: Option<String>,
    /// Only the calls that began this recently, such as 10m or 2d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
    /// Only the calls whose outcome is not ok
    #[arg(long, conflicts_with = "outcome")]
    failed: bool,
    /// Only this outcome: ok, tool_error, or an error's kind such as cancelled
    #[arg(long)]
    outcome: Option<String>,
    /// How many of the latest [default: 50]
    #[arg(short = 'n', long, value_name = "COUNT")]
    limit: Option<u32>,
}

pub fn run(args: Args, format: Format) -> Result<()> {
    let Args { pattern, client, since, failed, outcome, limit } = args;
    let params = HistoryParams {
        tool: pattern,
        client,
        outcome: outcome.or_else(|| failed.then(|| "failed".into())),
        since_seconds: since.map(|since| since.as_secs_f64().ceil() as u64),
        limit,
        ..HistoryParams::default()
    };
    let history = CliClient::open()?.request::<HistoryList>("Reading the history", &params)?;
    format.show(&history, |history| {
        match (history.calls.is_empty(), params == HistoryParams::default()) {
            (false, _) => return print(&history.calls),
            (true, true) => terminal::say("No tool call is on record."),
            (true, false) => terminal::say("No recorded call matches."),
        }
        Ok(())
    })
}

fn print(calls: &[CallRecord]) -> Result<()> {
    let mut titles = vec!["STARTED (UTC)", "CLIENT", "TOOL", "TOOK", "OUTCOME"];
    titles.extend(calls.iter().any(|call| call.arguments.is_some()).then_some("ARGUMENTS"));
    let mut table = Table::with_header(&titles);
    for call in calls {
        let style = match call.outcome.as_str() {
            "ok" => GOOD,
            "cancelled" => CAUTION,
            _ => BAD,
        };
        let cells = [
            StyledText::of(DIM, format!("{:.19}", call.started_at.replace('T', " "))),
            StyledText::from(&call.client)
                .styled(DIM, String::from_iter(call.agent.iter().flat_map(|it| [" ", it]))),
            StyledText::of(NAME, format!("{}.{}", call.server, call.tool)),
            took(call.duration_ms).into(),
            StyledText::of(style, &call.outcome),
        ];
        table.row(cells.into_iter().chain(call.arguments.as_ref().map(StyledText::from)));
    }
    table.print()
}

fn took(millis: f64) -> String {
    match millis {
        ..9.95 => format!("{millis:.1} ms"),
        ..999.5 => format!("{millis:.0} ms"),
        _ => format!("{:.1} s", millis / 1000.0),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_changes_unit_where_rounding_would() {
        assert_eq!([0.26, 9.96, 999.6, 61_000.0].map(took), ["0.3 ms", "10 ms", "1.0 s", "61.0 s"]);
    }
}
