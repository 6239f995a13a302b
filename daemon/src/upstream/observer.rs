//! Whoever is waiting on a request: told how it goes, and asked what the server wants to know.

use futures::future::{BoxFuture, ready};
use parking_lot::Mutex;
use rmcp::model::{ElicitResult, ElicitationAction, ErrorCode};
use serde_json::json;
use swb_protocol::{Json, Object, Progress};
use tokio::sync::oneshot;

use super::TaskState;
use super::errors::rpc_error;
use crate::wire::Outcome;

/// No method may block: they are called from tasks that serve other clients too.
pub trait Observer: Send + Sync {
    /// Tells clients apart, so that a question goes to one of them or to none.
    fn client_id(&self) -> u64;

    /// The observer that this one wraps, which gets whatever this one does not handle.
    fn behind(&self) -> Option<&dyn Observer> {
        None
    }

    fn report(&self, progress: Progress) {
        if let Some(behind) = self.behind() {
            behind.report(progress);
        }
    }

    /// Whether reports reach anyone. If not, a notice that is given only once is saved for later.
    fn is_listening(&self) -> bool {
        true
    }

    /// Whether this is a host that is still there, and will end the request by its own time-out.
    fn keeps_time(&self) -> bool {
        self.behind().is_some_and(Observer::keeps_time)
    }

    /// Whether it would pass a server's progress on to anyone.
    fn wants_progress(&self) -> bool {
        self.behind().is_none_or(Observer::wants_progress)
    }

    /// Whether this is a host that can be given a task in place of a result.
    fn takes_tasks(&self) -> bool {
        self.behind().is_some_and(Observer::takes_tasks)
    }

    /// The server has made a task of the call, or has been asked how that is going.
    fn task(&self, server: &str, state: &TaskState) {
        if let Some(behind) = self.behind() {
            return behind.task(server, state);
        }
        if state.message.is_some() {
            let message = state.message.clone();
            let server = server.to_owned();
            self.report(Progress::Report { server, progress: 0.0, total: None, message });
        }
    }

    /// The params of a server's `notifications/progress`.
    fn progress(&self, server: &str, params: Object) {
        if let Some(behind) = self.behind() {
            return behind.progress(server, params);
        }
        self.report(Progress::Report {
            server: server.to_owned(),
            progress: params.read("progress").unwrap_or_default(),
            total: params.read("total"),
            message: params.read("message"),
        });
    }

    /// The params of a server's `notifications/message`.
    fn log(&self, server: &str, params: Object) {
        if let Some(behind) = self.behind() {
            return behind.log(server, params);
        }
        let (level, message) = log_line(&params);
        self.report(Progress::Log { server: server.to_owned(), level, message });
    }

    /// Passes an extension's notification on. Returns false if there is nobody here for it.
    fn extension_notice(&self, method: &str, params: &Object) -> bool {
        self.behind().is_some_and(|behind| behind.extension_notice(method, params))
    }

    /// Answers a server's request with a result or a JSON-RPC error.
    fn answer(&self, question: Question) -> BoxFuture<'_, Result<Json, Json>> {
        match self.behind() {
            Some(behind) => behind.answer(question),
            None => Box::pin(ready(question.decline())),
        }
    }
}

/// A request from a server to its client.
pub struct Question {
    pub server: String,
    pub method: String,
    pub params: Option<Json>,
}

/// A question that belongs to no call. The first to take it answers it.
pub struct StrayQuestion(pub Mutex<Option<(Question, oneshot::Sender<Outcome>)>>);

impl Question {
    pub const ELICITATION: &str = "elicitation/create";
    pub const SAMPLING: &str = "sampling/createMessage";
    pub const ROOTS: &str = "roots/list";

    /// The client capability that answering takes. An extension's question has none that we know.
    pub fn capability(&self) -> Option<&'static str> {
        match self.method.as_str() {
            Self::ELICITATION => Some("elicitation"),
            Self::SAMPLING => Some("sampling"),
            Self::ROOTS => Some("roots"),
            _ => None,
        }
    }

    /// The answer when nobody can give one.
    pub fn decline(&self) -> Result<Json, Json> {
        match self.method.as_str() {
            "ping" => Ok(Json::empty_object()),
            Self::ELICITATION => Ok(Json::of(&ElicitResult::new(ElicitationAction::Decline))),
            Self::ROOTS => Ok(Json::of(&json!({"roots": []}))),
            method => Err(rpc_error(
                ErrorCode::METHOD_NOT_FOUND,
                &format!("the client does not answer {method}"),
            )),
        }
    }
}

/// The level and the text of a `notifications/message`.
pub fn log_line(params: &Object) -> (String, String) {
    let message = params.read("data").or_else(|| params.get("data").map(Json::to_string));
    (params.read("level").unwrap_or_else(|| "info".to_owned()), message.unwrap_or_default())
}
