//! Following a resource, on whichever instance the client's calls would go to.

use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Object, Result, ServerState};
use tokio::sync::{broadcast, watch};
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Observer, Requester, Tools};
use crate::clients::MOST_SUBSCRIPTIONS;
use crate::config::{Entry, Scope};
use crate::registry::{Event, Fate, ServerEvent, untrusted_folder};
use crate::upstream::{Reconnect, Session, Watch};

/// It ends when this is dropped.
pub type Subscription = AbortOnDropHandle<()>;

/// The observer of work that no request waits for.
pub struct NullObserver(u64);

/// One client's wish to hear of one resource.
struct Follower {
    tools: Arc<Tools>,
    who: Requester,
    server: String,
    uri: String,
    /// An edit, or a change of the client's project, can make `server` stand for another instance.
    reloads: watch::Receiver<()>,
    moves: watch::Receiver<()>,
    reconnect: Reconnect,
}

/// A subscription that one session has accepted.
struct Accepted {
    session: Arc<Session>,
    fate: Fate,
    since: Instant,
    updates: broadcast::Receiver<Object>,
    _watch: Arc<Watch>,
}

impl NullObserver {
    pub fn requester(client: &Arc<Client>) -> Requester {
        Requester { client: Arc::clone(client), observer: Arc::new(Self(client.id)) }
    }
}

impl Observer for NullObserver {
    fn client_id(&self) -> u64 {
        self.0
    }
}

impl Tools {
    /// Returns once the server has accepted. `updated` gets the params of each update, and is also
    /// called after a restart, since the resource may have changed unseen. A renewal is never refused
    /// for the server's sake, since its client would not hear of that. It is tried until it works.
    ///
    /// If `updated` waits, it may get one update in place of many.
    pub async fn subscribe<Sent: Future<Output = ()> + Send>(
        self: &Arc<Self>,
        who: &Requester,
        server: String,
        uri: String,
        is_renewal: bool,
        updated: impl Fn(Object) -> Sent + Send + Sync + 'static,
    ) -> Result<Subscription> {
        let permit = Arc::clone(&who.client.subscription_permits).try_acquire_owned();
        let permit = permit.map_err(|_| too_many_subscriptions())?;
        let follower = Follower {
            tools: Arc::clone(self),
            who: NullObserver::requester(&who.client),
            server,
            uri,
            reloads: self.registry.reloads(),
            moves: who.client.moves.subscribe(),
            reconnect: Reconnect::default(),
        };
        follower.entry_to_follow().await?;
        let first = match follower.ask_server(who).await {
            Ok(accepted) => Some(accepted),
            Err(_) if is_renewal => None,
            Err(error) => return Err(error),
        };
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let _permit = permit;
            follower.follow(first, updated).await;
        })))
    }
}

impl Follower {
    async fn follow<Sent: Future<Output = ()>>(
        mut self,
        mut first: Option<Accepted>,
        updated: impl Fn(Object) -> Sent,
    ) {
        loop {
            let is_renewed = first.is_none();
            let mut accepted = match first.take() {
                Some(first) => first,
                None => Box::pin(self.renew()).await,
            };
            if is_renewed && self.entry().is_ok() {
                updated(self.update_of_the_whole()).await;
            }
            while let Some(params) = self.next_update(&mut accepted).await {
                updated(params).await;
            }
            self.reconnect.ended(accepted.since);
            if accepted.fate.is_ended_for_good() {
                drop(accepted);
                Box::pin(self.until_started_or_moved()).await;
            }
        }
    }

    /// `None` once the session has ended, or is no longer the one that the client may use.
    async fn next_update(&mut self, accepted: &mut Accepted) -> Option<Object> {
        loop {
            tokio::select! {
                biased;
                () = self.until_edited_or_moved() => {}
                // Too many to keep up with amount to one update of the whole.
                update = accepted.updates.recv() => {
                    return Some(update.unwrap_or_else(|_| self.update_of_the_whole()));
                }
                _ = accepted.session.closed() => return None,
            }
            let entry = self.entry_to_follow().await.ok()?;
            let session = self.tools.registry.running_session(&entry, &self.who.client)?;
            if !Arc::ptr_eq(&session, &accepted.session) {
                return None;
            }
        }
    }

    /// Tries until a server accepts.
    async fn renew(&mut self) -> Accepted {
        loop {
            tokio::select! {
                () = self.reconnect.pause(None) => {}
                () = until_ready(self.tools.registry.events(), &self.server) => {}
            }
            self.until_it_can_be_followed().await;
            if let Ok(accepted) = self.ask_server(&self.who).await {
                return accepted;
            }
        }
    }

    /// Waits until something else has started an instance for the client, or its project has changed.
    async fn until_started_or_moved(&mut self) {
        let (registry, client) = (Arc::clone(&self.tools.registry), Arc::clone(&self.who.client));
        let project = client.project();
        let is_running = |entry| registry.running_session(&entry, &client).is_some();
        while client.project() == project && !self.entry().is_ok_and(is_running) {
            tokio::select! {
                () = until_ready(registry.events(), &self.server) => {}
                _ = self.moves.changed() => {}
            }
        }
    }

    async fn until_it_can_be_followed(&mut self) {
        let (registry, client) = (Arc::clone(&self.tools.registry), Arc::clone(&self.who.client));
        loop {
            match self.entry_to_follow().await {
                Ok(entry) if !registry.is_paused(&entry, &client) => return,
                Ok(entry) => tokio::select! {
                    () = registry.until_resumed(&entry, &client) => {}
                    () = self.until_edited_or_moved() => {}
                },
                Err(_) => self.until_edited_or_moved().await,
            }
        }
    }

    async fn until_edited_or_moved(&mut self) {
        tokio::select! {
            _ = self.reloads.changed() => {}
            _ = self.moves.changed() => {}
        }
    }

    fn entry(&self) -> Result<Arc<Entry>> {
        self.tools.entry(&self.who, &self.server)
    }

    /// Fails for a reason that only an edit or a change of project can remove.
    async fn entry_to_follow(&self) -> Result<Arc<Entry>> {
        let entry = self.entry()?;
        entry.check_allowed()?;
        if entry.scope == Scope::Call {
            let server = &self.server;
            return Err(ErrorKind::Config.error(format!(
                "server {server:?} has the scope \"call\", so no session lasts to be followed"
            )));
        }
        if !self.tools.registry.check_folder(&entry, &self.who.client).await {
            return Err(untrusted_folder(&entry, &self.who.client));
        }
        Ok(entry)
    }

    /// `who` hears of the server's start, if it needs one.
    async fn ask_server(&self, who: &Requester) -> Result<Accepted> {
        let mut route = self.tools.route(who, &self.server, None);
        loop {
            let lease = route.lease().await?;
            let watch = lease.session().watch(&self.uri, lease.timeouts().call).await;
            if let Some(watch) = route.settle(&lease, watch) {
                let (session, watch) = (Arc::clone(lease.session()), watch?);
                let updates = watch.updates();
                return Ok(Accepted {
                    session,
                    fate: lease.fate(),
                    since: Instant::now(),
                    updates,
                    _watch: watch,
                });
            }
        }
    }

    fn update_of_the_whole(&self) -> Object {
        Object::default().with("uri", &self.uri)
    }
}

/// Waits until some instance of `name` has started, or may have done so unseen.
async fn until_ready(mut events: broadcast::Receiver<Event>, name: &str) {
    while let Ok(event) = events.recv().await {
        if let Event::Server { server, change: ServerEvent::State(ServerState::Ready), .. } = event
            && *server == *name
        {
            return;
        }
    }
}

pub fn too_many_subscriptions() -> Error {
    ErrorKind::Limit
        .error(format!("a client can follow at most {MOST_SUBSCRIPTIONS} resources"))
        .hint("Unsubscribe from some.")
}
