//! A native client as the observer of one of its requests.

use std::sync::Arc;

use futures::future::BoxFuture;

use swb_protocol::{
    ApprovalParams, ApprovalRequest, ApprovalResult, Decision, Id, InputParams, InputRequest, Json,
    Message, Method, Notification, Progress, ProgressParams, ProgressReport,
};

use super::native::NativeClient;
use crate::registry::Roots;
use crate::tools::Observer;
use crate::upstream::Question;
use crate::wire::Outcome;

pub struct NativeObserver {
    pub connection: Arc<NativeClient>,
    /// Without one, the client gets nothing but the reply.
    pub token: Option<Id>,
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

    async fn ask<M: Method>(&self, params: &M::Params) -> Option<Outcome> {
        let send = |message| self.peer.send(message);
        self.questions.ask(M::NAME, Some(Json::of(params)), &send).await
    }
}

impl NativeObserver {
    async fn input(&self, question: Question) -> Outcome {
        let NativeClient { capabilities, guard, .. } = &*self.connection;
        let able = match question.method.as_str() {
            Question::ELICITATION => capabilities.elicitation,
            Question::SAMPLING => capabilities.sampling,
            Question::ROOTS if !capabilities.roots => {
                return Ok(Roots::of(guard.client.project().workspace()).to_json());
            }
            other => other == Question::ROOTS,
        };
        let declined = question.decline();
        if !able {
            return declined;
        }
        let Question { server, method, params } = question;
        self.connection
            .ask::<InputRequest>(&InputParams { server, method, params })
            .await
            .unwrap_or(declined)
    }
}

impl Observer for NativeObserver {
    fn client_id(&self) -> u64 {
        self.connection.guard.client.id
    }

    fn report(&self, value: Progress) {
        let Some(token) = self.token.clone() else { return };
        let expendable = matches!(value, Progress::Report { .. } | Progress::Log { .. });
        let peer = &self.connection.peer;
        let message = notification::<ProgressReport>(&ProgressParams { token, value });
        if expendable { peer.offer(message) } else { peer.send(message) }
    }

    fn is_listening(&self) -> bool {
        self.token.is_some()
    }

    fn wants_progress(&self) -> bool {
        self.is_listening()
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        Box::pin(self.input(question))
    }
}

pub fn notification<N: Notification>(params: &N::Params) -> Message {
    Message::Notification { method: N::NAME.to_owned(), params: Some(Json::of(params)) }
}
