//! The stream on which a legacy host hears what belongs to no request. The latest one counts.

use std::sync::Arc;

use super::reply::{Reply, Response};
use super::sessions::HttpSession;
use crate::gateway::channel::ReplyChannel;

/// While it lasts, the host has a way to be told things.
struct OpenStream(Arc<HttpSession>);

pub fn stream(session: Arc<HttpSession>) -> Response {
    let reply = Reply::new(|channel| {
        session.host.channel.send_replace(Some(channel));
        let open = OpenStream(session);
        Box::pin(async move {
            open.0.ended.cancelled().await;
            drop(open);
            None
        })
    });
    reply.stream()
}

impl Drop for OpenStream {
    fn drop(&mut self) {
        // A later stream may have taken this one's place.
        let forget =
            |latest: &mut Option<ReplyChannel>| latest.take_if(|it| it.is_closed()).is_some();
        self.0.host.channel.send_if_modified(forget);
    }
}
