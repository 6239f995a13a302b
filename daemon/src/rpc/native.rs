//! Turns one client's messages into work. `initialize` is handled in line, so that the requests
//! sent right behind it see its effect.

use std::sync::Arc;

use swb_protocol::{
    CancelParams, CancelRequest, Error, ErrorKind, Id, Initialize, InitializeParams, Json, Message,
    Method, Notification, Result,
};

use super::audience::Listener;
use super::handlers::{self, Context};
use crate::config::{Caller, workspace_of};
use crate::daemon::{Daemon, Visit};
use crate::tools::Requester;
use crate::wire::Peer;

pub type Parsed = Result<Message, (Option<Id>, Error)>;

pub struct Native {
    daemon: Arc<Daemon>,
    peer: Arc<Peer>,
    introduced: Option<Introduced>,
}

struct Introduced {
    visit: Visit,
    approvals: bool,
}

pub fn parse(bytes: &[u8]) -> Parsed {
    let not_text =
        |error| (None, ErrorKind::Parse.error(format!("the message is not UTF-8: {error}")));
    Message::parse(str::from_utf8(bytes).map_err(not_text)?)
}

impl Native {
    pub fn new(daemon: Arc<Daemon>, peer: Arc<Peer>) -> Self {
        Self { daemon, peer, introduced: None }
    }

    pub fn receive(&mut self, message: Parsed) {
        match message {
            Ok(Message::Request { id, method, params }) => {
                if let Err(error) = self.request(&id, method, params) {
                    self.peer.reply(Some(id), Err(Json::of(&error)));
                }
            }
            Ok(Message::Notification { method, params }) if method == CancelRequest::NAME => {
                if let Ok(CancelParams { id }) = params.unwrap_or_default().parse()
                    && self.peer.cancel(&id)
                {
                    let error = ErrorKind::Cancelled.error("the request was cancelled");
                    self.peer.reply(Some(id), Err(Json::of(&error)));
                }
            }
            Ok(Message::Response { id: Some(id), outcome }) => self.peer.take_answer(&id, outcome),
            Ok(Message::Notification { .. } | Message::Response { .. }) => {}
            Err((id, error)) => self.peer.reply(id, Err(Json::of(&error))),
        }
    }

    fn request(&mut self, id: &Id, method: String, params: Option<Json>) -> Result<()> {
        let introduced = match &self.introduced {
            Some(_) if method == Initialize::NAME => {
                return Err(ErrorKind::InvalidRequest
                    .error("initialize must be a connection's first request"));
            }
            Some(introduced) => introduced,
            None if method == Initialize::NAME => {
                let introduction = handlers::params::<Initialize>(params.as_ref())?;
                self.introduced = Some(self.introduce(introduction));
                self.peer.reply(Some(id.clone()), Ok(Json::of(&handlers::greeting())));
                return Ok(());
            }
            None => self.introduced.insert(self.introduce(InitializeParams::default())),
        };
        let client = Arc::clone(&introduced.visit.client);
        let listener = Listener::new(&self.peer, client.id, introduced.approvals, params.as_ref());
        let who = Requester { client, audience: Arc::new(listener) };
        let context = Context { daemon: Arc::clone(&self.daemon), who };
        let limit = self.daemon.settings.current().limits.requests_in_flight;
        self.peer.run(id.clone(), limit, handlers::dispatch(context, &method, params)?);
        Ok(())
    }

    fn introduce(&self, params: InitializeParams) -> Introduced {
        let name = params.client_info.map_or_else(|| "script".to_owned(), |info| info.name);
        let env = params.env.map_or_else(|| Arc::clone(&self.daemon.env), Arc::new);
        let workspace = params.cwd.filter(|cwd| cwd.is_absolute()).map(|cwd| workspace_of(&cwd));
        let visit = self.daemon.admit(name, Caller { env, workspace });
        Introduced { visit, approvals: params.capabilities.approvals }
    }
}
