//! `remove`, `enable`, `disable`, `reload` and `import`. The daemon edits the file; these report
//! what it did.

use std::path::Path;

use swb_protocol::{
    ConfigDisable, ConfigEnable, ConfigImport, ConfigReload, ConfigRemove, ConfigRemoveFromProject,
    Edited, Empty, ErrorKind, ImportParams, ImportResult, Method, Problem, ReloadReport, Result,
    ServerParams, Severity, SwitchParams,
};

use super::Format;
use crate::cli::client::CliClient;
use crate::cli::ui::terminal::{self, BOLD, DIM, GOOD, NAME, StyledText, Table};

pub const IMPORT_HELP: &str = "\
This makes a copy. To follow a program's config as it changes, list it under \"imports\" instead.

Examples:
  swb import --dry-run
  swb import cursor vscode
  swb import ./team-servers.json";

#[derive(clap::Args)]
pub struct ImportArgs {
    /// A program such as cursor, or a file [default: every program that is found]
    #[arg(value_name = "SOURCE")]
    sources: Vec<String>,
    /// Show what would be copied, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn remove(server: String, project: bool, format: Format) -> Result<()> {
    let params = ServerParams { server };
    let request = match project {
        true => CliClient::request::<ConfigRemoveFromProject>,
        false => CliClient::request::<ConfigRemove>,
    };
    let edited = request(&mut CliClient::open()?, "Removing the server", &params)?;
    format
        .done(&edited, &format!("Removed \"{}\" from {}.", params.server, edited.file.display()))?;
    terminal::problems(&edited.problems);
    Ok(())
}

pub fn enable(name: String, format: Format) -> Result<()> {
    switch::<ConfigEnable>("Enabled", name, format)
}

pub fn disable(name: String, format: Format) -> Result<()> {
    switch::<ConfigDisable>("Disabled", name, format)
}

fn switch<M>(verb: &str, name: String, format: Format) -> Result<()>
where
    M: Method<Params = SwitchParams, Result = Edited>,
{
    let params = SwitchParams { name, personal: false };
    let edited = CliClient::open()?.request::<M>("Editing the config", &params)?;
    format.done(&edited, &format!("{verb} \"{}\" in {}.", params.name, edited.file.display()))?;
    terminal::problems(&edited.problems);
    Ok(())
}

pub fn reload(format: Format) -> Result<()> {
    let report = CliClient::open()?.request::<ConfigReload>("Reloading", &Empty {})?;
    format.show(&report, |ReloadReport { added, changed, removed, kept, .. }| {
        let mut table = Table::default();
        for (title, names) in
            [("added", added), ("changed", changed), ("removed", removed), ("kept", kept)]
        {
            let names =
                if names.is_empty() { StyledText::of(DIM, "-") } else { names.join(", ").into() };
            table.row([StyledText::of(BOLD, title), names]);
        }
        table.print()
    })?;
    terminal::problems(&report.problems);
    if has_errors(&report.problems) {
        Err(ErrorKind::Config.error("part of the config is not in force"))
    } else {
        Ok(())
    }
}

pub fn import(ImportArgs { sources, dry_run }: ImportArgs, format: Format) -> Result<()> {
    let params = ImportParams { sources: sources.into_iter().map(source).collect(), dry_run };
    let mut client = CliClient::open()?;
    let result = client.request::<ConfigImport>("Importing", &params)?;
    format.show(&result, |result| print_imported(result, dry_run))?;
    terminal::problems(&result.problems);
    let copied = result.servers.iter().filter(|server| server.skipped.is_none()).count();
    let file = result.file.display();
    let servers = if copied == 1 { "server" } else { "servers" };
    terminal::say(match copied {
        0 if result.servers.is_empty() && has_errors(&result.problems) => {
            return Err(ErrorKind::Config.error("nothing could be imported"));
        }
        0 if result.servers.is_empty() => {
            "Found no servers. Name a file: swb import FILE".to_owned()
        }
        0 => "There is nothing new to copy.".to_owned(),
        _ if dry_run => format!("Without --dry-run, {copied} {servers} would be copied to {file}."),
        _ => format!("Copied {copied} {servers} to {file}. Try: swb tools"),
    });
    if copied == 0 || dry_run {
        Ok(())
    } else {
        super::secret::offer_to_move(&mut client, !format.json)
    }
}

/// The daemon runs in another folder, so a file goes by its full path.
fn source(given: String) -> String {
    let file = Some(Path::new(&given)).filter(|path| path.is_file());
    let full =
        file.and_then(|file| std::path::absolute(file).ok()?.into_os_string().into_string().ok());
    full.unwrap_or(given)
}

fn print_imported(result: &ImportResult, dry_run: bool) -> Result<()> {
    let mut table = Table::default();
    for server in &result.servers {
        let copied = if dry_run { "would be copied" } else { "copied" };
        let place = server.project.as_ref().map(|it| format!(", for {} alone", it.display()));
        let fate = match &server.skipped {
            Some(reason) => StyledText::of(DIM, format!("skipped: {reason}")),
            None => StyledText::of(GOOD, copied).plain(place.unwrap_or_default()),
        };
        table.row([
            StyledText::of(NAME, &server.name),
            server.source.to_string_lossy().into(),
            fate,
        ]);
    }
    table.print()
}

fn has_errors(problems: &[Problem]) -> bool {
    problems.iter().any(|problem| problem.severity != Severity::Warning)
}
