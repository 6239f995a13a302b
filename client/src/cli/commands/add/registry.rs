//! `find`, and `add --registry`: servers from an MCP registry.

use std::collections::BTreeMap;

use swb_protocol::{
    ErrorKind, FindParams, Object, Proposal, ProposalParams, RegistryFind, RegistryInput,
    RegistryPropose, Result, quoted,
};

use crate::cli::client::CliClient;
use crate::cli::commands::Format;
use crate::cli::input::usage;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, BOLD, CAUTION, DIM, NAME, PLAIN, StyledText, Table};

const MOST_ROWS: usize = 30;

#[derive(clap::Args)]
pub struct RegistryOptions {
    /// Make the entry from this server's record in the registry, as `swb find` lists it
    #[arg(long, value_name = "ID[@VERSION]", conflicts_with = "target")]
    pub registry: Option<String>,
    /// Give one of the record's inputs (repeatable)
    #[arg(long, value_name = "KEY=VALUE", requires = "registry")]
    input: Vec<String>,
    /// Use the record's hosted address in place of its package
    #[arg(long, requires = "registry")]
    remote: bool,
    /// Save the record's entry without asking
    #[arg(short, long, requires = "registry")]
    pub yes: bool,
}

pub fn find(words: Vec<String>, format: Format) -> Result<()> {
    let params = FindParams { words: words.join(" ") };
    let found = CliClient::open()?.request::<RegistryFind>("Searching the registry", &params)?;
    format.show(&found, |found| {
        let mut table = Table::described();
        for server in found.servers.iter().take(MOST_ROWS) {
            let mark = if server.deprecated { " (deprecated)" } else { "" };
            table.row([
                StyledText::of(NAME, &server.id),
                StyledText::from(&server.version).styled(CAUTION, mark),
                StyledText::of(DIM, &server.description),
            ]);
        }
        table.print()?;
        if found.servers.len() > MOST_ROWS {
            let all = found.servers.len();
            terminal::say(format!(
                "These are the first {MOST_ROWS} of {all}. --json has them all."
            ));
        }
        if found.cut {
            terminal::say("The list was cut, and the registry may have more. Try a rarer word.");
        }
        terminal::say(match found.servers.is_empty() {
            true => "No server's name has any of these words.",
            false => "Anyone can publish there. To add one: swb add NAME --registry ID",
        });
        Ok(())
    })
}

impl RegistryOptions {
    /// The entry for `id`, once the user has given its inputs and has seen it.
    pub fn entry(&self, id: &str, for_project: bool, client: &mut CliClient) -> Result<Object> {
        let pairs = self.input.iter().map(|pair| pair.split_once('='));
        let inputs: Option<BTreeMap<_, _>> =
            pairs.map(|it| Some((it?.0.into(), it?.1.into()))).collect();
        let inputs = inputs.ok_or_else(|| usage("--input takes KEY=VALUE"))?;
        let mut params = ProposalParams { id: id.to_owned(), inputs, remote: self.remote };
        loop {
            let proposal = client.request::<RegistryPropose>("Reading the registry", &params)?;
            if let Some(entry) = &proposal.entry {
                if for_project && *entry != proposal.shown {
                    return Err(usage("a project's file is shared, so it must not hold a secret")
                        .hint("Give the input as '${VAR}', and set that variable."));
                }
                show(&proposal);
                let is_agreed = self.yes || terminal::can_ask() && terminal::confirm("Add it?");
                let refusal = ErrorKind::NotPermitted.error("nothing was added");
                return is_agreed
                    .then(|| entry.members())
                    .ok_or(refusal.hint("To add what is shown, pass --yes."));
            }
            for input in proposal.missing.iter().filter(|input| input.required) {
                params.inputs.insert(input.name.clone(), ask(input)?);
            }
        }
    }
}

fn show(Proposal { server, shown, missing, .. }: &Proposal) {
    let mark = if server.deprecated { ", which is deprecated," } else { "" };
    let title = StyledText::of(NAME, &server.id).plain(format!(" {}", server.version));
    terminal::say(title.styled(CAUTION, mark).plain(" would be added as:"));
    terminal::say(StyledText::default().block(PLAIN, JsonView::of(shown).pretty()));
    for input in missing {
        terminal::say(StyledText::of(
            DIM,
            format!("Optional: --input {}  {}", example(input), input.description),
        ));
    }
}

fn ask(input: &RegistryInput) -> Result<String> {
    let lacking = || {
        let advice =
            if input.secret { " A value of '${VAR}' keeps a secret out of the file." } else { "" };
        usage(format!("the server needs the input {:?}", input.name))
            .hint(format!("Pass --input {}.{advice}", example(input)))
    };
    if !terminal::can_ask() {
        return Err(lacking());
    }
    terminal::say(StyledText::of(DIM, &input.description));
    let note = match (input.secret, input.choices.is_empty()) {
        (true, _) => " (not shown; ${VAR} keeps it out of the file)".to_owned(),
        (false, false) => format!(" ({})", input.choices.join(", ")),
        (false, true) => String::new(),
    };
    let prompt = StyledText::of(BOLD, &input.name).styled(DIM, note).plain(": ");
    let typed = match input.secret {
        true => terminal::ask_hidden(&prompt),
        false => terminal::ask_line_while(&prompt, &mut || true),
    };
    typed.map(|line| line.trim().to_owned()).filter(|line| !line.is_empty()).ok_or_else(lacking)
}

fn example(input: &RegistryInput) -> String {
    quoted(&format!("{}=VALUE", input.name))
}
