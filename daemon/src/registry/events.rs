//! Servers' events, for whoever follows them. A follower that falls behind misses some, and holds
//! up nobody.

use std::path::PathBuf;
use std::sync::{Arc, Weak};

use swb_protocol::{Object, ReloadReport, ServerState};

use super::Client;
use super::instance::Instance;
use super::owner::Owner;
use crate::config::{Entry, Launch, ServerName};
use crate::upstream::{Kind, StrayQuestion};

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
    /// The method and params of an extension's notification.
    Extension(Arc<(String, Object)>),
    Question(Arc<StrayQuestion>),
}

/// The clients whose calls go to an instance.
#[derive(Clone)]
pub struct Recipients {
    owner: Owner,
    /// The project whose file declares the server, if one does.
    project: Option<PathBuf>,
    launch: Arc<Launch>,
    instance: Weak<Instance>,
}

impl Recipients {
    pub(super) fn of(instance: &Arc<Instance>) -> Self {
        Self {
            owner: instance.owner.clone(),
            project: instance.state.borrow().entry.project.clone(),
            launch: Arc::clone(&instance.launch),
            instance: Arc::downgrade(instance),
        }
    }

    /// `entry` is what the server's name stands for to this client.
    pub fn includes(&self, client: &Client, entry: &Arc<Entry>) -> bool {
        if let Some(owner) = self.owner.client() {
            return owner == client.id;
        }
        // Another value of a variable may be another account.
        let is_same_account = |own: Arc<Launch>| match self.owner {
            Owner::Session(_) => {
                own.declared == self.launch.declared && !own.has_other_account_than(&self.launch)
            }
            _ => own.identity == self.launch.identity,
        };
        self.project == entry.project
            && self.owner == Owner::of(entry, client, None)
            && client.launch(entry).is_ok_and(is_same_account)
            && self.instance.upgrade().is_none_or(|instance| instance.serves(&client.project()))
    }
}
