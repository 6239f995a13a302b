//! A host as the observer of one of its requests.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Json, Object, Progress};
use tokio::sync::{Notify, oneshot};

use super::Host;
use super::era::HostRequest;
use super::host::{ReplyChannel, notification};
use crate::upstream::revision::{META_CAPABILITIES, META_LOG_LEVEL};
use crate::upstream::{Observer, Question, rpc_error, rpc_error_with};
use crate::wire::Outcome;

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub struct HostObserver {
    host: Arc<Host>,
    modern: bool,
    /// A parked call is taken over by the request that brings its answers.
    pub(super) request: Mutex<RequestContext>,
    /// A legacy server's questions for a modern host, which takes them only in a result.
    pub(super) waiting: Mutex<Vec<(Question, oneshot::Sender<Outcome>)>>,
    pub(super) asked: Notify,
    /// A capability that the server needed and the host does not have.
    lacking: OnceLock<&'static str>,
}

pub struct RequestContext {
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
            channel: channel.clone(),
            progress_token,
            log_level,
            capabilities: capabilities.cloned(),
        }
    }
}

impl HostObserver {
    pub fn new(host: &Arc<Host>, call: &HostRequest, channel: &ReplyChannel) -> Arc<Self> {
        Arc::new(Self {
            host: Arc::clone(host),
            modern: call.modern,
            request: Mutex::new(RequestContext::new(host, call, channel)),
            waiting: Mutex::default(),
            asked: Notify::new(),
            lacking: OnceLock::new(),
        })
    }

    /// MCP has its own error for a modern host whose call failed because it lacks a capability.
    pub fn with_missing_capability(&self, outcome: Outcome) -> Outcome {
        let failed =
            || outcome.as_ref().map_or(true, |r| r.members().read("isError") == Some(true));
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

    async fn ask(&self, question: Question) -> Outcome {
        let capability = question.capability();
        let (channel, able) = {
            let request = self.request.lock();
            let declared = request.capabilities.as_ref().map(Json::members).unwrap_or_default();
            (request.channel.clone(), declared.get(capability).is_some())
        };
        let answer = if !able && !self.modern && question.method == Question::ROOTS {
            return Ok(self.host.guard.client.project().binding(false, false).roots.to_json());
        } else if !able {
            self.lacking.get_or_init(|| capability);
            return Err(rpc_error(
                ErrorCode::METHOD_NOT_FOUND,
                &format!("the client does not support {capability}"),
            ));
        } else if self.modern {
            let (answer, answered) = oneshot::channel();
            self.waiting.lock().push((question, answer));
            self.asked.notify_one();
            answered.await.ok()
        } else {
            self.host
                .questions
                .ask(&question.method, question.params, &|asked| channel.send(asked))
                .await
        };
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
                format!("server \"{server}\" restarted, so its state was reset: {reason}")
            }
            Progress::Warning { problem } => {
                format!("{}. {}", problem.message, problem.hint.unwrap_or_default())
            }
            _ => return,
        };
        self.log("switchboard", warning(&text));
    }

    fn keeps_time(&self) -> bool {
        !self.host.questions.is_closed() && !self.request.lock().channel.is_closed()
    }

    fn progress(&self, _server: &str, params: Object) {
        let request = self.request.lock();
        if let Some(token) = &request.progress_token {
            request.channel.offer(notification("progress", &params.with("progressToken", token)));
        }
    }

    fn log(&self, _server: &str, params: Object) {
        let request = self.request.lock();
        if request.log_level.as_ref().is_some_and(|least| reaches(&params, least)) {
            request.channel.offer(notification("message", &params));
        }
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        Box::pin(self.ask(question))
    }
}

/// The params of a log message of our own.
pub fn warning(text: &str) -> Object {
    Object::default().with("level", "warning").with("logger", "switchboard").with("data", text)
}

/// Whether a log message is at the level `least` or above. An unknown level is the lowest.
pub fn reaches(params: &Object, least: &str) -> bool {
    let rank = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
    rank(params.read("level").unwrap_or("info")) >= rank(least)
}

pub fn is_log_level(level: &str) -> bool {
    LOG_LEVELS.contains(&level)
}
