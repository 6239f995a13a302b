//! A host as the audience of one of its requests.

use std::sync::{Arc, OnceLock};

use futures::future::BoxFuture;
use parking_lot::Mutex;
use serde_json::json;
use swb_protocol::{Json, Object, Progress};
use tokio::sync::{Notify, oneshot};

use super::Host;
use super::era::{self, Call, INTERNAL_ERROR, METHOD_NOT_FOUND, MISSING_CAPABILITY};
use super::host::{Line, notification};
use crate::upstream::revision::{META_CAPABILITIES, META_LOG_LEVEL};
use crate::upstream::{Audience, Question, rpc_error};
use crate::wire::Outcome;

const LOG_LEVELS: [&str; 8] =
    ["debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"];

pub struct Attendant {
    host: Arc<Host>,
    modern: bool,
    /// A parked call is taken over by the request that brings its answers.
    pub(super) request: Mutex<Attended>,
    /// A legacy server's questions for a modern host, which takes them only in a result.
    pub(super) waiting: Mutex<Vec<(Question, oneshot::Sender<Outcome>)>>,
    pub(super) asked: Notify,
    /// A capability that the server needed and the host does not have.
    lacking: OnceLock<&'static str>,
}

pub struct Attended {
    line: Line,
    progress_token: Option<Json>,
    /// `None` for no logs at all.
    log_level: Option<String>,
    capabilities: Option<Json>,
}

impl Attended {
    pub fn new(host: &Host, call: &Call, line: &Line) -> Self {
        let (log_level, capabilities) = match call.modern {
            true => (call.meta.read(META_LOG_LEVEL), call.meta.get(META_CAPABILITIES)),
            false => {
                (Some(host.log_level.lock().clone().unwrap_or_default()), host.capabilities.get())
            }
        };
        let progress_token = call.meta.get("progressToken").cloned();
        Self { line: line.clone(), progress_token, log_level, capabilities: capabilities.cloned() }
    }
}

impl Attendant {
    pub fn new(host: &Arc<Host>, call: &Call, line: &Line) -> Arc<Self> {
        Arc::new(Self {
            host: Arc::clone(host),
            modern: call.modern,
            request: Mutex::new(Attended::new(host, call, line)),
            waiting: Mutex::default(),
            asked: Notify::new(),
            lacking: OnceLock::new(),
        })
    }

    /// A modern host is owed this error when a call failed for want of a capability.
    pub fn blame(&self, outcome: Outcome) -> Outcome {
        let failed =
            || outcome.as_ref().map_or(true, |r| r.members().read("isError") == Some(true));
        match self.lacking.get() {
            Some(&capability) if self.modern && failed() => {
                let data = json!({"requiredCapabilities": {capability: {}}});
                Err(era::with_data(
                    MISSING_CAPABILITY,
                    &format!("the server needs {capability}"),
                    &data,
                ))
            }
            _ => outcome,
        }
    }

    async fn ask(&self, question: Question) -> Outcome {
        let capability = question.capability();
        let (line, able) = {
            let request = self.request.lock();
            let declared = request.capabilities.as_ref().map(Json::members).unwrap_or_default();
            (request.line.clone(), declared.get(capability).is_some())
        };
        let answer = if !able {
            self.lacking.get_or_init(|| capability);
            return Err(rpc_error(
                METHOD_NOT_FOUND,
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
                .ask(&question.method, question.params, &|asked| line.send(asked))
                .await
        };
        answer
            .unwrap_or_else(|| Err(rpc_error(INTERNAL_ERROR, "the client left without answering")))
    }
}

impl Audience for Attendant {
    fn client_id(&self) -> u64 {
        self.host.visit.client.id
    }

    fn report(&self, progress: Progress) {
        if let Progress::Reset { server, reason } = progress {
            let data = format!("server \"{server}\" restarted, so its state was reset: {reason}");
            let params = json!({"level": "warning", "logger": "switchboard", "data": data});
            self.log(&server, Json::of(&params).members());
        }
    }

    fn progress(&self, _server: &str, params: Object) {
        let request = self.request.lock();
        if let Some(token) = &request.progress_token {
            request.line.offer(notification("progress", &params.with("progressToken", token)));
        }
    }

    fn log(&self, _server: &str, params: Object) {
        let request = self.request.lock();
        if request.log_level.as_ref().is_some_and(|least| reaches(&params, least)) {
            request.line.offer(notification("message", &params));
        }
    }

    fn answer(&self, question: Question) -> BoxFuture<'_, Outcome> {
        Box::pin(self.ask(question))
    }
}

/// Whether a log message is at the level `least` or above. An unknown level is the lowest.
pub fn reaches(params: &Object, least: &str) -> bool {
    let rank = |level: &str| LOG_LEVELS.iter().position(|known| *known == level);
    rank(params.read("level").unwrap_or("info")) >= rank(least)
}

pub fn is_log_level(level: &str) -> bool {
    LOG_LEVELS.contains(&level)
}
