//! One turn, from the question to the answer.

use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use futures::future::join_all;
use swb_protocol::{
    AskParams, AskResult, ChatMessage, ErrorKind, Problem, Progress, Result, Role, ToolCall, Usage,
};

use super::approval::{ApprovalGate, Approver};
use super::calls::CallRunner;
use super::mistakes::{self, FailureCounts};
use super::tool_set::ToolSet;
use super::transcript::Transcript;
use super::warning::warning;
use super::{compaction, opening, paging, schedule, tool_messages};
use crate::config::{Model, Settings};
use crate::model::{Delta, Ending, ModelClient, ModelMessage, Request, ToolSpec};
use crate::tools::{Kind, Listing, Requester, Tools, instructions};

/// For a model whose window is not known. A smaller one says so by refusing, and is compacted then.
const USUAL_WINDOW: usize = 128_000;
const OVERFLOWS: usize = 3;
const TITLE_LENGTH: usize = 80;
/// For all servers' instructions together, in characters. A small window gives them less.
const INSTRUCTIONS_ROOM: usize = 8000;

/// What every turn draws on.
pub struct TurnServices {
    pub tools: Arc<Tools>,
    pub settings: Arc<Settings>,
    pub models: ModelClient,
}

struct Turn<'a> {
    agent: &'a TurnServices,
    who: &'a Requester,
    model: Model,
    /// In tokens.
    window: usize,
    tool_set: &'a ToolSet,
    specs: Vec<ToolSpec>,
    transcript: Transcript,
    messages: Vec<ChatMessage>,
    /// Of the replies and the summaries.
    usage: Usage,
    /// The servers and tools that the model had to do without.
    lacks: Vec<Problem>,
}

pub async fn run(
    agent: &TurnServices,
    who: &Requester,
    approver: Approver<'_>,
    params: AskParams,
    mut transcript: Transcript,
) -> Result<AskResult> {
    let config = agent.settings.current();
    let caller = &who.client.caller();
    let remembered = Some(transcript.state.model.as_str()).filter(|name| !name.is_empty());
    let mut model = match (&params.model, remembered) {
        (None, Some(name)) => config.model(Some(name), caller).map_err(|mut error| {
            error.message += &format!(" (this chat last used {name:?}; --model names another)");
            error
        })?,
        (named, _) => config.model(named.as_deref(), caller)?,
    };
    model.temperature = params.temperature.or(model.temperature);
    model.max_tokens = params.max_tokens.or(model.max_tokens);
    model.context_window = agent.models.window(&model).await;
    let window = model.context_window.map_or(USUAL_WINDOW, |tokens| tokens as usize);
    let approval =
        ApprovalGate::new(&agent.settings, approver, &params, &transcript.state.allowed)?;
    let opening = match params.retry {
        true => transcript.reopen().map(|()| Vec::new())?,
        false => opening::messages(&agent.tools, who, &params).await?,
    };
    transcript.hide_refused_turns();

    let listing = list_tools(&agent.tools, who, &params.servers).await?;
    let (tool_set, specs, warnings) =
        ToolSet::new(listing, &model, config.limits.tool_tokens.min(window / 3)).await;
    for problem in warnings.clone() {
        who.observer.report(Progress::Warning { problem });
    }
    let runner = CallRunner::new(&agent.tools, who, &tool_set, approval, config.limits.json_depth);

    if transcript.state.title.is_empty() {
        transcript.state.title = title(&params.question, &opening);
    }
    let folder = who.client.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned());
    transcript.state.folder = transcript.state.folder.take().or(folder);
    transcript.state.model.clone_from(&model.name);
    transcript.state.system = params.system.or(transcript.state.system.take());
    let system = transcript
        .state
        .system
        .clone()
        .or(model.system_prompt.clone())
        .filter(|text| !text.is_empty());
    let sections = agent.tools.known_instructions(who, |it| tool_set.offers_tools_of(it)).await;
    let guide = instructions::merged(&[], &sections, INSTRUCTIONS_ROOM.min(window / 4));
    let guide = guide.map(|text| format!("# What the tools' servers say of their use\n\n{text}"));
    let preamble =
        system.clone().into_iter().chain(guide).reduce(|own, guide| own + "\n\n" + &guide);
    transcript.set_preamble(preamble.as_deref());
    let mut turn = Turn {
        agent,
        who,
        model,
        window,
        tool_set: &tool_set,
        specs,
        transcript,
        messages: Vec::new(),
        usage: Usage::default(),
        lacks: warnings,
    };
    if let Some(text) = system {
        turn.publish(ChatMessage::new(Role::System, text));
    }
    turn.append(opening.into_iter().map(ModelMessage::from).collect()).await?;
    let limits = config.limits;
    let outcome = turn.rounds(&runner, limits.model_rounds, limits.result_bytes).await;
    let Turn { messages, usage, lacks, .. } = turn;
    let so_far = AskResult {
        messages,
        usage,
        problems: [lacks, runner.lacks()].concat(),
        ..AskResult::default()
    };
    match outcome {
        Ok((answer, finish_reason)) => {
            let last_reply = so_far.messages.iter().rfind(|it| it.role == Role::Assistant);
            let finish_detail = last_reply.and_then(|it| it.finish_detail.clone());
            Ok(AskResult { answer, finish_reason, finish_detail, ..so_far })
        }
        Err(mut error) => {
            error.turn = Some(Box::new(AskResult { finish_reason: "error".into(), ..so_far }));
            Err(runner.with_effects(error))
        }
    }
}

/// Waits for the servers that are still starting, or the model would answer without their tools.
/// One whose last start failed is not among them.
async fn list_tools(tools: &Tools, who: &Requester, servers: &[String]) -> Result<Listing> {
    tools.revalidate(who, Kind::Tools, servers).await;
    let listing = tools.list(who, Kind::Tools, servers).await?;
    if listing.pending.is_empty() {
        return Ok(listing);
    }
    join_all(
        listing.pending.chunks(1).map(|one| tools.list(who, Kind::Tools, one)).collect::<Vec<_>>(),
    )
    .await;
    let mut listing = tools.list(who, Kind::Tools, servers).await?;
    for server in &listing.pending {
        let message = format!("server {server:?} did not list its tools in time");
        listing.problems.push(warning(Some(server), message, "See: swb status".into()));
    }
    Ok(listing)
}

impl Turn<'_> {
    /// Returns the answer and the finish reason.
    async fn rounds(
        &mut self,
        runner: &CallRunner<'_>,
        most_rounds: usize,
        result_bytes: usize,
    ) -> Result<(String, String)> {
        let mut failures = FailureCounts::default();
        // A paused reply's text is the start of the next one's.
        let mut answer = String::new();
        for round in 1..=most_rounds {
            let reply = self.next_reply().await?;
            answer += &reply.content;
            let ending = Ending::of(&reply);
            let calls = &reply.tool_calls;
            // A byte for each token of the window leaves a round's results about a quarter of it.
            let cap = result_bytes.min(paging::share(self.window, calls.len().max(1)));
            let first = self.messages.len();
            match why_not_run(ending, round == most_rounds) {
                None => self.run_calls(runner, calls, cap).await?,
                Some(why) => {
                    for call in calls {
                        self.settle(tool_messages::unanswered(call, why), cap).await?;
                    }
                }
            }
            let goes_on = match ending {
                Ending::Whole | Ending::Cut => !calls.is_empty(),
                Ending::Paused => true,
                Ending::Refused | Ending::Broken => false,
            };
            if !goes_on {
                if let Some(problem) = mistakes::call_as_text(&answer, &self.specs) {
                    self.lacks.push(problem.clone());
                    self.who.observer.report(Progress::Warning { problem });
                }
                let reason = match ending {
                    Ending::Whole if mistakes::rests_on_unparsed_call(&reply, &self.specs) => {
                        "unparsed_call"
                    }
                    Ending::Whole if answer.trim().is_empty() => "empty",
                    _ => reply.finish_reason.as_deref().unwrap_or_default(),
                };
                return Ok((answer, reason.into()));
            }
            if failures.note(calls, &self.messages[first..]) {
                let reason = if ending == Ending::Cut { "length" } else { "repeated_failure" };
                return Ok((answer, reason.into()));
            }
            if !calls.is_empty() && round < most_rounds {
                answer.clear();
            }
        }
        Ok((answer, "max_rounds".into()))
    }

    /// Leaves the results in the order of the calls.
    async fn run_calls(
        &mut self,
        runner: &CallRunner<'_>,
        calls: &[ToolCall],
        cap: usize,
    ) -> Result<()> {
        let first = self.messages.len();
        let (pages, others): (Vec<_>, Vec<_>) =
            calls.iter().partition(|call| call.name == paging::NAME);
        for call in pages {
            let page = self.transcript.read_more(&call.arguments, cap).await;
            self.settle(tool_messages::answered(call, page), cap).await?;
        }
        let mut planned = Vec::new();
        for call in others {
            match runner.plan(call).await {
                Ok(call) => planned.push(call),
                Err(result) => self.settle(*result, cap).await?,
            }
        }
        let transcript = tokio::sync::Mutex::new(&mut self.transcript);
        let mut results = schedule::run(runner, planned, &transcript, cap);
        while let Some(result) = results.try_next().await? {
            self.who.observer.report(Progress::Message { message: Box::new(result.clone()) });
            self.messages.push(result);
        }
        self.messages[first..].sort_by_cached_key(|result| {
            calls.iter().position(|call| Some(&call.id) == result.tool_call_id.as_ref())
        });
        Ok(())
    }

    async fn next_reply(&mut self) -> Result<ChatMessage> {
        let observer = &self.who.observer;
        let tool_set = self.tool_set;
        let (mut set_aside, mut lacks) = (Vec::new(), Vec::new());
        let mut on_delta = |delta| {
            observer.report(match delta {
                Delta::Text(delta) => Progress::Text { delta },
                Delta::Thinking(delta) => Progress::Thinking { delta },
                Delta::SetAside { tool, reason } => {
                    let problem = tool_set.refused(&tool, &reason);
                    set_aside.push(tool);
                    lacks.push(problem.clone());
                    Progress::Warning { problem }
                }
                Delta::LeftOut { reason } => {
                    let message = format!("the model was not shown an image or a PDF: {reason}");
                    let problem = warning(
                        None,
                        message,
                        "Use a model that takes it, or a smaller one.".into(),
                    );
                    lacks.push(problem.clone());
                    Progress::Warning { problem }
                }
                Delta::Retrying { reason, wait } => {
                    Progress::Retrying { reason, seconds: wait.as_secs_f64() }
                }
            });
        };
        if self.is_crowded() {
            Box::pin(self.make_room()).await?;
        }
        let (mut overflows, mut was_asked_again) = (0, false);
        let mut entry = loop {
            if self.transcript.has_capped_results()
                && self.specs.iter().all(|spec| spec.name != paging::NAME)
            {
                self.specs.push(paging::spec());
            }
            let request =
                Request { model: &self.model, history: self.transcript.view(), tools: &self.specs };
            match self.agent.models.complete(&request, &mut on_delta).await {
                Err(mut error) if error.kind == ErrorKind::Limit => {
                    overflows += 1;
                    let learned = self.agent.models.window(&self.model).await.map(|it| it as usize);
                    self.window =
                        (self.window.min(self.size()) * 2 / 3).min(learned.unwrap_or(usize::MAX));
                    if overflows > OVERFLOWS || !Box::pin(self.make_room()).await? {
                        error.kind = ErrorKind::ModelError;
                        return Err(error.hint(
                            "Send less, or offer fewer tools with --server. Set the model's \
                             contextWindow, so that results and tools are cut to fit.",
                        ));
                    }
                }
                Ok(entry)
                    if !was_asked_again
                        && mistakes::is_only_thought(&entry.message, &self.specs) =>
                {
                    was_asked_again = true;
                    self.usage += entry.message.usage.unwrap_or_default();
                    let reason = "the model thought, but neither answered nor called".to_owned();
                    on_delta(Delta::Retrying { reason, wait: Duration::ZERO });
                }
                outcome => break outcome?,
            }
        };
        self.lacks.extend(lacks);
        self.specs.retain(|spec| !set_aside.contains(&spec.name));
        entry.message.model = Some(self.model.name.clone());
        self.usage += entry.message.usage.unwrap_or_default();
        let message = entry.message.clone();
        self.append(vec![entry]).await?;
        Ok(message)
    }

    fn size(&self) -> usize {
        compaction::size(&self.transcript, &self.specs)
    }

    /// Whether the next request would leave too little of the window for its reply.
    fn is_crowded(&self) -> bool {
        let reply = self.model.max_tokens.unwrap_or(0) as usize;
        self.size() + reply.clamp(self.window / 5, self.window / 2) > self.window
    }

    /// Returns whether the next request is any smaller.
    async fn make_room(&mut self) -> Result<bool> {
        let count = compaction::cut(self.transcript.recent(), self.window / 4);
        if count > 0 {
            self.compact(count).await?;
        }
        // The latest round is never summarised, and may have been capped for a larger window.
        let tightened = self.is_crowded() && self.transcript.tighten(self.window).await?;
        Ok(count > 0 || tightened)
    }

    async fn compact(&mut self, count: usize) -> Result<()> {
        self.who.observer.report(Progress::Compacting);
        loop {
            let Self { agent, model, transcript, window, .. } = &*self;
            match compaction::summarise(&agent.models, model, transcript, count, *window).await {
                // The window is smaller still than was thought.
                Err(error) if error.kind == ErrorKind::Limit && self.window > 1024 => {
                    self.window /= 2
                }
                outcome => {
                    let (summary, usage) = outcome?;
                    self.usage += usage;
                    return self.transcript.compact(count, summary).await;
                }
            }
        }
    }

    async fn append(&mut self, entries: Vec<ModelMessage>) -> Result<()> {
        let messages: Vec<_> = entries.iter().map(|entry| entry.message.clone()).collect();
        self.transcript.append(entries).await?;
        for message in messages {
            self.publish(message);
        }
        Ok(())
    }

    async fn settle(&mut self, result: ChatMessage, cap: usize) -> Result<()> {
        self.transcript.settle(result.clone(), cap).await?;
        self.publish(result);
        Ok(())
    }

    fn publish(&mut self, message: ChatMessage) {
        self.who.observer.report(Progress::Message { message: Box::new(message.clone()) });
        self.messages.push(message);
    }
}

/// What the model is told in place of the results, if its reply's calls must not run.
fn why_not_run(ending: Ending, is_last_round: bool) -> Option<&'static str> {
    match ending {
        Ending::Whole if is_last_round => {
            Some("Not run: this turn has reached its limit on rounds.")
        }
        Ending::Whole => None,
        Ending::Cut => Some(
            "Not run: the reply was cut off at the token limit, so none of its calls ran. \
             Make fewer or smaller calls.",
        ),
        _ => Some("Not run: the reply with this call did not end normally."),
    }
}

/// The first line of the question, or of the prompt that stands in for one.
fn title(question: &str, opening: &[ChatMessage]) -> String {
    let texts = [question].into_iter().chain(opening.iter().map(|message| &*message.content));
    let line = texts.flat_map(str::lines).map(str::trim).find(|line| !line.is_empty());
    line.unwrap_or_default().chars().take(TITLE_LENGTH).collect()
}
