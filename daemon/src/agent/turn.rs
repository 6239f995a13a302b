//! One turn, from the question to the answer.

use futures::{StreamExt, stream};
use swb_protocol::{AskParams, AskResult, ChatMessage, ErrorKind, Progress, Result, Role, Usage};

use super::approval::Consent;
use super::calls::{self, Runner};
use super::tool_set::Toolbox;
use super::transcript::Record;
use super::{Agent, compaction, opening, paging};
use crate::config::Model;
use crate::model::{self, Delta, Entry, Request, ToolSpec};
use crate::tools::{Kind, Requester};

/// A model stuck in a loop can write thousands of calls in one reply.
const CONCURRENT_CALLS: usize = 128;
/// For a model with no `contextWindow`. A smaller one says so by refusing, and is compacted then.
const USUAL_WINDOW: usize = 128_000;
const OVERFLOWS: usize = 3;
const TITLE_LENGTH: usize = 80;

struct Turn<'a> {
    agent: &'a Agent,
    who: &'a Requester,
    model: Model,
    /// In tokens.
    window: usize,
    specs: Vec<ToolSpec>,
    record: Record,
    messages: Vec<ChatMessage>,
    /// Of the replies and the summaries.
    usage: Usage,
}

pub async fn run(
    agent: &Agent,
    who: &Requester,
    params: AskParams,
    mut record: Record,
) -> Result<AskResult> {
    let config = agent.settings.current();
    let caller = &who.client.caller;
    let remembered = Some(record.state.model.as_str()).filter(|name| !name.is_empty());
    let mut model = match (&params.model, remembered) {
        (None, Some(name)) => config.model(Some(name), caller).map_err(|mut error| {
            error.message += &format!(" (this chat last used {name:?}; --model names another)");
            error
        })?,
        (named, _) => config.model(named.as_deref(), caller)?,
    };
    model.temperature = params.temperature.or(model.temperature);
    model.max_tokens = params.max_tokens.or(model.max_tokens);
    let window = model.context_window.map_or(USUAL_WINDOW, |tokens| tokens as usize);
    let consent = Consent::new(&agent.settings, &params, &record.state.allowed)?;
    let opening = opening::messages(&agent.tools, who, &params).await?;

    let listing = agent.tools.list(who, Kind::Tools, &params.servers).await?;
    let (toolbox, specs, warnings) =
        Toolbox::new(listing, &model, config.limits.tool_tokens.min(window / 3));
    warnings.into_iter().for_each(|problem| who.audience.report(Progress::Warning { problem }));
    let runner = Runner::new(&agent.tools, who, &toolbox, consent, config.limits.json_depth);

    if record.state.title.is_empty() {
        record.state.title = title(&params.question, &opening);
    }
    record.state.model.clone_from(&model.name);
    record.state.system = params.system.or(record.state.system.take());
    let system =
        record.state.system.clone().or(model.system_prompt.clone()).filter(|text| !text.is_empty());
    record.set_preamble(system.as_deref());
    let (messages, usage) = Default::default();
    let mut turn = Turn { agent, who, model, window, specs, record, messages, usage };
    system.into_iter().for_each(|text| turn.tell(ChatMessage::new(Role::System, text)));
    turn.append(opening.into_iter().map(Entry::from).collect()).await?;
    let limits = config.limits;
    turn.rounds(&runner, limits.model_rounds, limits.result_bytes)
        .await
        .map_err(|error| runner.with_effects(error))
}

impl Turn<'_> {
    async fn rounds(
        mut self,
        runner: &Runner<'_>,
        most_rounds: usize,
        result_bytes: usize,
    ) -> Result<AskResult> {
        for round in 1.. {
            let reply = self.next_reply().await?;
            let calls = &reply.tool_calls;
            let Some(last) = calls.last() else {
                return Ok(self.finish(reply.content, reply.finish_reason.unwrap_or_default()));
            };
            // A byte for each token of the window leaves a round's results about a quarter of it.
            let cap = result_bytes.min(paging::share(self.window, calls.len()));
            if round >= most_rounds {
                let why = "Not run: this turn has reached its limit on rounds.";
                for call in calls {
                    self.settle(calls::unanswered(call, why), cap).await?;
                }
                return Ok(self.finish(reply.content, "max_rounds".into()));
            }
            let (first, cut) =
                (self.messages.len(), reply.finish_reason.as_deref() == Some("length"));
            let (pages, others): (Vec<_>, Vec<_>) =
                calls.iter().partition(|call| call.name == paging::NAME);
            for call in pages {
                let page = paging::read(&self.record, &call.arguments, cap).await;
                self.settle(calls::answered(call, page), cap).await?;
            }
            let runs: Vec<_> = others
                .into_iter()
                .map(|call| runner.run(call, cut && call.id == last.id))
                .collect();
            let mut results = stream::iter(runs).buffer_unordered(CONCURRENT_CALLS);
            while let Some(result) = results.next().await {
                self.record.state.allowed = runner.approved_for_chat();
                self.settle(result, cap).await?;
            }
            self.messages[first..].sort_by_cached_key(|result| {
                calls.iter().position(|call| Some(&call.id) == result.tool_call_id.as_ref())
            });
        }
        unreachable!("the rounds end at their limit")
    }

    async fn next_reply(&mut self) -> Result<ChatMessage> {
        let audience = &self.who.audience;
        let mut on_delta = |delta| {
            audience.report(match delta {
                Delta::Text(delta) => Progress::Text { delta },
                Delta::Thinking(delta) => Progress::Thinking { delta },
                Delta::Retrying { reason, wait } => {
                    Progress::Retrying { reason, seconds: wait.as_secs_f64() }
                }
            });
        };
        if self.is_crowded() {
            Box::pin(self.make_room()).await?;
        }
        let mut overflows = 0;
        let mut entry = loop {
            if self.record.has_capped_results()
                && self.specs.iter().all(|spec| spec.name != paging::NAME)
            {
                self.specs.push(paging::spec());
            }
            let request =
                Request { model: &self.model, history: self.record.view(), tools: &self.specs };
            match model::complete(&self.agent.network, &request, &mut on_delta).await {
                Err(mut error) if error.kind == ErrorKind::Limit => {
                    overflows += 1;
                    self.window = self.window.min(self.size()) * 2 / 3;
                    if overflows > OVERFLOWS || !Box::pin(self.make_room()).await? {
                        error.kind = ErrorKind::ModelError;
                        return Err(error.hint(
                            "Send less, or offer fewer tools with --server. Set the model's \
                             contextWindow, so that results and tools are cut to fit.",
                        ));
                    }
                }
                outcome => break outcome?,
            }
        };
        entry.message.model = Some(self.model.name.clone());
        self.usage += entry.message.usage.unwrap_or_default();
        let message = entry.message.clone();
        self.append(vec![entry]).await?;
        Ok(message)
    }

    fn size(&self) -> usize {
        compaction::size(&self.record, &self.specs)
    }

    /// Whether the next request would leave too little of the window for its reply.
    fn is_crowded(&self) -> bool {
        let reply = self.model.max_tokens.unwrap_or(0) as usize;
        self.size() + reply.clamp(self.window / 5, self.window / 2) > self.window
    }

    /// Returns whether the next request is any smaller.
    async fn make_room(&mut self) -> Result<bool> {
        let count = compaction::cut(self.record.recent(), self.window / 4);
        if count > 0 {
            self.compact(count).await?;
        }
        // The latest round is never summarised, and may have been capped for a larger window.
        let tightened = self.is_crowded() && self.record.tighten(self.window).await?;
        Ok(count > 0 || tightened)
    }

    async fn compact(&mut self, count: usize) -> Result<()> {
        self.who.audience.report(Progress::Compacting);
        loop {
            let Self { agent, model, record, window, .. } = &*self;
            match compaction::summarise(&agent.network, model, record, count, *window).await {
                // The window is smaller still than was thought.
                Err(error) if error.kind == ErrorKind::Limit && self.window > 1024 => {
                    self.window /= 2
                }
                outcome => {
                    let (summary, usage) = outcome?;
                    self.usage += usage;
                    return self.record.compact(count, summary).await;
                }
            }
        }
    }

    async fn append(&mut self, entries: Vec<Entry>) -> Result<()> {
        let messages: Vec<_> = entries.iter().map(|entry| entry.message.clone()).collect();
        self.record.append(entries).await?;
        messages.into_iter().for_each(|message| self.tell(message));
        Ok(())
    }

    async fn settle(&mut self, result: ChatMessage, cap: usize) -> Result<()> {
        self.record.settle(result.clone(), cap).await?;
        self.tell(result);
        Ok(())
    }

    fn tell(&mut self, message: ChatMessage) {
        self.who.audience.report(Progress::Message { message: Box::new(message.clone()) });
        self.messages.push(message);
    }

    fn finish(self, answer: String, finish_reason: String) -> AskResult {
        AskResult { answer, messages: self.messages, usage: self.usage, finish_reason }
    }
}

/// The first line of the question, or of the prompt that stands in for one.
fn title(question: &str, opening: &[ChatMessage]) -> String {
    let texts = [question].into_iter().chain(opening.iter().map(|message| &*message.content));
    let line = texts.flat_map(str::lines).map(str::trim).find(|line| !line.is_empty());
    line.unwrap_or_default().chars().take(TITLE_LENGTH).collect()
}
