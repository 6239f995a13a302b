//! One request's way to a server: policy, lease, call, record. A request goes again only if it was
//! never sent.

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{CallParams, ErrorKind, Json, Object, Problem, Progress, Result, Severity};

use super::{Relayed, Requester, Tools, arguments, lookup, permit, results};
use crate::config::{Config, Entry};
use crate::logs::spans;
use crate::registry::{InstanceChoice, Lease, Thread, untrusted_folder};
use crate::upstream::{Item, Kind, Request};

/// How often a request that was not sent moves on to a fresh session before it gives up.
const SESSIONS_TRIED: usize = 4;

/// What is to be sent. A native client's arguments are first checked against the live catalog.
pub enum Delivery<'a> {
    Tool(&'a str, &'a CallParams),
    Prompt(&'a str, &'a CallParams),
    Relayed(Option<&'a str>, &'a Relayed<'a>),
}

/// One request's way through the sessions of a server, which may be replaced under it.
pub struct Route<'a> {
    tools: &'a Tools,
    who: &'a Requester,
    server: &'a str,
    choice: InstanceChoice<'a>,
    tried: usize,
    is_sent: bool,
}

/// The method and params to send, and the tool that they are for.
type Prepared<'a> = (&'a str, Object, Option<Arc<Item>>);

impl Tools {
    pub(super) fn route<'a>(
        &'a self,
        who: &'a Requester,
        server: &'a str,
        session: Option<&'a str>,
    ) -> Route<'a> {
        let choice = InstanceChoice { session, thread: None };
        Route { tools: self, who, server, choice, tried: 0, is_sent: false }
    }
}

impl<'a> Route<'a> {
    pub fn in_thread(mut self, thread: Option<&'a Thread>) -> Self {
        self.choice.thread = thread;
        self
    }

    pub async fn send(mut self, job: Delivery<'_>) -> Result<Json> {
        let Self { tools, who, server, .. } = self;
        spans::record_target(Some(server), job.tool());
        let record = job
            .tool()
            .map(|tool| tools.history.begin(&who.client, server, tool, || job.arguments()));
        let outcome = match job.timeout() {
            Some(limit) => Box::pin(self.deliver_within(limit, &job)).await,
            None => self.deliver(&job).await,
        };
        if let (Err(error), Some(_)) = (&outcome, job.tool()) {
            spans::record_failure(error.kind);
        }
        if let Some(record) = record {
            record.end(&outcome);
        }
        outcome
    }

    async fn deliver_within(&mut self, limit: Duration, job: &Delivery<'_>) -> Result<Json> {
        tokio::time::timeout(limit, self.deliver(job)).await.unwrap_or_else(|_| {
            let late = format!("server {:?} timed out after {limit:?}", self.server);
            Err(match self.is_sent {
                true => ErrorKind::OutcomeUnknown
                    .error(format!("{late}, so the outcome is unknown"))
                    .hint("The call was cancelled, but it may have run."),
                false => ErrorKind::Unreachable.error(format!("{late}, before the call was sent")),
            })
        })
    }

    async fn deliver(&mut self, job: &Delivery<'_>) -> Result<Json> {
        let _running = self.tools.work.begin()?;
        loop {
            let config = self.tools.settings.current();
            let entry = self.permitted(&config, job)?;
            let registry = &self.tools.registry;
            if !registry.check_folder(&entry, &self.who.client).await
                && !registry.joins(&entry, &self.who.client, self.choice)
            {
                return Err(untrusted_folder(&entry, &self.who.client));
            }
            let Some(lease) = self.lease_of(&entry).await? else { continue };
            let outcome = match job.prepare(&lease, &entry, config.limits.json_depth).await {
                Ok(prepared) => {
                    if let Some(tool) = job.tool() {
                        let has_list = prepared.2.is_some();
                        self.tools
                            .vet_call(self.who, &entry, lease.session(), tool, has_list)
                            .await?;
                    }
                    let Some(_permit) = lease.wait_for_turn(&self.who.client).await else {
                        continue;
                    };
                    // A rule that was made, or trust that was revoked, during the waits still holds.
                    let now = self.tools.settings.current();
                    if !Arc::ptr_eq(&config, &now) {
                        self.who.client.launch(&self.permitted(&now, job)?)?;
                    }
                    self.is_sent = true;
                    self.call(&lease, &entry, job, prepared).await
                }
                Err(error) => Err(error),
            };
            lease.end_call(outcome.as_ref().err());
            if let Some(outcome) = self.settle(&lease, outcome) {
                return outcome;
            }
        }
    }

    async fn call(
        &self,
        lease: &Lease<'_>,
        entry: &Entry,
        job: &Delivery<'_>,
        (method, params, tool): Prepared<'_>,
    ) -> Result<Json> {
        let who = self.who;
        lease.begin_call(&who.client, &*who.observer);
        let (mut meta, once) = match job {
            Delivery::Relayed(_, request) => (request.meta.clone(), request.takes_input_required),
            _ => (Object::default(), false),
        };
        let sampler = entry
            .sampling
            .as_ref()
            .map(|allowance| self.tools.sampler(who, allowance, &mut meta, once));
        let checked = tool
            .as_ref()
            .filter(|_| matches!(job, Delivery::Tool(..)) && who.observer.is_listening());
        let tool = tool.as_deref();
        let observer = sampler.as_ref().or(Some(&who.observer));
        let timeouts = lease.timeouts();
        let timeout = job.timeout().map_or(timeouts.call, |_| Duration::MAX);
        let timeout_is_default = !timeouts.call_is_written;
        let request = Request { method, params, meta, tool, observer, timeout, timeout_is_default };
        let result = lease.session().relay(request, once).await?;
        if let Some(tool) = checked
            && let Some(fault) = Box::pin(results::fault(tool, &result)).await
        {
            let message = format!("the result of {}.{} {fault}", entry.name, tool.key);
            let error = ErrorKind::ServerError.error(message);
            let problem = Problem::new(Severity::Warning, Some(&entry.name), error);
            who.observer.report(Progress::Warning { problem });
        }
        Ok(result)
    }

    fn permitted(&self, config: &Config, job: &Delivery<'_>) -> Result<Arc<Entry>> {
        let entry = self.tools.entry(self.who, self.server)?;
        if let Some(tool) = job.tool() {
            permit(config, self.who.client.profile(), &entry, tool)?;
        }
        Ok(entry)
    }

    /// Waits for the server as the config now has it, however often that changes meanwhile.
    pub async fn lease(&self) -> Result<Lease<'a>> {
        loop {
            let entry = self.tools.entry(self.who, self.server)?;
            self.tools.registry.check_folder(&entry, &self.who.client).await;
            if let Some(lease) = self.lease_of(&entry).await? {
                return Ok(lease);
            }
        }
    }

    /// `None` means that the entry's instance was replaced meanwhile.
    async fn lease_of(&self, entry: &Arc<Entry>) -> Result<Option<Lease<'a>>> {
        let Self { tools, who, choice, .. } = *self;
        tools.registry.claim(entry, &who.client, choice)?.lease(&who.client, &*who.observer).await
    }

    /// `None` means that the session ended before the request was sent, and it should go again.
    pub fn settle<T>(&mut self, lease: &Lease<'_>, outcome: Result<T>) -> Option<Result<T>> {
        self.tried += 1;
        let unsent = outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unreachable);
        let again = unsent && lease.session().is_closed() && self.tried < SESSIONS_TRIED;
        (!again).then_some(outcome)
    }
}

impl<'a> Delivery<'a> {
    fn tool(&self) -> Option<&'a str> {
        match *self {
            Self::Tool(tool, _) | Self::Relayed(Some(tool), _) => Some(tool),
            _ => None,
        }
    }

    /// The caller's own limit on the whole call.
    fn timeout(&self) -> Option<Duration> {
        let Self::Tool(_, params) = self else { return None };
        Some(Duration::try_from_secs_f64(params.timeout_seconds?.max(0.0)).unwrap_or(Duration::MAX))
    }

    /// The arguments as the caller gave them.
    fn arguments(&self) -> Json {
        match self {
            Self::Tool(_, params) | Self::Prompt(_, params) => {
                let given = params.arguments.as_ref().map(Json::members).unwrap_or_default();
                params
                    .text_arguments
                    .iter()
                    .fold(given, |all, (key, text)| all.with(key, text))
                    .to_json()
            }
            Self::Relayed(_, request) => {
                request.params.get("arguments").cloned().unwrap_or_else(Json::empty_object)
            }
        }
    }

    async fn prepare(
        &self,
        lease: &Lease<'_>,
        entry: &Entry,
        depth: usize,
    ) -> Result<Prepared<'a>> {
        let session = lease.session();
        let named = |name: &str, arguments: Json| {
            let mut params = Object::default().with("name", name);
            params.insert("arguments", arguments);
            params
        };
        Ok(match *self {
            Self::Tool(name, params) => {
                let tool = lookup::item(session, entry, Kind::Tools, name).await?;
                let arguments =
                    arguments::for_tool(&entry.name, tool.as_ref(), params, depth).await?;
                ("tools/call", named(name, arguments), tool)
            }
            Self::Prompt(name, params) => {
                let prompt = lookup::item(session, entry, Kind::Prompts, name).await?;
                let arguments = arguments::for_prompt(&entry.name, prompt.as_deref(), params)?;
                ("prompts/get", named(name, arguments.to_json()), None)
            }
            Self::Relayed(Some(name), request) => {
                let tool = session.definition_if_needed(name).await;
                (request.method, request.params.clone(), tool)
            }
            Self::Relayed(_, request) => (request.method, request.params.clone(), None),
        })
    }
}
