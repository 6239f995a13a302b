//! `swb man`, one page in roff that clap_mangen makes from the command line's own definition, and
//! `swb skill`.

use std::io::{self, Write};

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};
use swb_protocol::Result;

use crate::cli::ui::terminal;

pub const HELP: &str = "\
To install it, save it as swb.1 in a man1 folder, such as ~/.local/share/man/man1.";

const ENVIRONMENT: &str = "\
Environment:
  SWB_HOME    One folder for the config, the socket, the database and the logs. Each has its own daemon
  SWB_MODEL   The model to use when none is named
  SWB_LOG     How much a daemon that starts now logs, as in SWB_LOG=debug
  NO_COLOR    Turns colours off

Files:
  config.json   The servers, models and approvals. `swb paths` shows where it is
  .env          Beside the config: values for its variables
  .mcp.json     A project's own servers, used once `swb trust` has approved them";

/// Prints the short guide that teaches a coding agent to use `swb`.
pub fn skill(format: super::Format) -> Result<()> {
    const SKILL: &str = include_str!("SKILL.md");
    format.show(&serde_json::json!({"skill": SKILL}), |_| terminal::data(SKILL))
}

pub fn print(cli: Command) -> Result<()> {
    let mut cli = cli.disable_help_subcommand(true);
    cli.build();
    let mut page = Vec::new();
    write_page(&cli, &mut page).expect("writing to memory does not fail");
    // Each rendered piece opens with the same definitions, which a page needs only once.
    let preamble = Roff::new().render();
    let page = String::from_utf8_lossy(&page).replace(&preamble, "");
    terminal::data(&format!("{preamble}{page}"))
}

fn write_page(cli: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    // An empty date would be left out, and the fields after it would move up.
    let man = Man::new(cli.clone()).title("SWB").date(r#""""#).manual("Switchboard");
    man.render_title(page)?;
    Roff::new().control("nh", []).control("ad", ["l"]).to_writer(page)?;
    man.render_name_section(page)?;
    man.render_synopsis_section(page)?;
    man.render_options_section(page)?;
    Roff::new().control("SH", ["COMMANDS"]).to_writer(page)?;
    write_commands(cli, page)?;
    let overview = cli.get_after_help().unwrap_or_default();
    closing_sections(&format!("{overview}\n\n{ENVIRONMENT}")).to_writer(page)
}

/// clap_mangen would give each command a page of its own. Here each gets a subsection.
fn write_commands(parent: &Command, page: &mut Vec<u8>) -> io::Result<()> {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set()) {
        let man = Man::new(command.clone().mut_args(|arg| {
            let is_common = arg.is_global_set() || arg.get_id() == "help";
            if is_common { arg.hide(true) } else { arg }
        }));
        Roff::new().control("SS", command.get_bin_name()).to_writer(page)?;
        for render in [
            Man::render_synopsis_section,
            Man::render_description_section,
            Man::render_options_section,
        ] {
            let mut section = Vec::new();
            render(&man, &mut section)?;
            for line in String::from_utf8_lossy(&section).lines() {
                writeln!(page, "{}", if line.starts_with(".SH ") { ".PP" } else { line })?;
            }
        }
        notes(&command.get_after_help().unwrap_or_default().to_string()).to_writer(page)?;
        write_commands(command, page)?;
    }
    Ok(())
}

/// The text that follows a command's help. Paragraphs with indented examples keep their lines.
fn notes(text: &str) -> Roff {
    let mut roff = Roff::new();
    for paragraph in text.split("\n\n").filter(|paragraph| !paragraph.is_empty()) {
        roff.control("PP", []);
        if paragraph.contains("\n  ") {
            roff.control("nf", []).text([roman(paragraph)]).control("fi", []);
        } else {
            roff.text([roman(paragraph)]);
        }
    }
    roff
}

/// Turns each `Heading:` into a section, and the two-column lines under it into a list.
fn closing_sections(text: &str) -> Roff {
    let mut roff = Roff::new();
    for line in text.lines().filter(|line| !line.is_empty()) {
        if let Some((term, meaning)) = line.trim_start().split_once("  ") {
            roff.control("TP", []).text([bold(term)]).text([roman(meaning.trim())]);
        } else {
            roff.control("SH", [line.trim_end_matches(':').to_uppercase().as_str()]);
        }
    }
    roff
}
