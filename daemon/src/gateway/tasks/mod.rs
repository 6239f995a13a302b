//! Tasks, as hosts of either era see them: calls that run on in the daemon under a handle.
//!
//! A task belongs to no connection. Whoever has its id, which nobody can guess, may ask about it.
//! Its call runs once, and is cancelled if the task expires first.

mod table;
mod task;

use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use rmcp::model::{ErrorCode, TASKS_EXTENSION_ID};
use serde_json::json;
use swb_protocol::{Json, Object};

pub use self::table::{Tasks, no_room};
use self::task::{State, Task};
use super::channel::ReplyChannel;
use super::era::HostRequest;
use super::observer::HostObserver;
use super::{Gateway, Host};
use crate::upstream::{Observer, rpc_error, rpc_error_with};
use crate::wire::Outcome;

impl Gateway {
    /// Lets `work` run on as a task, and returns the result that hands it to the host.
    pub(super) fn start_task(
        &self,
        observer: Arc<HostObserver>,
        work: BoxFuture<'static, Outcome>,
        ttl: Option<Duration>,
    ) -> Json {
        observer.detach();
        let modern = observer.modern;
        let task = Arc::new(Task::new(observer.client_id(), Arc::clone(&observer), ttl));
        let handle = match modern {
            true => task.describe(true).with("resultType", "task"),
            false => Object::default().with("task", &task.describe(false)),
        };
        let running = Arc::clone(&task);
        let call = async move {
            let outcome = tokio::select! {
                outcome = work => Some(outcome),
                () = running.cancelled.cancelled() => None,
                () = running.expired() => None,
            };
            if modern && outcome.is_some() {
                running.renew();
            }
            running.end(outcome.map(|outcome| observer.conclude(outcome)));
        };
        self.tasks.insert(task, Box::pin(call));
        handle.to_json()
    }

    /// Leaves the outcomes that hosts may still need to the next daemon.
    pub async fn save_tasks(&self) {
        self.tasks.save().await;
    }
}

impl Host {
    /// Answers a request whose method starts with `tasks/`. `None` if its era has no such method.
    pub(super) async fn task_request(
        &self,
        call: &HostRequest,
        channel: &ReplyChannel,
    ) -> Option<Outcome> {
        let (method, modern) = (call.method.as_str(), call.modern);
        match (method, modern) {
            ("tasks/get" | "tasks/update" | "tasks/cancel", true) if !call.declares_tasks() => {
                Some(Err(rpc_error_with(
                    ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY,
                    "this request does not declare the tasks extension",
                    json!({"requiredCapabilities": {"extensions": {TASKS_EXTENSION_ID: {}}}}),
                )))
            }
            ("tasks/get" | "tasks/cancel", _)
            | ("tasks/update", true)
            | ("tasks/result", false) => Some(self.act_on_task(call, channel).await),
            _ => None,
        }
    }

    async fn act_on_task(&self, call: &HostRequest, channel: &ReplyChannel) -> Outcome {
        let task = self.gateway.tasks.find(&call.text("taskId")?, self.guard.client.id).await?;
        task.note_asked();
        match call.method.as_str() {
            "tasks/get" if call.modern => Ok(task.in_detail(channel).await),
            "tasks/get" => Ok(task.describe(false).to_json()),
            "tasks/update" => {
                if let State::Running(observer) = &*task.state.borrow() {
                    observer.inputs.take_responses(&call.params);
                }
                Ok(Json::empty_object())
            }
            "tasks/cancel" => task.cancel(call.modern),
            _ => self.await_result(&task, channel).await,
        }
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
        let Some(outcome) = task.collect(channel).await else {
            return Err(rpc_error(ErrorCode::INVALID_PARAMS, "the task was cancelled or expired"));
        };
        outcome.map(|result| task.tag(result.members()))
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
