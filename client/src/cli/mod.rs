//! The command line: its grammar, its help, and the way from a command to an exit status.

mod acp;
mod bridge;
mod client;
mod commands;
mod input;
mod outcome;
mod repl;
mod top;
pub(crate) mod ui;
mod usage;

use std::process::ExitCode;

use clap::builder::Styles;
use clap::{CommandFactory, Parser, Subcommand};
use swb_protocol::{Error, ScopeParams};

pub use self::outcome::Outcome;

use self::bridge::{mcp, rpc};
use self::commands::{
    Format, add, approvals, ask, call, catalog, chats, completions, config, daemon, doctor,
    history, info, install, login, logs, manual, models, review, secret, servers, status, trust,
};
use self::ui::terminal::{self, BOLD, NAME};
use crate::os::interrupt;

/// Runs the process's command line. Wrong usage and `--help` end the process here.
pub fn run_cli() -> Outcome {
    let Cli { command, json } = Cli::try_parse().unwrap_or_else(|error| usage::exit_with(error));
    let format = Format { json };
    // The daemon and the demo server handle their own signals.
    if !matches!(command, Command::Daemon(daemon::Action::Run { .. }) | Command::DemoServer) {
        interrupt::install();
    }
    let finished = match command {
        Command::Call(args) if args.names_no_tool() => usage::exit_with(
            Cli::command().try_get_matches_from(["swb", "help", "call"]).expect_err("it is help"),
        ),
        Command::Call(args) => call::tool(args, format),
        Command::Info(args) => info::run(args, format),
        Command::Find { words } => add::find(words, format),
        Command::Enable { name } => config::enable(name, format),
        Command::Disable { name } => config::disable(name, format),
        Command::Scope { server, scope } => servers::scope(ScopeParams { server, scope }, format),
        Command::Stop(args) => servers::stop(args, format),
        Command::Secret { action } => secret::run(action, format),
        Command::Review(args) => review::run(args, format),
        Command::Skill => manual::skill(format),
        Command::Tools(args) => catalog::tools(args, format),
        Command::Resources { server } => catalog::resources(server, format),
        Command::Read(args) => call::resource(args, format),
        Command::Prompts { server } => catalog::prompts(server, format),
        Command::Prompt(args) => call::prompt(args, format),
        Command::Ask(args) => ask::run(args, format),
        Command::Chat(args) => repl::run(args, format),
        Command::Chats { action } => chats::run(action, format),
        Command::Approvals { action } => approvals::run(action, format),
        Command::Usage(args) => commands::usage::run(args, format),
        Command::Mcp(args) => mcp::run(args),
        Command::Acp(args) => acp::run(args),
        Command::Rpc(args) => rpc::run(args),
        Command::Add(args) => add::run(args, format),
        Command::Remove { server, project } => config::remove(server, project, format),
        Command::Import(args) => config::import(args, format),
        Command::Install(args) => install::run(args, format),
        Command::Trust(args) => trust::run(args, format),
        Command::Login(args) => login::login(args, format),
        Command::Logout { server } => login::logout(server, format),
        Command::Status => status::status(format),
        Command::Logs(args) => logs::run(args, format),
        Command::History(args) => history::run(args, format),
        Command::Doctor(args) => doctor::run(args, format),
        Command::Models(args) => models::run(args, format),
        Command::Top => top::run(format),
        Command::Completions { shell } => completions::script(shell),
        Command::Complete(request) => completions::complete(Cli::command(), request),
        Command::Man => manual::print(Cli::command()),
        Command::Paths => status::paths(format),
        Command::Restart(args) => servers::restart(args, format),
        Command::Reload => config::reload(format),
        Command::Sessions { action } => servers::sessions(action, format),
        Command::Daemon(action) => return daemon::run(action, format).unwrap_or_else(fail),
        Command::DemoServer => return Outcome::RunDemoServer,
    };
    finished.map_or_else(fail, |()| Outcome::Exit(ExitCode::SUCCESS))
}

fn fail(error: Error) -> Outcome {
    usage::report(&error);
    Outcome::Exit(error.kind.exit_code().into())
}

/// One daemon for your MCP servers and models, shared by every shell, editor and agent
#[derive(Parser)]
#[command(name = "swb", version, max_term_width = 100, after_help = OVERVIEW)]
#[command(help_template = COMMANDS_BY_TASK)]
#[command(styles = Styles::plain().header(BOLD).usage(BOLD).literal(NAME).error(terminal::BAD))]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 100)]
    json: bool,
}

const COMMANDS_BY_TASK: &str = "\
{about}

{usage-heading} {usage}

Commands, each with its own --help:
  Use tools          call, tools, resources, read, prompts, prompt
  Use a model        ask, chat, chats, approvals, usage, models
  Add servers        find, add, remove, import, login, logout
  Keep them safe     secret, trust, review
  Control servers    status, info, enable, disable, scope, stop, restart, reload, sessions
  Connect programs   install, mcp, acp, rpc, skill
  Find a fault       doctor, logs, history, top
  Set up             daemon, paths, completions, man

Options:
{options}{after-help}";

const OVERVIEW: &str = "\
Examples:
  swb call demo.add a=18 b=24           Call a tool; the demo server needs no set-up
  swb add time -- uvx mcp-server-time   Add a server of your own
  swb tools                             See what can be called
  swb ask 'What time is it in Tokyo?'   Let a model use the tools

Exit status:
  0    Success
  1    The tool or the model answered with an error
  2    Wrong usage, unknown name, invalid arguments, bad config, or not permitted
  3    Unreachable: nothing was sent, so a retry is safe
  4    Sent, outcome unknown: a retry may repeat the effect
  130  Interrupted";

// Deferring builds the arguments of the chosen command alone, which keeps start-up short.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Call a tool
    #[command(after_help = call::TOOL_HELP, disable_help_flag = true)]
    Call(call::ToolArgs),
    /// List tools, or describe one in full
    Tools(catalog::ToolsArgs),
    /// List resources and resource templates
    Resources {
        /// Only this server's
        server: Option<String>,
    },
    /// Read a resource
    #[command(after_help = "Example:\n  swb read learning guide://mcp")]
    Read(call::ResourceArgs),
    /// List prompts
    Prompts {
        /// Only this server's
        server: Option<String>,
    },
    /// Render a prompt
    #[command(after_help = "Example:\n  swb prompt learning.explain_topic topic=MCP")]
    Prompt(call::PromptArgs),
    /// Ask a model, which may use the tools
    #[command(after_help = ask::HELP)]
    Ask(ask::Args),
    /// Chat with a model, which may use the tools
    #[command(after_help = repl::HELP)]
    Chat(repl::Args),
    /// List, show, export, delete or follow stored chats
    Chats {
        #[command(subcommand)]
        action: Option<chats::Action>,
    },
    /// List, allow or deny the calls that detached turns wait for
    #[command(after_help = approvals::HELP)]
    Approvals {
        #[command(subcommand)]
        action: Option<approvals::Action>,
    },
    /// Show the tokens and the cost of models' replies, by model and by client
    Usage(commands::usage::Args),
    /// Serve the shared servers as one MCP server on stdio
    #[command(after_help = mcp::HELP)]
    Mcp(mcp::Args),
    /// Serve the agent to an editor, over ACP on stdio
    #[command(after_help = acp::HELP)]
    Acp(acp::Args),
    /// Speak Switchboard's own protocol on stdio
    #[command(after_help = rpc::HELP)]
    Rpc(rpc::Args),
    /// Print a SKILL.md that teaches a coding agent to use the tools through swb
    Skill,
    /// Search the MCP registry for servers
    Find {
        /// Words of a server's name
        #[arg(required = true)]
        words: Vec<String>,
    },
    /// Add a server to the config
    #[command(after_help = add::HELP, override_usage = add::USAGE)]
    Add(add::Args),
    /// Remove a server from the config
    Remove {
        /// Its name in the config
        server: String,
        /// Remove it from this project's .mcp.json
        #[arg(long)]
        project: bool,
    },
    /// Turn a server, or one of its tools, back on
    Enable {
        /// The server, or the tool
        #[arg(value_name = "SERVER[.TOOL]")]
        name: String,
    },
    /// Turn a server, or one of its tools, off
    Disable {
        /// The server, or the tool
        #[arg(value_name = "SERVER[.TOOL]")]
        name: String,
    },
    /// Copy servers from other programs' configs
    #[command(after_help = config::IMPORT_HELP)]
    Import(config::ImportArgs),
    /// Add Switchboard to an editor's config
    #[command(after_help = install::HELP)]
    Install(install::Args),
    /// Review and approve the servers in this project's files, and the folder itself
    Trust(trust::Args),
    /// Store, list or delete the secrets that the config names
    #[command(after_help = secret::HELP)]
    Secret {
        #[command(subcommand)]
        action: Option<secret::Action>,
    },
    /// Show how servers' tools have changed since they were pinned, and accept that
    Review(review::Args),
    /// Log in to a remote server, for every editor at once
    #[command(after_help = login::HELP)]
    Login(login::Args),
    /// Forget a remote server's login
    Logout {
        /// Its name in the config
        server: String,
    },
    /// Show the daemon, its servers and any problems
    Status,
    /// Show a server's version, instructions, folder, scope and counts
    Info(info::Args),
    /// Show the end of the daemon's log, or of a server's
    Logs(logs::Args),
    /// Show past tool calls: who made them, when, and how they ended
    #[command(after_help = history::HELP)]
    History(history::Args),
    /// Find what is wrong, and how to fix it
    #[command(after_help = doctor::HELP)]
    Doctor(doctor::Args),
    /// Watch servers, clients, calls and logs, live
    #[command(after_help = top::HELP)]
    Top,
    /// List the models and check that each one answers, or add one
    #[command(after_help = models::HELP, override_usage = models::USAGE)]
    Models(models::Args),
    /// Show where the config, data, logs and socket are
    Paths,
    /// Stop a server once its running calls have finished, until its next call
    #[command(after_help = "To stop the daemon with all its servers, run:\n  swb daemon stop")]
    Stop(servers::Instances),
    /// Restart a server once its running calls have finished
    Restart(servers::Instances),
    /// Set who shares an instance of a server
    #[command(after_help = servers::SCOPE_HELP)]
    Scope {
        /// Its name, as in `swb status`
        server: String,
        /// Who shares one
        #[arg(value_parser = servers::SCOPES)]
        scope: String,
    },
    /// Read the config now, and report what changed
    Reload,
    /// List or close the instances that --session can name
    Sessions {
        #[command(subcommand)]
        action: Option<servers::SessionAction>,
    },
    /// Run, start, stop or restart the daemon
    #[command(subcommand)]
    Daemon(daemon::Action),
    /// Print the completion script for a shell
    #[command(after_help = completions::HELP)]
    Completions {
        /// The shell that will run it
        shell: completions::Shell,
    },
    /// Print the manual page, in roff
    #[command(after_help = manual::HELP)]
    Man,
    #[command(hide = true)]
    Complete(completions::Args),
    #[command(hide = true)]
    DemoServer,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_names_every_command() {
        let words: Vec<_> = COMMANDS_BY_TASK.split([' ', ',', '\n']).collect();
        for command in Cli::command().get_subcommands().filter(|it| !it.is_hide_set()) {
            assert!(words.contains(&command.get_name()), "{command}");
        }
    }

    #[test]
    fn every_example_in_the_help_parses() {
        let mut cli = Cli::command();
        cli.build();
        let commands = cli.get_subcommands().chain([&cli]);
        let help: Vec<_> =
            commands.filter_map(|it| Some(it.get_after_help()?.to_string())).collect();
        let lines = help.iter().flat_map(|help| help.lines());
        let examples: Vec<_> = lines.filter_map(|line| line.split_once(" swb ")).collect();
        assert!(examples.len() > 10);
        for (_, example) in examples {
            let command = format!(
                "swb {}",
                example.split("  ").flat_map(|it| it.split(" | ")).next().unwrap()
            );
            if let Err(error) = Cli::try_parse_from(shlex::split(&command).unwrap()) {
                panic!("{command}: {error}");
            }
        }
    }
}
