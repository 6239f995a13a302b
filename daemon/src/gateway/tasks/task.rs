//! One task: its call while that runs, and then its outcome.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rmcp::model::{self, ErrorCode, TaskStatus};
use serde::{Deserialize, Serialize};
use serde_json::json;
use swb_protocol::{Json, Object};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::clients::Clients;
use crate::gateway::channel::ReplyChannel;
use crate::gateway::era;
use crate::gateway::observer::HostObserver;
use crate::secret::Secret;
use crate::upstream::revision::{self, META_TASK};
use crate::upstream::rpc_error;
use crate::wire::Outcome;
use crate::wire::spool::Parcel;

const LONGEST_TTL: Duration = Duration::from_secs(24 * 3600);
/// A poll costs the server nothing, since the daemon answers it.
const POLL_INTERVAL_MS: u64 = 250;
/// An outcome may wait for a day, so a larger one does that on disk.
const LARGEST_IN_MEMORY: usize = 2048;
/// A host that comes on a new connection each time is still there if it has asked within this time.
const STILL_ASKING: Duration = Duration::from_secs(60);
/// An outcome that was handed over within this time may not have arrived, so it is saved too.
const MAY_BE_ON_ITS_WAY: Duration = Duration::from_secs(300);

pub struct Task {
    pub id: String,
    /// The client that started it, whose share of the table it takes.
    pub host: u64,
    pub created: SystemTime,
    pub state: watch::Sender<State>,
    pub cancelled: CancellationToken,
    began: Instant,
    /// How old it was when this daemon took it over from an earlier one.
    age_at_start: Duration,
    ttl: Duration,
    /// Servers keep a modern task for as long as it is polled, so its `ttl` counts from this time.
    renewed: Mutex<Instant>,
    last_asked: Mutex<Option<Instant>>,
    last_collected: Mutex<Option<Instant>>,
    /// Cancelled once a host has been given its outcome.
    collected: CancellationToken,
}

#[derive(Clone)]
pub enum State {
    Running(Arc<HostObserver>),
    /// With no outcome, it was cancelled.
    Ended(SystemTime, Option<Kept>),
}

/// An outcome, with what a poll says of it.
#[derive(Clone)]
pub struct Kept {
    text: Parcel,
    is_rpc_error: bool,
    is_tool_error: bool,
    complaint: Option<String>,
}

/// A task that ended under an earlier daemon.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    created: SystemTime,
    expires: SystemTime,
    outcome: Outcome,
}

impl Task {
    pub fn new(host: u64, observer: Arc<HostObserver>, ttl: Option<Duration>) -> Self {
        let ttl = ttl.unwrap_or(LONGEST_TTL).min(LONGEST_TTL);
        let id = Secret::random().expose().to_owned();
        Self::with_state(id, host, SystemTime::now(), ttl, State::Running(observer))
    }

    /// `None` if it has expired since.
    pub fn restore(id: String, host: u64, saved: Saved) -> Option<Self> {
        let now = SystemTime::now();
        let ttl = saved.expires.duration_since(now).ok()?;
        let state = State::Ended(now, Some(Kept::new(saved.outcome)));
        Some(Self::with_state(id, host, saved.created, ttl, state))
    }

    /// `None` unless it has an outcome that a host may still need.
    pub async fn save(&self) -> Option<Saved> {
        if self.last_collected.lock().is_some_and(|at| at.elapsed() > MAY_BE_ON_ITS_WAY) {
            return None;
        }
        let expires = SystemTime::now() + self.expiry().duration_since(Instant::now());
        Some(Saved { created: self.created, expires, outcome: self.outcome().await? })
    }

    pub fn is_running(&self) -> bool {
        matches!(*self.state.borrow(), State::Running(_))
    }

    pub fn note_asked(&self) {
        *self.last_asked.lock() = Some(Instant::now());
    }

    /// Whether the host that started it has gone, and nobody has asked about it lately.
    pub fn is_left_behind(&self, clients: &Clients) -> bool {
        let has_host_left = match &*self.state.borrow() {
            // A running task keeps its host among the `clients`.
            State::Running(observer) => observer.has_host_left(),
            State::Ended(..) => clients.get(self.host).is_none(),
        };
        has_host_left && self.last_asked.lock().is_none_or(|at| at.elapsed() > STILL_ASKING)
    }

    pub fn is_collected(&self) -> bool {
        self.collected.is_cancelled()
    }

    pub async fn until_collected(&self) {
        self.collected.cancelled().await;
    }

    /// The outcome, for the host that waits on `channel`. `None` if the task is running, or was
    /// cancelled. A host that has hung up on its HTTP request has not collected it.
    pub async fn collect(&self, channel: &ReplyChannel) -> Option<Outcome> {
        let outcome = self.outcome().await?;
        if !channel.is_closed() {
            *self.last_collected.lock() = Some(Instant::now());
            self.collected.cancel();
        }
        Some(outcome)
    }

    async fn outcome(&self) -> Option<Outcome> {
        let State::Ended(_, Some(kept)) = self.state.borrow().clone() else { return None };
        let text = kept.text.read().await.ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let Some(json) = text.and_then(|text| Json::from_text(text).ok()) else {
            let message = "the call has run, but its result cannot be read back from the disk";
            return Some(Err(rpc_error(ErrorCode::INTERNAL_ERROR, message)));
        };
        Some(if kept.is_rpc_error { Err(json) } else { Ok(json) })
    }

    pub fn renew(&self) {
        *self.renewed.lock() = Instant::now();
    }

    fn expiry(&self) -> Instant {
        (*self.renewed.lock() + self.ttl).min(self.began + LONGEST_TTL)
    }

    pub async fn expired(&self) {
        while self.expiry() > Instant::now() {
            sleep_until(self.expiry()).await;
        }
    }

    /// The first end counts.
    pub fn end(&self, outcome: Option<Outcome>) -> bool {
        self.state.send_if_modified(|state| {
            let was_running = matches!(state, State::Running(_));
            if was_running {
                if outcome.is_none() {
                    self.collected.cancel();
                }
                *state = State::Ended(SystemTime::now(), outcome.map(Kept::new));
            }
            was_running
        })
    }

    pub fn cancel(&self, modern: bool) -> Outcome {
        self.cancelled.cancel();
        match (self.end(None), modern) {
            (_, true) => Ok(Json::empty_object()),
            (true, false) => Ok(self.describe(false).to_json()),
            (false, false) => Err(rpc_error(ErrorCode::INVALID_PARAMS, "the task has ended")),
        }
    }

    pub fn describe(&self, modern: bool) -> Object {
        let (status, message, updated) = match &*self.state.borrow() {
            State::Running(observer) => {
                let is_asking = !observer.inputs.requests().is_empty();
                let status =
                    if is_asking { TaskStatus::InputRequired } else { TaskStatus::Working };
                (status, observer.upstream_task().and_then(|task| task.message), self.created)
            }
            State::Ended(at, None) => (TaskStatus::Cancelled, None, *at),
            State::Ended(at, Some(kept)) if kept.is_rpc_error || kept.is_tool_error && !modern => {
                (TaskStatus::Failed, kept.complaint.clone(), *at)
            }
            State::Ended(at, Some(_)) => (TaskStatus::Completed, None, *at),
        };
        let time = |at| humantime::format_rfc3339_millis(at).to_string();
        let mut task = model::Task::new(&self.id, status, time(self.created), time(updated))
            .with_ttl_ms((self.expiry() - self.began + self.age_at_start).as_millis() as u64)
            .with_poll_interval_ms(POLL_INTERVAL_MS);
        task.status_message = message;
        let mut members = Json::of(&task).members();
        for (new, old) in [("ttlMs", "ttl"), ("pollIntervalMs", "pollInterval")] {
            if !modern && let Some(value) = members.remove(new) {
                members.insert(old, value);
            }
        }
        members
    }

    /// A modern `tasks/get`, which carries the questions or the outcome.
    pub async fn in_detail(&self, channel: &ReplyChannel) -> Json {
        let mut members = self.describe(true);
        if let State::Running(observer) = &*self.state.borrow() {
            self.renew();
            let requests = observer.inputs.requests();
            if !requests.is_empty() {
                members.set("inputRequests", &requests);
            }
        }
        match self.collect(channel).await {
            Some(Ok(result)) => members
                .insert("result", era::shape_result(result, "tools/call", revision::modern())),
            Some(Err(error)) => members.insert("error", era::shape_error(error, true)),
            None => {}
        }
        members.to_json()
    }

    /// Marks a legacy message as being about this task.
    pub fn tag(&self, message: Object) -> Json {
        let meta: Object = message.read("_meta").unwrap_or_default();
        message.with("_meta", &meta.with(META_TASK, &json!({"taskId": self.id}))).to_json()
    }

    fn with_state(id: String, host: u64, created: SystemTime, ttl: Duration, state: State) -> Self {
        let now = Instant::now();
        Self {
            id,
            host,
            created,
            state: watch::Sender::new(state),
            cancelled: CancellationToken::new(),
            began: now,
            age_at_start: created.elapsed().unwrap_or_default(),
            ttl,
            renewed: Mutex::new(now),
            last_asked: Mutex::default(),
            last_collected: Mutex::default(),
            collected: CancellationToken::new(),
        }
    }
}

impl Kept {
    fn new(outcome: Outcome) -> Self {
        let is_tool_error = outcome.as_ref().is_ok_and(era::is_error);
        let complaint: Option<String> = match &outcome {
            Err(error) => error.members().read("message"),
            // The TypeScript SDK shows only this of a task that failed.
            Ok(result) if is_tool_error => {
                let blocks: Vec<Object> = result.members().read("content").unwrap_or_default();
                blocks.iter().find_map(|block| block.read("text"))
            }
            Ok(_) => None,
        };
        let is_rpc_error = outcome.is_err();
        let (Ok(json) | Err(json)) = outcome;
        let bytes = json.into_text().into_bytes();
        Self {
            text: if bytes.len() > LARGEST_IN_MEMORY {
                Parcel::spooled(bytes)
            } else {
                Parcel::new(bytes)
            },
            is_rpc_error,
            is_tool_error,
            complaint: complaint.map(|text| format!("{text:.1000}")),
        }
    }
}
