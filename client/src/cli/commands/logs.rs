//! `logs`: the end of the daemon's log or of a server's, and with `-f` each line as it comes.

use std::ops::ControlFlow;

use serde_json::json;
use swb_protocol::{DaemonLogs, LogsParams, Progress, Result};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, PLAIN, StyledText};
use crate::dial;
use crate::observer::Observer;
use crate::os::pipe;

#[derive(clap::Args)]
pub struct Args {
    /// This server's log, which has its stderr
    server: Option<String>,
    /// How many lines [default: 100]
    #[arg(short = 'n', long, value_name = "COUNT")]
    lines: Option<usize>,
    /// Keep printing new lines, until the daemon stops
    #[arg(short, long)]
    follow: bool,
    /// Include the instances that run for other accounts or projects
    #[arg(long, requires = "server")]
    all: bool,
}

pub fn run(Args { server, lines, follow, all }: Args, format: Format) -> Result<()> {
    let params = LogsParams { server, lines, follow, all_accounts: all };
    if follow {
        return Follower { format, ended: None }.follow(&params);
    }
    let logs = CliClient::open()?.request::<DaemonLogs>("Reading the log", &params)?;
    format.show(&logs, |logs| {
        if logs.withheld > 0 {
            terminal::say(
                "Lines from other accounts or projects are left out. To see them, add --all.",
            );
        } else if logs.lines.is_empty() {
            terminal::say(format!("There is nothing to show from {}.", logs.file.display()));
        }
        terminal::print(logs.lines.iter().map(|line| escaped(line)))
    })
}

struct Follower {
    format: Format,
    /// How the output ended, once it has.
    ended: Option<Result<()>>,
}

impl Follower {
    /// Ctrl-C is the usual way out, so it is not deferred and ends the process without a word.
    fn follow(mut self, params: &LogsParams) -> Result<()> {
        let mut client = CliClient::attach()?.ok_or_else(dial::not_running)?.into_inner();
        let outcome = client.request_with::<DaemonLogs>(params, &mut self);
        self.ended.unwrap_or_else(|| outcome.map(|_| terminal::say("The daemon has stopped.")))
    }
}

impl Observer for Follower {
    fn tick(&mut self) -> ControlFlow<()> {
        // `swb logs -f | grep -m1 ready` must end even if no further line ever comes.
        if self.ended.is_none() && pipe::stdout_is_closed() {
            self.ended = Some(Ok(()));
        }
        if self.ended.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn progress(&mut self, progress: Progress) {
        let Progress::Line { text } = progress else { return };
        let shown = self.format.show(&json!({"line": text}), |_| terminal::print([escaped(&text)]));
        self.ended = shown.err().map(Err);
    }
}

/// Logs are often piped to a pager, which is a terminal too.
fn escaped(line: &str) -> StyledText {
    StyledText::default().block(PLAIN, line)
}
