//! A native client as the audience of one of its requests.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde::Deserialize;
use swb_protocol::{
    ApprovalParams, ApprovalRequest, CancelParams, CancelRequest, Decision, Id, Json, Message,
    Method, Notification, Progress, ProgressParams, ProgressReport,
};

use crate::tools::Audience;
use crate::wire::Peer;

pub struct Listener {
    peer: Arc<Peer>,
    client_id: u64,
    approvals: bool,
    /// Without one, the client gets nothing but the reply.
    token: Option<Id>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Tracked {
    #[serde(alias = "workDoneToken")]
    progress_token: Option<Id>,
}

impl Listener {
    pub fn new(peer: &Arc<Peer>, client_id: u64, approvals: bool, params: Option<&Json>) -> Self {
        let token = params.and_then(|params| params.parse::<Tracked>().ok()?.progress_token);
        Self { peer: Arc::clone(peer), client_id, approvals, token }
    }

    async fn ask<M: Method>(&self, params: &M::Params) -> Option<M::Result> {
        let withdrawal = |id| notification::<CancelRequest>(&CancelParams { id });
        self.peer.ask(M::NAME, Some(Json::of(params)), withdrawal).await?.ok()?.parse().ok()
    }
}

impl Audience for Listener {
    fn client_id(&self) -> u64 {
        self.client_id
    }

    fn report(&self, value: Progress) {
        let Some(token) = self.token.clone() else { return };
        let expendable = matches!(value, Progress::Report { .. } | Progress::Log { .. });
        let message = notification::<ProgressReport>(&ProgressParams { token, value });
        if expendable { self.peer.offer(message) } else { self.peer.send(message) }
    }

    fn approve(&self, request: ApprovalParams) -> BoxFuture<'_, Option<Decision>> {
        Box::pin(async move {
            self.approvals.then_some(())?;
            Some(self.ask::<ApprovalRequest>(&request).await?.decision)
        })
    }
}

pub fn notification<N: Notification>(params: &N::Params) -> Message {
    Message::Notification { method: N::NAME.to_owned(), params: Some(Json::of(params)) }
}
