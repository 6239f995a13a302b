//! A stored chat's turn that outlives its client. It keeps that client's folder, variables, profile
//! and servers until it ends.

use std::sync::Arc;

use futures::future::{BoxFuture, ready};
use parking_lot::Mutex;
use swb_protocol::{
    ApprovalParams, AskParams, AskResult, ClientToolCall, ErrorKind, Progress, Result, Role,
    TurnEnd,
};
use tokio_util::sync::CancellationToken;

use super::Agent;
use super::asker::{Approval, Asker};
use crate::tools::{Client, Observer, Requester};
use crate::wire::Outcome;

struct Detached {
    agent: Arc<Agent>,
    chat: String,
    client: Arc<Client>,
    /// It hears of the turn until that has begun.
    starter: Mutex<Option<Arc<dyn Observer>>>,
    began: CancellationToken,
}

impl Agent {
    /// Returns once the turn has begun, or has failed to. `held` is kept for as long as it runs.
    pub async fn detach(
        self: &Arc<Self>,
        who: &Requester,
        held: impl Send + 'static,
        params: AskParams,
    ) -> Result<AskResult> {
        let chat = params.chat.clone().ok_or_else(|| {
            ErrorKind::InvalidParams.error("a detached turn needs a `chat` to keep its answer in")
        })?;
        if !params.tools.is_empty() {
            return Err(
                ErrorKind::InvalidParams.error("a detached turn has no client to run its `tools`")
            );
        }
        let turn = Arc::new(Detached {
            agent: Arc::clone(self),
            chat: chat.clone(),
            client: Arc::clone(&who.client),
            starter: Mutex::new(Some(Arc::clone(&who.observer))),
            began: CancellationToken::new(),
        });
        let began = turn.began.clone();
        let called_off = CancellationToken::new();
        let unless_it_begins = called_off.clone().drop_guard();
        let task = tokio::spawn(called_off.run_until_cancelled_owned(async move {
            let _held = held;
            let who = Requester { client: Arc::clone(&turn.client), observer: turn.clone() };
            turn.agent.ask(&who, &*turn, params).await
        }));
        tokio::select! {
            biased;
            () = began.cancelled() => {}
            ended = task => if !began.is_cancelled() {
                let stopped = || Err(ErrorKind::Unreachable.error("the daemon is stopping"));
                return ended.ok().flatten().unwrap_or_else(stopped);
            }
        }
        unless_it_begins.disarm();
        Ok(AskResult { finish_reason: "detached".into(), chat: Some(chat), ..AskResult::default() })
    }

    /// If the chat's last turn was detached, reports its messages and returns how it ended. Whoever
    /// attaches cannot know whether such a turn is still running.
    pub(super) async fn replay_detached(
        &self,
        name: &str,
        follower: &dyn Observer,
    ) -> Result<Option<TurnEnd>> {
        let store = &self.services.store;
        let Some(end) = store.detached_end(name).await? else { return Ok(None) };
        let mut messages = store.read_chat(name, None).await?.unwrap_or_default().messages;
        let question = messages.iter().rposition(|it| {
            it.role == Role::User && !it.content.starts_with(super::output::COMPLAINT)
        });
        for message in messages.drain(question.unwrap_or(0)..) {
            follower.report(Progress::Message { message: Box::new(message) });
        }
        Ok(Some(end))
    }
}

impl Asker for Detached {
    fn approve<'a>(
        &'a self,
        call: ApprovalParams,
        observer: &'a dyn Observer,
    ) -> BoxFuture<'a, Approval> {
        let limit = self.agent.services.settings.current().limits.approval_timeout;
        let workspace = self.client.caller().workspace.clone();
        Box::pin(self.agent.approvals.wait(&self.chat, workspace, call, limit, observer))
    }

    fn run_tool(&self, _: ClientToolCall) -> BoxFuture<'_, Option<Outcome>> {
        Box::pin(ready(None))
    }

    fn began(&self) {
        self.starter.lock().take();
        self.began.cancel();
    }
}

impl Observer for Detached {
    fn client_id(&self) -> u64 {
        self.client.id
    }

    fn report(&self, progress: Progress) {
        if let Some(starter) = &*self.starter.lock() {
            starter.report(progress);
        }
    }
}
