//! `doctor`: checks the config, the daemon, the servers, the models and one tool round, in that
//! order. A layer that fails stops only the checks that stand on it.

mod local;
mod report;
mod round;

use swb_protocol::{
    CheckParams, DaemonStatus, Empty, ErrorKind, ModelListParams, ModelsList, Problem, Result,
    ServerCheck, ServersCheck, Status, VERSION,
};

use self::report::{Check, Diagnosis, Report, Stage};
use super::Format;
use crate::cli::client::CliClient;
use crate::dial;

pub const HELP: &str = "\
Servers are started, and none of their tools is called. The tool round sends one short question to
the default model, which costs a few hundred tokens. The exit status is 1 if a check fails.

Examples:
  swb doctor                 Check everything
  swb doctor --server time   Check one server, and no model";

#[derive(clap::Args)]
pub struct Args {
    /// Check this server, and no other server or model
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// Check this model, and no other model or server
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
}

pub fn run(Args { server, model }: Args, format: Format) -> Result<()> {
    let places = dial::places()?;
    let mut report = Report::new(format);
    let config = Check::new(Stage::Config, None, places.config.to_string_lossy());
    let config = config.warning(local::proxy(&|name| std::env::var(name).ok()));
    let (mut client, status) = match connect() {
        Ok(connected) => connected,
        Err(error) if error.kind == ErrorKind::Cancelled => return Err(error),
        Err(error) => {
            report.add(local::config(config, &places.config))?;
            report.add(local::daemon(error, &places))?;
            for layer in [Stage::Server, Stage::Model, Stage::Round] {
                report.add(Check::skipped(layer, None, "it needs the daemon"))?;
            }
            return report.finish();
        }
    };
    let everything = server.is_none() && model.is_none();
    let has_row = |name: &String| status.servers.iter().any(|row| row.name == *name);
    let (of_servers, of_files): (Vec<_>, Vec<_>) =
        status.problems.iter().cloned().partition(|it| it.server.as_ref().is_some_and(has_row));
    let config = config.problems(of_files);
    let none = match config.verdict {
        Diagnosis::Failed => "none could be read from the config",
        _ => "there are none; add one with `swb add` or `swb import`",
    };
    report.add(config)?;
    report.add(daemon(&status))?;
    if everything || server.is_some() {
        servers(&mut client, server, &of_servers, none, &mut report)?;
    }
    if everything || model.is_some() {
        let round = match models(&mut client, model, &mut report)? {
            Some(model) => round::check(&mut client, &model)?,
            None => Check::skipped(Stage::Round, None, "it needs a default model that answers"),
        };
        report.add(round)?;
    }
    report.finish()
}

fn connect() -> Result<(CliClient, Status)> {
    let mut client = CliClient::open()?;
    let status = client.request::<DaemonStatus>("Checking the daemon", &Empty {})?;
    Ok((client, status))
}

fn daemon(Status { daemon, .. }: &Status) -> Check {
    let outdated = (daemon.version != VERSION).then(|| {
        ErrorKind::Config
            .error(format!("this is swb {VERSION}, but the running daemon is {}", daemon.version))
            .hint("To replace it, which also restarts its servers, run: swb daemon restart")
    });
    let facts = format!("swb {}, pid {}", daemon.version, daemon.pid);
    Check::new(Stage::Daemon, None, facts).warning(outdated)
}

/// `known` is what the config says against the servers' entries. `none` explains an empty list.
fn servers(
    client: &mut CliClient,
    server: Option<String>,
    known: &[Problem],
    none: &str,
    report: &mut Report,
) -> Result<()> {
    let checked = client.request::<ServersCheck>("Checking servers", &CheckParams { server })?;
    if !checked.problems.is_empty() {
        report.add(
            Check::new(Stage::Config, Some("rules"), "some have no effect")
                .problems(checked.problems),
        )?;
    }
    if checked.servers.is_empty() {
        return report.add(Check::skipped(Stage::Server, None, none));
    }
    for ServerCheck { name, disabled, sandboxed, transport, protocol, tools, problems } in
        checked.servers
    {
        if disabled {
            report.add(Check::skipped(Stage::Server, Some(&name), "it is disabled"))?;
            continue;
        }
        let tools = tools.map(|count| report::counted(count, "tool"));
        let facts = [
            tools,
            transport,
            protocol.map(|revision| format!("MCP {revision}")),
            sandboxed.then(|| "sandboxed".to_owned()),
        ];
        let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        // The config and the failed start may word one fault differently, so compare their hints.
        let is_news =
            |it: &Problem| it.hint.is_none() || problems.iter().all(|p| p.hint != it.hint);
        let of_entry = known.iter().filter(|it| it.server.as_ref() == Some(&name) && is_news(it));
        let all = problems.iter().chain(of_entry).cloned();
        report.add(Check::new(Stage::Server, Some(&name), facts).problems(all))?;
    }
    Ok(())
}

/// Returns the model for the tool round: the named or default one, if it answers.
fn models(
    client: &mut CliClient,
    name: Option<String>,
    report: &mut Report,
) -> Result<Option<String>> {
    let named = name.is_some();
    let params = ModelListParams { name, check: true };
    let models = match client.request::<ModelsList>("Checking models", &params) {
        Ok(list) => list.models,
        Err(error) if error.kind != ErrorKind::Config => return Err(error),
        Err(error) => {
            // Switchboard works without a model, so only a missing one that was named is a fault.
            let check = if named || std::env::var_os("SWB_MODEL").is_some() {
                Check::new(Stage::Model, params.name.as_deref(), "").error(Some(error))
            } else {
                let step = error.hint.as_deref().and_then(|hint| hint.lines().next());
                let words = format!("{}. {}", error.message, step.unwrap_or_default());
                Check::skipped(Stage::Model, None, &words)
            };
            return report.add(check).map(|()| None);
        }
    };
    let mut chosen = None;
    for model in models {
        let facts = model.model.zip(model.base_url).map(|(id, url)| format!("{id} at {url}"));
        let check = Check::new(Stage::Model, Some(&model.name), facts.unwrap_or_default());
        let check = check.problems(model.problem);
        if (named || model.default) && check.verdict != Diagnosis::Failed {
            chosen = Some(model.name);
        }
        report.add(check)?;
    }
    Ok(chosen)
}
