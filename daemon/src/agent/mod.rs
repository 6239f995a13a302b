//! The agent: asks a model, runs the calls in its reply, and repeats until it answers.
//!
//! A turn spawns no task, so dropping it cancels the model's request and every running call. A
//! stored chat is valid at every instant, so nothing needs repair after a cancel or a crash.

mod approval;
mod calls;
mod compaction;
mod content;
mod live;
mod mistakes;
mod opening;
mod paging;
mod resets;
mod schedule;
mod tool_messages;
mod tool_set;
mod transcript;
mod turn;
mod warning;

use std::sync::Arc;

use swb_protocol::{
    AskParams, AskResult, Chat, ChatGetParams, ChatInfo, Error, ErrorKind, Result, TurnEnd, suggest,
};

use self::approval::Approver;
use self::live::LiveTurns;
use self::transcript::Transcript;
use self::turn::TurnServices;
use crate::config::Settings;
use crate::model::ModelClient;
use crate::store::Store;
use crate::tools::{Requester, Tools};

const LONGEST_NAME: usize = 200;

pub struct Agent {
    services: TurnServices,
    store: Store,
    live: LiveTurns,
}

impl Agent {
    pub fn new(
        tools: Arc<Tools>,
        settings: Arc<Settings>,
        models: ModelClient,
        store: Store,
    ) -> Self {
        Self {
            services: TurnServices { tools, settings, models },
            store,
            live: LiveTurns::default(),
        }
    }

    /// Runs one turn.
    pub async fn ask(
        &self,
        who: &Requester,
        approver: Approver<'_>,
        params: AskParams,
    ) -> Result<AskResult> {
        let Some(name) = params.chat.clone() else {
            return turn::run(&self.services, who, approver, params, Transcript::default()).await;
        };
        if name.trim().is_empty() || name.len() > LONGEST_NAME || name.contains(char::is_control) {
            let message = format!("a chat's name must be one line of 1 to {LONGEST_NAME} bytes");
            return Err(ErrorKind::InvalidParams.error(message));
        }
        let lock = self.live.lock(&name, &who.observer).await?;
        let who = Requester { observer: lock.observer(), ..who.clone() };
        let turn = async {
            turn::run(
                &self.services,
                &who,
                approver,
                params,
                Transcript::resume(&self.store, &name).await?,
            )
            .await
        };
        lock.run(turn).await
    }

    pub async fn list(&self) -> Result<Vec<ChatInfo>> {
        let mut chats = self.store.list_chats().await?;
        for chat in chats.iter_mut() {
            chat.running = self.live.is_running(&chat.name);
        }
        Ok(chats)
    }

    pub async fn get(&self, ChatGetParams { chat: name, last }: ChatGetParams) -> Result<Chat> {
        // A turn that ends during the read may have been read with its calls still open.
        let was_running = self.live.is_running(&name);
        let Some(mut chat) = self.store.read_chat(&name, last).await? else {
            return Err(self.unknown(&name).await);
        };
        chat.chat.running = was_running || self.live.is_running(&name);
        if chat.chat.running {
            transcript::hide_running_calls(&mut chat.messages);
        }
        Ok(chat)
    }

    pub async fn attach(&self, who: &Requester, name: &str) -> Result<TurnEnd> {
        self.ended(name, self.live.follow(name, &who.observer).await).await
    }

    pub async fn cancel(&self, name: &str) -> Result<TurnEnd> {
        self.ended(name, self.live.cancel(name).await).await
    }

    pub async fn delete(&self, who: &Requester, name: &str) -> Result<()> {
        let _lock = self.live.lock(name, &who.observer).await?;
        if self.store.delete_chat(name).await? { Ok(()) } else { Err(self.unknown(name).await) }
    }

    async fn ended(&self, name: &str, finish_reason: Option<String>) -> Result<TurnEnd> {
        if finish_reason.is_none() {
            self.get(ChatGetParams { chat: name.to_owned(), last: Some(0) }).await?;
        }
        Ok(TurnEnd { finish_reason })
    }

    async fn unknown(&self, name: &str) -> Error {
        let chats = self.store.list_chats().await.unwrap_or_default();
        let near = suggest(name, chats.iter().map(|chat| chat.name.as_str()));
        let hint = near.map_or_else(
            || "See: swb chats list".to_owned(),
            |near| format!("Did you mean {near:?}?"),
        );
        ErrorKind::UnknownName.error(format!("there is no chat named {name:?}")).hint(hint)
    }
}
