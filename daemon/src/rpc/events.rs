//! What a native client has subscribed to. All of it ends with the connection.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use swb_protocol::{
    Event as Wire, EventReport, Json, Message, Notification, ResourceParams, Result,
};
use tokio::sync::broadcast::error::RecvError;
use tokio_util::task::AbortOnDropHandle;

use crate::access::Access;
use crate::clients::Client;
use crate::daemon::Daemon;
use crate::registry::{Event, ServerEvent};
use crate::tools::{Requester, Subscription, Tools};
use crate::upstream::log_line;
use crate::wire::Peer;

#[derive(Default)]
pub struct Subscriptions {
    events: Mutex<Option<AbortOnDropHandle<()>>>,
    history: Mutex<Option<AbortOnDropHandle<()>>>,
    resources: Mutex<HashMap<(String, String), Subscription>>,
}

impl Subscriptions {
    pub fn follow_events(&self, daemon: &Daemon, client: &Arc<Client>, peer: &Arc<Peer>) {
        let mut events = daemon.registry.events();
        let access = Arc::clone(&daemon.tools.access);
        let client = Arc::clone(client);
        let peer = Arc::clone(peer);
        let project = client.caller().workspace.as_deref().map(|it| daemon.settings.follow(it));
        let mut approvals = daemon.agent.approvals.changes();
        let mut chats = daemon.agent.chat_changes();
        let forward = async move {
            let _project = project;
            loop {
                let event = tokio::select! {
                    event = events.recv() => event,
                    Ok(()) = approvals.changed() => {
                        peer.send(notification::<EventReport>(&Wire::ApprovalsChanged));
                        continue;
                    }
                    Ok(()) = chats.changed() => {
                        peer.send(notification::<EventReport>(&Wire::ChatsChanged));
                        continue;
                    }
                };
                let event = match event {
                    Ok(event) => shown(event, &access, &client),
                    Err(RecvError::Lagged(_)) => Some(Wire::Missed),
                    Err(RecvError::Closed) => return,
                };
                match event {
                    Some(log @ Wire::Log { .. }) => peer.offer(notification::<EventReport>(&log)),
                    Some(event) => peer.send(notification::<EventReport>(&event)),
                    None => {}
                }
            }
        };
        *self.events.lock() = Some(AbortOnDropHandle::new(tokio::spawn(forward)));
    }

    pub fn follow_history(&self, tools: &Tools, peer: &Arc<Peer>) {
        let mut changes = tools.history.changes();
        let peer = Arc::clone(peer);
        let forward = async move {
            while changes.changed().await.is_ok() {
                peer.send(notification::<EventReport>(&Wire::HistoryChanged));
            }
        };
        *self.history.lock() = Some(AbortOnDropHandle::new(tokio::spawn(forward)));
    }

    pub fn leave_events(&self) {
        self.events.lock().take();
        self.history.lock().take();
    }

    pub async fn follow_resource(
        &self,
        tools: &Arc<Tools>,
        who: &Requester,
        peer: &Arc<Peer>,
        ResourceParams { server, uri }: ResourceParams,
    ) -> Result<()> {
        let peer = Arc::clone(peer);
        let key = (server.clone(), uri.clone());
        let event = Wire::ResourceUpdated { server: server.clone(), uri: uri.clone() };
        let updated = move |_| {
            peer.send(notification::<EventReport>(&event));
            std::future::ready(())
        };
        let subscription = tools.subscribe(who, server, uri, false, updated).await?;
        self.resources.lock().insert(key, subscription);
        Ok(())
    }

    pub fn leave_resource(&self, ResourceParams { server, uri }: ResourceParams) {
        self.resources.lock().remove(&(server, uri));
    }
}

fn shown(event: Event, access: &Access, client: &Client) -> Option<Wire> {
    let (server, change) = match event {
        Event::ConfigRead(report) => {
            return Some(Wire::ConfigReloaded { report: (*report).clone() });
        }
        Event::Stopping => return Some(Wire::Stopping),
        Event::Server { server, recipients, .. }
            if !access.may_hear(client, &server, &recipients) =>
        {
            return None;
        }
        Event::Server { server, change, .. } => (server.to_string(), change),
    };
    Some(match change {
        ServerEvent::State(state) => Wire::ServerState { server, state },
        ServerEvent::ListChanged(kind) | ServerEvent::ListRefreshed(kind) => {
            Wire::ListChanged { server, list: kind.capability().to_owned() }
        }
        ServerEvent::ElicitationComplete(_)
        | ServerEvent::Extension(_)
        | ServerEvent::Question(_) => return None,
        ServerEvent::Log(params) => {
            let (level, message) = log_line(&params);
            Wire::Log { server, level, message }
        }
    })
}

pub fn notification<N: Notification>(params: &N::Params) -> Message {
    Message::Notification { method: N::NAME.to_owned(), params: Some(Json::of(params)) }
}
