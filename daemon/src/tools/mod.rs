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
pub mod meta_tools;
mod nulls;
mod results;
mod review;
mod route;
mod sampling;
mod signature;
mod subscription;

use std::sync::Arc;

use compact_str::CompactString;
use swb_protocol::{CallParams, Json, Object, ReadParams, Result};

pub use self::arguments::{for_tool as checked_arguments, unquoted as unquoted_arguments};
use self::drain::WorkTracker;
use self::history::History;
pub use self::history::outcome_name;
pub use self::listing::{Listing, listed};
pub use self::nulls::without_needless_nulls;
use self::route::Delivery;
pub use self::subscription::{NullObserver, Subscription, too_many_subscriptions};
use crate::access::Access;
pub use crate::clients::Client;
use crate::config::{Scope, Settings};
use crate::logs::Tracer;
use crate::model::ModelClient;
use crate::registry::Registry;
use crate::store::Store;
pub use crate::upstream::{Item, Kind, Observer};

pub struct Tools {
    pub history: History,
    pub work: WorkTracker,
    pub access: Arc<Access>,
    settings: Arc<Settings>,
    registry: Arc<Registry>,
    models: ModelClient,
    store: Store,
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
}

impl Tools {
    pub fn new(
        settings: Arc<Settings>,
        access: Arc<Access>,
        registry: Arc<Registry>,
        models: ModelClient,
        store: Store,
    ) -> Arc<Self> {
        let history = History::new(store.clone(), Arc::clone(&settings));
        Arc::new(Self {
            history,
            work: WorkTracker::default(),
            settings,
            registry,
            models,
            access,
            store,
        })
    }

    /// Calls a tool, after checking the arguments against its schema.
    pub async fn call(&self, who: &Requester, params: CallParams) -> Result<Json> {
        let (server, name) =
            self.split(who, Kind::Tools, params.server.as_deref(), &params.name).await?;
        let _tracer = if params.trace { Box::pin(self.trace(who, server)).await } else { None };
        self.route(who, server, params.session.as_deref()).send(Delivery::Tool(name, &params)).await
    }

    /// Shows the caller the messages of its own launch, and not those of another account's.
    async fn trace(&self, who: &Requester, server: &str) -> Option<Arc<Tracer>> {
        let entry = self.entry(who, server).ok()?;
        self.registry.check_folder(&entry, &who.client).await;
        let launch = who.client.launch(&entry).ok()?;
        let observer = Arc::clone(&who.observer);
        Some(
            self.registry
                .logs()
                .trace(launch.identity, who.client.id, move |it| observer.report(it)),
        )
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
        let request =
            Relayed { method: "resources/read", params, meta, takes_input_required: false };
        self.route(who, &read.server, read.session.as_deref())
            .send(Delivery::Relayed(None, &request))
            .await
    }

    pub async fn relay(&self, who: &Requester, server: &str, request: Relayed<'_>) -> Result<Json> {
        let tool: Option<CompactString> = (request.method == "tools/call")
            .then(|| request.params.read("name").unwrap_or_default());
        self.route(who, server, None).send(Delivery::Relayed(tool.as_deref(), &request)).await
    }

    /// Sends a server a host's notification.
    pub async fn notify(
        &self,
        who: &Requester,
        server: &str,
        method: String,
        params: Option<Json>,
    ) -> Result<()> {
        self.route(who, server, None).lease().await?.session().notify(method, params).await;
        Ok(())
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
