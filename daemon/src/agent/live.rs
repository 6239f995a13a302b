//! The turns that are running in stored chats: one for each chat, which any client may follow.

use std::collections::HashMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use swb_protocol::{AskResult, ErrorKind, Progress, Result, Role, TurnEnd, swb_command};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::tools::Observer;
use crate::upstream::Question;
use crate::wire::Outcome;

/// A turn whose client has just gone takes a moment to end.
const HANDOVER: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct LiveTurns {
    pub changes: watch::Sender<()>,
    by_chat: Mutex<HashMap<String, Arc<Live>>>,
}

/// The sole right to write to a chat.
pub struct ChatLock<'a> {
    turns: &'a LiveTurns,
    name: &'a str,
    live: Arc<Live>,
}

/// The observer of a turn. Reports go to everyone; questions go to its starter alone.
struct Live {
    starter: Arc<dyn Observer>,
    state: Mutex<State>,
    cancelled: CancellationToken,
    ended: CancellationToken,
    changes: watch::Sender<()>,
}

#[derive(Default)]
struct State {
    /// What a follower who comes late has missed.
    so_far: Vec<Progress>,
    followers: Vec<Weak<dyn Observer>>,
    end: Option<TurnEnd>,
}

impl LiveTurns {
    pub async fn lock<'a>(
        &'a self,
        name: &'a str,
        starter: &Arc<dyn Observer>,
    ) -> Result<ChatLock<'a>> {
        if let Some(running) = self.find(name) {
            let _ = tokio::time::timeout(HANDOVER, running.ended.cancelled()).await;
        }
        let mut turns = self.by_chat.lock();
        if turns.contains_key(name) {
            let [attach, cancel] =
                ["chats attach", "chats cancel"].map(|it| swb_command(it, &[name]));
            return Err(ErrorKind::Busy
                .error(format!("a turn is running in the chat {name:?}"))
                .hint(format!("Follow it with `{attach}`, or end it with `{cancel}`.")));
        }
        let live = Arc::new(Live {
            starter: Arc::clone(starter),
            state: Mutex::default(),
            cancelled: CancellationToken::new(),
            ended: CancellationToken::new(),
            changes: self.changes.clone(),
        });
        turns.insert(name.to_owned(), Arc::clone(&live));
        Ok(ChatLock { turns: self, name, live })
    }

    pub fn is_running(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// Reports the turn to `follower` from its start, and returns how it ended.
    pub async fn follow(&self, name: &str, follower: &Arc<dyn Observer>) -> Option<TurnEnd> {
        let live = self.find(name)?;
        {
            let mut state = live.state.lock();
            for progress in &state.so_far {
                follower.report(progress.clone());
            }
            state.followers.push(Arc::downgrade(follower));
        }
        Some(live.ending().await)
    }

    pub async fn cancel(&self, name: &str) -> Option<TurnEnd> {
        let live = self.find(name)?;
        live.cancelled.cancel();
        Some(live.ending().await)
    }

    fn find(&self, name: &str) -> Option<Arc<Live>> {
        self.by_chat.lock().get(name).cloned()
    }
}

impl ChatLock<'_> {
    pub fn observer(&self) -> Arc<dyn Observer> {
        self.live.clone()
    }

    pub async fn run(&self, turn: impl Future<Output = Result<AskResult>>) -> Result<AskResult> {
        let outcome = self.live.cancelled.run_until_cancelled(turn).await;
        let outcome = outcome.ok_or_else(|| {
            self.live.state.lock().end = Some(cancelled());
            ErrorKind::Cancelled.error("the turn was cancelled by another client")
        })?;
        let (finish_reason, finish_detail, output) = match &outcome {
            Ok(result) => {
                (&*result.finish_reason, result.finish_detail.clone(), result.output.clone())
            }
            Err(error) => (
                error.turn.as_ref().map_or("error", |it| &it.finish_reason),
                Some(error.message.clone()),
                None,
            ),
        };
        self.live.state.lock().end =
            Some(TurnEnd { finish_reason: Some(finish_reason.into()), finish_detail, output });
        outcome
    }

    /// `None` unless the turn has run to its end, or was cancelled.
    pub fn end(&self) -> Option<TurnEnd> {
        self.live.state.lock().end.clone()
    }
}

fn cancelled() -> TurnEnd {
    TurnEnd { finish_reason: Some("cancelled".into()), ..TurnEnd::default() }
}

impl Drop for ChatLock<'_> {
    fn drop(&mut self) {
        self.turns.by_chat.lock().remove(self.name);
        self.live.ended.cancel();
        self.turns.changes.send_replace(());
    }
}

impl Live {
    async fn ending(&self) -> TurnEnd {
        self.ended.cancelled().await;
        self.state.lock().end.clone().unwrap_or_else(cancelled)
    }
}

impl Observer for Live {
    fn client_id(&self) -> u64 {
        self.starter.client_id()
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        self.starter.answer(question)
    }

    fn report(&self, progress: Progress) {
        let mut state = self.state.lock();
        state.followers.retain(|follower| {
            follower.upgrade().inspect(|it| it.report(progress.clone())).is_some()
        });
        // A new chat can be listed once its question is stored.
        if matches!(&progress, Progress::Message { message } if message.role == Role::User) {
            self.changes.send_replace(());
        }
        let settled = match &progress {
            Progress::Call { call_id, .. } => Some(call_id),
            Progress::Message { message } => message.tool_call_id.as_ref(),
            _ => None,
        };
        if let Some(settled) = settled {
            state.so_far.retain(
                |it| !matches!(it, Progress::Waiting { call_id, .. } if call_id == settled),
            );
        }
        match (state.so_far.last_mut(), &progress) {
            (Some(Progress::Text { delta: all }), Progress::Text { delta })
            | (Some(Progress::Thinking { delta: all }), Progress::Thinking { delta }) => {
                all.push_str(delta)
            }
            // A server may send any number of these, and they are soon stale.
            (_, Progress::Report { .. } | Progress::Log { .. }) => {}
            _ => state.so_far.push(progress.clone()),
        }
        self.starter.report(progress);
    }
}
