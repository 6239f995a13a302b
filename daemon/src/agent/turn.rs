//! One turn: what it is given, and what it comes to. `rounds` and `replies` run its middle.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use swb_protocol::{
    AskParams, AskResult, ChatMessage, Error, ErrorKind, Image, Problem, Progress, Result, Role,
};
use tokio::time::Instant;

use super::approval::ApprovalGate;
use super::asker::Asker;
use super::calls::CallRunner;
use super::opening::{self, Opening};
use super::output::Output;
use super::tool_set::ToolSet;
use super::transcript::Transcript;
use super::warning::warning;
use super::{own_tools, paging};
use crate::config::{Config, Model, Settings};
use crate::model::{ModelClient, ModelMessage, ToolSpec};
use crate::store::{Meter, Store};
use crate::tools::{Kind, Listing, Requester, Tools, instructions};

/// For a model whose window is not known. A smaller one says so by refusing, and is compacted then.
const USUAL_WINDOW: usize = 128_000;
const TITLE_LENGTH: usize = 80;
/// For all servers' instructions together, in characters. A small window gives them less.
const INSTRUCTIONS_ROOM: usize = 8000;

/// What every turn draws on.
pub struct TurnServices {
    pub tools: Arc<Tools>,
    pub settings: Arc<Settings>,
    pub models: ModelClient,
    pub store: Store,
}

pub(super) struct Turn<'a> {
    pub agent: &'a TurnServices,
    pub who: &'a Requester,
    pub model: Model,
    /// In tokens.
    pub window: usize,
    pub tool_set: Arc<ToolSet>,
    pub specs: Vec<ToolSpec>,
    pub output: Option<Output>,
    /// The images and PDFs that the model must see, by the names of their files.
    pub files: Vec<(String, Image)>,
    pub transcript: Transcript,
    pub messages: Vec<ChatMessage>,
    /// Counts the replies and the summaries.
    pub meter: Meter,
    /// The servers and tools that the model had to do without.
    pub lacks: Vec<Problem>,
}

/// The end of the time that a turn may take.
struct Deadline(Option<(Instant, Duration)>);

pub async fn run(
    agent: &TurnServices,
    who: &Requester,
    asker: &dyn Asker,
    params: AskParams,
    transcript: Transcript,
) -> Result<AskResult> {
    opening::check(&params)?;
    let deadline = Deadline::after(params.timeout_seconds)?;
    let config = agent.settings.current();
    let approval = ApprovalGate::new(&agent.settings, asker, &params, &transcript.state.allowed)?;
    let mut turn =
        deadline.limit(Box::pin(Turn::begin(agent, who, &config, &params, transcript))).await?;
    asker.began();
    let (tool_set, limits) = (Arc::clone(&turn.tool_set), config.limits);
    let runner = CallRunner::new(&agent.tools, who, asker, &tool_set, approval, limits.json_depth);
    let most_rounds = params.max_rounds.unwrap_or(limits.model_rounds);
    let outcome = deadline.limit(turn.rounds(&runner, most_rounds, limits.result_bytes)).await;
    let Turn { mut messages, meter, lacks, output, transcript, .. } = turn;
    if outcome.is_err() {
        transcript.add_missing_results(&mut messages);
    }
    let problems = [lacks, runner.lacks()].concat();
    let so_far = AskResult { messages, usage: meter.usage, problems, ..AskResult::default() };
    match outcome {
        Ok((answer, finish_reason)) => {
            let last_reply = so_far.messages.iter().rfind(|it| it.role == Role::Assistant);
            let finish_detail = last_reply.and_then(|it| it.finish_detail.clone());
            let output = output.and_then(|it| it.value);
            Ok(AskResult { answer, output, finish_reason, finish_detail, ..so_far })
        }
        Err(mut error) => {
            let finish_reason = error.turn.map_or_else(|| "error".into(), |it| it.finish_reason);
            error.turn = Some(Box::new(AskResult { finish_reason, ..so_far }));
            Err(runner.with_effects(error))
        }
    }
}

/// Gives the failure of a turn a finish reason of its own.
pub(super) fn ending_as(finish_reason: &str, mut error: Error) -> Error {
    error.turn =
        Some(Box::new(AskResult { finish_reason: finish_reason.into(), ..AskResult::default() }));
    error
}

impl<'a> Turn<'a> {
    /// Gathers all that the model is to get, and stores the question.
    async fn begin(
        agent: &'a TurnServices,
        who: &'a Requester,
        config: &Config,
        params: &AskParams,
        mut transcript: Transcript,
    ) -> Result<Self> {
        let mut model = choose_model(config, who, params, &transcript)?;
        let output = Output::new(params.output_schema.as_ref(), &model).await?;
        let mut own_tools = own_tools::of_client(&params.tools)?;
        own_tools.extend(output.as_ref().map(Output::tool));
        model.context_window = agent.models.window(&model).await;
        let window = model.context_window.map_or(USUAL_WINDOW, |tokens| tokens as usize);
        let Opening { messages: opening, files } = match params.retry {
            true => transcript.reopen().map(|()| Opening::default())?,
            false => opening::read(&agent.tools, who, params).await?,
        };
        transcript
            .restore(&params.messages, config.limits.result_bytes.min(paging::share(window, 1)))
            .await?;
        transcript.hide_refused_turns();

        let listing = match params.no_tools {
            true => None,
            false => Some(list_tools(&agent.tools, who, &params.servers).await?),
        };
        let budget = config.limits.tool_tokens.min(window / 3);
        let (tool_set, specs, lacks) = ToolSet::new(listing, own_tools, &model, budget).await?;
        for problem in lacks.clone() {
            who.observer.report(Progress::Warning { problem });
        }

        let state = &mut transcript.state;
        if state.title.is_empty() {
            state.title = title(&params.question, &opening);
        }
        let folder = who.client.cwd.as_ref().map(|cwd| cwd.to_string_lossy().into_owned());
        state.folder = state.folder.take().or(folder);
        state.model.clone_from(&model.name);
        let earlier = params.messages.iter().rfind(|it| it.role == Role::System);
        state.system =
            params.system.clone().or(earlier.map(|it| it.content.clone())).or(state.system.take());
        let system =
            state.system.clone().or(model.system_prompt.clone()).filter(|text| !text.is_empty());
        let sections = agent.tools.known_instructions(who, |it| tool_set.offers_tools_of(it)).await;
        let guide = instructions::merged(&[], &sections, INSTRUCTIONS_ROOM.min(window / 4));
        let guide =
            guide.map(|text| format!("# What the tools' servers say of their use\n\n{text}"));
        let preamble = [system.clone(), guide, output.as_ref().map(Output::instructions)];
        transcript.set_preamble(
            preamble.into_iter().flatten().reduce(|all, next| all + "\n\n" + &next).as_deref(),
        );

        let meter = agent.store.meter(&model.name, &who.client.origin().name, true);
        let (tool_set, messages) = (Arc::new(tool_set), Vec::new());
        let mut turn = Self {
            agent,
            who,
            model,
            window,
            tool_set,
            specs,
            output,
            files,
            transcript,
            messages,
            meter,
            lacks,
        };
        if let Some(text) = system {
            turn.publish(ChatMessage::new(Role::System, text));
        }
        turn.append(opening.into_iter().map(ModelMessage::from).collect()).await?;
        Ok(turn)
    }

    pub async fn append(&mut self, entries: Vec<ModelMessage>) -> Result<()> {
        let messages: Vec<_> = entries.iter().map(|entry| entry.message.clone()).collect();
        self.transcript.append(entries).await?;
        for message in messages {
            self.publish(message);
        }
        Ok(())
    }

    pub async fn settle(&mut self, result: ChatMessage, cap: usize) -> Result<()> {
        self.transcript.settle(result.clone(), cap).await?;
        self.publish(result);
        Ok(())
    }

    pub fn publish(&mut self, message: ChatMessage) {
        self.who.observer.report(Progress::Message { message: Box::new(message.clone()) });
        self.messages.push(message);
    }
}

impl Deadline {
    fn after(seconds: Option<f64>) -> Result<Self> {
        if seconds.is_some_and(|seconds| seconds <= 0.0) {
            return Err(ErrorKind::InvalidParams.error("`timeoutSeconds` must be above zero"));
        }
        let limit = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        Ok(Self(limit.and_then(|limit| Some((Instant::now().checked_add(limit)?, limit)))))
    }

    async fn limit<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let Some((end, limit)) = self.0 else { return work.await };
        tokio::time::timeout_at(end, work).await.unwrap_or_else(|_| {
            let error = ErrorKind::Unreachable.error(format!("the turn timed out after {limit:?}"));
            Err(ending_as("timeout", error.hint("Give it longer, or ask for less at once.")))
        })
    }
}

fn choose_model(
    config: &Config,
    who: &Requester,
    params: &AskParams,
    transcript: &Transcript,
) -> Result<Model> {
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
    Ok(model)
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

/// The first line of the question, or of the prompt that stands in for one.
fn title(question: &str, opening: &[ChatMessage]) -> String {
    let texts = [question].into_iter().chain(opening.iter().map(|message| &*message.content));
    let line = texts.flat_map(str::lines).map(str::trim).find(|line| !line.is_empty());
    line.unwrap_or_default().chars().take(TITLE_LENGTH).collect()
}
