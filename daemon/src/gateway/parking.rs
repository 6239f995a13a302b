//! Lets a modern host answer a legacy server's questions.
//!
//! The server asks in the middle of a call, but the host takes questions only in a result. So the
//! live call is parked under a random, single-use state, and resumes when the host retries with
//! that state. The server sees one call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Json, Object};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use super::era::HostRequest;
use super::host::ReplyChannel;
use super::observer::{HostObserver, RequestContext};
use super::{Gateway, Host};
use crate::secret::Secret;
use crate::upstream::{Observer, Question, rpc_error};
use crate::wire::Outcome;

/// Tells our states from those of a modern server, which pass through.
const PREFIX: &str = "swb-parked-";
const EXPIRY: Duration = Duration::from_secs(600);
const MOST_PARKED: usize = 1024;
/// Questions that a server asks together go to the host together.
const GATHERING: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Parking(Mutex<HashMap<String, (ResumableCall, AbortOnDropHandle<()>)>>);

/// A call on its way to a server.
pub struct ResumableCall {
    observer: Arc<HostObserver>,
    /// Its method, and the name or URI in it.
    subject: (String, Option<Json>),
    work: BoxFuture<'static, Outcome>,
    unanswered: Vec<(String, Question, oneshot::Sender<Outcome>)>,
    asked: usize,
}

impl ResumableCall {
    pub fn new(
        observer: Arc<HostObserver>,
        subject: (String, Option<Json>),
        work: BoxFuture<'static, Outcome>,
    ) -> Self {
        Self { observer, subject, work, unanswered: Vec::new(), asked: 0 }
    }

    /// The parked call that `call` is a retry of, with the answers that it brings delivered.
    pub fn resume(
        host: &Host,
        call: &HostRequest,
        channel: &ReplyChannel,
    ) -> Option<Result<Self, Json>> {
        let state =
            call.params.read::<&str>("requestState").filter(|state| state.starts_with(PREFIX))?;
        let mut parked = host.gateway.parking.0.lock();
        let known = parked.get(state).is_some_and(|(running, _)| running.subject == subject(call));
        let Some((mut running, _expiry)) = known.then(|| parked.remove(state)).flatten() else {
            return Some(Err(rpc_error(
                ErrorCode::INVALID_PARAMS,
                "this requestState is unknown, used or expired",
            )));
        };
        *running.observer.request.lock() = RequestContext::new(host, call, channel);
        let mut answers: Object = call.params.read("inputResponses").unwrap_or_default();
        for (key, question, reply) in std::mem::take(&mut running.unanswered) {
            match answers.remove(&key).filter(Json::is_object) {
                Some(answer) => drop(reply.send(Ok(answer))),
                None => running.unanswered.push((key, question, reply)),
            }
        }
        Some(Ok(running))
    }

    /// Runs the call to its end, or until it needs the host's input.
    pub async fn drive(mut self, gateway: &Arc<Gateway>) -> Outcome {
        let observer = Arc::clone(&self.observer);
        loop {
            let open = self.unanswered.iter().any(|(.., reply)| !reply.is_closed());
            let questioned = async {
                if !open {
                    observer.asked.notified().await;
                    tokio::time::sleep(GATHERING).await;
                }
            };
            tokio::select! {
                biased;
                outcome = &mut self.work => return observer.with_missing_capability(outcome),
                () = questioned => {}
            }
            for (question, reply) in std::mem::take(&mut *observer.waiting.lock()) {
                self.asked += 1;
                self.unanswered.push((
                    format!("{}-{}", question.capability(), self.asked),
                    question,
                    reply,
                ));
            }
            self.unanswered.retain(|(.., reply)| !reply.is_closed());
            if !self.unanswered.is_empty() {
                return self.park(gateway);
            }
        }
    }

    fn park(self, gateway: &Arc<Gateway>) -> Outcome {
        let mut requests = Object::default();
        for (key, Question { method, params, .. }, _) in &self.unanswered {
            let params = params.clone().unwrap_or_else(Json::empty_object);
            requests.set(key, &Object::default().with("method", method).with("params", &params));
        }
        let state = format!("{PREFIX}{}", Secret::random().expose());
        let mut parked = gateway.parking.0.lock();
        if parked.len() >= MOST_PARKED {
            return Err(rpc_error(
                ErrorCode::INTERNAL_ERROR,
                &format!("{MOST_PARKED} calls are already waiting for input"),
            ));
        }
        let gateway = Arc::clone(gateway);
        let key = state.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(EXPIRY).await;
            let _expired = gateway.parking.0.lock().remove(&key);
        });
        let result = Json::of(&json!({"resultType": "input_required", "requestState": state}));
        parked.insert(state, (self, AbortOnDropHandle::new(expiry)));
        Ok(result.members().with("inputRequests", &requests).to_json())
    }
}

impl Parking {
    /// Cancels the calls of a host that has gone for good.
    pub fn abandon(&self, host: &Host) {
        let mut parked = self.0.lock();
        let _abandoned: Vec<_> = parked
            .extract_if(|_, (running, _)| running.observer.client_id() == host.guard.client.id)
            .collect();
    }
}

pub fn subject(call: &HostRequest) -> (String, Option<Json>) {
    (call.method.clone(), call.params.get("name").or(call.params.get("uri")).cloned())
}
