//! From a method's name to its handler. This is generated from the method table, so a row with no
//! handler does not compile.

use std::any::Any;
use std::sync::Arc;

use futures::future::BoxFuture;
use swb_protocol::*;

use super::connection::NativeClient;
use super::observer::NativeObserver;
use crate::access::pins::PinName;
use crate::config::{Caller, Settings, invalid, misplaced_key, warning};
use crate::daemon::Daemon;
use crate::setup;
use crate::tools::Requester;
use crate::wire::Outcome;

pub struct Context {
    pub daemon: Arc<Daemon>,
    pub connection: Arc<NativeClient>,
    pub who: Requester,
    /// The same as the observer in `who`.
    pub asker: Arc<NativeObserver>,
}

impl Context {
    /// Runs a job that writes a config file for this client, and applies what it wrote.
    pub async fn edit<T: Send + 'static>(
        &self,
        job: impl FnOnce(&Settings, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.who.client.caller();
        let edited =
            setup::edit(&self.daemon.settings, move |settings| job(settings, &caller)).await?;
        self.put_in_force().await.map(|()| edited)
    }

    /// Applies what has just been saved. It fails if that cannot be done now.
    pub async fn put_in_force(&self) -> Result<()> {
        self.daemon.registry.reload(Some(&self.who.client.caller())).await.map_err(|cause| {
            ErrorKind::OutcomeUnknown
                .error(format!(
                    "the change is saved, but may not be in force yet: {}",
                    cause.message
                ))
                .hint("It is applied as soon as that file can be read. To check, run: swb reload")
        })
    }

    /// Fails if a running server keeps its earlier entry, since the edited one cannot start.
    pub fn check_in_force(&self, server: &str) -> Result<()> {
        let caller = self.who.client.caller();
        let why = self.daemon.registry.why_held_back(server, caller.workspace.as_deref());
        why.map_or(Ok(()), |why| {
            let message = format!("the entry is saved, but not in force: {}", why.message);
            let mut error = ErrorKind::Config.error(message);
            error.hint = why.hint;
            Err(error)
        })
    }

    /// Adds a warning if this client's calls of `server` go to an entry of another file than the edited one.
    pub fn warn_of_namesake(&self, server: &str, mut edited: Edited) -> Edited {
        let config = self.daemon.settings.current();
        let entry = config.server(server, self.who.client.caller().workspace.as_deref());
        if let Some(other) = entry.and_then(|entry| entry.source.as_ref())
            && *other != edited.file
        {
            let message =
                format!("calls of {server:?} from here go to the server in {}", other.display());
            edited.problems.push(warning(None, invalid(message)));
        }
        edited
    }

    /// What is wrong with this client's config, or with its servers' pinned definitions.
    pub async fn problems(&self) -> Vec<Problem> {
        let caller = self.who.client.caller();
        let mut problems = self.daemon.settings.current().problems(caller.workspace.as_deref());
        problems.extend(self.daemon.tools.drift_problems(&self.who).await);
        problems
    }

    /// Whether this client may hear of other clients' calls of a tool. Only a profile limits that.
    pub fn may_know_of(&self, server: &str, tool: &str) -> bool {
        self.who.client.profile().is_none()
            || self
                .daemon
                .tools
                .server(&self.who, server)
                .is_ok_and(|it| it.rules.check_tool(tool).is_ok())
    }

    pub async fn plain_keys(&self) -> Result<Vec<setup::plain_keys::FoundKey>> {
        self.look("the keys in the config".to_owned(), |settings, _| {
            setup::plain_keys::find(settings)
        })
        .await
    }

    /// Drops the pin of a server that the user has just added: they have chosen it anew.
    pub async fn unpin(&self, server: &str, is_of_project: bool) {
        let workspace = self.who.client.caller().workspace.clone().filter(|_| is_of_project);
        if let Some(entry) = self.daemon.settings.current().server(server, workspace.as_deref()) {
            self.daemon.tools.access.pins.forget(&PinName::of(entry)).await;
        }
    }

    /// Adds to the hint for a model's `fault`, if the key that it lacks is in the client's project.
    pub async fn point_to_key(&self, fault: &str, hint: &mut Option<String>) {
        let client = &self.who.client;
        let folders = client.cwd.iter().cloned().chain(client.caller().workspace.clone()).collect();
        let own_file = self.daemon.places.config.with_file_name(".env");
        if let Some(found) = misplaced_key::hint(fault, folders, &own_file).await {
            *hint = Some(hint.iter().fold(found, |found, usual| format!("{found}\n{usual}")));
        }
    }

    /// Runs a job that reads the files of `subject` for this client.
    pub async fn look<T: Send + 'static>(
        &self,
        subject: String,
        job: impl FnOnce(&Settings, &Caller) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.who.client.caller();
        setup::look(&self.daemon.settings, subject, move |settings| job(settings, &caller)).await
    }
}

pub trait Handle: Method {
    fn handle(
        cx: &Context,
        params: Self::Params,
    ) -> impl Future<Output = Result<Self::Result>> + Send;
}

type Work = BoxFuture<'static, Outcome>;

macro_rules! routes {
    ($(#[doc = $doc:literal] $method:ident $name:literal ($params:ty) -> $result:ty;)*) => {
        const METHODS: &[&str] = &[$($name),*];

        pub fn dispatch(
            daemon: &Arc<Daemon>,
            connection: Arc<NativeClient>,
            id: &Id,
            method: &str,
            params: Option<&Json>,
        ) -> Result<Work> {
            match method {
                $($name => work::<$method>(daemon, connection, id, params),)*
                _ => Err(unknown_method(method)),
            }
        }
    };
}

with_methods!(routes);

/// Reads a method's params and its progress token. No params, or the empty array that Lua makes of
/// `{}`, count as `{}`. An unknown key is refused, since it may be a misspelt restriction, except
/// in `initialize`, which every client must be able to send to every daemon.
pub fn params<M: Method>(params: Option<&Json>) -> Result<(M::Params, Option<Id>)> {
    let wrong = |fault: &dyn std::fmt::Display| {
        ErrorKind::InvalidParams
            .error(format!("the params of {} are wrong: {fault}", M::NAME))
            .hint("rpc.discover describes each method's params.")
    };
    let text = params.map(Json::text).filter(|text| *text != "[]").unwrap_or("{}");
    let mut others = Vec::new();
    let mut reader = serde_json::Deserializer::from_str(text);
    let read = serde_ignored::deserialize(&mut reader, |key| others.push(key.to_string()));
    let read = read.map_err(|error| wrong(&error))?;
    let mut token = None;
    for key in others {
        match key.as_str() {
            "progressToken" | "workDoneToken" => {
                token = params.and_then(|all| all.members().read(&key))
            }
            _ if key == "_meta" || M::NAME == Initialize::NAME => {}
            _ => return Err(wrong(&format!("there is no {key:?}"))),
        }
    }
    Ok((read, token))
}

pub fn handshake(daemon: &Daemon) -> InitializeResult {
    InitializeResult {
        protocol_version: PROTOCOL_VERSION,
        server_info: Implementation { name: "switchboard".into(), version: Some(VERSION.into()) },
        capabilities: DaemonCapabilities {
            methods: METHODS.iter().map(|&name| name.into()).collect(),
            requests_in_flight: daemon.settings.current().limits.requests_in_flight,
        },
    }
}

fn work<M: Handle + 'static>(
    daemon: &Arc<Daemon>,
    connection: Arc<NativeClient>,
    id: &Id,
    raw: Option<&Json>,
) -> Result<Work> {
    let (params, token) = params::<M>(raw)?;
    let asker =
        Arc::new(NativeObserver { connection: Arc::clone(&connection), id: id.clone(), token });
    let who = Requester { client: Arc::clone(&connection.guard.client), observer: asker.clone() };
    let cx = Context { daemon: Arc::clone(daemon), connection, who, asker };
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
        None => "rpc.discover lists the methods.".to_owned(),
    };
    ErrorKind::UnknownMethod.error(format!("there is no method {method:?}")).hint(hint)
}
