//! Checks servers by asking them, never the cache. It calls no tool and restarts nothing, so it is
//! safe while others use them.

mod forwarding;
mod idle_rules;
mod program;

use std::sync::Arc;

use futures::future::join_all;
use swb_protocol::{
    CheckParams, Checked, Error, ErrorKind, Problem, Result, ServerCheck, Severity, swb_command,
};

use self::forwarding::Bridges;
use self::program::ProgramCheck;
use crate::access::{Audience, Server};
use crate::config::servers::mcp_remote;
use crate::config::{Caller, Config, Launch, Target};
use crate::tools::{Requester, Tools};
use crate::upstream::{Kind, List, Session};
use crate::{blocking, process};

pub async fn servers(
    tools: &Tools,
    config: &Config,
    who: &Requester,
    CheckParams { server }: CheckParams,
) -> Result<Checked> {
    let servers = match &server {
        Some(name) => vec![tools.server(who, name)?],
        None => tools.access.servers(&who.client),
    };
    let bridges = Bridges::read(who.client.caller()).await;
    let checks = join_all(servers.iter().map(|server| check(tools, who, server, &bridges))).await;
    let (checks, lists): (Vec<_>, Vec<_>) = checks.into_iter().unzip();
    let problems = match server {
        Some(_) => Vec::new(),
        None => idle_rules::in_config(config, &servers, &lists),
    };
    Ok(Checked { servers: checks, problems })
}

/// Also returns all the tools that the server listed.
async fn check(
    tools: &Tools,
    who: &Requester,
    server: &Server,
    bridges: &Bridges,
) -> (ServerCheck, Option<Arc<List>>) {
    let entry = &*server.entry;
    let name = &*entry.name;
    let caller = &who.client.caller();
    let mut check = ServerCheck {
        name: name.into(),
        disabled: entry.disabled,
        sandboxed: entry.sandboxed,
        ..ServerCheck::default()
    };
    if entry.disabled {
        return (check, None);
    }
    let launch = entry.launch(caller).ok();

    let mut errors = Vec::new();
    let mut warnings = Vec::new();
    let listed = tools.list_afresh(who, entry, Kind::Tools).await;
    let all_tools = listed.as_ref().ok().map(|(_, list)| Arc::clone(list));
    match listed {
        Ok((session, list)) => {
            let section = tools.section(who, server, Kind::Tools, &list).await;
            let offered = section.as_ref().map_or(0, |it| it.shown_to(Audience::All).count());
            warnings.extend(section.map_or_else(Some, |it| it.drift()?.summary.clone()));
            warnings.extend(idle_rules::in_entry(entry, &list));
            check.transport = Some(session.transport().into());
            check.protocol = Some(session.revision().into());
            check.tools = Some(offered);
            errors.extend(session.stray_output().map(|line| logs_on_stdout(name, line)));
            if offered == 0 {
                errors.extend(no_tools(name, &session, &list).await);
            }
            let set_aside = |why| ErrorKind::ServerError.error(format!("server {name:?}: {why}"));
            warnings.extend(list.set_aside().map(set_aside));
            warnings.extend(inspect(name, &launch, caller, |it| it.hidden_from_editors()).await);
        }
        Err(error) => errors.push(match inspect(name, &launch, caller, |it| it.remedy()).await {
            Some(remedy) => error.hint(remedy),
            None => error,
        }),
    }
    if let Some(Target::Program(program)) = launch.as_ref().map(|it| &it.target) {
        let args = program.args.iter().map(|arg| arg.expose());
        warnings
            .extend(mcp_remote::native_entry(name, [&*program.command].into_iter().chain(args)));
    }
    warnings.extend(tools.registry.instance_count_warning(name));
    for (severity, found) in [(Severity::Error, errors), (Severity::Warning, warnings)] {
        check.problems.extend(found.into_iter().map(|e| Problem::new(severity, Some(name), e)));
    }
    if let Some(launch) = &launch {
        check.problems.extend(bridges.problems(entry, launch, caller));
    }
    (check, all_tools)
}

/// Asks the file system about a server's program, on a worker.
async fn inspect<T: Send + 'static>(
    server: &str,
    launch: &Option<Arc<Launch>>,
    caller: &Arc<Caller>,
    question: fn(ProgramCheck) -> Option<T>,
) -> Option<T> {
    let launch = launch.clone()?;
    let subject = process::subject(server, &launch);
    let server = server.to_owned();
    let caller = Arc::clone(caller);
    let job = move || match &launch.target {
        Target::Program(program) => {
            question(ProgramCheck::new(&server, &launch, &program.resolved(&caller.env), &caller))
        }
        _ => None,
    };
    blocking::run(subject, job).await.ok()?
}

fn logs_on_stdout(server: &str, line: &str) -> Error {
    ErrorKind::ServerError
        .error(format!(
            "server {server:?} logs on stdout, where it can garble a reply: {line:.200}"
        ))
        .hint(format!(
            "Make it log to stderr: print(..., file=sys.stderr) in Python, console.error in Node. \
             Then run: {}",
            swb_command("restart", &[server])
        ))
}

/// A server that is there for its resources or prompts needs no tools.
async fn no_tools(server: &str, session: &Session, tools: &List) -> Option<Error> {
    for kind in [Kind::Resources, Kind::Templates, Kind::Prompts] {
        let has_some = session.list(kind).await.is_ok_and(|list| list.items().next().is_some());
        if has_some && tools.items().next().is_none() {
            return None;
        }
    }
    let empty = |why: &str| {
        ErrorKind::Config.error(format!("server {server:?} has an empty tool list: {why}"))
    };
    Some(match tools.items().count() {
        0 => empty("it offers nothing at all").hint(format!(
            "Check that it registers its tools before it serves, and has the arguments and keys \
             that turn them on. See: {}", swb_command("logs", &[server])
        )),
        all => empty(&format!("its rules leave out all {all}"))
            .hint("Call one to see which rule. includeTools and excludeTools take names without the server's."),
    })
}
