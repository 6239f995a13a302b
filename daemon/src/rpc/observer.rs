//! A native client as the audience of one of its requests.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::json;
use swb_protocol::{
    ApprovalParams, ApprovalRequest, ApprovalResult, Decision, Id, InputParams, InputRequest, Json,
    Message, Method, Notification, Progress, ProgressParams, ProgressReport,
};
use url::Url;

use super::native::Connection;
use crate::tools::Audience;
use crate::upstream::Question;
use crate::wire::Outcome;

pub struct Listener {
    pub connection: Arc<Connection>,
    /// Without one, the client gets nothing but the reply.
    pub token: Option<Id>,
}

impl Listener {
    async fn ask<M: Method>(&self, params: &M::Params) -> Option<Outcome> {
        let Connection { questions, peer, .. } = &*self.connection;
        questions.ask(M::NAME, Some(Json::of(params)), &|message| peer.send(message)).await
    }

    async fn input(&self, question: Question) -> Outcome {
        let Connection { capabilities, visit, .. } = &*self.connection;
        let able = match question.method.as_str() {
            Question::ELICITATION => capabilities.elicitation,
            Question::SAMPLING => capabilities.sampling,
            Question::ROOTS if !capabilities.roots => {
                let workspace = visit
                    .client
                    .caller
                    .workspace
                    .iter()
                    .filter_map(|root| Url::from_file_path(root).ok());
                let roots: Vec<_> = workspace.map(|uri| json!({"uri": uri.as_str()})).collect();
                return Ok(Json::of(&json!({"roots": roots})));
            }
            other => other == Question::ROOTS,
        };
        let declined = question.decline();
        if !able {
            return declined;
        }
        let Question { server, method, params } = question;
        self.ask::<InputRequest>(&InputParams { server, method, params }).await.unwrap_or(declined)
    }
}

impl Audience for Listener {
    fn client_id(&self) -> u64 {
        self.connection.visit.client.id
    }

    fn report(&self, value: Progress) {
        let Some(token) = self.token.clone() else { return };
        let expendable = matches!(value, Progress::Report { .. } | Progress::Log { .. });
        let (peer, message) = (
            &self.connection.peer,
            notification::<ProgressReport>(&ProgressParams { token, value }),
        );
        if expendable { peer.offer(message) } else { peer.send(message) }
    }

    fn is_listening(&self) -> bool {
        self.token.is_some()
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        Box::pin(self.input(question))
    }

    fn approve(&self, request: ApprovalParams) -> BoxFuture<'_, Option<Decision>> {
        Box::pin(async move {
            self.connection.capabilities.approvals.then_some(())?;
            let answer = self.ask::<ApprovalRequest>(&request).await?.ok()?;
            Some(answer.parse::<ApprovalResult>().ok()?.decision)
        })
    }
}

pub fn notification<N: Notification>(params: &N::Params) -> Message {
    Message::Notification { method: N::NAME.to_owned(), params: Some(Json::of(params)) }
}
