//! `info`: what one server is, where it runs, and how much it offers.

use swb_protocol::{Counts, InfoParams, Result, ServerInfo, ServersInfo, sharing_in_words};

use super::Format;
use super::once::Once;
use crate::cli::client::CliClient;
use crate::cli::ui::results::JsonView;
use crate::cli::ui::terminal::{self, BOLD, PLAIN, StyledText, Table};

#[derive(clap::Args)]
pub struct Args {
    /// Its name in the config
    #[arg(required_unless_present = "once", conflicts_with = "once")]
    server: Option<String>,
    #[command(flatten)]
    once: Once,
}

pub fn run(Args { server, once }: Args, format: Format) -> Result<()> {
    let params = InfoParams { server: once.qualify(server).unwrap_or_default(), no_start: false };
    once.around(&mut CliClient::open()?, |client| {
        format.show(&client.request::<ServersInfo>("Asking the server", &params)?, print)
    })
}

fn print(info: &ServerInfo) -> Result<()> {
    let own = info.server_info.as_ref().map(JsonView::of);
    let own =
        own.map(|own| ["name", "version"].map(|key| own.text(key).unwrap_or_default()).join(" "));
    let path = |path: &Option<std::path::PathBuf>| Some(path.as_ref()?.display().to_string());
    let mut table = Table::default();
    for (title, value) in [
        ("name", Some(info.name.clone())),
        ("version", own),
        ("revision", info.revision.clone()),
        ("folder", path(&info.folder)),
        ("url", info.url.clone()),
        ("scope", Some(format!("{}: {}", info.scope, sharing_in_words(&info.scope)))),
        ("config", path(&info.source)),
        ("offers", info.counts.as_ref().map(offers)),
    ] {
        if let Some(value) = value {
            table.row([StyledText::of(BOLD, title), value.into()]);
        }
    }
    table.print()?;
    let instructions =
        info.instructions.iter().map(|text| StyledText::default().block(PLAIN, text.trim()));
    terminal::print(instructions.flat_map(|text| [StyledText::default(), text]))
}

fn offers(Counts { tools, resources, resource_templates, prompts }: &Counts) -> String {
    let counts = [
        (tools, "tool"),
        (resources, "resource"),
        (resource_templates, "template"),
        (prompts, "prompt"),
    ];
    let phrases = counts.map(|(count, noun)| match count {
        Some(1) => format!("1 {noun}"),
        Some(count) => format!("{count} {noun}s"),
        None => format!("? {noun}s"),
    });
    phrases.join(", ")
}
