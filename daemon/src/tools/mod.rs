//! The one path to a server. Every call, from the CLI, a gateway or the agent, goes through
//! policy, then a lease, then the session. A request is repeated only if it was never sent.

mod arguments;
pub mod finder;
mod listing;
mod lookup;
mod sampling;
mod search;
mod shelf;
mod signature;
mod subscription;

use std::sync::Arc;

use swb_protocol::{CallParams, ErrorKind, Json, Object, ReadParams, Result};

pub use self::arguments::for_tool as checked_arguments;
pub use self::listing::Listing;
use self::shelf::Shelves;
pub use self::shelf::{Shelf, listed};
pub use self::signature::summary;
pub use self::subscription::{Subscription, Unheard};
use crate::config::{Config, Entry, Settings, Verdict};
use crate::mcp::Request;
pub use crate::mcp::{Audience, Item, Kind};
use crate::net::Network;
pub use crate::registry::Client;
use crate::registry::{Lease, Registry};

/// How often a request that was not sent moves on to a fresh session before it gives up.
const SESSIONS_TRIED: usize = 4;

pub struct Tools {
    settings: Arc<Settings>,
    registry: Arc<Registry>,
    network: Network,
    shelves: Shelves,
}

/// Who a request is made for, and who hears about it while it runs.
#[derive(Clone)]
pub struct Requester {
    pub client: Arc<Client>,
    pub audience: Arc<dyn Audience>,
}

/// An MCP host's request, which the server alone judges.
pub struct Relayed<'a> {
    pub method: &'a str,
    pub params: Object,
    pub meta: Object,
    /// Whether the host answers an `input_required` result itself.
    pub takes_input_required: bool,
}

/// What is to be sent. A native client's arguments are first checked against the live catalog.
enum Job<'a> {
    Tool(&'a str, &'a CallParams),
    Prompt(&'a str, &'a CallParams),
    Relayed(Option<&'a str>, &'a Relayed<'a>),
}

/// One request's way through the sessions of a server, which may be replaced under it.
struct Route<'a> {
    tools: &'a Tools,
    who: &'a Requester,
    server: &'a str,
    session: Option<&'a str>,
    tried: usize,
}

impl Tools {
    pub fn new(settings: Arc<Settings>, registry: Arc<Registry>, network: Network) -> Arc<Self> {
        Arc::new(Self { settings, registry, network, shelves: Shelves::default() })
    }

    /// Calls a tool, after checking the arguments against its schema.
    pub async fn call(&self, who: &Requester, params: CallParams) -> Result<Json> {
        let (server, name) =
            self.split(who, Kind::Tools, params.server.as_deref(), &params.name).await?;
        self.route(who, server, params.session.as_deref()).send(Job::Tool(name, &params)).await
    }

    pub async fn prompt(&self, who: &Requester, params: CallParams) -> Result<Json> {
        let (server, name) =
            self.split(who, Kind::Prompts, params.server.as_deref(), &params.name).await?;
        self.route(who, server, params.session.as_deref()).send(Job::Prompt(name, &params)).await
    }

    pub async fn read(&self, who: &Requester, read: ReadParams) -> Result<Json> {
        let (params, meta) = (Object::default().with("uri", &read.uri), Object::default());
        let request =
            Relayed { method: "resources/read", params, meta, takes_input_required: false };
        self.route(who, &read.server, read.session.as_deref())
            .send(Job::Relayed(None, &request))
            .await
    }

    pub async fn relay(&self, who: &Requester, server: &str, request: Relayed<'_>) -> Result<Json> {
        let tool: Option<String> = (request.method == "tools/call")
            .then(|| request.params.read("name").unwrap_or_default());
        self.route(who, server, None).send(Job::Relayed(tool.as_deref(), &request)).await
    }

    /// Restarts a server once its calls have finished, and waits until it is ready again.
    pub async fn restart(&self, who: &Requester, server: &str) -> Result<()> {
        self.registry.restart(&self.entry(who, server)?, &who.client)?;
        self.route(who, server, None).lease().await.map(drop)
    }

    fn route<'a>(
        &'a self,
        who: &'a Requester,
        server: &'a str,
        session: Option<&'a str>,
    ) -> Route<'a> {
        Route { tools: self, who, server, session, tried: 0 }
    }
}

impl<'a> Route<'a> {
    async fn send(mut self, job: Job<'_>) -> Result<Json> {
        let who = self.who;
        loop {
            let config = self.tools.settings.current();
            let entry = self.permitted(&config, &job)?;
            let lease = self.lease().await?;
            let outcome = match job.prepare(&lease, &entry, config.limits.json_depth).await {
                Ok((method, params, tool)) => {
                    let Some(_turn) = lease.turn().await else { continue };
                    // A rule that was made, or trust that was revoked, during the waits still holds.
                    let now = self.tools.settings.current();
                    if !Arc::ptr_eq(&config, &now) {
                        self.permitted(&now, &job)?.launch(&who.client.caller)?;
                    }
                    lease.begin_call(&who.client, &*who.audience);
                    let (mut meta, once) = match &job {
                        Job::Relayed(_, request) => {
                            (request.meta.clone(), request.takes_input_required)
                        }
                        _ => (Object::default(), false),
                    };
                    let sampler = entry
                        .sampling
                        .as_ref()
                        .map(|leave| self.tools.sampler(who, leave, &mut meta, once));
                    let (tool, audience) =
                        (tool.as_deref(), sampler.as_ref().or(Some(&who.audience)));
                    let request = Request {
                        method,
                        params,
                        meta,
                        tool,
                        audience,
                        patience: lease.patience(),
                    };
                    lease.session().relay(request, once).await
                }
                Err(error) => Err(error),
            };
            lease.end_call(outcome.as_ref().err());
            if let Some(outcome) = self.settle(&lease, outcome) {
                return outcome;
            }
        }
    }

    fn permitted(&self, config: &Config, job: &Job<'_>) -> Result<Arc<Entry>> {
        let entry = self.tools.entry(self.who, self.server)?;
        if let Job::Tool(tool, _) | Job::Relayed(Some(tool), _) = job {
            permit(config, &entry, tool)?;
        }
        Ok(entry)
    }

    /// Waits for the server as the config now has it, however often that changes meanwhile.
    async fn lease(&self) -> Result<Lease<'a>> {
        let Self { tools, who, server, session, .. } = *self;
        loop {
            let claim = tools.registry.claim(&tools.entry(who, server)?, &who.client, session)?;
            if let Some(lease) = claim.lease(&who.client, &*who.audience).await? {
                return Ok(lease);
            }
        }
    }

    /// `None` means that the session ended before the request was sent, and it should go again.
    fn settle<T>(&mut self, lease: &Lease<'_>, outcome: Result<T>) -> Option<Result<T>> {
        self.tried += 1;
        let unsent = outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unreachable);
        let again = unsent && lease.session().is_closed() && self.tried < SESSIONS_TRIED;
        (!again).then_some(outcome)
    }
}

impl<'a> Job<'a> {
    /// The method and params to send, and the tool that they are for.
    async fn prepare(
        &self,
        lease: &Lease<'_>,
        entry: &Entry,
        depth: usize,
    ) -> Result<(&'a str, Object, Option<Arc<Item>>)> {
        let session = lease.session();
        let named = |name: &str, arguments: Json| {
            let mut params = Object::default().with("name", name);
            params.insert("arguments".to_owned(), arguments);
            params
        };
        Ok(match *self {
            Self::Tool(name, params) => {
                let tool = lookup::item(session, entry, Kind::Tools, name).await?;
                let arguments = arguments::for_tool(&entry.name, tool.as_deref(), params, depth)?;
                ("tools/call", named(name, arguments), tool)
            }
            Self::Prompt(name, params) => {
                let prompt = lookup::item(session, entry, Kind::Prompts, name).await?;
                let arguments = arguments::for_prompt(&entry.name, prompt.as_deref(), params)?;
                ("prompts/get", named(name, arguments.to_json()), None)
            }
            Self::Relayed(None, request) => (request.method, request.params.clone(), None),
            Self::Relayed(Some(name), request) => {
                let tool =
                    session.list(Kind::Tools).await.ok().and_then(|list| list.get(name).cloned());
                (request.method, request.params.clone(), tool)
            }
        })
    }
}

fn permit(config: &Config, entry: &Entry, tool: &str) -> Result<()> {
    let server = &entry.name;
    let rule = if !entry.offers(tool) {
        "includeTools or excludeTools"
    } else if matches!(config.approvals.verdict(server, tool), Some(Verdict::Deny)) {
        "approvals.deny"
    } else {
        return Ok(());
    };
    Err(ErrorKind::NotPermitted
        .error(format!("the tool {server}.{tool} is ruled out by {rule}"))
        .hint("Change that rule in the config file to use it. See: swb paths"))
}
