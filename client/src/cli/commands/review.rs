//! `review`: shows how servers differ from their pins, and accepts that.
//!
//! Acceptance goes by the hashes that came with what was shown, so a change in between is not covered.

use std::collections::HashSet;

use swb_protocol::{DefinitionChange, ErrorKind, Json, PinsReview, Result, Review, ReviewParams};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, BAD, BOLD, DIM, GOOD, StyledText};

#[derive(clap::Args)]
pub struct Args {
    /// Only this server, which is asked afresh
    server: Option<String>,
    /// Accept what is shown without asking
    #[arg(short, long)]
    yes: bool,
}

pub fn run(Args { server, yes }: Args, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    let params = ReviewParams { server, accept: Vec::new() };
    let shown = client.request::<PinsReview>("Comparing", &params)?;
    if shown.servers.is_empty() {
        return format.done(&shown, "Nothing has changed since it was pinned.");
    }
    format.show(&shown, |shown| {
        terminal::print(shown.servers.iter().flat_map(describe).map(StyledText::exact))
    })?;
    let can_ask = !format.json && terminal::stdout_is_terminal() && terminal::can_ask();
    if !(yes || can_ask && terminal::confirm("Accept these changes?")) {
        return Err(ErrorKind::NotPermitted
            .error("nothing was accepted")
            .hint("To accept what is shown, add --yes."));
    }
    let accept = shown.servers.iter().map(|review| review.hash.clone()).collect();
    if !client
        .request::<PinsReview>("Accepting", &ReviewParams { accept, ..params })?
        .servers
        .is_empty()
    {
        return Err(ErrorKind::NotPermitted
            .error("a server changed again after it was shown")
            .hint("Run: swb review"));
    }
    terminal::say("Accepted.");
    Ok(())
}

fn describe(review: &Review) -> Vec<StyledText> {
    let mut lines = Vec::new();
    for DefinitionChange { tool, before, after } in &review.changes {
        let subject = tool.as_ref().map_or("'s instructions".to_owned(), |tool| format!(".{tool}"));
        lines.push(StyledText::of(BOLD, format!("{}{subject}", review.server)));
        let [before, after] =
            [before, after].map(|it| it.iter().flat_map(|it| facts("", it)).collect::<Vec<_>>());
        for (these, others, style, sign) in
            [(&before, &after, BAD, '-'), (&after, &before, GOOD, '+')]
        {
            let others: HashSet<_> = others.iter().collect();
            let own = these.iter().filter(|fact| !others.contains(fact));
            lines.extend(own.map(|(path, value)| {
                StyledText::of(style, format!("{sign} ")).styled(DIM, path).styled(style, value)
            }));
        }
        lines.push(StyledText::default());
    }
    lines
}

/// Each value with the keys that lead to it, so that their order plays no part.
fn facts(path: &str, value: &Json) -> Vec<(String, String)> {
    const LONGEST_PATH: usize = 200;
    let members = value.members();
    if members.is_empty() || path.len() > LONGEST_PATH {
        let text = JsonView::of(value).as_text().unwrap_or_else(|| value.text().to_owned());
        let label = path.strip_suffix('.').map(|path| format!("{path}: ")).unwrap_or_default();
        return text.split('\n').map(|line| (label.clone(), line.to_owned())).collect();
    }
    members.iter().flat_map(|(key, member)| facts(&format!("{path}{key}."), member)).collect()
}
