//! The one path to a server. Every call, from the CLI, a gateway or the agent, takes a `route`.

mod arguments;
pub mod check;
mod drain;
mod history;
mod info;
pub mod instructions;
mod known;
mod listing;
mod lookup;
mod merged;
pub mod meta_tools;
pub mod naming;
mod pinning;
mod results;
mod route;
mod sampling;
mod search;
mod signature;
mod subscription;
mod terms;

use std::sync::Arc;

use compact_str::CompactString;
use swb_protocol::{CallParams, ErrorKind, Json, Object, ReadParams, Result};

pub use self::arguments::{for_tool as checked_arguments, unquoted as unquoted_arguments};
use self::drain::WorkTracker;
use self::history::History;
pub use self::history::outcome_name;
pub use self::listing::Listing;
pub use self::merged::MergedCatalog;
use self::merged::{MergedCatalogs, listed};
use self::route::Delivery;
pub use self::subscription::{NullObserver, Subscription};
use crate::config::{Config, Entry, Scope, Settings, Verdict};
use crate::model::ModelClient;
pub use crate::registry::Client;
use crate::registry::{Registry, Thread};
use crate::store::Store;
pub use crate::upstream::{Item, Kind, Observer};

pub struct Tools {
    pub history: History,
    pub work: WorkTracker,
    settings: Arc<Settings>,
    registry: Arc<Registry>,
    models: ModelClient,
    catalogs: MergedCatalogs,
}

/// Who a request is made for, and who hears about it while it runs.
#[derive(Clone)]
pub struct Requester {
    pub client: Arc<Client>,
    pub observer: Arc<dyn Observer>,
}

/// An MCP host's request, which the server alone judges.
pub struct Relayed<'a> {
    pub method: &'a str,
    pub params: Object,
    pub meta: Object,
    /// Whether the host answers an `input_required` result itself.
    pub takes_input_required: bool,
    pub thread: Option<&'a Thread>,
}

impl Tools {
    pub fn new(
        settings: Arc<Settings>,
        registry: Arc<Registry>,
        models: ModelClient,
        store: Store,
    ) -> Arc<Self> {
        let history = History::new(store, Arc::clone(&settings));
        let catalogs = MergedCatalogs::default();
        Arc::new(Self {
            history,
            work: WorkTracker::default(),
            settings,
            registry,
            models,
            catalogs,
        })
    }

    /// Calls a tool, after checking the arguments against its schema.
    pub async fn call(&self, who: &Requester, params: CallParams) -> Result<Json> {
        let (server, name) =
            self.split(who, Kind::Tools, params.server.as_deref(), &params.name).await?;
        let _tracer = params.trace.then(|| {
            let observer = Arc::clone(&who.observer);
            self.registry.logs().trace(server, who.client.id, move |it| observer.report(it))
        });
        self.route(who, server, params.session.as_deref()).send(Delivery::Tool(name, &params)).await
    }

    pub async fn prompt(&self, who: &Requester, params: CallParams) -> Result<Json> {
        let (server, name) =
            self.split(who, Kind::Prompts, params.server.as_deref(), &params.name).await?;
        self.route(who, server, params.session.as_deref())
            .send(Delivery::Prompt(name, &params))
            .await
    }

    pub async fn read(&self, who: &Requester, read: ReadParams) -> Result<Json> {
        let params = Object::default().with("uri", &read.uri);
        let meta = Object::default();
        let request = Relayed {
            method: "resources/read",
            params,
            meta,
            takes_input_required: false,
            thread: None,
        };
        self.route(who, &read.server, read.session.as_deref())
            .send(Delivery::Relayed(None, &request))
            .await
    }

    pub async fn relay(&self, who: &Requester, server: &str, request: Relayed<'_>) -> Result<Json> {
        let tool: Option<CompactString> = (request.method == "tools/call")
            .then(|| request.params.read("name").unwrap_or_default());
        let route = self.route(who, server, None).in_thread(request.thread);
        route.send(Delivery::Relayed(tool.as_deref(), &request)).await
    }

    /// Restarts a server once its calls have finished, and waits until it is ready again.
    pub async fn restart(&self, who: &Requester, server: &str, all: bool) -> Result<()> {
        let entry = self.entry(who, server)?;
        // A shell needs no instance of its own to see that the hosts' have started.
        if self.registry.restart(&entry, &who.client, all).await? && entry.scope == Scope::Host {
            return Ok(());
        }
        self.route(who, server, None).lease().await.map(drop)
    }
}

fn permit(config: &Config, profile: Option<&Arc<str>>, entry: &Entry, tool: &str) -> Result<()> {
    let server = &entry.name;
    let rule = if !entry.offers(tool) {
        "includeTools or excludeTools"
    } else if matches!(config.approvals.verdict(server, tool), Some(Verdict::Deny)) {
        "approvals.deny"
    } else if let Some(name) = profile
        && !config.profiles.get(name)?.has_tool(server, tool)
    {
        &format!("the profile {name:?}")
    } else {
        return Ok(());
    };
    Err(ErrorKind::NotPermitted
        .error(format!("the tool {server}.{tool} is ruled out by {rule}"))
        .hint(
            "To use it, change that rule in the config file, as `swb enable` can. See: swb paths",
        ))
}
