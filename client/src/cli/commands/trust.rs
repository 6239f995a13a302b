//! `trust`: shows what a project's files would run, and approves it.
//!
//! Approval goes by the hashes that came with what was shown, so an edit in between is not covered.

use swb_protocol::{ConfigTrust, ErrorKind, Result, TrustEntry, TrustParams, TrustReport};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, CAUTION, DIM, GOOD, NAME, PLAIN, StyledText};

const LABEL: &str = "Reading the project's files";

#[derive(clap::Args)]
pub struct Args {
    /// Approve what is shown without asking
    #[arg(short, long)]
    yes: bool,
    /// Withdraw every approval in this project
    #[arg(long, conflicts_with = "yes")]
    revoke: bool,
}

pub fn run(Args { yes, revoke }: Args, format: Format) -> Result<()> {
    let mut client = CliClient::open()?;
    let shown =
        client.request::<ConfigTrust>(LABEL, &TrustParams { revoke, ..TrustParams::default() })?;
    let workspace = shown.workspace.display();
    if revoke {
        return format.done(&shown, &format!("Nothing in {workspace} is trusted any more."));
    }
    if !format.json {
        let lines = shown.entries.iter().flat_map(describe).chain(describe_folder(&shown));
        terminal::print(lines.map(StyledText::exact))?;
    }
    terminal::problems(&shown.problems);
    let approve = untrusted(&shown);
    if approve.is_empty() && shown.folder_servers.is_empty() {
        if yes {
            let folder = TrustParams { approve_folder: true, ..TrustParams::default() };
            client.request::<ConfigTrust>(LABEL, &folder)?;
        }
        return format.done(
            &shown,
            &if shown.entries.is_empty() {
                format!("{workspace} declares no servers. A project lists them in .mcp.json.")
            } else {
                format!("Everything in {workspace} is already trusted.")
            },
        );
    }
    if !yes && let Err(refusal) = ask(format) {
        return format.show(&shown, |_| Ok(())).and(Err(refusal));
    }
    let approval = TrustParams { approve, approve_folder: true, revoke: false };
    let after = client.request::<ConfigTrust>(LABEL, &approval)?;
    if !untrusted(&after).is_empty() {
        let changed = ErrorKind::NotPermitted
            .error("the project's servers changed after they were shown")
            .hint("To review the change, run: swb trust");
        return format.show(&after, |_| Ok(())).and(Err(changed));
    }
    format.done(&after, "Trusted. An entry that changes will need approval again.")
}

fn ask(format: Format) -> Result<()> {
    let refusal = ErrorKind::NotPermitted.error("nothing was approved");
    if format.json || !terminal::stdout_is_terminal() || !terminal::can_ask() {
        return Err(refusal.hint("To approve what is shown, run: swb trust --yes"));
    }
    let agreed = terminal::confirm("These servers would run with your rights. Trust them?");
    if agreed { Ok(()) } else { Err(refusal) }
}

fn untrusted(report: &TrustReport) -> Vec<String> {
    report.entries.iter().filter(|entry| !entry.trusted).map(|entry| entry.hash.clone()).collect()
}

fn describe_folder(
    TrustReport { workspace, folder_servers, .. }: &TrustReport,
) -> Option<StyledText> {
    (!folder_servers.is_empty()).then(|| {
        StyledText::of(NAME, folder_servers.join(", "))
            .plain(format!(" would run in {}, and may run code from there", workspace.display()))
    })
}

fn describe(TrustEntry { name, file, entry, trusted, .. }: &TrustEntry) -> [StyledText; 3] {
    let names = entry.text().split("${secret:").skip(1).filter_map(|rest| rest.split('}').next());
    let names = names.collect::<Vec<_>>().join(", ");
    let secrets = if names.is_empty() { names } else { format!(" gets your secrets {names}") };
    let (style, state) = if *trusted { (GOOD, " trusted") } else { (CAUTION, " not trusted") };
    [
        StyledText::of(NAME, name)
            .styled(style, state)
            .styled(DIM, format!(" ({})", file.display()))
            .styled(CAUTION, secrets),
        StyledText::default().block(PLAIN, JsonView::of(entry).pretty()),
        StyledText::default(),
    ]
}
