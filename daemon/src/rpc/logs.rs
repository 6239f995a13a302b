//! `daemon/logs`: which log a client means, and which of its lines that client is shown.

use std::path::PathBuf;

use swb_protocol::{ErrorKind, Logs, LogsParams, Progress, Result};

use super::dispatch::Context;
use crate::logs::{Audience, Tail};

const DEFAULT_LINES: usize = 100;

pub async fn read(cx: &Context, params: LogsParams) -> Result<Logs> {
    let Context { daemon, who, .. } = cx;
    let LogsParams { server, lines, follow, all_accounts } = params;
    if all_accounts && who.client.profile().is_some() {
        let refusal = "a client that is limited to a profile cannot read other accounts' logs";
        return Err(ErrorKind::NotPermitted.error(refusal));
    }
    let (file, mut audience) = match server {
        Some(server) => of_server(cx, &server).await?,
        None => (daemon.logs.file(None), Audience::EveryAccount),
    };
    if all_accounts {
        audience = Audience::EveryAccount;
    }
    let count = lines.unwrap_or(DEFAULT_LINES);
    if follow {
        let report = |text| who.observer.report(Progress::Line { text });
        let following = daemon.logs.follow(file.clone(), count, &audience, report);
        daemon.stop.run_until_cancelled(following).await;
        return Ok(Logs { file, ..Logs::default() });
    }
    let Tail { lines, withheld } = daemon.logs.tail(file.clone(), count, audience).await;
    Ok(Logs { file, lines, withheld })
}

async fn of_server(
    Context { daemon, who, .. }: &Context,
    name: &str,
) -> Result<(PathBuf, Audience)> {
    let unknown = match daemon.tools.entry(who, name) {
        Ok(entry) => {
            let account = who.client.launch(&entry).ok().and_then(|launch| launch.account);
            return Ok((daemon.logs.file(Some(&entry.name)), Audience::of(account)));
        }
        Err(error) => error,
    };
    // A server that has been removed, or was run with `--once`, still has its log.
    let file = daemon.logs.file(Some(name));
    let last = daemon.logs.tail(file.clone(), 1, Audience::EveryAccount).await;
    if who.client.profile().is_some() || last.lines.is_empty() {
        return Err(unknown);
    }
    Ok((file, Audience::EveryAccount))
}
