//! Turns one client's messages into work. `initialize` and `gateway/open` are handled in line, so
//! that the messages sent right behind them see their effect.

use std::sync::Arc;

use swb_protocol::{
    CancelParams, CancelRequest, Empty, Error, ErrorKind, GatewayOpen, Id, Initialize,
    InitializeParams, Json, Message, Method, Notification, Result,
};

use super::connection::NativeClient;
use super::dispatch;
use super::events::{Subscriptions, notification};

use crate::clients::{Arrival, HostKind, Project};
use crate::config::env_of;
use crate::daemon::Daemon;
use crate::gateway::{Host, SocketHost};
use crate::logs::spans;
use crate::os;
use crate::wire::{Parsed, Peer, Questions};

/// Reads one connection, in whichever protocol it has come to speak.
pub struct Dispatcher {
    daemon: Arc<Daemon>,
    peer: Arc<Peer>,
    stage: Stage,
}

enum Stage {
    New,
    /// Its opening failed. What it sent behind that must not run as if it had made none.
    Refused(Error),
    Native(Arc<NativeClient>),
    Mcp(SocketHost),
}

impl Dispatcher {
    pub fn new(daemon: Arc<Daemon>, peer: Arc<Peer>) -> Self {
        Self { daemon, peer, stage: Stage::New }
    }

    pub async fn receive(&mut self, message: Parsed) {
        match (message, &self.stage) {
            (Err((id, error)), _) => self.peer.reply(id, Err(Json::of(&error))),
            (Ok(message), Stage::Mcp(host)) => host.receive(message).await,
            (Ok(Message::Request { id, method, params }), _) => {
                if let Err(error) = self.request(&id, &method, params.as_ref()).await {
                    self.peer.reply(Some(id), Err(Json::of(&error)));
                }
            }
            (Ok(Message::Notification { method, params }), _) if method == CancelRequest::NAME => {
                if let Ok(CancelParams { id }) = params.unwrap_or_default().parse()
                    && self.peer.cancel(&id)
                {
                    let error = ErrorKind::Cancelled.error("the request was cancelled");
                    self.peer.reply(Some(id), Err(Json::of(&error)));
                }
            }
            (Ok(Message::Response { id: Some(id), outcome }), Stage::Native(connection)) => {
                connection.questions.take_answer(&id, outcome);
            }
            (Ok(Message::Notification { .. } | Message::Response { .. }), _) => {}
        }
    }

    /// The client will send nothing more.
    pub fn stop_asking(&self) {
        match &self.stage {
            Stage::Native(connection) => connection.questions.close(),
            Stage::Mcp(host) => host.stop_asking(),
            Stage::New | Stage::Refused(_) => {}
        }
    }

    async fn request(&mut self, id: &Id, method: &str, params: Option<&Json>) -> Result<()> {
        let connection = match (&self.stage, method == Initialize::NAME) {
            (Stage::New | Stage::Refused(_), true) => {
                let opened = match dispatch::params::<Initialize>(params) {
                    Ok((params, _)) => Box::pin(self.introduce(params)).await.map(Stage::Native),
                    Err(error) => Err(error),
                };
                return self.open(id, opened, &Json::of(&dispatch::handshake(&self.daemon)));
            }
            (Stage::Native(connection), false) => Arc::clone(connection),
            (Stage::Refused(error), false) => return Err(error.clone()),
            (Stage::New, false) => {
                let connection = Box::pin(self.introduce(InitializeParams::default())).await?;
                self.stage = Stage::Native(Arc::clone(&connection));
                connection
            }
            _ => {
                return Err(ErrorKind::InvalidRequest
                    .error("initialize must be a connection's first request"));
            }
        };
        if method == GatewayOpen::NAME {
            let host = dispatch::params::<GatewayOpen>(params).and_then(|(view, _)| {
                Host::new(
                    &self.daemon.gateway,
                    Arc::clone(&connection.guard),
                    view,
                    HostKind::Lasting,
                )
            });
            let opened = host.map(|host| Stage::Mcp(SocketHost::new(host, Arc::clone(&self.peer))));
            return self.open(id, opened, &Json::of(&Empty {}));
        }
        let limit = self.daemon.settings.current().limits.requests_in_flight;
        let span = spans::request(connection.guard.client.id, id, method);
        let work = dispatch::dispatch(&self.daemon, connection, id, method, params)?;
        self.peer.run(id.clone(), limit, spans::traced(span, spans::reply_outcome, work));
        Ok(())
    }

    fn open(&mut self, id: &Id, stage: Result<Stage>, result: &Json) -> Result<()> {
        self.stage = stage.inspect_err(|error| self.stage = Stage::Refused(error.clone()))?;
        self.peer.reply(Some(id.clone()), Ok(result.clone()));
        Ok(())
    }

    async fn introduce(&self, params: InitializeParams) -> Result<Arc<NativeClient>> {
        let InitializeParams { client_info, cwd, env, umask, session, identity, capabilities } =
            params;
        let starter = &self.daemon.starter;
        let name = client_info.map_or_else(|| "script".to_owned(), |info| info.name);
        let env = env.map_or_else(|| Arc::clone(&starter.env), |env| Arc::new(env_of(env)));
        let home = env.get(os::HOME).map(Into::into);
        let project = Project::find(cwd.clone(), home).await?;
        let arrival = Arrival { name, env, umask: umask.or(starter.umask), cwd, session, identity };
        Ok(Arc::new(NativeClient {
            peer: Arc::clone(&self.peer),
            guard: Arc::new(self.daemon.registry.admit(arrival, project).await),
            capabilities,
            questions: Questions::new(|id| notification::<CancelRequest>(&CancelParams { id })),
            subscriptions: Subscriptions::default(),
        }))
    }
}
