//! Tasks, as hosts of either era see them: calls that run on in the daemon under a handle.
//!
//! A task belongs to no connection. Whoever has its id, which nobody can guess, may ask about it.
//! Its call runs once, and is cancelled if the task expires first.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, SystemTime};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::{self, ErrorCode, TASKS_EXTENSION_ID, TaskStatus};
use serde_json::json;
use swb_protocol::{Json, Object};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::channel::ReplyChannel;
use super::era::{self, HostRequest};
use super::observer::HostObserver;
use super::{Gateway, Host};
use crate::secret::Secret;
use crate::upstream::revision::{self, META_TASK};
use crate::upstream::{rpc_error, rpc_error_with};
use crate::wire::Outcome;

const MOST_TASKS: usize = 1024;
const MOST_RESULT_BYTES: usize = 128 << 20;
const LONGEST_TTL: Duration = Duration::from_secs(24 * 3600);
/// A poll costs the server nothing, since the daemon answers it.
const POLL_INTERVAL_MS: u64 = 250;

#[derive(Default)]
pub struct Tasks(Mutex<TasksById>);

/// Each task by its id, with what runs its call and then lets it expire.
type TasksById = HashMap<String, (Arc<Task>, AbortOnDropHandle<()>)>;

struct Task {
    id: String,
    created: SystemTime,
    began: Instant,
    ttl: Duration,
    /// Servers keep a modern task for as long as it is polled, so its `ttl` counts from this time.
    renewed: Mutex<Instant>,
    state: watch::Sender<State>,
    cancelled: CancellationToken,
    /// Whether a host has been given its outcome.
    collected: AtomicBool,
}

#[derive(Clone)]
enum State {
    Running(Arc<HostObserver>),
    /// With no outcome, it was cancelled.
    Ended(SystemTime, Option<Arc<Outcome>>),
}

impl Tasks {
    /// Whether another task may start. Those whose outcome has been collected make way for it.
    pub fn has_room(&self) -> bool {
        let mut tasks = self.0.lock();
        let fits = |tasks: &TasksById| {
            let bytes: usize = tasks.values().map(|(task, _)| task.size()).sum();
            tasks.len() < MOST_TASKS && bytes < MOST_RESULT_BYTES
        };
        if !fits(&tasks) {
            tasks.retain(|_, (task, _)| !task.collected.load(Ordering::Relaxed));
        }
        fits(&tasks)
    }

    fn find(&self, call: &HostRequest) -> Result<Arc<Task>, Json> {
        let found = self.0.lock().get(&call.text("taskId")?).map(|(task, _)| Arc::clone(task));
        found.ok_or_else(unknown)
    }
}

impl Gateway {
    /// Lets `work` run on as a task, and returns the result that hands it to the host.
    pub(super) fn start_task(
        self: &Arc<Self>,
        observer: Arc<HostObserver>,
        work: BoxFuture<'static, Outcome>,
        ttl: Option<Duration>,
    ) -> Json {
        observer.detach();
        let modern = observer.modern;
        let now = Instant::now();
        let task = Arc::new(Task {
            id: Secret::random().expose().to_owned(),
            created: SystemTime::now(),
            began: now,
            renewed: Mutex::new(now),
            ttl: ttl.unwrap_or(LONGEST_TTL).min(LONGEST_TTL),
            state: watch::Sender::new(State::Running(Arc::clone(&observer))),
            cancelled: CancellationToken::new(),
            collected: AtomicBool::new(false),
        });
        let handle = match modern {
            true => task.describe(true).with("resultType", "task"),
            false => Object::default().with("task", &task.describe(false)),
        };
        let gateway = Arc::clone(self);
        let running = Arc::clone(&task);
        let driver = tokio::spawn(async move {
            let outcome = tokio::select! {
                outcome = work => Some(outcome),
                () = running.cancelled.cancelled() => None,
                () = running.expired() => None,
            };
            if modern && outcome.is_some() {
                running.renew();
            }
            running.end(outcome.map(|outcome| observer.conclude(outcome)));
            // The host may leave, and the result stays.
            drop(observer);
            running.expired().await;
            let _expired = gateway.tasks.0.lock().remove(&running.id);
        });
        self.tasks.0.lock().insert(task.id.clone(), (task, AbortOnDropHandle::new(driver)));
        handle.to_json()
    }
}

impl Host {
    /// Answers a request whose method starts with `tasks/`. `None` if its era has no such method.
    pub(super) async fn task_request(
        &self,
        call: &HostRequest,
        channel: &ReplyChannel,
    ) -> Option<Outcome> {
        let tasks = &self.gateway.tasks;
        Some(match (call.method.as_str(), call.modern) {
            ("tasks/get" | "tasks/update" | "tasks/cancel", true) if !call.declares_tasks() => {
                Err(rpc_error_with(
                    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
                    "this request does not declare the tasks extension",
                    json!({"requiredCapabilities": {"extensions": {TASKS_EXTENSION_ID: {}}}}),
                ))
            }
            ("tasks/get", true) => tasks.find(call).map(|task| task.in_detail()),
            ("tasks/get", false) => tasks.find(call).map(|task| task.describe(false).to_json()),
            ("tasks/update", true) => tasks.find(call).map(|task| {
                if let State::Running(observer) = &*task.state.borrow() {
                    observer.inputs.take_responses(&call.params);
                }
                Json::empty_object()
            }),
            ("tasks/cancel", modern) => tasks.find(call).and_then(|task| task.cancel(modern)),
            ("tasks/result", false) => match tasks.find(call) {
                Ok(task) => self.await_result(&task, channel).await,
                Err(error) => Err(error),
            },
            _ => return None,
        })
    }

    /// Waits for a task's end, and meanwhile puts its questions to this host.
    async fn await_result(&self, task: &Task, channel: &ReplyChannel) -> Outcome {
        let mut changes = task.state.subscribe();
        let state = changes.borrow_and_update().clone();
        if let State::Running(observer) = state {
            observer.speak_on(channel);
            tokio::select! {
                _ = changes.changed() => {}
                () = self.relay_questions(task, &observer, channel) => {}
            }
        }
        let State::Ended(_, Some(outcome)) = changes.borrow().clone() else {
            return Err(rpc_error(ErrorCode::INVALID_PARAMS, "the task was cancelled or expired"));
        };
        task.collected.store(true, Ordering::Relaxed);
        Outcome::clone(&outcome).map(|result| task.tag(result.members()))
    }

    /// Ends if the host stops answering. A question stays open until some host has answered it.
    async fn relay_questions(&self, task: &Task, observer: &HostObserver, channel: &ReplyChannel) {
        loop {
            let news = observer.news.notified();
            let requests = observer.inputs.requests();
            let Some((key, request)) = requests.iter().next() else {
                news.await;
                continue;
            };
            let request = request.members();
            let method: String = request.read("method").unwrap_or_default();
            let params = task.tag(request.read("params").unwrap_or_default());
            match self.questions.ask(&method, Some(params), &|asked| channel.send(asked)).await {
                Some(answer) => observer.inputs.answer(key, answer),
                None => return,
            }
        }
    }
}

impl Task {
    fn renew(&self) {
        *self.renewed.lock() = Instant::now();
    }

    fn expiry(&self) -> Instant {
        (*self.renewed.lock() + self.ttl).min(self.began + LONGEST_TTL)
    }

    async fn expired(&self) {
        while self.expiry() > Instant::now() {
            sleep_until(self.expiry()).await;
        }
    }

    /// The first end counts.
    fn end(&self, outcome: Option<Outcome>) -> bool {
        self.state.send_if_modified(|state| {
            let was_running = matches!(state, State::Running(_));
            if was_running {
                self.collected.store(outcome.is_none(), Ordering::Relaxed);
                *state = State::Ended(SystemTime::now(), outcome.map(Arc::new));
            }
            was_running
        })
    }

    fn cancel(&self, modern: bool) -> Outcome {
        self.cancelled.cancel();
        match (self.end(None), modern) {
            (_, true) => Ok(Json::empty_object()),
            (true, false) => Ok(self.describe(false).to_json()),
            (false, false) => Err(rpc_error(ErrorCode::INVALID_PARAMS, "the task has ended")),
        }
    }

    fn describe(&self, modern: bool) -> Object {
        let (status, message, updated) = match &*self.state.borrow() {
            State::Running(observer) => {
                let is_asking = !observer.inputs.requests().is_empty();
                let status =
                    if is_asking { TaskStatus::InputRequired } else { TaskStatus::Working };
                (status, observer.upstream_task().and_then(|task| task.message), self.created)
            }
            State::Ended(at, outcome) => match outcome.as_deref() {
                None => (TaskStatus::Cancelled, None, *at),
                Some(Err(error)) => (TaskStatus::Failed, error.members().read("message"), *at),
                // The TypeScript SDK shows only this of a task that failed.
                Some(Ok(result)) if !modern && era::is_error(result) => {
                    let blocks: Vec<Object> = result.members().read("content").unwrap_or_default();
                    let text = blocks.iter().find_map(|block| block.read::<String>("text"));
                    (TaskStatus::Failed, text.map(|text| format!("{text:.1000}")), *at)
                }
                Some(Ok(_)) => (TaskStatus::Completed, None, *at),
            },
        };
        let time = |at| humantime::format_rfc3339_millis(at).to_string();
        let mut task = model::Task::new(&self.id, status, time(self.created), time(updated))
            .with_ttl_ms((self.expiry() - self.began).as_millis() as u64)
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
    fn in_detail(&self) -> Json {
        let mut members = self.describe(true);
        match &*self.state.borrow() {
            State::Running(observer) => {
                self.renew();
                let requests = observer.inputs.requests();
                if !requests.is_empty() {
                    members.set("inputRequests", &requests);
                }
            }
            State::Ended(_, outcome) => {
                self.collected.store(true, Ordering::Relaxed);
                match outcome.as_deref().cloned() {
                    Some(Ok(result)) => members.insert(
                        "result",
                        era::shape_result(result, "tools/call", revision::modern()),
                    ),
                    Some(Err(error)) => members.insert("error", era::shape_error(error, true)),
                    None => {}
                }
            }
        }
        members.to_json()
    }

    /// Marks a legacy message as being about this task.
    fn tag(&self, message: Object) -> Json {
        let meta: Object = message.read("_meta").unwrap_or_default();
        message.with("_meta", &meta.with(META_TASK, &json!({"taskId": self.id}))).to_json()
    }

    fn size(&self) -> usize {
        match &*self.state.borrow() {
            State::Ended(_, Some(outcome)) => match &**outcome {
                Ok(json) | Err(json) => json.text().len(),
            },
            _ => 0,
        }
    }
}

pub fn no_room() -> Json {
    let message = format!("{MOST_TASKS} tasks, or too many results, wait to be collected");
    rpc_error(ErrorCode::INTERNAL_ERROR, &message)
}

fn unknown() -> Json {
    let message = "there is no such task: it has expired, or the daemon has restarted since";
    rpc_error(ErrorCode::INVALID_PARAMS, message)
}
