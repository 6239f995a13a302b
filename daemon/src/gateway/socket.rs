//! A host on the daemon's socket, which is where `swb mcp` sends its stdio.

use std::sync::Arc;

use swb_protocol::Message;

use super::Host;
use super::channel::ReplyChannel;
use super::era::HostRequest;

use crate::wire::Peer;

pub struct SocketHost {
    host: Arc<Host>,
    peer: Arc<Peer>,
}

impl SocketHost {
    pub fn new(host: Arc<Host>, peer: Arc<Peer>) -> Self {
        host.set_notice_channel(Some(ReplyChannel::Socket(Arc::clone(&peer))));
        Self { host, peer }
    }

    pub async fn receive(&self, message: Message) {
        let Self { host, peer, .. } = self;
        match message {
            Message::Request { id, method, params } => {
                let call = HostRequest::new(method, params.as_ref());
                host.note(&call);
                let limit = host.gateway.settings.current().limits.requests_in_flight;
                let work = Arc::clone(host).serve(
                    id.clone(),
                    call,
                    ReplyChannel::Socket(Arc::clone(peer)),
                );
                peer.run(id, limit, work);
            }
            // Unlike a native request, a cancelled MCP request gets no reply.
            other => {
                if let Some(cancelled) = host.take(other).await {
                    peer.cancel(&cancelled);
                }
            }
        }
    }

    /// The host will send nothing more.
    pub fn stop_asking(&self) {
        self.host.questions.close();
    }
}

impl Drop for SocketHost {
    fn drop(&mut self) {
        self.stop_asking();
        self.host.gateway.parking.abandon(&self.host);
    }
}
