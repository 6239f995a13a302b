//! What each of a host's requests does.

use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{ErrorKind, Id, Json, Object, VERSION, suggest};

use super::era::{self, Call, INVALID_PARAMS, METHOD_NOT_FOUND, rpc_error_of};
use super::host::Line;
use super::observer::{Attendant, is_log_level};
use super::parking::{self, Running};
use super::{Host, lists};
use crate::tools::{Kind, Relayed, Requester, Shelf, meta_tools};
use crate::upstream::revision::{self, META_CAPABILITIES, META_LOG_LEVEL, META_SERVER};
use crate::upstream::{Greeting, rpc_error};
use crate::wire::Outcome;

impl Host {
    /// Answers one request. `line` carries what belongs to it meanwhile.
    pub(super) async fn serve(self: Arc<Self>, id: Id, call: Call, line: Line) -> Outcome {
        let (method, modern) = (call.method.clone(), call.modern);
        if modern {
            call.check_revision()?;
        }
        let outcome = match (method.as_str(), modern) {
            ("tools/call" | "prompts/get" | "resources/read" | "completion/complete", _) => {
                self.forward(call, &line).await
            }
            _ => Box::pin(self.answer(id, call, line)).await,
        };
        match outcome {
            Ok(result) => Ok(era::shape_result(result, &method, modern)),
            Err(error) => Err(era::shape_error(error, modern)),
        }
    }

    /// Takes note of what a request says about a legacy host. This is done as the request is read,
    /// so that those right behind it see the effect.
    pub(super) fn note(self: &Arc<Self>, call: &Call) {
        let info = call.meta.get(revision::META_CLIENT).or(call.params.get("clientInfo"));
        if let Some(name) = info.and_then(|info| info.members().read::<String>("name")) {
            self.visit.client.rename(&name);
        }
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
    async fn answer(self: &Arc<Self>, id: Id, call: Call, line: Line) -> Outcome {
        let done = || Ok(Json::empty_object());
        match (call.method.as_str(), call.modern) {
            ("initialize", false) | ("server/discover", true) => Ok(self.introduction(&call).await),
            ("ping", false) => done(),
            ("logging/setLevel", false) if is_log_level(&call.text("level")?) => done(),
            ("logging/setLevel", false) => {
                Err(rpc_error(INVALID_PARAMS, "there is no such log level"))
            }
            ("resources/subscribe", false) => {
                self.subscribe(call.text("uri")?).await.and_then(|()| done())
            }
            ("resources/unsubscribe", false) => {
                self.subscriptions.lock().remove(&call.text("uri")?);
                done()
            }
            ("subscriptions/listen", true) => self.listen(&id, &call, &line).await,
            ("tools/list", _) if self.view.search => Ok(meta_tools::tools()),
            (method, modern) => match Kind::ALL.into_iter().find(|kind| kind.method() == method) {
                Some(kind) => {
                    let shelf = self.show(kind).await.map_err(rpc_error_of)?;
                    Ok(lists::result(&shelf, self.only_server().is_none(), modern))
                }
                None => Err(rpc_error(METHOD_NOT_FOUND, &format!("there is no method {method:?}"))),
            },
        }
    }

    async fn introduction(&self, call: &Call) -> Json {
        let (tools, who) = (&self.gateway.tools, self.quietly());
        let upstream = match self.only_server() {
            Some(server) => tools.greeting(&who, server).await.ok(),
            None => None,
        };
        let ours = || Json::of(&json!({"name": "switchboard", "version": VERSION}));
        let info =
            upstream.as_ref().and_then(|greeting| greeting.info.clone()).unwrap_or_else(ours);
        let mut result = Object::default().with("capabilities", &capabilities(upstream.as_ref()));
        if call.modern {
            result.set("supportedVersions", &revision::all());
            result.set("_meta", &Object::default().with(META_SERVER, &info));
        } else {
            let asked = call
                .params
                .read::<&str>("protocolVersion")
                .filter(|asked| revision::is_legacy(asked));
            result.set("protocolVersion", asked.unwrap_or(revision::legacy()));
            result.set("serverInfo", &info);
        }
        let instructions = match upstream {
            _ if self.view.search => Some(meta_tools::INSTRUCTIONS.to_owned()),
            Some(greeting) => greeting.instructions,
            None => tools.known_instructions(&who, |server| self.sees(server)).await,
        };
        instructions.iter().for_each(|text| result.set("instructions", text));
        result.to_json()
    }

    /// The requests that go to a server, which may have questions on the way.
    async fn forward(self: &Arc<Self>, call: Call, line: &Line) -> Outcome {
        if let Some(parked) = Running::resume(self, &call, line) {
            return parked?.drive(&self.gateway).await;
        }
        let attendant = Attendant::new(self, &call, line);
        let who = Requester { client: Arc::clone(&self.visit.client), audience: attendant.clone() };
        if !call.modern {
            return self.route(&who, call).await;
        }
        let (host, subject) = (Arc::clone(self), parking::subject(&call));
        let work = Box::pin(async move { host.route(&who, call).await });
        Running::new(attendant, subject, work).drive(&self.gateway).await
    }

    async fn route(&self, who: &Requester, mut call: Call) -> Outcome {
        match call.method.as_str() {
            "tools/call" if self.view.search => Box::pin(self.use_finder(who, call)).await,
            "tools/call" => self.call_tool(who, call).await,
            "prompts/get" => {
                let server = self.unprefix(Kind::Prompts, &mut call.params).await?;
                self.relay(who, &server, call).await.map_err(rpc_error_of)
            }
            "resources/read" => Box::pin(self.read(who, call)).await,
            _ => Box::pin(self.complete(who, call)).await,
        }
    }

    pub(super) async fn call_tool(&self, who: &Requester, mut call: Call) -> Outcome {
        let server = self.unprefix(Kind::Tools, &mut call.params).await?;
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

    async fn complete(&self, who: &Requester, mut call: Call) -> Outcome {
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
            Err(error) if era::code(&error) == Some(METHOD_NOT_FOUND) => Ok(nothing()),
            outcome => outcome,
        }
    }

    pub(super) async fn relay(
        &self,
        who: &Requester,
        server: &str,
        call: Call,
    ) -> swb_protocol::Result<Json> {
        let Call { method, params, mut meta, modern } = call;
        if !modern {
            self.capabilities
                .get()
                .iter()
                .for_each(|declared| meta.set(META_CAPABILITIES, declared));
            self.log_level.lock().iter().for_each(|level| meta.set(META_LOG_LEVEL, level));
        }
        let relayed = Relayed { method: &method, params, meta, takes_input_required: modern };
        self.gateway.tools.relay(who, server, relayed).await
    }

    /// Turns the `name` in `params` into the server's own, and returns the server.
    pub(super) async fn unprefix(&self, kind: Kind, params: &mut Object) -> Result<String, Json> {
        let name: String =
            params.read("name").ok_or_else(|| rpc_error(INVALID_PARAMS, "the name is missing"))?;
        if let Some(server) = self.only_server() {
            return Ok(server.to_owned());
        }
        let mut shelf = self.last_seen(kind).filter(|shelf| shelf.names().resolve(&name).is_some());
        if shelf.is_none() {
            shelf = Some(Box::pin(self.shelf_with(kind, &name)).await?);
        }
        match shelf.as_ref().and_then(|shelf| shelf.names().resolve(&name)) {
            Some((server, own_name)) => {
                params.set("name", own_name);
                Ok(server.to_owned())
            }
            None => {
                let known = shelf.iter().flat_map(|s| {
                    s.items().filter_map(|(server, i)| s.names().name(server, &i.key))
                });
                let near = suggest(&name, known).map(|near| format!(" Did you mean {near}?"));
                let message = format!(
                    "there is no {} named {name:?}.{}",
                    kind.noun(),
                    near.unwrap_or_default()
                );
                Err(rpc_error(INVALID_PARAMS, &message))
            }
        }
    }

    /// The lists to look `name` up in. Only a server whose name it starts with can have it as a
    /// plain name, so those are asked first, and no other is started or waited for.
    async fn shelf_with(&self, kind: Kind, name: &str) -> Result<Arc<Shelf>, Json> {
        let (tools, who) = (&self.gateway.tools, self.quietly());
        let fits = |server: &str| {
            self.sees(server) && name.strip_prefix(server).is_some_and(|n| n.starts_with('_'))
        };
        let likely = tools.server_names(&who, fits);
        let mut failure = None;
        if !likely.is_empty() {
            match tools.list(&who, kind, &likely).await {
                Ok(listing) if listing.shelf.names().resolve(name).is_some() => {
                    return Ok(listing.shelf);
                }
                Ok(_) => {}
                Err(error) => failure = Some(rpc_error_of(error)),
            }
        }
        let shelf = self.shelf(kind).await.map_err(rpc_error_of)?;
        failure.filter(|_| shelf.names().resolve(name).is_none()).map_or(Ok(shelf), Err)
    }
}

/// All that the gateway can serve, or for one server, the part of it that the server has.
fn capabilities(upstream: Option<&Greeting>) -> Value {
    let subscribe = upstream.is_none_or(|greeting| greeting.supports("resources", "subscribe"));
    let mut all = json!({
        "tools": {"listChanged": true},
        "resources": {"listChanged": true, "subscribe": subscribe},
        "prompts": {"listChanged": true},
        "completions": {},
        "logging": {},
    });
    if let (Some(all), Some(greeting)) = (all.as_object_mut(), upstream) {
        all.retain(|name, _| {
            matches!(name.as_str(), "tools" | "logging")
                || greeting.capabilities.get(name).is_some()
        });
    }
    all
}
