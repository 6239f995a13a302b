//! A host on the daemon's socket, which is where `swb mcp` sends its stdio.

use std::sync::Arc;

use swb_protocol::Message;

use super::Host;
use super::era::Call;
use super::host::Line;
use crate::config::Guard;
use crate::wire::Peer;

pub struct SocketHost {
    host: Arc<Host>,
    peer: Arc<Peer>,
    _project: Option<Guard>,
}

impl SocketHost {
    pub fn new(host: Arc<Host>, peer: Arc<Peer>) -> Self {
        *host.line.lock() = Some(Line::Socket(Arc::clone(&peer)));
        let project = host.gateway.registry.follow_project(&host.visit.client);
        Self { host, peer, _project: project }
    }

    pub fn receive(&self, message: Message) {
        let Self { host, peer, .. } = self;
        match message {
            Message::Request { id, method, params } => {
                let call = Call::new(method, params.as_ref());
                host.note(&call);
                let limit = host.gateway.settings.current().limits.requests_in_flight;
                let work = Arc::clone(host).serve(id.clone(), call, Line::Socket(Arc::clone(peer)));
                peer.run(id, limit, work);
            }
            // Unlike a native request, a cancelled MCP request gets no reply.
            other => host.take(other).iter().for_each(|cancelled| _ = peer.cancel(cancelled)),
        }
    }

    /// The host will send nothing more.
    pub fn stop_asking(&self) {
        self.host.questions.close();
    }
}

impl Drop for SocketHost {
    fn drop(&mut self) {
        self.host.gateway.parking.abandon(&self.host);
    }
}
