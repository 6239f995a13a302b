//! The agent: asks a model, runs the calls in its reply, and repeats until it answers.
//!
//! Unless it is detached, a turn spawns no task, so dropping it cancels the model's request and every running call. A
//! stored chat is valid at every instant, so nothing needs repair after a cancel or a crash.

mod approval;
mod asker;
mod calls;
mod chat_name;
mod compaction;
mod content;
mod detached;
mod live;
mod mistakes;
mod opening;
mod output;
mod own_tools;
mod paging;
mod queue;
mod replies;
mod resets;
mod rounds;
mod schedule;
mod tool_messages;
mod tool_set;
mod transcript;
mod turn;
mod warning;

use std::sync::Arc;
use std::time::Duration;

use swb_protocol::{
    AskParams, AskResult, Chat, ChatGetParams, ChatInfo, Error, ErrorKind, Result, TurnEnd,
    UsageReport, suggest,
};
use tokio_util::sync::CancellationToken;

pub use self::asker::{Approval, Asker};
use self::live::LiveTurns;
use self::queue::ApprovalQueue;
use self::transcript::Transcript;
pub use self::turn::TurnServices;
use crate::tools::Requester;

const LONGEST_NAME: usize = 200;

pub struct Agent {
    pub approvals: ApprovalQueue,
    services: TurnServices,
    live: LiveTurns,
    /// Ends every turn.
    stopping: CancellationToken,
}

impl Agent {
    pub fn new(services: TurnServices, stopping: CancellationToken) -> Arc<Self> {
        Arc::new(Self {
            approvals: ApprovalQueue::default(),
            services,
            live: LiveTurns::default(),
            stopping,
        })
    }

    /// Runs one turn.
    pub async fn ask(
        &self,
        who: &Requester,
        asker: &dyn Asker,
        params: AskParams,
    ) -> Result<AskResult> {
        let mut who = who.clone();
        if let Some(session) = &params.session {
            who.client = who.client.in_session(session);
        }
        let Some(name) = params.chat.clone() else {
            return self.run_turn(&who, asker, params, Transcript::default()).await;
        };
        if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            let message = format!("a chat's name must be one line of 1 to {LONGEST_NAME} bytes");
            return Err(ErrorKind::InvalidParams.error(message));
        }
        let lock = self.live.lock(&name, &who.observer).await?;
        who.observer = lock.observer();
        let store = &self.services.store;
        let is_detached = params.detach;
        let turn = async {
            let mut transcript = Transcript::resume(store, &name).await?;
            transcript.state.is_detached = is_detached;
            self.run_turn(&who, asker, params, transcript).await
        };
        let outcome = lock.run(turn).await;
        let has_begun = outcome
            .as_ref()
            .err()
            .is_none_or(|it| it.turn.is_some() || it.kind == ErrorKind::Cancelled);
        if let Some(end) = lock.end().filter(|_| is_detached && has_begun) {
            store.end_detached_turn(&name, &end).await?;
        }
        outcome
    }

    async fn run_turn(
        &self,
        who: &Requester,
        asker: &dyn Asker,
        params: AskParams,
        transcript: Transcript,
    ) -> Result<AskResult> {
        tokio::select! {
            biased;
            () = self.stopping.cancelled() => Err(ErrorKind::OutcomeUnknown
                .error("the daemon stopped before the turn ended")
                .hint("Its calls may have run, so check before you repeat it.")),
            outcome = Box::pin(turn::run(&self.services, who, asker, params, transcript)) => outcome,
        }
    }

    pub async fn usage(&self, since_seconds: Option<u64>) -> Result<UsageReport> {
        self.services.store.usage(since_seconds.map(Duration::from_secs)).await
    }

    pub async fn list(&self) -> Result<Vec<ChatInfo>> {
        let mut chats = self.services.store.list_chats().await?;
        for chat in chats.iter_mut() {
            chat.running = self.live.is_running(&chat.name);
        }
        Ok(chats)
    }

    pub async fn fresh_name(&self) -> Result<String> {
        let chats = self.services.store.list_chats().await?;
        let is_stored = |name: &str| chats.iter().any(|chat| chat.name == name);
        Ok(chat_name::fresh(|name| is_stored(name) || self.live.is_running(name)))
    }

    /// Changes when a turn of a stored chat has begun or ended, and when a chat is deleted.
    pub fn chat_changes(&self) -> tokio::sync::watch::Receiver<()> {
        self.live.changes.subscribe()
    }

    pub async fn get(&self, ChatGetParams { chat: name, last }: ChatGetParams) -> Result<Chat> {
        // A turn that ends during the read may have been read with its calls still open.
        let was_running = self.live.is_running(&name);
        let Some(mut chat) = self.services.store.read_chat(&name, last).await? else {
            return Err(self.unknown(&name).await);
        };
        chat.chat.running = was_running || self.live.is_running(&name);
        if chat.chat.running {
            transcript::hide_running_calls(&mut chat.messages);
        }
        Ok(chat)
    }

    pub async fn attach(&self, who: &Requester, name: &str) -> Result<TurnEnd> {
        let end = match self.live.follow(name, &who.observer).await {
            None => self.replay_detached(name, &*who.observer).await?,
            end => end,
        };
        self.ended(name, end).await
    }

    pub async fn cancel(&self, name: &str) -> Result<TurnEnd> {
        self.ended(name, self.live.cancel(name).await).await
    }

    pub async fn delete(&self, who: &Requester, name: &str) -> Result<()> {
        let _lock = self.live.lock(name, &who.observer).await?;
        if self.services.store.delete_chat(name).await? {
            Ok(())
        } else {
            Err(self.unknown(name).await)
        }
    }

    async fn ended(&self, name: &str, end: Option<TurnEnd>) -> Result<TurnEnd> {
        if end.is_none() {
            self.get(ChatGetParams { chat: name.to_owned(), last: Some(0) }).await?;
        }
        Ok(end.unwrap_or_default())
    }

    async fn unknown(&self, name: &str) -> Error {
        let chats = self.services.store.list_chats().await.unwrap_or_default();
        let near = suggest(name, chats.iter().map(|chat| chat.name.as_str()));
        let hint = near.map_or_else(
            || "See: swb chats list".to_owned(),
            |near| format!("Did you mean {near:?}?"),
        );
        ErrorKind::UnknownName.error(format!("there is no chat named {name:?}")).hint(hint)
    }
}
