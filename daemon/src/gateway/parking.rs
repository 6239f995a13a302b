//! Lets a modern host answer a legacy server's questions.
//!
//! The server asks in the middle of a call, but the host takes questions only in a result. So the
//! live call is parked under a random, single-use state, and resumes when the host retries with
//! that state. The server sees one call.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::BoxFuture;
use indexmap::IndexMap;
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Json, Object};

use tokio_util::task::AbortOnDropHandle;

use super::channel::ReplyChannel;
use super::era::HostRequest;
use super::observer::{HostObserver, RequestContext};
use super::{Gateway, Host};
use crate::secret::Secret;
use crate::upstream::{Observer, rpc_error};
use crate::wire::Outcome;

/// Tells our states from those of a modern server, which pass through.
const PREFIX: &str = "swb-parked-";
const EXPIRY: Duration = Duration::from_secs(600);
const MOST_PARKED: usize = 1024;
/// Questions that a server asks together go to the host together.
const GATHERING: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Parking(Mutex<ParkedCalls>);

/// By their states, the oldest first, each with what lets it expire.
type ParkedCalls = IndexMap<String, (ResumableCall, AbortOnDropHandle<()>)>;

/// A call on its way to a server.
pub struct ResumableCall {
    observer: Arc<HostObserver>,
    /// Its method, and the name or URI in it.
    subject: (String, Option<Json>),
    work: BoxFuture<'static, Outcome>,
}

impl ResumableCall {
    pub fn new(
        observer: Arc<HostObserver>,
        subject: (String, Option<Json>),
        work: BoxFuture<'static, Outcome>,
    ) -> Self {
        Self { observer, subject, work }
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
        let Some((running, _expiry)) = known.then(|| parked.shift_remove(state)).flatten() else {
            return Some(Err(rpc_error(
                ErrorCode::INVALID_PARAMS,
                "this requestState is unknown, used or expired",
            )));
        };
        *running.observer.request.lock() = RequestContext::new(host, call, channel);
        running.observer.inputs.take_responses(&call.params);
        Some(Ok(running))
    }

    /// Runs the call to its end, until it needs the host's input, or until it has become a task.
    pub async fn drive(mut self, gateway: &Arc<Gateway>) -> Outcome {
        let observer = Arc::clone(&self.observer);
        loop {
            let news = observer.news.notified();
            if let Some(task) = observer.upstream_task() {
                return Ok(gateway.start_task(self.observer, self.work, task.ttl));
            }
            let requests = observer.inputs.requests();
            if !requests.is_empty() {
                return self.park(gateway, &requests);
            }
            let gathered = async {
                news.await;
                if observer.upstream_task().is_none() {
                    tokio::time::sleep(GATHERING).await;
                }
            };
            tokio::select! {
                biased;
                outcome = &mut self.work => return observer.conclude(outcome),
                () = gathered => {}
            }
        }
    }

    fn park(self, gateway: &Arc<Gateway>, requests: &Object) -> Outcome {
        let state = format!("{PREFIX}{}", Secret::random().expose());
        let mut parked = gateway.parking.0.lock();
        if parked.len() >= MOST_PARKED {
            let oldest = to_make_way(&parked, self.observer.client_id()).ok_or_else(|| {
                let message = "too many of this host's calls are waiting for input";
                rpc_error(ErrorCode::INTERNAL_ERROR, message)
            })?;
            parked.shift_remove_index(oldest);
        }
        let gateway = Arc::clone(gateway);
        let key = state.clone();
        let expiry = tokio::spawn(async move {
            tokio::time::sleep(EXPIRY).await;
            let _expired = gateway.parking.0.lock().shift_remove(&key);
        });
        let result = Json::of(&json!({"resultType": "input_required", "requestState": state}));
        parked.insert(state, (self, AbortOnDropHandle::new(expiry)));
        Ok(result.members().with("inputRequests", requests).to_json())
    }
}

impl Parking {
    /// Cancels the calls of a host that has gone for good.
    pub fn abandon(&self, host: &Host) {
        let mut parked = self.0.lock();
        let _abandoned: Vec<_> = parked
            .extract_if(.., |_, (running, _)| running.observer.client_id() == host.guard.client.id)
            .collect();
    }
}

/// The oldest call of the host that has the most. `None` if no host has more than `newcomer`, so no
/// host can fill the table for the others.
fn to_make_way(parked: &ParkedCalls, newcomer: u64) -> Option<usize> {
    let hosts = || parked.values().map(|(call, _)| call.observer.client_id());
    let mut counts: HashMap<u64, usize> = HashMap::new();
    hosts().for_each(|host| *counts.entry(host).or_default() += 1);
    let most = counts.values().max().filter(|most| Some(*most) > counts.get(&newcomer))?;
    hosts().position(|host| counts[&host] == *most)
}

pub fn subject(call: &HostRequest) -> (String, Option<Json>) {
    (call.method.clone(), call.params.get("name").or(call.params.get("uri")).cloned())
}
