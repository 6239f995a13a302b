//! The HTTP+SSE transport of revision 2024-11-05. One long stream names an address to post to, and
//! carries every reply. The session lasts as long as that stream.

use std::sync::Arc;

use futures::StreamExt;
use swb_protocol::{ErrorKind, Result};
use tokio_util::task::AbortOnDropHandle;

use super::{Http, StreamPosition, is_event_stream};
use crate::upstream::link::Link;
use crate::{blocking, net};

impl Http {
    /// Opens the stream, and returns the task that reads it.
    pub async fn open_sse(&self, link: &Arc<Link>) -> Result<AbortOnDropHandle<()>> {
        let response = self.send(self.stream(&StreamPosition::default())).await;
        let response = response.map_err(|failure| self.failed(link, failure))?;
        if !response.status().is_success() {
            return Err(self.rejected(link, response, None).await);
        }
        let wrong = |what: &str| {
            link.error(ErrorKind::ServerError, &format!("at {} {what}", net::shown(&self.url)))
        };
        if !is_event_stream(&response) {
            return Err(wrong("sent a reply that is not an event stream"));
        }
        let mut events = net::events(response, crate::wire::message_limit());
        let endpoint = loop {
            match events.next().await {
                Some(Ok(event)) if event.event.as_deref() == Some("endpoint") => {
                    break event.data.unwrap_or_default();
                }
                Some(Ok(_)) => {}
                _ => return Err(wrong("ended its stream before it named an endpoint")),
            }
        };
        // The entry's headers go to this address, so it must be the same server.
        let endpoint =
            self.url.join(endpoint.trim()).ok().filter(|url| url.origin() == self.url.origin());
        let endpoint = endpoint.ok_or_else(|| {
            let what = format!("at {} named an endpoint on another origin", net::shown(&self.url));
            link.error(ErrorKind::Unreachable, &what)
                .hint("Give its url the scheme, host and port that the server calls itself by.")
        })?;
        self.endpoint.get_or_init(|| endpoint);

        let link = Arc::clone(link);
        Ok(AbortOnDropHandle::new(tokio::spawn(async move {
            let ending = loop {
                match events.next().await {
                    Some(Ok(event)) => {
                        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
                            link.receive(data.as_bytes(), None);
                            blocking::share(data.len()).await;
                        }
                    }
                    Some(Err(net::BodyError::TooLarge)) => {
                        break format!(
                            "sent a message larger than {} bytes (limits.messageBytes)",
                            crate::wire::message_limit()
                        );
                    }
                    _ => break "closed its event stream".to_owned(),
                }
            };
            link.close(ending);
        })))
    }
}
