//! One request's way to a server: policy, lease, call, record. A request goes again only if it was
//! never sent.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{CallParams, ErrorKind, Json, Object, Problem, Progress, Result, Severity};

use super::{Relayed, Requester, Tools, arguments, lookup, results};
use crate::access::{Section, Server};
use crate::config::{Entry, Pin, Scope, warning};
use crate::logs::spans;
use crate::registry::{Lease, untrusted_folder};
use crate::upstream::{Item, Kind, List, Params, Request};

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
    session: Option<&'a str>,
    tried: usize,
    is_sent: bool,
}

/// The method and params to send, and the tool that they are for.
type Prepared<'a> = (&'a str, Params<'a>, Option<Arc<Item>>);

impl Tools {
    pub(super) fn route<'a>(
        &'a self,
        who: &'a Requester,
        server: &'a str,
        session: Option<&'a str>,
    ) -> Route<'a> {
        Route { tools: self, who, server, session, tried: 0, is_sent: false }
    }
}

impl<'a> Route<'a> {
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
        let mut place = None;
        loop {
            let config = self.tools.settings.current();
            let server = self.permitted(job)?;
            let entry = &server.entry;
            // With the scope `call`, no two calls reach one instance.
            if job.tool().is_some() && place.is_none() && entry.scope != Scope::Call {
                let client = &self.who.client;
                place = Some(client.unsent.join((&entry.name, self.session, &client.thread)));
            }
            let registry = &self.tools.registry;
            if !registry.check_folder(entry, &self.who.client).await
                && !registry.joins(entry, &self.who.client, self.session)
            {
                self.do_without_folder(entry)?;
            }
            let Some(lease) = self.lease_of(entry).await? else { continue };
            let outcome = match self.prepare(&lease, &server, job, config.limits.json_depth).await {
                Ok(prepared) => {
                    let Some(_permit) = lease.wait_for_turn(&self.who.client, place.as_ref()).await
                    else {
                        continue;
                    };
                    if lease.session().is_confined()
                        && Box::pin(registry.renew_if_exposed(&lease)).await?
                    {
                        continue;
                    }
                    // A rule that was made, or trust that was revoked, during the waits still holds.
                    if !Arc::ptr_eq(&config, &self.tools.settings.current()) {
                        let now = self.permitted(job)?;
                        now.entry.check_allowed()?;
                        if !Arc::ptr_eq(&now.rules, &server.rules) {
                            continue;
                        }
                    }
                    // The next call runs only once this task has sent its own and yields.
                    place = None;
                    self.is_sent = true;
                    self.call(&lease, entry, job, prepared).await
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

    /// Fails unless the entry may run in an empty folder in place of the caller's.
    fn do_without_folder(&self, entry: &Entry) -> Result<()> {
        let Requester { client, observer } = self.who;
        let mut fault = untrusted_folder(entry, client);
        if !entry.can_do_without_folder() {
            return Err(fault);
        }
        if client.project_of_cwd.is_some() {
            fault.message += ", so it runs in an empty one";
            observer.report(Progress::Warning { problem: warning(Some(&entry.name), fault) });
        }
        Ok(())
    }

    fn permitted(&self, job: &Delivery<'_>) -> Result<Server> {
        let server = self.tools.server(self.who, self.server)?;
        job.tool().map_or(Ok(()), |tool| server.rules.check_tool(tool))?;
        Ok(server)
    }

    /// What to send, once the live session's list has borne out the verdict and the arguments.
    async fn prepare<'j>(
        &self,
        lease: &Lease<'_>,
        server: &Server,
        job: &Delivery<'j>,
        depth: usize,
    ) -> Result<Prepared<'j>> {
        let session = lease.session();
        let server_name = &server.entry.name;
        let relayed = |request: &'j Relayed<'j>| Params::Members(Cow::Borrowed(&request.params));
        Ok(match *job {
            Delivery::Tool(name, params) => {
                let tool = self.listed_item(lease, server, Kind::Tools, name).await?;
                let arguments =
                    arguments::for_tool(server_name, tool.as_ref(), params, depth).await?;
                ("tools/call", Params::Named { name, arguments }, tool)
            }
            Delivery::Prompt(name, params) => {
                let prompt = self.listed_item(lease, server, Kind::Prompts, name).await?;
                let arguments = arguments::for_prompt(server_name, prompt.as_deref(), params)?;
                ("prompts/get", Params::Named { name, arguments: arguments.to_json() }, None)
            }
            Delivery::Relayed(Some(name), request) => {
                let tool = session.definition_if_needed(name).await;
                // Only a pin that blocks is worth making a host's call wait for the list.
                let list = match server.entry.pin {
                    Pin::Block => Some(Box::pin(session.list(Kind::Tools)).await?),
                    Pin::Warn => session.listed(Kind::Tools),
                    Pin::Off => None,
                };
                if let Some(list) = list {
                    self.section(lease, server, Kind::Tools, &list).await?.get(name)?;
                }
                (request.method, relayed(request), tool)
            }
            Delivery::Relayed(None, request) => (request.method, relayed(request), None),
        })
    }

    /// `None` if the server cannot list its items, and must judge the request itself.
    async fn listed_item(
        &self,
        lease: &Lease<'_>,
        server: &Server,
        kind: Kind,
        name: &str,
    ) -> Result<Option<Arc<Item>>> {
        let list = match lookup::list_with(lease.session(), kind, name).await? {
            Some(list) => list,
            None if server.entry.pin == Pin::Block && kind == Kind::Tools => {
                Box::pin(lease.session().list(kind)).await?
            }
            None => return Ok(None),
        };
        let section = self.section(lease, server, kind, &list).await?;
        let offer = section.get(name)?.ok_or_else(|| lookup::unknown(&section, kind, name))?;
        Ok(Some(Arc::clone(&offer.item)))
    }

    /// Judges the live session's list, and warns the caller once if it differs from its pin.
    async fn section(
        &self,
        lease: &Lease<'_>,
        server: &Server,
        kind: Kind,
        list: &Arc<List>,
    ) -> Result<Arc<Section>> {
        let section = match server.rules.known_section(list) {
            Some(known) => known,
            None => {
                let instructions = lease.session().handshake.instructions.clone();
                Box::pin(server.rules.section(kind, list, lease.launch(), instructions)).await?
            }
        };
        if let Some(news) = section.drift().and_then(|drift| drift.news_for(self.who.client.id)) {
            let problem = warning(Some(&server.entry.name), news);
            self.who.observer.report(Progress::Warning { problem });
        }
        Ok(section)
    }

    /// Waits for the server as the config now has it, however often that changes meanwhile.
    pub async fn lease(&self) -> Result<Lease<'a>> {
        loop {
            let entry = self.tools.entry(self.who, self.server)?;
            let is_in_its_folder = self.tools.registry.check_folder(&entry, &self.who.client).await;
            match self.lease_of(&entry).await {
                Ok(Some(lease)) => return Ok(lease),
                Ok(None) => {}
                // It was started in an empty folder, and may need a file from the caller's.
                Err(mut error) if !is_in_its_folder && error.kind == ErrorKind::Unreachable => {
                    error.message += "\nIt ran in an empty folder, since yours is not trusted";
                    return Err(error.hint("If it needs your folder's files, run there: swb trust"));
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// `None` means that the entry's instance was replaced meanwhile.
    async fn lease_of(&self, entry: &Arc<Entry>) -> Result<Option<Lease<'a>>> {
        let Self { tools, who, session, .. } = *self;
        tools.registry.claim(entry, &who.client, session)?.lease(&who.client, &*who.observer).await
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
}
