//! A server's questions for a host that cannot be asked at once, and must come and fetch them.

use indexmap::IndexMap;
use parking_lot::Mutex;
use swb_protocol::{Json, Object};
use tokio::sync::oneshot;

use crate::upstream::Question;
use crate::wire::Outcome;

#[derive(Default)]
pub struct Inputs(Mutex<Waiting>);

#[derive(Default)]
struct Waiting {
    questions: IndexMap<String, (Question, oneshot::Sender<Outcome>)>,
    /// No key is used twice.
    asked: usize,
}

impl Inputs {
    /// Dropping the receiver withdraws the question.
    pub fn add(&self, question: Question) -> oneshot::Receiver<Outcome> {
        let (answer, answered) = oneshot::channel();
        let mut waiting = self.0.lock();
        waiting.asked += 1;
        let key = format!("{}-{}", question.capability().unwrap_or("question"), waiting.asked);
        waiting.questions.insert(key, (question, answer));
        answered
    }

    /// The open questions, in the form of `inputRequests`.
    pub fn requests(&self) -> Object {
        let mut waiting = self.0.lock();
        waiting.questions.retain(|_, (_, answer)| !answer.is_closed());
        let mut requests = Object::default();
        for (key, (Question { method, params, .. }, _)) in &waiting.questions {
            let params = params.clone().unwrap_or_else(Json::empty_object);
            requests.set(key, &Object::default().with("method", method).with("params", &params));
        }
        requests
    }

    pub fn answer(&self, key: &str, outcome: Outcome) {
        if let Some((_, answer)) = self.0.lock().questions.shift_remove(key) {
            let _ = answer.send(outcome);
        }
    }

    /// Delivers the `inputResponses` in a request's params.
    pub fn take_responses(&self, params: &Object) {
        let responses: Object = params.read("inputResponses").unwrap_or_default();
        for (key, response) in responses.iter().filter(|(_, response)| response.is_object()) {
            self.answer(key, Ok(response.clone()));
        }
    }
}
