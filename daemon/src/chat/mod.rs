//! The agent: asks a model, runs the calls in its reply, and repeats until it answers.
//!
//! The tools are fixed for a turn, and every call gets exactly one result. A turn spawns no task,
//! so dropping it cancels the model's request and every running call.

mod calls;
mod consent;
mod content;
mod opening;
mod resets;
mod toolbox;

use std::sync::Arc;

use futures::{StreamExt, stream};
use swb_protocol::{AskParams, AskResult, ChatMessage, Problem, Progress, Result, Severity, Usage};

use self::calls::Runner;
use self::consent::Consent;
use self::toolbox::Toolbox;
use crate::config::{Model, Settings};
use crate::model::{self, Delta, Entry, Request, ToolSpec};
use crate::net::Network;
use crate::tools::{Kind, Requester, Tools};

/// A model stuck in a loop can write thousands of calls in one reply.
const CONCURRENT_CALLS: usize = 128;

pub struct Agent {
    tools: Arc<Tools>,
    settings: Arc<Settings>,
    network: Network,
}

impl Agent {
    pub fn new(tools: Arc<Tools>, settings: Arc<Settings>, network: Network) -> Self {
        Self { tools, settings, network }
    }

    /// Runs one turn.
    pub async fn ask(&self, who: &Requester, params: AskParams) -> Result<AskResult> {
        let config = self.settings.current();
        let mut model = config.model(params.model.as_deref(), &who.client.caller)?;
        model.temperature = params.temperature.or(model.temperature);
        model.max_tokens = params.max_tokens.or(model.max_tokens);
        let consent = Consent::new(&self.settings, &params)?;

        let opening = opening::messages(&self.tools, who, &model, &params).await?;
        let listing = self.tools.list(who, Kind::Tools, &params.servers).await?;
        let toolbox = Toolbox::new(&listing);
        for problem in toolbox::warnings(listing) {
            who.audience.report(Progress::Warning { problem });
        }

        let runner = Runner::new(&self.tools, who, &toolbox, consent);
        let mut turn = Turn { who, history: Vec::new(), usage: Usage::default() };
        opening.into_iter().for_each(|message| turn.record(message.into()));
        let mut rounds = 0;
        loop {
            rounds += 1;
            let reply = turn.next_reply(&self.network, &model, &toolbox.specs).await;
            let reply = reply.map_err(|error| runner.with_effects(error))?;
            let Some(last) = reply.tool_calls.last() else {
                return Ok(turn.finish(reply.content, reply.finish_reason.unwrap_or_default()));
            };
            if rounds >= config.limits.model_rounds {
                for call in &reply.tool_calls {
                    let why = "Not run: this turn has reached its limit on rounds.";
                    turn.record(calls::unanswered(call, why).into());
                }
                return Ok(turn.finish(reply.content, "max_rounds".into()));
            }
            let cut = (reply.finish_reason.as_deref() == Some("length")).then_some(&last.id);
            let runs = reply.tool_calls.iter().map(|call| runner.run(call, cut == Some(&call.id)));
            let mut results = stream::iter(runs.collect::<Vec<_>>()).buffered(CONCURRENT_CALLS);
            while let Some(result) = results.next().await {
                turn.record(result.into());
            }
        }
    }
}

struct Turn<'a> {
    who: &'a Requester,
    history: Vec<Entry>,
    usage: Usage,
}

impl Turn<'_> {
    /// The one way into the history.
    fn record(&mut self, entry: Entry) {
        self.usage += entry.message.usage.unwrap_or_default();
        self.who.audience.report(Progress::Message { message: Box::new(entry.message.clone()) });
        self.history.push(entry);
    }

    async fn next_reply(
        &mut self,
        network: &Network,
        model: &Model,
        tools: &[ToolSpec],
    ) -> Result<ChatMessage> {
        let audience = &self.who.audience;
        let mut on_delta = |delta| {
            audience.report(match delta {
                Delta::Text(delta) => Progress::Text { delta },
                Delta::Thinking(delta) => Progress::Thinking { delta },
            })
        };
        let request = Request { model, history: &self.history, tools };
        let entry = model::complete(network, &request, &mut on_delta).await?;
        let message = entry.message.clone();
        self.record(entry);
        Ok(message)
    }

    fn finish(self, answer: String, finish_reason: String) -> AskResult {
        let messages = self.history.into_iter().map(|entry| entry.message).collect();
        AskResult { answer, messages, usage: self.usage, finish_reason }
    }
}

fn warning(server: Option<&str>, message: String, hint: String) -> Problem {
    Problem {
        severity: Severity::Warning,
        server: server.map(Into::into),
        message,
        hint: Some(hint),
    }
}
