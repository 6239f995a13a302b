//! Runs an entry's `headersCommand`: once for a connection, and again when what it printed is refused.

use std::collections::BTreeMap;
use std::sync::Arc;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use swb_protocol::{ErrorKind, Result, without_bom};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::config::files::credentials;
use crate::config::{Env, Program, Remote};
use crate::logs::ServerLog;
use crate::process::{Exit, Output, Spawner};
use crate::upstream::StartOptions;

/// A value this long is hidden whatever its header is called.
const LONG_VALUE: usize = 16;

pub(super) struct HeadersCommand {
    server: String,
    program: Program,
    caller: Arc<Env>,
    spawner: Arc<Spawner>,
    server_log: Arc<ServerLog>,
    /// Held while the command runs, so that requests which were refused together share one run.
    last_run: Mutex<Option<Run>>,
}

struct Run {
    ended: Instant,
    outcome: Result<Arc<HeaderMap>>,
}

impl HeadersCommand {
    pub fn new(
        options: &StartOptions<'_>,
        remote: &Remote,
        server_log: &Arc<ServerLog>,
    ) -> Option<Arc<Self>> {
        let mut program = *remote.headers_command.clone()?;
        // A helper that was written for Claude Code may serve several servers.
        program.env.insert("CLAUDE_CODE_MCP_SERVER_NAME".into(), options.server.into());
        program.env.insert("CLAUDE_CODE_MCP_SERVER_URL".into(), remote.url.clone());
        Some(Arc::new(Self {
            server: options.server.to_owned(),
            program,
            caller: Arc::clone(options.env),
            spawner: Arc::clone(options.spawner),
            server_log: Arc::clone(server_log),
            last_run: Mutex::default(),
        }))
    }

    /// The headers to send, which are newer than any `refused`. An error's message follows the
    /// server's name.
    pub async fn headers(
        self: &Arc<Self>,
        refused: Option<Arc<HeaderMap>>,
    ) -> Result<Arc<HeaderMap>> {
        let asked = Instant::now();
        let if_it_serves = move |run: &Option<Run>| {
            let run = run.as_ref().filter(|run| match &run.outcome {
                Ok(printed) => refused.as_ref().is_none_or(|it| !Arc::ptr_eq(it, printed)),
                Err(_) => run.ended >= asked,
            });
            run.map(|run| run.outcome.clone())
        };
        if let Some(outcome) = if_it_serves(&*self.last_run.lock().await) {
            return outcome;
        }
        // In a task of its own, it is seen to its end even if the request is given up.
        let command = Arc::clone(self);
        let run = tokio::spawn(async move {
            let mut last_run = command.last_run.lock().await;
            if let Some(outcome) = if_it_serves(&last_run) {
                return outcome;
            }
            let outcome = command.run().await.map(Arc::new);
            last_run.insert(Run { ended: Instant::now(), outcome }).outcome.clone()
        });
        run.await.unwrap_or_else(|error| Err(ErrorKind::Internal.error(error.to_string())))
    }

    async fn run(&self) -> Result<HeaderMap> {
        let fault = |what: &str| {
            ErrorKind::Unreachable.error(format!("got no headers: its headersCommand {what}"))
        };
        let Output { exit, stdout, stderr } =
            self.spawner.output(&self.server, &self.program, &self.caller).await.map_err(
                |error| {
                    let mut named = fault(&error.message);
                    named.hint = error.hint;
                    named
                },
            )?;
        let printed = serde_json::from_str::<BTreeMap<String, String>>(without_bom(&stdout)).ok();
        for (name, value) in printed.iter().flatten() {
            let last_word = value.split_whitespace().last().filter(|it| it.len() >= LONG_VALUE);
            for secret in credentials::in_value(name, value.trim()).into_iter().chain(last_word) {
                self.server_log.hide(&secret.into());
            }
        }
        if printed.is_none() {
            let words = stdout.split(|c: char| c.is_whitespace() || "\"',{}".contains(c));
            words
                .filter(|it| it.len() >= LONG_VALUE)
                .for_each(|it| self.server_log.hide(&it.into()));
        }
        // What it said is logged only now that the secrets in it are known.
        stderr.lines().for_each(|line| self.server_log.record("stderr", line));
        if !matches!(exit, Exit::Status(0)) {
            return Err(fault(&format!("{exit}{}", self.server_log.tail())));
        }
        // What it printed may be a bare token, so none of that is shown.
        let example = r#"It must print one line such as {"Authorization": "Bearer TOKEN"}. It runs in no shell."#;
        let printed =
            printed.ok_or_else(|| fault("did not print a JSON object of strings").hint(example))?;
        let header = |(name, value): (String, String)| {
            let mut value = HeaderValue::from_str(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::try_from(name.trim()).ok()?, value))
        };
        let headers: Option<HeaderMap> = printed.into_iter().map(header).collect();
        headers.ok_or_else(|| fault("printed a name or a value that no header can have"))
    }
}
