//! What each method does. Dispatch is generated from the method table, so a row with no handler
//! does not compile.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use swb_protocol::*;

use crate::daemon::Daemon;
use crate::os;
use crate::tools::{Kind, Requester};

const DEFAULT_LOG_LINES: usize = 100;

pub struct Context {
    pub daemon: Arc<Daemon>,
    pub who: Requester,
}

type Work = BoxFuture<'static, Result<Json, Json>>;

trait Handle: Method {
    fn handle(
        cx: &Context,
        params: Self::Params,
    ) -> impl Future<Output = Result<Self::Result>> + Send;
}

macro_rules! routes {
    ($(#[doc = $doc:literal] $method:ident $name:literal ($params:ty) -> $result:ty;)*) => {
        const METHODS: &[&str] = &[$($name),*];

        pub fn dispatch(cx: Context, method: &str, params: Option<Json>) -> Result<Work> {
            match method {
                $($name => work::<$method>(cx, params),)*
                _ => Err(unknown_method(method)),
            }
        }
    };
}

with_methods!(routes);

/// Reads a method's params. None, or the empty array that Lua makes of `{}`, count as `{}`.
pub fn params<M: Method>(params: Option<&Json>) -> Result<M::Params> {
    let text = params.map(Json::text).filter(|text| *text != "[]").unwrap_or("{}");
    serde_json::from_str(text).map_err(|error| {
        ErrorKind::InvalidParams
            .error(format!("the params of {} are wrong: {error}", M::NAME))
            .hint("See docs/protocol.md for each method's params.")
    })
}

pub fn greeting() -> InitializeResult {
    InitializeResult {
        protocol_version: PROTOCOL_VERSION,
        server_info: Implementation { name: "switchboard".into(), version: Some(VERSION.into()) },
        capabilities: DaemonCapabilities {
            methods: METHODS.iter().map(|&name| name.into()).collect(),
        },
    }
}

fn work<M: Handle + 'static>(cx: Context, raw: Option<Json>) -> Result<Work> {
    let params = params::<M>(raw.as_ref())?;
    Ok(Box::pin(async move {
        let mut result = M::handle(&cx, params).await.map_err(|error| Json::of(&error))?;
        // A server's result is JSON already, and may be too large to copy lightly.
        Ok(match (&mut result as &mut dyn Any).downcast_mut::<Json>() {
            Some(json) => std::mem::take(json),
            None => Json::of(&result),
        })
    }))
}

fn unknown_method(method: &str) -> Error {
    let hint = match suggest(method, METHODS.iter().copied()) {
        Some(near) => format!("Did you mean {near:?}?"),
        None => "The result of initialize lists the methods.".to_owned(),
    };
    ErrorKind::UnknownMethod.error(format!("there is no method {method:?}")).hint(hint)
}

macro_rules! handlers {
    ($($method:ident($cx:pat, $params:pat) $body:block)*) => {$(
        impl Handle for $method {
            async fn handle($cx: &Context, $params: Self::Params) -> Result<Self::Result> $body
        }
    )*};
}

handlers! {
    Initialize(_, _) {
        Ok(greeting())
    }

    ToolsList(Context { daemon, who }, ListParams { server }) {
        let all = daemon.tools.list(who, Kind::Tools, server.as_slice()).await?;
        Ok(ToolList { tools: all.listed(), pending: all.pending, problems: all.problems })
    }

    ToolsGet(Context { daemon, who }, params) {
        daemon.tools.describe(who, params).await
    }

    ToolsCall(Context { daemon, who }, params) {
        daemon.tools.call(who, params).await
    }

    ResourcesList(Context { daemon, who }, ListParams { server }) {
        let list = |kind| daemon.tools.list(who, kind, server.as_slice());
        let (all, templates) = tokio::try_join!(list(Kind::Resources), list(Kind::Templates))?;
        let (resources, resource_templates) = (all.listed(), templates.listed());
        Ok(ResourceList { resources, resource_templates, pending: all.pending, problems: all.problems })
    }

    ResourcesRead(Context { daemon, who }, params) {
        daemon.tools.read(who, params).await
    }

    PromptsList(Context { daemon, who }, ListParams { server }) {
        let all = daemon.tools.list(who, Kind::Prompts, server.as_slice()).await?;
        Ok(PromptList { prompts: all.listed(), pending: all.pending, problems: all.problems })
    }

    PromptsGet(Context { daemon, who }, params) {
        daemon.tools.prompt(who, params).await
    }

    ChatsAsk(Context { daemon, who }, params) {
        daemon.agent.ask(who, params).await
    }

    ServersRestart(Context { daemon, who }, ServerParams { server }) {
        daemon.tools.restart(who, &server).await.map(|()| Empty {})
    }

    SessionsList(Context { daemon, .. }, _) {
        Ok(SessionList { sessions: daemon.registry.sessions() })
    }

    SessionsClose(Context { daemon, .. }, params) {
        Ok(SessionList { sessions: daemon.registry.close_session(&params).await? })
    }

    ConfigAdd(Context { daemon, who }, params) {
        daemon.settings.add(params, &who.client.caller).inspect(|_| drop(daemon.reload()))
    }

    ConfigRemove(Context { daemon, .. }, ServerParams { server }) {
        daemon.settings.remove(&server).inspect(|_| drop(daemon.reload()))
    }

    ConfigImport(Context { daemon, who }, params) {
        daemon.settings.import(params, &who.client.caller).inspect(|_| drop(daemon.reload()))
    }

    ConfigTrust(Context { daemon, who }, params) {
        daemon.settings.trust(params, &who.client.caller).inspect(|_| drop(daemon.reload()))
    }

    ConfigReload(Context { daemon, .. }, _) {
        Ok(daemon.reload())
    }

    DaemonStatus(Context { daemon, who }, _) {
        let caller = &who.client.caller;
        let mut problems = daemon.settings.current().problems(caller.workspace.as_deref());
        problems.extend(daemon.store.check().await.err().map(|e| Problem::new(Severity::Error, None, e)));
        let info = DaemonInfo {
            pid: std::process::id(),
            version: VERSION.to_owned(),
            uptime_seconds: daemon.started.elapsed().as_secs(),
            memory_bytes: os::own_memory(),
            clients: daemon.client_count(),
            socket: daemon.places.socket.clone(),
            config: daemon.places.config.clone(),
        };
        Ok(Status { daemon: info, servers: daemon.registry.status(caller), problems })
    }

    DaemonLogs(Context { daemon, who }, LogsParams { server, lines }) {
        let mut file = daemon.logs.file(server.as_deref());
        // A server that has been removed still has its log.
        if let Some(server) = server.filter(|_| !file.exists()) {
            file = daemon.logs.file(Some(&daemon.tools.entry(who, &server)?.name));
        }
        let lines = daemon.logs.tail(file.clone(), lines.unwrap_or(DEFAULT_LOG_LINES)).await;
        Ok(Logs { file, lines })
    }

    DaemonShutdown(Context { daemon, .. }, _) {
        daemon.stop.cancel();
        Ok(Empty {})
    }
}
