//! A host as the observer of one of its requests.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Json, Object, Progress};
use tokio::sync::Notify;

use super::Host;
use super::channel::{ReplyChannel, elicitation_complete, notification, reaches, warning};
use super::era::{self, HostRequest};
use super::inputs::Inputs;
use crate::clients::{Roots, Thread};
use crate::upstream::revision::{META_CAPABILITIES, META_LOG_LEVEL};
use crate::upstream::{Observer, Question, TaskState, rpc_error, rpc_error_with};
use crate::wire::Outcome;

const TIME_TO_RECONNECT: Duration = Duration::from_secs(5);

pub struct HostObserver {
    host: Arc<Host>,
    pub(super) modern: bool,
    /// The host's agent that makes the request.
    thread: Option<Thread>,
    /// A parked call is taken over by the request that brings its answers.
    pub(super) request: Mutex<RequestContext>,
    /// The questions of a task, and a legacy server's questions for a modern host.
    pub(super) inputs: Inputs,
    /// Notified for each of those questions, and when the server makes a task of the call.
    pub(super) news: Notify,
    /// Whether the host has been given a task for this call.
    is_detached: AtomicBool,
    upstream_task: Mutex<Option<UpstreamTask>>,
    /// The ids that we gave a modern server's URL elicitations, which are complete when the call is.
    visits: Mutex<Vec<String>>,
    /// A capability that the server needed and the host does not have.
    lacking: OnceLock<&'static str>,
}

#[derive(Clone)]
pub struct UpstreamTask {
    pub message: Option<String>,
    pub ttl: Option<Duration>,
}

pub struct RequestContext {
    takes_tasks: bool,
    channel: ReplyChannel,
    progress_token: Option<Json>,
    /// `None` for no logs at all.
    log_level: Option<String>,
    capabilities: Option<Json>,
}

impl RequestContext {
    pub fn new(host: &Host, call: &HostRequest, channel: &ReplyChannel) -> Self {
        let (log_level, capabilities) = match call.modern {
            true => (call.meta.read(META_LOG_LEVEL), call.meta.get(META_CAPABILITIES)),
            false => {
                (Some(host.log_level.lock().clone().unwrap_or_default()), host.capabilities.get())
            }
        };
        let progress_token = call.meta.get("progressToken").cloned();
        Self {
            takes_tasks: call.modern
                && call.declares_tasks()
                && host.gateway.tasks.has_room(host.guard.client.id),
            channel: channel.clone(),
            progress_token,
            log_level,
            capabilities: capabilities.cloned(),
        }
    }
}

impl HostObserver {
    pub fn new(
        host: &Arc<Host>,
        thread: Option<Thread>,
        call: &HostRequest,
        channel: &ReplyChannel,
    ) -> Arc<Self> {
        Arc::new(Self {
            host: Arc::clone(host),
            modern: call.modern,
            thread,
            request: Mutex::new(RequestContext::new(host, call, channel)),
            inputs: Inputs::default(),
            news: Notify::new(),
            is_detached: AtomicBool::new(false),
            upstream_task: Mutex::default(),
            visits: Mutex::default(),
            lacking: OnceLock::new(),
        })
    }

    /// The call goes on as a task. A modern task has no progress and no logs.
    pub fn detach(&self) {
        self.is_detached.store(true, Ordering::Relaxed);
        let mut request = self.request.lock();
        request.takes_tasks = true;
        if self.modern {
            request.progress_token = None;
            request.log_level = None;
        }
    }

    /// Sends a task's progress to the request that now waits for it.
    pub fn speak_on(&self, channel: &ReplyChannel) {
        self.request.lock().channel = channel.clone();
    }

    pub fn has_host_left(&self) -> bool {
        self.host.questions.is_closed()
    }

    /// The server's task, if the host is to hear of it.
    pub fn upstream_task(&self) -> Option<UpstreamTask> {
        self.upstream_task.lock().clone()
    }

    /// Ends the call. MCP has its own error for a modern host that lacked a capability that it took.
    pub fn conclude(&self, outcome: Outcome) -> Outcome {
        for id in std::mem::take(&mut *self.visits.lock()) {
            self.open_channel().send(elicitation_complete(&id));
        }
        let failed = || outcome.as_ref().map_or(true, era::is_error);
        match self.lacking.get() {
            Some(&capability) if self.modern && failed() => {
                let data = json!({"requiredCapabilities": {capability: {}}});
                Err(rpc_error_with(
                    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
                    &format!("the server needs {capability}"),
                    data,
                ))
            }
            _ => outcome,
        }
    }

    /// A legacy host that has dropped a request's stream may still be reading that of its session.
    fn open_channel(&self) -> ReplyChannel {
        let own = self.request.lock().channel.clone();
        self.host.notice_channel().filter(|_| own.is_closed()).unwrap_or(own)
    }

    /// As [`HostObserver::open_channel`], but it waits for a host that has no stream open.
    async fn until_channel_is_open(&self) -> ReplyChannel {
        let mut streams = self.host.channel.subscribe();
        while self.open_channel().is_closed() && streams.changed().await.is_ok() {}
        self.open_channel()
    }

    /// Ends once the host has been without a stream for a while. It could not get the call's result.
    async fn until_out_of_reach(&self) {
        let mut looks_in_vain = 0;
        while looks_in_vain < 2 {
            tokio::time::sleep(TIME_TO_RECONNECT).await;
            looks_in_vain = if self.open_channel().is_closed() { looks_in_vain + 1 } else { 0 };
        }
    }

    async fn ask(&self, mut question: Question) -> Outcome {
        let worktree = self.thread.as_ref().and_then(|thread| thread.folder.as_deref());
        if worktree.is_some() && question.method == Question::ROOTS {
            return Ok(Roots::of(worktree).to_json());
        }
        let capability = question.capability();
        let declared = self.request.lock().capabilities.clone().unwrap_or_default().members();
        if capability.is_none() && self.host.only_server().is_none() {
            return question.decline();
        }
        let lacking = capability.filter(|capability| declared.get(capability).is_none());
        let able = lacking.is_none();
        let mut visit = None;
        if able && question.method == Question::ELICITATION {
            let params = question.params.unwrap_or_default().members();
            if !self.host.can_elicit(&declared, &params, self.modern) {
                let message = "the client does not support this mode of elicitation";
                return Err(rpc_error(ErrorCode::INVALID_PARAMS, message));
            }
            let (params, id) = self.host.elicitation(&question.server, params, self.modern);
            question.params = Some(params.to_json());
            visit = id;
        }
        let answer = if !able && !self.modern && question.method == Question::ROOTS {
            return Ok(self.host.guard.client.project().binding(false, false).roots.to_json());
        } else if let Some(capability) = lacking {
            self.lacking.get_or_init(|| capability);
            return Err(rpc_error(
                ErrorCode::METHOD_NOT_FOUND,
                &format!("the client does not support {capability}"),
            ));
        } else if self.modern || self.is_detached.load(Ordering::Relaxed) {
            let answered = self.inputs.add(question);
            self.news.notify_waiters();
            answered.await.ok()
        } else {
            let answer = async {
                let channel = self.until_channel_is_open().await;
                let send = |asked| channel.send(asked);
                self.host.questions.ask(&question.method, question.params, &send).await
            };
            tokio::select! {
                answer = answer => answer,
                () = self.until_out_of_reach() => None,
            }
        };
        if matches!(&answer, Some(Ok(answer)) if answer.members().read("action") == Some("accept"))
        {
            self.visits.lock().extend(visit);
        }
        answer.unwrap_or_else(|| {
            Err(rpc_error(ErrorCode::INTERNAL_ERROR, "the client left without answering"))
        })
    }
}

impl Observer for HostObserver {
    fn client_id(&self) -> u64 {
        self.host.guard.client.id
    }

    fn report(&self, progress: Progress) {
        let text = match progress {
            Progress::Reset { server, reason } => {
                let text =
                    format!("server \"{server}\" restarted, so its state was reset: {reason}");
                self.host.untold_losses.add(server, self.thread.clone(), text.clone());
                text
            }
            Progress::Warning { problem } => {
                format!("{}. {}", problem.message, problem.hint.unwrap_or_default())
            }
            _ => return,
        };
        self.log("switchboard", warning(&text));
    }

    fn keeps_time(&self) -> bool {
        self.is_detached.load(Ordering::Relaxed)
            || !self.has_host_left() && !self.request.lock().channel.is_closed()
    }

    fn wants_progress(&self) -> bool {
        self.request.lock().progress_token.is_some()
    }

    fn takes_tasks(&self) -> bool {
        self.request.lock().takes_tasks
    }

    fn task(&self, _server: &str, state: &TaskState) {
        if self.takes_tasks() {
            let task = UpstreamTask { message: state.message.clone(), ttl: state.ttl };
            *self.upstream_task.lock() = Some(task);
            self.news.notify_waiters();
        }
    }

    fn progress(&self, _server: &str, params: Object) {
        let token = self.request.lock().progress_token.clone();
        if let Some(token) = token {
            let progress = notification("progress", &params.with("progressToken", &token));
            self.open_channel().offer(progress);
        }
    }

    fn log(&self, _server: &str, params: Object) {
        let is_wanted =
            self.request.lock().log_level.as_ref().is_some_and(|least| reaches(&params, least));
        if is_wanted {
            self.open_channel().offer(notification("message", &params));
        }
    }

    fn extension_notice(&self, method: &str, params: &Object) -> bool {
        let is_for_it = self.host.only_server().is_some();
        if is_for_it {
            self.open_channel().send(super::extensions::notification(method, params));
        }
        is_for_it
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        Box::pin(self.ask(question))
    }
}
