//! `add`: from a command, a URL or JSON to an entry in the config.

mod registry;

use std::path::PathBuf;

use clap::{CommandFactory, Parser};
use swb_protocol::{
    AddParams, ConfigAdd, InfoParams, Object, Result, ServersInfo, ShellContext, is_url,
    sharing_in_words, swb_command,
};

pub use self::registry::find;

use self::registry::RegistryOptions;
use super::Format;
use super::servers::SCOPES;
use crate::cli::client::CliClient;
use crate::cli::input::{self, usage};
use crate::cli::ui::terminal;

pub const USAGE: &str = "\
swb add [OPTIONS] <NAME> [--] <COMMAND> [ARGS]...
       swb add [OPTIONS] <NAME> <URL>
       swb add [OPTIONS] <NAME> <JSON>
       swb add [OPTIONS] <NAME> --registry <ID>";

pub const HELP: &str = "\
Everything after `--` and a command belongs to that command. Paths from here are stored in full, \
because servers run in the config's folder. A '${VAR}' is filled in at each start, and keeps a \
secret out of the file.

Examples:
  swb add time -- uvx mcp-server-time
  swb add math --env 'TOKEN=${MATH_TOKEN}' -- python math_server.py
  swb add docs https://example.com/mcp --header 'Authorization: Bearer ${TOKEN}'
  swb add time '{\"command\": \"uvx\", \"args\": [\"mcp-server-time\"]}' --force";

#[derive(clap::Args)]
pub struct Args {
    /// What to call the server
    name: String,
    /// A command and its arguments, a URL, or an entry as JSON (also @FILE, or - for stdin)
    #[arg(
        required_unless_present = "registry",
        trailing_var_arg = true,
        value_name = "COMMAND|URL|JSON"
    )]
    target: Vec<String>,
    #[command(flatten)]
    options: EntryOptions,
    #[command(flatten)]
    registry: RegistryOptions,
}

#[derive(clap::Args)]
struct EntryOptions {
    /// Set a variable for the command (repeatable)
    #[arg(short, long, value_name = "KEY=VALUE")]
    env: Vec<String>,
    /// Run the command in this folder
    #[arg(long, value_name = "FOLDER")]
    cwd: Option<String>,
    /// Send a header to the URL (repeatable)
    #[arg(short = 'H', long, value_name = "KEY: VALUE")]
    header: Vec<String>,
    /// Who shares an instance [default: user]
    #[arg(long, value_parser = SCOPES)]
    scope: Option<String>,
    /// Confine it: no network, and none of your files (Linux)
    #[arg(long)]
    sandbox: bool,
    /// Add it to this project's .mcp.json, and trust it
    #[arg(long)]
    project: bool,
    /// Replace a server of the same name
    #[arg(short, long)]
    force: bool,
}

/// What follows a URL or JSON. Only a command takes the rest of the line for itself.
#[derive(Parser)]
#[command(name = "swb add", no_binary_name = true, override_usage = USAGE, about = None, long_about = None)]
struct Rest {
    #[command(flatten)]
    options: EntryOptions,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { name, target, mut options, registry }: Args, mut format: Format) -> Result<()> {
    let here = ShellContext::current(options.cwd.as_ref().map(PathBuf::from));
    let mut client = CliClient::open()?;
    let first = target.first().map_or("", |word| word.trim());
    let is_json = first.starts_with(['{', '@']) || first == "-";
    let entry = if let Some(id) = &registry.registry {
        registry.entry(id, options.project, &mut client)?
    } else if is_json || is_url(first) {
        let rest = Rest::parse_from(&target[1..]);
        options.extend(rest.options);
        format.json |= rest.json;
        match is_json {
            true => here.json_entry(&name, &input::text_of(first)?)?,
            false => here.entry(&name, &target)?,
        }
    } else {
        refuse_swallowed_flag(&target)?;
        here.entry(&name, &target)?
    };
    let params = AddParams {
        server: name,
        replace: options.force,
        project: options.project,
        entry: Some(options.apply(entry, &here)?.to_json()),
        typed: None,
    };
    let edited = client.request::<ConfigAdd>("Adding the server", &params)?;
    let name = &params.server;
    let file = edited.file.display();
    format.done(
        &edited,
        &format!("Added \"{name}\" to {file}. Try: {}", swb_command("tools", &[name])),
    )?;
    // It fails for an entry that cannot run yet, which the problems explain.
    let asked = InfoParams { server: name.clone(), no_start: true };
    if !format.json
        && let Ok(info) = client.request::<ServersInfo>("Adding the server", &asked)
        && info.source.as_ref() == Some(&edited.file)
    {
        let place =
            info.folder.map(|folder| format!(" in {},", folder.display())).unwrap_or_default();
        let verb = if info.url.is_some() { "is remote, and will serve" } else { "will run" };
        terminal::say(format!("It {verb}{place} as {}.", sharing_in_words(&info.scope)));
    }
    terminal::problems(&edited.problems);
    match registry.registry.is_some() && !params.project {
        true => super::secret::offer_to_move(&mut client, !registry.yes && !format.json),
        false => Ok(()),
    }
}

impl EntryOptions {
    fn extend(&mut self, later: Self) {
        self.env.extend(later.env);
        self.header.extend(later.header);
        self.cwd = later.cwd.or(self.cwd.take());
        self.scope = later.scope.or(self.scope.take());
        self.force |= later.force;
        self.project |= later.project;
        self.sandbox |= later.sandbox;
    }

    fn apply(self, mut entry: Object, here: &ShellContext) -> Result<Object> {
        if entry.get("url").is_some() && (!self.env.is_empty() || self.cwd.is_some()) {
            return Err(usage("--env and --cwd are for a command, not a URL")
                .hint("To send a token, use: --header 'Authorization: Bearer ${TOKEN}'"));
        }
        if entry.get("command").is_some() && !self.header.is_empty() {
            return Err(usage("--header is for a URL, not a command")
                .hint("To pass a token, use: --env 'TOKEN=${TOKEN}'"));
        }
        // These messages leave the value out, because it may be a secret.
        let env = self
            .env
            .iter()
            .map(|it| it.split_once('=').map(|(key, value)| (key, here.variable(value))));
        merge(&mut entry, "env", env).ok_or_else(|| usage("--env takes KEY=VALUE"))?;
        let headers = self
            .header
            .iter()
            .map(|it| it.split_once(':').map(|(key, value)| (key.trim(), value.trim().to_owned())));
        merge(&mut entry, "headers", headers)
            .ok_or_else(|| usage("--header takes 'KEY: VALUE'"))?;
        if let Some(cwd) = &self.cwd {
            entry.set("cwd", &here.working_folder(cwd)?);
        }
        if self.sandbox && entry.get("sandbox").is_none_or(|policy| !policy.is_object()) {
            entry.set("sandbox", &true);
        }
        if let Some(scope) = &self.scope {
            entry.set("scope", scope);
        }
        Ok(entry)
    }
}

/// Adds pairs to the object `member`, or gives `None` at one that is malformed.
fn merge<'a>(
    entry: &mut Object,
    member: &str,
    pairs: impl Iterator<Item = Option<(&'a str, String)>>,
) -> Option<()> {
    for pair in pairs {
        let (key, value) = pair.filter(|(key, _)| !key.is_empty())?;
        entry.set(member, &entry.read::<Object>(member).unwrap_or_default().with(key, &value));
    }
    Some(())
}

/// After `--` the user has said whose the flags are. clap does not tell whether there was one.
fn refuse_swallowed_flag(command: &[String]) -> Result<()> {
    let ours = Rest::command();
    let is_ours = |word: &&str| {
        ours.get_arguments().any(|it| {
            it.get_long().is_some_and(|long| *word == format!("--{long}"))
                || it.get_short().is_some_and(|short| *word == format!("-{short}"))
        }) || word.starts_with("--s") && swb_protocol::suggest(&word[2..], ["sandbox"]).is_some()
    };
    let has_dashes = std::env::args_os().nth_back(command.len()).is_some_and(|word| word == "--");
    match command.iter().filter_map(|word| word.split('=').next()).find(is_ours) {
        Some(flag) if !has_dashes => Err(usage(format!(
            "{flag} comes after the command, so it may be swb's or the command's"
        ))
        .hint("If it is swb's, put it before the command. If not, put -- before the command.")),
        _ => Ok(()),
    }
}
