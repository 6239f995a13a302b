//! Servers' events, for whoever follows them. A follower that falls behind misses some, and holds
//! up nobody.

use std::sync::{Arc, Weak};

use swb_protocol::{Object, ReloadReport, ServerState};

use super::Client;
use super::instance::Instance;
use super::owner::Owner;
use crate::config::ServerName;
use crate::upstream::Kind;

#[derive(Clone)]
pub enum Event {
    ConfigRead(Arc<ReloadReport>),
    Stopping,
    Server { server: ServerName, recipients: Recipients, change: ServerEvent },
}

#[derive(Clone)]
pub enum ServerEvent {
    State(ServerState),
    /// The server said that this list had changed, and it has.
    ListChanged(Kind),
    /// This list was fetched, and is not what the cache had.
    ListRefreshed(Kind),
    /// The params of a log message that belongs to no one call.
    Log(Arc<Object>),
    /// The id of a URL elicitation that the user has finished.
    ElicitationComplete(String),
}

/// The clients that share an instance.
#[derive(Clone)]
pub struct Recipients(pub(super) Owner, pub(super) Weak<Instance>);

impl Recipients {
    pub fn includes(&self, client: &Client) -> bool {
        let has_other_roots = |instance: Arc<Instance>| !instance.serves(&client.project());
        match &self.0 {
            _ if self.1.upgrade().is_some_and(has_other_roots) => false,
            Owner::User => true,
            Owner::Workspace(root) => *root == client.caller().workspace,
            Owner::Client(id) => *id == client.id,
            Owner::Host(host) => host.client == client.id,
            Owner::Session(name) => client.session.as_ref() == Some(name),
            Owner::Call(_) => false,
        }
    }
}
