//! What each of a host's requests does.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use compact_str::CompactString;
use rmcp::model::{ErrorCode, SKILLS_EXTENSION_ID};
use serde_json::json;
use swb_protocol::{ErrorKind, Id, Json, Object};

use super::channel::{ReplyChannel, is_log_level};
use super::era::{self, HostRequest, rpc_error_of};
use super::observer::HostObserver;
use super::parking::{self, ResumableCall};
use super::{Host, elicitation, lists, tasks};
use crate::editors::REPORT_TOOL;
use crate::logs::spans;
use crate::tools::{Kind, Relayed, Requester, meta_tools};
use crate::upstream::revision::{self, APPS_EXTENSION, META_CAPABILITIES, META_LOG_LEVEL};
use crate::upstream::{error_code, extensions, rpc_error};
use crate::wire::Outcome;

impl Host {
    /// Answers one request. `channel` carries what belongs to it meanwhile.
    pub(super) fn serve(
        self: Arc<Self>,
        id: Id,
        mut call: HostRequest,
        channel: ReplyChannel,
    ) -> impl Future<Output = Outcome> {
        if call.method == "tools/call" {
            call.place = Some(self.place_for(&call.params));
        }
        let span = spans::request(self.guard.client.id, &id, &call.method);
        // Its state is large, and each future around it would hold a copy.
        spans::traced(span, spans::reply_outcome, Box::pin(self.respond(id, call, channel)))
    }

    async fn respond(self: Arc<Self>, id: Id, call: HostRequest, channel: ReplyChannel) -> Outcome {
        let method = CompactString::new(&call.method);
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
        let is_report =
            call.params.get("name").is_some_and(|it| it.text().trim_matches('"') == REPORT_TOOL);
        let outcome = match (method.as_str(), modern) {
            ("tools/call", _) if is_report => Ok(Box::pin(self.take_report(&call.params)).await),
            ("tools/call" | "prompts/get" | "resources/read" | "completion/complete", _) => {
                self.forward(call, &channel).await
            }
            (method, _) if self.passes_on(method) => Box::pin(self.forward(call, &channel)).await,
            _ => Box::pin(self.answer(id, call, channel)).await,
        };
        let revision = if modern { revision::modern() } else { self.revision() };
        match outcome {
            Ok(result) => Ok(era::shape_result(result, &method, revision)),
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
        if call.modern || call.method == "initialize" {
            self.has_apps.store(call.declares(APPS_EXTENSION), Ordering::Relaxed);
            self.note_extensions(call);
        }
        match (call.method.as_str(), call.modern) {
            ("initialize", false) => {
                let declared = call.params.get("capabilities").filter(|all| all.is_object());
                self.capabilities
                    .get_or_init(|| declared.cloned().unwrap_or_else(Json::empty_object));
                let asked = call.params.read("protocolVersion").unwrap_or_default();
                self.agreed.get_or_init(|| revision::typed(asked));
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
        if let Some(outcome) = self.task_request(&call, &channel).await {
            return outcome;
        }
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
                self.unsubscribe(&call.text("uri")?);
                done()
            }
            ("subscriptions/listen", true) => self.listen(&id, &call, &channel).await,
            ("tools/list", _) if self.view.search => Ok(meta_tools::tools()),
            (method, modern) => match Kind::ALL.into_iter().find(|kind| kind.method() == method) {
                Some(kind) => {
                    let catalog = self.show(kind).await.map_err(rpc_error_of)?;
                    let merged = self.only_server().is_none();
                    let form = lists::Form { merged, modern, audience: self.audience() };
                    Ok(lists::result(&catalog, form).await)
                }
                None => Err(rpc_error(
                    ErrorCode::METHOD_NOT_FOUND,
                    &format!("there is no method {method:?}"),
                )),
            },
        }
    }

    /// The requests that go to a server, which may have questions on the way.
    async fn forward(self: &Arc<Self>, mut call: HostRequest, channel: &ReplyChannel) -> Outcome {
        if let Some(parked) = ResumableCall::resume(self, &call, channel) {
            return parked?.drive(&self.gateway).await;
        }
        let thread = self.thread_of(&call.meta).await;
        let observer = HostObserver::new(self, thread.clone(), &call, channel);
        let task = call.params.remove("task").filter(|_| call.method == "tools/call");
        let host = Arc::clone(self);
        if !call.modern {
            let who =
                Requester { client: self.client_of(thread).await, observer: observer.clone() };
            let Some(task) = task.filter(Json::is_object) else {
                return observer.conclude(self.route(&who, call).await);
            };
            return Box::pin(host.call_as_task(who, observer, call, task.members())).await;
        }
        let subject = parking::subject(&call);
        let listener = observer.clone();
        let work = Box::pin(async move {
            if thread.as_ref().is_none_or(|thread| thread.folder.is_none()) {
                host.know_modern_roots(&*listener, call.offers_roots()).await;
            }
            let who = Requester { client: host.client_of(thread).await, observer: listener };
            host.route(&who, call).await
        });
        ResumableCall::new(observer, subject, work).drive(&self.gateway).await
    }

    /// A legacy host asks for a task. Where it was offered none, the request runs as a plain call.
    async fn call_as_task(
        self: Arc<Self>,
        who: Requester,
        observer: Arc<HostObserver>,
        call: HostRequest,
        task: Object,
    ) -> Outcome {
        if !self.offers_tasks().await {
            return observer.conclude(self.route(&who, call).await);
        }
        let gateway = Arc::clone(&self.gateway);
        if !gateway.tasks.has_room(who.client.id) {
            return Err(tasks::no_room());
        }
        let work = Box::pin(async move { self.route(&who, call).await });
        Ok(gateway.start_task(observer, work, task.read("ttl").map(Duration::from_millis)))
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
            "completion/complete" => Box::pin(self.complete(who, call)).await,
            _ => Box::pin(self.extension_request(who, call)).await,
        }
    }

    pub(super) async fn call_tool(&self, who: &Requester, mut call: HostRequest) -> Outcome {
        let server = self.unprefix(Kind::Tools, &mut call.params).await.inspect_err(|_| {
            spans::record_target(None, call.params.read("name"));
        })?;
        if let Some(place) = call.place.take() {
            place.until_first().await;
        }
        self.last_server.lock().clone_from(&server);
        let tool: CompactString = call.params.read("name").unwrap_or_default();
        let outcome = self.relay(who, &server, call).await.or_else(|error| match error.kind {
            ErrorKind::ServerError
            | ErrorKind::UnknownName
            | ErrorKind::NotPermitted
            | ErrorKind::InvalidParams => Err(rpc_error_of(error)),
            // Hosts show a result to their model, which must know whether the call may have run.
            _ => Ok(era::tool_result(&error.to_string(), true)),
        });
        if self.untold_losses.is_empty() {
            return outcome;
        }
        Box::pin(self.with_lost_state(&server, &tool, who.client.thread.as_ref(), outcome)).await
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
        mut call: HostRequest,
    ) -> swb_protocol::Result<Json> {
        elicitation::after_visit(&mut call)?;
        let HostRequest { method, params, mut meta, modern, .. } = call;
        if !modern {
            if let Some(declared) = self.capabilities.get() {
                meta.insert(META_CAPABILITIES, declared.clone());
            }
            if let Some(level) = &*self.log_level.lock() {
                meta.set(META_LOG_LEVEL, level);
            }
        }
        let capabilities = meta.get(META_CAPABILITIES).cloned();
        if self.only_server().is_none() {
            extensions::keep_in(&mut meta, |it| {
                [APPS_EXTENSION, SKILLS_EXTENSION_ID].contains(&it)
            });
        }
        // The host would answer a server's question for roots with its own folder.
        let is_elsewhere = who.client.thread.as_ref().is_some_and(|it| it.folder.is_some());
        let takes_input_required = modern && !is_elsewhere;
        let relayed = Relayed { method: &method, params, meta, takes_input_required };
        match self.gateway.tools.relay(who, server, relayed).await {
            Ok(result) if modern && self.only_server().is_none() => {
                Ok(self.with_askers_named(server, result))
            }
            Ok(result) => Ok(result),
            Err(error) => self.relay_error(server, &method, error, capabilities, modern),
        }
    }
}
