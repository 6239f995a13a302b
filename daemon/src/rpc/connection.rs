//! One native client's connection, as its requests see it.

use std::sync::Arc;

use swb_protocol::{ClientCapabilities, Json, Method};

use super::events::Subscriptions;
use crate::registry::ClientGuard;
use crate::wire::{Outcome, Peer, Questions};

/// What the requests of one native client share.
pub struct NativeClient {
    pub peer: Arc<Peer>,
    pub guard: Arc<ClientGuard>,
    pub capabilities: ClientCapabilities,
    pub questions: Questions,
    pub subscriptions: Subscriptions,
}

impl NativeClient {
    pub async fn ask<M: Method>(&self, params: &M::Params) -> Option<Outcome> {
        let send = |message| self.peer.send(message);
        self.questions.ask(M::NAME, Some(Json::of(params)), &send).await
    }
}
