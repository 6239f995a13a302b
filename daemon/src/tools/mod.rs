//! The one path to a server. Every call, from the CLI, a gateway or the agent, goes through
//! policy, then a lease, then the session. A request is repeated only if it was never sent.

mod arguments;
mod listing;
mod lookup;
mod signature;

use std::sync::Arc;

use swb_protocol::{CallParams, ErrorKind, Json, Object, ReadParams, Result};

pub use self::listing::Listing;
use crate::config::{Config, Entry, Settings, Verdict};
use crate::mcp::Request;
pub use crate::mcp::{Audience, Item, Kind};
pub use crate::registry::Client;
use crate::registry::{Lease, Registry};

/// How often a request that was not sent moves on to a fresh session before it gives up.
const SESSIONS_TRIED: usize = 4;

pub struct Tools {
    settings: Arc<Settings>,
    registry: Arc<Registry>,
}

/// Who a request is made for, and who hears about it while it runs.
#[derive(Clone)]
pub struct Requester {
    pub client: Arc<Client>,
    pub audience: Arc<dyn Audience>,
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
    pub fn new(settings: Arc<Settings>, registry: Arc<Registry>) -> Arc<Self> {
        Arc::new(Self { settings, registry })
    }

    /// Calls a tool, after checking the arguments against its schema.
    pub async fn call(&self, who: &Requester, mut params: CallParams) -> Result<Json> {
        let (server, name) = self.split(who, Kind::Tools, params.server.take(), &params.name)?;
        let mut route = self.route(who, &server, params.session.as_deref());
        loop {
            let config = self.settings.current();
            let entry = self.entry(who, &server)?;
            permit(&config, &entry, &name)?;
            let lease = route.lease().await?;
            let outcome = async {
                let tool = lookup::item(lease.session(), &entry, Kind::Tools, &name).await?;
                let depth = config.limits.json_depth;
                let arguments = arguments::for_tool(&server, tool.as_deref(), &params, depth)?;
                let params = Object::default().with("name", &name).with("arguments", &arguments);
                send(who, &lease, "tools/call", params, tool.as_deref()).await
            };
            if let Some(outcome) = route.settle(&lease, outcome.await) {
                return outcome;
            }
        }
    }

    pub async fn prompt(&self, who: &Requester, mut params: CallParams) -> Result<Json> {
        let (server, name) = self.split(who, Kind::Prompts, params.server.take(), &params.name)?;
        let mut route = self.route(who, &server, params.session.as_deref());
        loop {
            let entry = self.entry(who, &server)?;
            let lease = route.lease().await?;
            let outcome = async {
                let prompt = lookup::item(lease.session(), &entry, Kind::Prompts, &name).await?;
                let arguments = arguments::for_prompt(&server, prompt.as_deref(), &params)?;
                let params = Object::default().with("name", &name).with("arguments", &arguments);
                send(who, &lease, "prompts/get", params, None).await
            };
            if let Some(outcome) = route.settle(&lease, outcome.await) {
                return outcome;
            }
        }
    }

    pub async fn read(&self, who: &Requester, params: ReadParams) -> Result<Json> {
        let mut route = self.route(who, &params.server, params.session.as_deref());
        loop {
            let lease = route.lease().await?;
            let params = Object::default().with("uri", &params.uri);
            let outcome = send(who, &lease, "resources/read", params, None).await;
            if let Some(outcome) = route.settle(&lease, outcome) {
                return outcome;
            }
        }
    }

    /// Restarts a server once its calls have finished, and waits until it is ready again.
    pub async fn restart(&self, who: &Requester, server: &str) -> Result<()> {
        self.registry.restart(&self.entry(who, server)?, &who.client);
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

async fn send(
    who: &Requester,
    lease: &Lease<'_>,
    method: &str,
    params: Object,
    tool: Option<&Item>,
) -> Result<Json> {
    let _turn = lease.begin_call(&who.client, &*who.audience).await;
    let request =
        Request { method, params, tool, audience: Some(&who.audience), patience: lease.patience() };
    let outcome = lease.session().relay(request).await;
    lease.end_call(outcome.as_ref().err());
    outcome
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
