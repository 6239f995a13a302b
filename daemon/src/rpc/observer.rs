//! A native client as the observer of one of its requests.

use std::sync::Arc;

use futures::future::BoxFuture;

use swb_protocol::{
    ApprovalParams, ApprovalRequest, ApprovalResult, ClientToolCall, Id, InputParams, InputRequest,
    Progress, ProgressParams, ProgressReport, ToolRequest,
};

use super::connection::NativeClient;
use super::events::notification;
use crate::agent::{Approval, Asker};
use crate::clients::Roots;
use crate::tools::Observer;
use crate::upstream::Question;
use crate::wire::Outcome;

pub struct NativeObserver {
    pub connection: Arc<NativeClient>,
    /// The request's id.
    pub id: Id,
    /// Without one, the client gets nothing but the reply.
    pub token: Option<Id>,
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
            .ask::<InputRequest>(&InputParams {
                request: Some(self.id.clone()),
                server,
                method,
                params,
            })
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

impl Asker for NativeObserver {
    fn approve<'a>(
        &'a self,
        call: ApprovalParams,
        observer: &'a dyn Observer,
    ) -> BoxFuture<'a, Approval> {
        Box::pin(async move {
            if !self.connection.capabilities.approvals {
                return Approval::NobodyToAsk;
            }
            let ApprovalParams { call_id, server, tool, .. } = call.clone();
            observer.report(Progress::Waiting { call_id, server, tool, approval: None });
            let call = ApprovalParams { request: Some(self.id.clone()), ..call };
            let answer = self.connection.ask::<ApprovalRequest>(&call).await.and_then(Result::ok);
            let answer = answer.and_then(|it| it.parse::<ApprovalResult>().ok());
            answer.map_or(Approval::NobodyToAsk, |it| Approval::Decided(it.decision))
        })
    }

    fn run_tool(&self, call: ClientToolCall) -> BoxFuture<'_, Option<Outcome>> {
        let call = ClientToolCall { request: Some(self.id.clone()), ..call };
        Box::pin(async move { self.connection.ask::<ToolRequest>(&call).await })
    }
}
