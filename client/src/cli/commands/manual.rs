//! `swb man`: one manual page in roff, made from the command line's own definition.

use clap::{Arg, Command};
use swb_protocol::{Result, VERSION};

use crate::cli::ui::terminal;

pub const HELP: &str = "\
To install it, save it as swb.1 in a man1 folder, such as ~/.local/share/man/man1.";

const ENVIRONMENT: &str = "\
Environment:
  SWB_HOME    One folder for the config, the socket, the database and the logs. Each has its own daemon
  SWB_MODEL   The model to use when none is named
  NO_COLOR    Turns colours off

Files:
  config.json   The servers, models and approvals. `swb paths` shows where it is
  .env          Beside the config: values for its variables
  .mcp.json     A project's own servers, used once `swb trust` has approved them";

pub fn print(mut cli: Command) -> Result<()> {
    cli.build();
    let mut page = vec![
        format!(r#".TH SWB 1 "" "swb {VERSION}" "Switchboard""#),
        ".nh\n.ad l\n.SH NAME".to_owned(),
        format!(r"swb \- {}", escape(cli.get_about().unwrap_or_default())),
        ".SH SYNOPSIS".to_owned(),
        usage(&cli),
        ".SH OPTIONS".to_owned(),
    ];
    page.extend(cli.get_arguments().map(argument));
    page.push(".SH COMMANDS".to_owned());
    commands(&cli, &mut page);
    let closing = format!("{}\n\n{ENVIRONMENT}", cli.get_after_help().unwrap_or_default());
    page.extend(closing.lines().filter(|line| !line.is_empty()).map(|line| {
        match line.trim_start().split_once("  ") {
            Some((term, meaning)) => format!(".TP\n{}\n{}", bold(term), escape(meaning.trim())),
            None => format!(".SH {}", line.trim_end_matches(':').to_uppercase()),
        }
    }));
    terminal::data_line(&page.join("\n"))
}

fn commands(parent: &Command, page: &mut Vec<String>) {
    for command in
        parent.get_subcommands().filter(|it| !it.is_hide_set() && it.get_name() != "help")
    {
        page.push(format!(".SS {}", escape(command.get_bin_name().unwrap_or_default())));
        page.push(usage(command));
        page.extend(command.get_about().map(|about| format!(".PP\n{}.", escape(about))));
        let own = |arg: &&Arg| !arg.is_hide_set() && !arg.is_global_set() && arg.get_id() != "help";
        page.extend(command.get_arguments().filter(own).map(argument));
        let notes = command.get_after_help().unwrap_or_default().to_string();
        for paragraph in notes.split("\n\n").filter(|paragraph| !paragraph.is_empty()) {
            page.push(match paragraph.contains("\n  ") {
                true => format!(".PP\n.nf\n{}\n.fi", escape(paragraph)),
                false => format!(".PP\n{}", escape(paragraph)),
            });
        }
        commands(command, page);
    }
}

fn usage(command: &Command) -> String {
    let usage = command.clone().render_usage().to_string();
    let forms = usage.trim_start_matches("Usage:").lines().map(|form| bold(form.trim()));
    forms.collect::<Vec<_>>().join("\n.br\n")
}

fn argument(arg: &Arg) -> String {
    let short = arg.get_short().map(|short| format!("-{short}, ")).unwrap_or_default();
    let mut help = arg.get_help().unwrap_or_default().to_string();
    let values = arg.get_possible_values();
    if !values.is_empty() {
        let names: Vec<_> = values.iter().map(|value| value.get_name()).collect();
        help = format!("{help} [one of: {}]", names.join(", "));
    }
    format!(".TP\n{}\n{}", bold(&format!("{short}{arg}")), escape(help.trim())).trim_end().into()
}

fn bold(text: &str) -> String {
    format!(r"\fB{}\fR", escape(text))
}

/// Keeps text from being read as roff, and examples from gaining typographic quotes and dashes.
fn escape(text: impl ToString) -> String {
    let mut escaped = String::new();
    for c in text.to_string().chars() {
        match c {
            '\\' => escaped += r"\e",
            '-' => escaped += r"\-",
            '\'' => escaped += r"\(aq",
            '"' => escaped += r"\(dq",
            '`' => escaped += r"\(ga",
            '~' => escaped += r"\(ti",
            '.' if escaped.is_empty() || escaped.ends_with('\n') => escaped += r"\&.",
            _ if c.is_ascii() => escaped.push(c),
            _ => escaped += &format!(r"\[u{:04X}]", u32::from(c)),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_never_a_request() {
        assert_eq!(
            escape(".a\n.b --c 'd' \\ 小"),
            "\\&.a\n\\&.b \\-\\-c \\(aqd\\(aq \\e \\[u5C0F]"
        );
    }
}
