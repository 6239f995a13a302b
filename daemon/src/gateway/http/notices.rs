//! The streams on which a legacy host hears what belongs to no request. The latest that is open counts.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use super::reply::{Reply, Response};
use super::sessions::HttpSession;
use crate::gateway::channel::ReplyChannel;
use crate::wire::Reading;

/// Hands the notices over to another stream when it is dropped.
struct OpenStream(Arc<HttpSession>);

/// The stream ends with its session, or with `revoked`.
pub fn stream(
    reading: &Arc<Reading>,
    session: Arc<HttpSession>,
    revoked: CancellationToken,
) -> Response {
    let reply = Reply::new(reading, |channel| {
        session.streams.lock().push(channel.clone());
        session.host.set_notice_channel(Some(channel));
        let open = OpenStream(session);
        Box::pin(async move {
            open.0.ended.run_until_cancelled(revoked.cancelled()).await;
            // No stream that was open with this one is to go on.
            open.0.streams.lock().clear();
            open.0.host.set_notice_channel(None);
            None
        })
    });
    reply.stream()
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        let HttpSession { streams, host, .. } = &*self.0;
        let mut streams = streams.lock();
        streams.retain(|stream| !stream.is_closed());
        if host.notice_channel().as_ref().is_some_and(ReplyChannel::is_closed) {
            host.set_notice_channel(streams.last().cloned());
        }
    }
}
