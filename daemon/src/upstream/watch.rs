//! Change notices, which a legacy server sends unasked or after `resources/subscribe`, and a
//! modern one only inside `subscriptions/listen`.
//!
//! However many callers watch a resource, the server sees one subscription, which ends with the last.

use std::sync::{Arc, Weak};
use std::time::Duration;

use rmcp::model::ErrorCode;
use swb_protocol::{Error, ErrorKind, Id, Json, Object, Result};
use tokio::sync::{broadcast, watch};
use tokio_util::task::AbortOnDropHandle;

use super::link::{Link, Notice, Transport};
use super::request::{Correlation, Request, Role};
use super::revision::META_SUBSCRIPTION;
use super::{Kind, Reconnect, Session, handshake};

const QUEUED_UPDATES: usize = 64;
/// A modern server acknowledges a listen before it does anything else.
const ACKNOWLEDGEMENT: Duration = Duration::from_secs(5);

/// The one subscription to a resource.
pub struct Watch {
    uri: String,
    link: Arc<Link>,
    modern: bool,
    /// The params of each `notifications/resources/updated`.
    pub(super) updates: broadcast::Sender<Object>,
    /// The server's answer to the subscription, once it has given one.
    accepted: watch::Sender<Option<Result<()>>>,
    _request: AbortOnDropHandle<()>,
}

impl Watch {
    pub fn updates(&self) -> broadcast::Receiver<Object> {
        self.updates.subscribe()
    }
}

impl Session {
    /// Subscribes to a resource, or joins the subscription that there is.
    pub async fn watch(&self, uri: &str, timeout: Duration) -> Result<Arc<Watch>> {
        let known = self.link.watches.lock().get(uri).and_then(Weak::upgrade);
        let watch = known.unwrap_or_else(|| self.subscribe(uri));
        let timeout = if self.is_modern() { timeout.min(ACKNOWLEDGEMENT) } else { timeout };
        let mut accepted = watch.accepted.subscribe();
        let answer = async { accepted.wait_for(Option::is_some).await.ok()?.clone() };
        let unanswered =
            || Err(self.link.error(ErrorKind::Unreachable, "did not answer a subscription"));
        tokio::time::timeout(timeout, answer).await.ok().flatten().unwrap_or_else(unanswered)?;
        Ok(watch)
    }

    pub fn is_watched(&self) -> bool {
        !self.link.watches.lock().is_empty()
    }

    /// For one waiter at a time.
    pub async fn until_unwatched(&self) {
        while self.is_watched() {
            self.link.watch_ended.notified().await;
        }
    }

    /// Keeps open whatever carries the server's notices. Runs until it is dropped.
    pub async fn listen(&self) {
        let mut filter = Object::default();
        for kind in [Kind::Tools, Kind::Resources, Kind::Prompts] {
            if self.handshake.supports(kind.capability(), "listChanged") {
                filter.set(&format!("{}ListChanged", kind.capability()), &true);
            }
        }
        if self.is_modern() && !filter.is_empty() {
            listen(&self.link, &self.meta, &filter, None, |_| (), || self.list_again()).await;
        } else if let (false, Transport::Http(http)) = (self.is_modern(), &self.link.transport) {
            http.listen(&self.link).await;
        }
        std::future::pending().await
    }

    fn subscribe(&self, uri: &str) -> Arc<Watch> {
        let accepted = watch::Sender::new(None);
        let link = Arc::clone(&self.link);
        let meta = self.meta.clone();
        let modern = self.is_modern();
        let key = uri.to_owned();
        let answer = accepted.clone();
        let updates = broadcast::Sender::new(QUEUED_UPDATES);
        let missed = updates.clone();
        let request = tokio::spawn(async move {
            let params = Object::default().with("uri", &key);
            if !modern {
                let outcome = link.request(Request::own("resources/subscribe", params, meta)).await;
                return drop(answer.send_replace(Some(outcome.map(drop))));
            }
            let filter = Object::default().with("resourceSubscriptions", &[&key]);
            let refused = |error| drop(answer.send_replace(Some(Err(error))));
            // The resource may have changed while nobody listened.
            let reopened = || drop(missed.send(params.clone()));
            listen(&link, &meta, &filter, Some(key), refused, reopened).await;
        });
        let watch = Arc::new(Watch {
            uri: uri.to_owned(),
            link: Arc::clone(&self.link),
            modern,
            updates,
            accepted,
            _request: AbortOnDropHandle::new(request),
        });
        self.link.watches.lock().insert(uri.to_owned(), Arc::downgrade(&watch));
        watch
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.link.watches.lock().remove(&self.uri);
        self.link.watch_ended.notify_one();
        if !self.modern {
            self.link.request_detached(
                "resources/unsubscribe",
                &Object::default().with("uri", &self.uri),
            );
        }
    }
}

impl Link {
    /// An acknowledgement that leaves out a resource that was asked for is a refusal of it.
    pub(super) fn acknowledge(&self, params: &Object, parent: Option<u64>) {
        (self.on_notice)(Notice::Reachable(true));
        let answer = |uri: &str, outcome| {
            let watch = self.watches.lock().get(uri).and_then(Weak::upgrade);
            if let Some(watch) = watch {
                watch.accepted.send_replace(Some(outcome));
            }
        };
        let filter: Object = params.read("notifications").unwrap_or_default();
        let accepted: Vec<String> = filter.read("resourceSubscriptions").unwrap_or_default();
        for uri in &accepted {
            answer(uri, Ok(()));
        }
        let named = params.read::<Object>("_meta").and_then(|it| it.read::<Id>(META_SUBSCRIPTION));
        let id = named.and_then(|id| id.as_u64()).or(parent);
        let asked = id.and_then(|id| match &self.open.lock().get(&id)?.role {
            Role::Listen(uri) => uri.clone(),
            _ => None,
        });
        if let Some(uri) = asked.filter(|uri| !accepted.contains(uri)) {
            answer(&uri, Err(self.error(ErrorKind::ServerError, "declined a subscription")));
        }
    }

    /// A stdio server ends a listen by cancelling it.
    pub(super) fn end_listen(&self, id: u64) {
        if self.open.lock().get(&id).is_some_and(|open| matches!(open.role, Role::Listen(_))) {
            self.finish(id, Ok(Json::empty_object()));
        }
    }
}

/// Listens again however the stream ends, until the link does or the server refuses for good.
async fn listen(
    link: &Arc<Link>,
    meta: &Object,
    filter: &Object,
    uri: Option<String>,
    refused: impl Fn(Error),
    reopened: impl Fn(),
) {
    let mut reconnect = Reconnect::default();
    loop {
        let params = Object::default().with("notifications", filter);
        let request = Request::own("subscriptions/listen", params, meta.clone());
        let correlation = Correlation { role: Role::Listen(uri.clone()), ..Correlation::default() };
        let opened = tokio::time::Instant::now();
        let error = link.request_with(request, correlation).await.err();
        let is_denied = matches!(&link.transport, Transport::Http(http) if http.was_denied());
        if !is_denied && error.as_ref().is_some_and(|error| error.kind == ErrorKind::Unreachable) {
            (link.on_notice)(Notice::Reachable(false));
        }
        let refusal =
            error.filter(|it| is_denied || it.kind == ErrorKind::ServerError || link.is_closed());
        let was_open = refusal.is_none() || opened.elapsed() > ACKNOWLEDGEMENT;
        if let Some(error) = refusal {
            let lasting = [ErrorCode::METHOD_NOT_FOUND, ErrorCode::INVALID_PARAMS];
            let is_final = handshake::code(&error).is_some_and(|code| lasting.contains(&code));
            refused(error);
            if is_final || link.is_closed() {
                return;
            }
        }
        reconnect.ended(opened);
        reconnect.pause(None).await;
        if was_open {
            reopened();
        }
    }
}
