//! Following a resource, across restarts of its server.

use std::sync::Arc;

use swb_protocol::{Error, ErrorKind, Object, Result, ServerState};
use tokio_util::task::AbortOnDropHandle;

use super::{Client, Observer, Requester, Tools};
use crate::clients::MOST_SUBSCRIPTIONS;
use crate::config::Scope;
use crate::registry::{Event, ServerEvent, untrusted_folder};
use crate::upstream::{Reconnect, Session, Watch};

/// It ends when this is dropped.
pub type Subscription = AbortOnDropHandle<()>;

/// The observer of work that no request waits for.
pub struct NullObserver(u64);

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
        let entry = self.entry(who, &server)?;
        let permit = Arc::clone(&who.client.subscription_permits).try_acquire_owned();
        let permit = permit.map_err(|_| too_many_subscriptions())?;
        if entry.scope == Scope::Call {
            let message = format!(
                "server {server:?} has the scope \"call\", so no session lasts to be followed"
            );
            return Err(ErrorKind::Config.error(message));
        }
        if !self.registry.check_folder(&entry, &who.client).await {
            return Err(untrusted_folder(&entry, &who.client));
        }
        let mut first = match self.watch(who, &server, &uri).await {
            Ok((session, watch)) => Some((session, watch.updates(), watch)),
            Err(_) if is_renewal => None,
            Err(error) => return Err(error),
        };
        let tools = Arc::clone(self);
        let who = NullObserver::requester(&who.client);
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let _permit = permit;
            let whole = || Object::default().with("uri", &uri);
            // An edit of the client's profile holds at once.
            let may_hear = || tools.entry(&who, &server).is_ok();
            loop {
                let (session, mut updates, _watch) = match first.take() {
                    Some(first) => first,
                    None => {
                        let (session, watch) = tools.watch_again(&who, &server, &uri).await;
                        let updates = watch.updates();
                        if may_hear() {
                            updated(whole()).await;
                        }
                        (session, updates, watch)
                    }
                };
                loop {
                    let params = tokio::select! {
                        // Too many to keep up with amount to one update of the whole.
                        update = updates.recv() => update.unwrap_or_else(|_| whole()),
                        _ = session.closed() => break,
                    };
                    if may_hear() {
                        updated(params).await;
                    }
                }
            }
        })))
    }

    async fn watch(
        &self,
        who: &Requester,
        server: &str,
        uri: &str,
    ) -> Result<(Arc<Session>, Arc<Watch>)> {
        let mut route = self.route(who, server, None);
        loop {
            let lease = route.lease().await?;
            let watch = lease.session().watch(uri, lease.timeouts().call).await;
            if let Some(watch) = route.settle(&lease, watch) {
                return Ok((Arc::clone(lease.session()), watch?));
            }
        }
    }

    async fn watch_again(
        &self,
        who: &Requester,
        server: &str,
        uri: &str,
    ) -> (Arc<Session>, Arc<Watch>) {
        let mut reconnect = Reconnect::default();
        loop {
            let mut events = self.registry.events();
            let Some(entry) = self.entry(who, server).ok().filter(|entry| entry.is_allowed())
            else {
                // Only an edit can bring it back.
                while matches!(events.recv().await, Ok(Event::Server { .. })) {}
                continue;
            };
            drop(events);
            self.registry.until_resumed(&entry, &who.client).await;
            if let Ok(watching) = self.watch(who, server, uri).await {
                return watching;
            }
            let mut events = self.registry.events();
            let is_back = |event| matches!(event, Ok(Event::Server { server: name, change: ServerEvent::State(ServerState::Ready), .. }) if *name == *server);
            tokio::select! {
                () = reconnect.pause(None) => {}
                () = async { while !is_back(events.recv().await) {} } => {}
            }
        }
    }
}

pub fn too_many_subscriptions() -> Error {
    ErrorKind::Limit
        .error(format!("a client can follow at most {MOST_SUBSCRIPTIONS} resources"))
        .hint("Unsubscribe from some.")
}
