//! One native client's connection, as its requests see it.

use std::sync::Arc;

use swb_protocol::{
    ApprovalParams, ApprovalRequest, ApprovalResult, ClientCapabilities, Decision, Json, Method,
};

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
    /// Asks whether the agent may run a tool. `None` means that this client cannot say.
    pub async fn approve(self: Arc<Self>, request: ApprovalParams) -> Option<Decision> {
        if !self.capabilities.approvals {
            return None;
        }
        let answer = self.ask::<ApprovalRequest>(&request).await?.ok()?;
        Some(answer.parse::<ApprovalResult>().ok()?.decision)
    }

    pub async fn ask<M: Method>(&self, params: &M::Params) -> Option<Outcome> {
        let send = |message| self.peer.send(message);
        self.questions.ask(M::NAME, Some(Json::of(params)), &send).await
    }
}
