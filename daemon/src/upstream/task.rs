//! Runs a tool call as a task at the server, and follows the task to its result.
//!
//! The call that makes a task is sent once. Only polls are repeated. A task that is dropped before
//! its end is cancelled with `tasks/cancel`.

use std::collections::HashSet;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use rmcp::model::{ErrorCode, TASKS_EXTENSION_ID, TaskStatus};
use swb_protocol::{Error, ErrorKind, Json, Object, Result};
use tokio::time::{Instant, sleep, timeout};

use super::catalog::TaskSupport;
use super::request::{Correlation, Request};
use super::revision::{META_CAPABILITIES, META_TASK};
use super::{Observer, Session, handshake};

const USUAL_POLL: Duration = Duration::from_secs(1);
const SHORTEST_POLL: Duration = Duration::from_millis(50);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(5);

/// What a server says of a task, in either era's words.
pub struct TaskState {
    pub message: Option<String>,
    /// How long the server keeps the task. `None` is no limit.
    pub ttl: Option<Duration>,
    status: TaskStatus,
    interval: Duration,
    members: Object,
}

/// A task at the server. Until it is dropped, the task's progress and questions reach its observer.
struct Follower<'a> {
    session: &'a Session,
    observer: Option<&'a Arc<dyn Observer>>,
    /// Its place among the link's open requests, which is also its progress token.
    place: u64,
    /// Set while the server has a task that has not ended.
    id: Option<String>,
    meta: Object,
    timeout: Duration,
}

impl Session {
    /// A call becomes a task if its tool demands that, or if the caller takes tasks itself.
    pub(super) async fn call_with_tasks(&self, mut request: Request<'_>) -> Result<Json> {
        let support = request.tool.map(|tool| tool.task_support).unwrap_or_default();
        let is_offered = self.is_modern() || support == TaskSupport::Optional;
        let is_wanted = is_offered && request.observer.is_some_and(|it| it.takes_tasks());
        if !is_wanted && support != TaskSupport::Required {
            if !self.is_modern() {
                return self.link.request(request).await;
            }
            match self.link.request(request.clone()).await {
                // The server has refused to start it without the extension.
                Err(error) if demands_tasks(&error) => {}
                outcome => return outcome,
            }
        }
        let mut meta = self.meta.clone();
        if self.is_modern() {
            declare_tasks(&mut request.meta);
            meta.set(META_CAPABILITIES, &request.meta.get(META_CAPABILITIES));
        } else {
            request.params.edit(|params| params.set("task", &Object::default()));
        }
        let Request { observer, timeout, .. } = request;
        let place = self.link.reserve(observer);
        let follower = Follower { session: self, observer, place, id: None, meta, timeout };
        Box::pin(follower.run(request)).await
    }
}

impl Follower<'_> {
    async fn run(mut self, request: Request<'_>) -> Result<Json> {
        let link = &self.session.link;
        let correlation =
            Correlation { progress_token: Some(self.place), ..Correlation::default() };
        let reply = link.request_with(request, correlation).await?;
        let members = reply.members();
        let handle = match self.session.is_modern() {
            true => (members.read("resultType") == Some("task")).then_some(members),
            false => members.read("task"),
        };
        let Some((id, handle)) = handle.and_then(|it| Some((it.read::<String>("taskId")?, it)))
        else {
            return Ok(reply);
        };
        link.name_task(self.place, &id);
        self.id = Some(id);
        let state = self.report(handle);
        let outcome = match self.session.is_modern() {
            true => self.follow_modern().await,
            false => self.follow_legacy(state).await,
        };
        let outcome = outcome.map_err(|mut error| {
            // The task has started, so this is no longer a call that can go again.
            if handshake::is_unsent(&error) || error.kind == ErrorKind::Limit {
                error.kind = ErrorKind::OutcomeUnknown;
                error.message += ", so the outcome of its task is unknown";
            }
            error
        })?;
        self.id = None;
        outcome.map(|result| without_task_tag(&result).unwrap_or(result))
    }

    /// The outer error means that the task may still be running.
    async fn follow_modern(&self) -> Result<Result<Json>> {
        let link = &self.session.link;
        let mut asked = HashSet::new();
        let mut answering = FuturesUnordered::new();
        loop {
            let mut state = self.poll().await?;
            let mut take = |key| state.members.remove(key).unwrap_or_else(Json::empty_object);
            match state.status {
                TaskStatus::Completed => return Ok(Ok(take("result"))),
                TaskStatus::Failed => return Ok(Err(link.refusal(take("error")))),
                TaskStatus::Cancelled => return Ok(Err(self.cancelled(&state))),
                _ => {}
            }
            for (key, question) in take("inputRequests").members().iter() {
                if asked.insert(key.to_owned()) {
                    answering.push(self.answer(Object::default().with(key, question)));
                }
            }
            let mut pause = pin!(sleep(state.interval));
            loop {
                tokio::select! {
                    () = &mut pause => break,
                    Some(answered) = answering.next() => answered?,
                }
            }
        }
    }

    /// `tasks/result` waits for the end and carries the questions. Polls show that the server lives.
    async fn follow_legacy(&self, mut state: TaskState) -> Result<Result<Json>> {
        let mut result = pin!(self.repeat("tasks/result", Object::default(), Duration::MAX));
        let polls = async {
            while !state.status.is_terminal() {
                sleep(state.interval).await;
                state = self.poll().await?;
            }
            Result::<_>::Ok(state)
        };
        let outcome = tokio::select! {
            biased;
            outcome = &mut result => outcome,
            ended = polls => match ended? {
                state if state.status == TaskStatus::Cancelled => Err(self.cancelled(&state)),
                _ => timeout(self.timeout, result).await.unwrap_or_else(|_| {
                    let what = "ended its task, and did not hand over the result";
                    Err(self.session.link.error(ErrorKind::OutcomeUnknown, what))
                }),
            },
        };
        match outcome {
            Err(error) if error.kind != ErrorKind::ServerError => Err(error),
            outcome => Ok(outcome),
        }
    }

    async fn poll(&self) -> Result<TaskState> {
        match self.repeat("tasks/get", Object::default(), self.timeout).await {
            Ok(state) => Ok(self.report(state.members())),
            Err(error) if error.kind == ErrorKind::ServerError => {
                let lost = format!("{}, so the outcome of its task is unknown", error.message);
                Err(ErrorKind::OutcomeUnknown.error(lost))
            }
            Err(error) => Err(error),
        }
    }

    async fn answer(&self, question: Object) -> Result<()> {
        let answers = self.session.answers(&question, self.observer).await?;
        let params = Object::default().with("inputResponses", &answers);
        self.repeat("tasks/update", params, self.timeout).await.map(drop)
    }

    /// Sends a request about the task, and again after a break in the network, for up to `limit`.
    async fn repeat(&self, method: &str, params: Object, limit: Duration) -> Result<Json> {
        let link = &self.session.link;
        let params = params.with("taskId", &self.id);
        let began = Instant::now();
        loop {
            let own = Request::own(method, params.clone(), self.meta.clone());
            match link.request(Request { timeout: limit, observer: self.observer, ..own }).await {
                Err(error) if is_break(&error) && !link.is_closed() && began.elapsed() < limit => {
                    sleep(USUAL_POLL).await;
                }
                outcome => return outcome,
            }
        }
    }

    fn report(&self, members: Object) -> TaskState {
        let millis = |modern, legacy| {
            let number: f64 = members.read(modern).or_else(|| members.read(legacy))?;
            Duration::try_from_secs_f64(number / 1000.0).ok()
        };
        let interval = millis("pollIntervalMs", "pollInterval").unwrap_or(USUAL_POLL);
        let state = TaskState {
            message: members.read("statusMessage"),
            ttl: millis("ttlMs", "ttl"),
            status: members.read("status").unwrap_or_default(),
            interval: interval.max(SHORTEST_POLL),
            members,
        };
        if let Some(observer) = self.observer {
            observer.task(&self.session.link.server, &state);
        }
        state
    }

    fn cancelled(&self, state: &TaskState) -> Error {
        let why = state.message.as_ref().map(|why| format!(": {why}")).unwrap_or_default();
        self.session.link.error(ErrorKind::ServerError, &format!("cancelled the task{why}"))
    }
}

impl Drop for Follower<'_> {
    fn drop(&mut self) {
        let link = Arc::clone(&self.session.link);
        link.release(self.place, self.id.is_some());
        let Some(id) = self.id.take() else { return };
        let params = Object::default().with("taskId", &id);
        let own = Request::own("tasks/cancel", params, std::mem::take(&mut self.meta));
        tokio::spawn(async move { link.request(Request { timeout: CANCEL_TIMEOUT, ..own }).await });
    }
}

/// The server's id for the task that a message is about.
pub(super) fn related_task(message: &Json) -> Option<String> {
    memchr::memmem::find(message.text().as_bytes(), b"related-task")?;
    message.members().read::<Object>("_meta")?.read::<Object>(META_TASK)?.read("taskId")
}

/// A message less that id, which means nothing to our caller. `None` if it has none.
pub(super) fn without_task_tag(message: &Json) -> Option<Json> {
    related_task(message)?;
    let mut members = message.members();
    let mut meta: Object = members.read("_meta")?;
    meta.remove(META_TASK);
    match meta.is_empty() {
        true => drop(members.remove("_meta")),
        false => members.set("_meta", &meta),
    }
    Some(members.to_json())
}

fn declare_tasks(meta: &mut Object) {
    let declared: Object = meta.read(META_CAPABILITIES).unwrap_or_default();
    let extensions: Object = declared.read("extensions").unwrap_or_default();
    let extensions = extensions.with(TASKS_EXTENSION_ID, &Object::default());
    meta.set(META_CAPABILITIES, &declared.with("extensions", &extensions));
}

fn demands_tasks(error: &Error) -> bool {
    handshake::code(error) == Some(ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY)
        && error.upstream.as_ref().is_some_and(|error| error.text().contains(TASKS_EXTENSION_ID))
}

fn is_break(error: &Error) -> bool {
    matches!(error.kind, ErrorKind::Unreachable | ErrorKind::OutcomeUnknown)
}
