//! `usage`: the tokens and the cost of models' replies, by model and by client.

use std::time::Duration;

use swb_protocol::{Result, Usage, UsageGet, UsageParams, UsageReport, UsageTotal};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, BOLD, NAME, StyledText, Table};

const COLUMNS: [&str; 7] =
    ["TURNS", "INPUT", "CACHED", "CACHE WRITES", "OUTPUT", "REASONING", "COST"];

#[derive(clap::Args)]
pub struct Args {
    /// Only what was used this recently, such as 24h or 30d
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    since: Option<Duration>,
}

pub fn run(Args { since }: Args, format: Format) -> Result<()> {
    let params = UsageParams { since_seconds: since.map(|since| since.as_secs()) };
    format.show(&CliClient::open()?.request::<UsageGet>("Reading the ledger", &params)?, print)
}

fn print(UsageReport { total, models, clients }: &UsageReport) -> Result<()> {
    if models.is_empty() {
        terminal::say("No use of a model is on record.");
        return Ok(());
    }
    let mut table = Table::default();
    for (title, rows) in [("MODEL", models), ("CLIENT", clients)] {
        table.row([title].into_iter().chain(COLUMNS).map(|it| StyledText::of(BOLD, it)));
        for row in rows {
            table.row(cells(StyledText::of(NAME, row.name.as_deref().unwrap_or_default()), row));
        }
    }
    table.row(cells(StyledText::of(BOLD, "Total"), total));
    table.print()
}

fn cells(name: StyledText, UsageTotal { turns, usage, .. }: &UsageTotal) -> Vec<StyledText> {
    let Usage {
        input_tokens,
        output_tokens,
        cached_tokens,
        cache_write_tokens,
        reasoning_tokens,
        cost,
    } = usage;
    let counts =
        [turns, input_tokens, cached_tokens, cache_write_tokens, output_tokens, reasoning_tokens];
    let cost = cost.map_or("-".to_owned(), |cost| format!("{cost:.4}"));
    let figures = counts.map(ToString::to_string).into_iter().chain([cost]);
    [name].into_iter().chain(figures.map(StyledText::from)).collect()
}
