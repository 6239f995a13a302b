//! What each of a host's requests does.

use std::sync::Arc;

use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{ErrorKind, Id, Json, Object, suggest};

use super::era::{self, HostRequest, rpc_error_of};
use super::host::ReplyChannel;
use super::observer::{HostObserver, is_log_level};
use super::parking::{self, ResumableCall};
use super::{Host, lists};
use crate::logs::spans;
use crate::tools::{Kind, MergedCatalog, Relayed, Requester, meta_tools};
use crate::upstream::revision::{self, META_CAPABILITIES, META_LOG_LEVEL};
use crate::upstream::{error_code, rpc_error};
use crate::wire::Outcome;

impl Host {
    /// Answers one request. `channel` carries what belongs to it meanwhile.
    pub(super) fn serve(
        self: Arc<Self>,
        id: Id,
        call: HostRequest,
        channel: ReplyChannel,
    ) -> impl Future<Output = Outcome> {
        let span = spans::request(self.guard.client.id, &id, &call.method);
        spans::traced(span, spans::reply_outcome, self.respond(id, call, channel))
    }

    async fn respond(self: Arc<Self>, id: Id, call: HostRequest, channel: ReplyChannel) -> Outcome {
        let method = call.method.clone();
        let modern = call.modern;
        if modern {
            call.check_revision()?;
        } else if !matches!(method.as_str(), "initialize" | "ping" | "logging/setLevel") {
            self.know_roots(&channel).await;
        }
        let caller = self.guard.client.caller();
        if let Some(withholding) = &caller.withholding {
            Box::pin(withholding.load(&caller)).await;
        }
        let outcome = match (method.as_str(), modern) {
            ("tools/call" | "prompts/get" | "resources/read" | "completion/complete", _) => {
                self.forward(call, &channel).await
            }
            _ => Box::pin(self.answer(id, call, channel)).await,
        };
        match outcome {
            Ok(result) => Ok(era::shape_result(result, &method, modern)),
            Err(error) => Err(era::shape_error(error, modern)),
        }
    }

    /// Takes note of what a request says about a legacy host. This is done as the request is read,
    /// so that those right behind it see the effect.
    pub(super) fn note(self: &Arc<Self>, call: &HostRequest) {
        let info = call.meta.get(revision::META_CLIENT).or(call.params.get("clientInfo"));
        if let Some(name) = info.and_then(|info| info.members().read::<String>("name")) {
            self.guard.client.rename(&name);
        }
        self.expect_roots(call);
        match (call.method.as_str(), call.modern) {
            ("initialize", false) => {
                let declared = call.params.get("capabilities").filter(|all| all.is_object());
                self.capabilities
                    .get_or_init(|| declared.cloned().unwrap_or_else(Json::empty_object));

                self.follow_changes();
            }
            ("logging/setLevel", false) => {
                if let Some(level) = call.params.read::<String>("level").filter(|l| is_log_level(l))
                {
                    *self.log_level.lock() = Some(level);
                }
            }
            _ => {}
        }
    }

    /// The requests that the gateway answers itself.
    async fn answer(self: &Arc<Self>, id: Id, call: HostRequest, channel: ReplyChannel) -> Outcome {
        let done = || Ok(Json::empty_object());
        match (call.method.as_str(), call.modern) {
            ("initialize", false) | ("server/discover", true) => {
                self.handshake_result(&call).await.map_err(rpc_error_of)
            }
            ("ping", false) => done(),
            ("logging/setLevel", false) if is_log_level(&call.text("level")?) => done(),
            ("logging/setLevel", false) => {
                Err(rpc_error(ErrorCode::INVALID_PARAMS, "there is no such log level"))
            }
            ("resources/subscribe", false) => {
                self.subscribe(call.text("uri")?).await.and_then(|()| done())
            }
            ("resources/unsubscribe", false) => {
                self.subscriptions.lock().remove(&call.text("uri")?);
                done()
            }
            ("subscriptions/listen", true) => self.listen(&id, &call, &channel).await,
            ("tools/list", _) if self.view.search => Ok(meta_tools::tools()),
            (method, modern) => match Kind::ALL.into_iter().find(|kind| kind.method() == method) {
                Some(kind) => {
                    let catalog = self.show(kind).await.map_err(rpc_error_of)?;
                    Ok(lists::result(&catalog, self.only_server().is_none(), modern).await)
                }
                None => Err(rpc_error(
                    ErrorCode::METHOD_NOT_FOUND,
                    &format!("there is no method {method:?}"),
                )),
            },
        }
    }

    /// The requests that go to a server, which may have questions on the way.
    async fn forward(self: &Arc<Self>, call: HostRequest, channel: &ReplyChannel) -> Outcome {
        if let Some(parked) = ResumableCall::resume(self, &call, channel) {
            return parked?.drive(&self.gateway).await;
        }
        let observer = HostObserver::new(self, &call, channel);
        let who = Requester { client: Arc::clone(&self.guard.client), observer: observer.clone() };
        if !call.modern {
            return self.route(&who, call).await;
        }
        let host = Arc::clone(self);
        let subject = parking::subject(&call);
        let work = Box::pin(async move {
            host.know_modern_roots(&*who.observer, call.offers_roots()).await;
            host.route(&who, call).await
        });
        ResumableCall::new(observer, subject, work).drive(&self.gateway).await
    }

    async fn route(&self, who: &Requester, mut call: HostRequest) -> Outcome {
        match call.method.as_str() {
            "tools/call" if self.view.search => Box::pin(self.call_meta_tool(who, call)).await,
            "tools/call" => self.call_tool(who, call).await,
            "prompts/get" => {
                let server = self.unprefix(Kind::Prompts, &mut call.params).await?;
                self.relay(who, &server, call).await.map_err(rpc_error_of)
            }
            "resources/read" => Box::pin(self.read(who, call)).await,
            _ => Box::pin(self.complete(who, call)).await,
        }
    }

    pub(super) async fn call_tool(&self, who: &Requester, mut call: HostRequest) -> Outcome {
        let server = self.unprefix(Kind::Tools, &mut call.params).await.inspect_err(|_| {
            spans::record_target(None, call.params.read("name"));
        })?;
        self.last_server.lock().clone_from(&server);
        self.relay(who, &server, call).await.or_else(|error| match error.kind {
            ErrorKind::ServerError
            | ErrorKind::UnknownName
            | ErrorKind::NotPermitted
            | ErrorKind::InvalidParams => Err(rpc_error_of(error)),
            // Hosts show a result to their model, which must know whether the call may have run.
            _ => Ok(era::tool_result(&error.to_string(), true)),
        })
    }

    async fn complete(&self, who: &Requester, mut call: HostRequest) -> Outcome {
        let mut reference: Object = call.params.read("ref").unwrap_or_default();
        let server = match reference.read::<String>("uri") {
            Some(uri) => {
                let (servers, uri) = self.locate(&uri).await?;
                reference.set("uri", &uri);
                servers.into_iter().next()
            }
            None => Some(self.unprefix(Kind::Prompts, &mut reference).await?),
        };
        call.params.set("ref", &reference);
        let nothing = || Json::of(&json!({"completion": {"values": []}}));
        let Some(server) = server else { return Ok(nothing()) };
        match self.relay(who, &server, call).await.map_err(rpc_error_of) {
            // We declare completions for every server, and this one has none.
            Err(error) if error_code(&error) == Some(ErrorCode::METHOD_NOT_FOUND) => Ok(nothing()),
            outcome => outcome,
        }
    }

    pub(super) async fn relay(
        &self,
        who: &Requester,
        server: &str,
        call: HostRequest,
    ) -> swb_protocol::Result<Json> {
        let HostRequest { method, params, mut meta, modern } = call;
        if !modern {
            if let Some(declared) = self.capabilities.get() {
                meta.set(META_CAPABILITIES, declared);
            }
            if let Some(level) = &*self.log_level.lock() {
                meta.set(META_LOG_LEVEL, level);
            }
        }
        let relayed = Relayed { method: &method, params, meta, takes_input_required: modern };
        self.gateway.tools.relay(who, server, relayed).await
    }

    /// Turns the `name` in `params` into the server's own, and returns the server.
    pub(super) async fn unprefix(&self, kind: Kind, params: &mut Object) -> Result<String, Json> {
        let name: String = params
            .read("name")
            .ok_or_else(|| rpc_error(ErrorCode::INVALID_PARAMS, "the name is missing"))?;
        if let Some(server) = self.only_server() {
            return Ok(server.to_owned());
        }
        let mut catalog =
            self.last_seen(kind).filter(|catalog| catalog.names().resolve(&name).is_some());
        if catalog.is_none() {
            catalog = Some(Box::pin(self.catalog_with(kind, &name)).await?);
        }
        match catalog.as_ref().and_then(|catalog| catalog.names().resolve(&name)) {
            Some((server, own_name)) => {
                params.set("name", own_name);
                Ok(server.to_owned())
            }
            None => {
                let known = catalog.iter().flat_map(|s| {
                    s.items().filter_map(|(server, i)| s.names().name(server, &i.key))
                });
                let near = suggest(&name, known).map(|near| format!(" Did you mean {near}?"));
                let message = format!(
                    "there is no {} named {name:?}.{}",
                    kind.noun(),
                    near.unwrap_or_default()
                );
                Err(rpc_error_of(ErrorKind::UnknownName.error(message)))
            }
        }
    }

    /// The lists to look `name` up in. Only a server whose name it starts with can have it as a
    /// plain name, so those are asked first, and no other is started or waited for.
    async fn catalog_with(&self, kind: Kind, name: &str) -> Result<Arc<MergedCatalog>, Json> {
        let tools = &self.gateway.tools;
        let who = self.background_requester();
        let fits = |server: &str| {
            self.sees(server) && name.strip_prefix(server).is_some_and(|n| n.starts_with('_'))
        };
        let likely = tools.server_names(&who, fits);
        let mut failure = None;
        if !likely.is_empty() {
            match tools.list(&who, kind, &likely).await {
                Ok(listing) if listing.catalog.names().resolve(name).is_some() => {
                    return Ok(listing.catalog);
                }
                Ok(_) => {}
                Err(error) => failure = Some(rpc_error_of(error)),
            }
        }
        let catalog = self.catalog(kind).await.map_err(rpc_error_of)?;
        failure.filter(|_| catalog.names().resolve(name).is_none()).map_or(Ok(catalog), Err)
    }
}
