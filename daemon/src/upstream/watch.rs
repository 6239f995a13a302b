//! Change notices, which a legacy server sends unasked or after `resources/subscribe`, and a
//! modern one only inside `subscriptions/listen`.
//!
//! However many callers watch a resource, the server sees one subscription, which ends with the last.

use std::sync::{Arc, Weak};
use std::time::Duration;

use swb_protocol::{ErrorKind, Object, Result};
use tokio::sync::{broadcast, watch};
use tokio_util::task::AbortOnDropHandle;

use super::link::{Link, Notice, Request, Transport};
use super::{Kind, Reconnect, Session};

const QUEUED_UPDATES: usize = 64;

/// The one subscription to a resource.
pub struct Watch {
    uri: String,
    link: Arc<Link>,
    modern: bool,
    /// The params of each `notifications/resources/updated`.
    pub(super) updates: broadcast::Sender<Object>,
    /// The server's answer to the subscription, once it has given one.
    pub(super) accepted: watch::Sender<Option<Result<()>>>,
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

    /// Keeps open whatever carries the server's notices. Runs until it is dropped.
    pub async fn listen(&self) {
        let mut filter = Object::default();
        for kind in [Kind::Tools, Kind::Resources, Kind::Prompts] {
            if self.handshake.supports(kind.capability(), "listChanged") {
                filter.set(&format!("{}ListChanged", kind.capability()), &true);
            }
        }
        if self.is_modern() && !filter.is_empty() {
            let reopened = || Kind::ALL.into_iter().for_each(|kind| self.forget(kind));
            let _ = listen(&self.link, &self.meta, &filter, reopened).await;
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
        let request = tokio::spawn(async move {
            let outcome = if modern {
                let filter = Object::default().with("resourceSubscriptions", &[key]);
                listen(&link, &meta, &filter, || ()).await
            } else {
                let params = Object::default().with("uri", &key);
                link.request(Request::own("resources/subscribe", params, meta)).await.map(drop)
            };
            answer.send_replace(Some(outcome));
        });
        let watch = Arc::new(Watch {
            uri: uri.to_owned(),
            link: Arc::clone(&self.link),
            modern,
            updates: broadcast::Sender::new(QUEUED_UPDATES),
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
        if !self.modern {
            self.link.request_detached(
                "resources/unsubscribe",
                &Object::default().with("uri", &self.uri),
            );
        }
    }
}

/// Listens again whenever the stream breaks, until the server refuses or the link ends.
async fn listen(
    link: &Arc<Link>,
    meta: &Object,
    filter: &Object,
    reopened: impl Fn(),
) -> Result<()> {
    let mut reconnect = Reconnect::default();
    loop {
        let params = Object::default().with("notifications", filter);
        let opened = tokio::time::Instant::now();
        let outcome =
            link.request(Request::own("subscriptions/listen", params, meta.clone())).await;
        if outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Unreachable) {
            (link.on_notice)(Notice::Reachable(false));
        }
        match outcome {
            Err(error) if error.kind == ErrorKind::ServerError || link.is_closed() => {
                return Err(error);
            }
            _ => reconnect.ended(opened),
        }
        reconnect.pause(None).await;
        reopened();
    }
}
