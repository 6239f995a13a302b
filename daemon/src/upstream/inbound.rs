//! What a server sends: replies, notices and questions, each routed to whom it is for.

use std::borrow::Cow;
use std::sync::{Arc, Weak};
use std::time::Duration;

use rmcp::model::ErrorCode;
use swb_protocol::{Id, Json, Message, Object};
use tokio::sync::oneshot;
use tokio::time::{Instant, timeout};

use super::link::{Link, Notice};
use super::observer::log_line;
use super::request::Role;
use super::task::{related_task, without_task_tag};
use super::{AskedOf, Kind, Observer, Question, StrayQuestion, extensions, rpc_error};

/// How many questions a server may have open about one request, and how many about none.
pub const MOST_QUESTIONS: usize = 256;
const TIME_TO_TAKE: Duration = Duration::from_secs(2);

/// Who a question or a log message belongs to.
pub(super) enum Addressee {
    One(u64, Arc<dyn Observer>),
    Nobody,
    Several,
    /// It may be about a request that another client has given up.
    InDoubt,
}

impl Link {
    /// `parent` is the request whose HTTP response carried the message.
    pub fn receive(self: &Arc<Self>, bytes: &[u8], parent: Option<u64>) {
        let text = str::from_utf8(bytes).map(Cow::Borrowed).unwrap_or_else(|_| {
            self.server_log.record("swb", "it sent bytes that are not UTF-8, which became U+FFFD");
            String::from_utf8_lossy(bytes)
        });
        if !text.contains('{') {
            return self.server_log.record("stdout", &text);
        }
        match Message::parse(&text) {
            Ok(message) => self.dispatch(message, parent),
            Err((_, error)) => self.recover(&text, &error, parent),
        }
    }

    /// As [`Link::receive`]. A clean result, which a large message nearly always is, is not copied.
    pub fn receive_owned(self: &Arc<Self>, bytes: Vec<u8>, parent: Option<u64>) {
        match Message::parse_result(bytes) {
            Ok(reply) => self.dispatch(reply, parent),
            Err(bytes) => self.receive(&bytes, parent),
        }
    }

    pub fn forget(&self, kind: Kind) {
        self.lists.lock()[kind as usize] = Arc::default();
    }

    pub fn dispatch(self: &Arc<Self>, message: Message, parent: Option<u64>) {
        self.trace(false, &message, parent);
        match message {
            Message::Response { id, outcome } => {
                drop(self.awaits_reply.lock().take());
                // An error with no id can only be about the request that carried it, or the only one.
                let unnamed = id.is_none() && outcome.is_err();
                let implied = || parent.or_else(|| self.only_request().filter(|_| unnamed));
                match id.as_ref().and_then(Id::as_u64).or_else(implied) {
                    Some(id) if self.has_issued(id) => {
                        self.finish(id, outcome.map_err(|error| self.refusal(error)));
                    }
                    _ => {
                        let what = format!("ignored a reply with an unknown id: {}", Json::of(&id));
                        self.server_log.record("swb", &what);
                    }
                }
            }
            Message::Notification { method, params } => {
                let (params, parent) = self.untagged(params, parent);
                self.notice(&method, params.unwrap_or_default().members(), parent);
            }
            Message::Request { id, method, params } => {
                let (params, parent) = self.untagged(params, parent);
                self.question(id, Question { server: self.server.clone(), method, params }, parent);
            }
        }
    }

    /// Takes a task's id off a message, and makes that task its parent.
    fn untagged(&self, params: Option<Json>, parent: Option<u64>) -> (Option<Json>, Option<u64>) {
        let Some(task) = params.as_ref().and_then(related_task) else { return (params, parent) };
        let role = Role::Task(task);
        let place = self.open.lock().iter().find(|(_, open)| open.role == role).map(|(id, _)| *id);
        (params.as_ref().and_then(without_task_tag), place.or(parent))
    }

    fn only_request(&self) -> Option<u64> {
        let open = self.open.lock();
        open.keys().next().copied().filter(|_| open.len() == 1)
    }

    fn notice(&self, method: &str, params: Object, parent: Option<u64>) {
        match method.strip_prefix("notifications/").unwrap_or(method) {
            "progress" => {
                let id = params.read::<Id>("progressToken").and_then(|id| id.as_u64());
                if let Some(observer) = id.and_then(|id| self.heard(id)) {
                    observer.progress(&self.server, params);
                }
            }
            "message" => {
                let (level, message) = log_line(&params);
                self.server_log.record(&level, &message);
                let params = self.server_log.redact_params(params);
                match self.addressee(parent) {
                    Addressee::One(_, observer) => observer.log(&self.server, params),
                    _ => (self.on_notice)(Notice::Log(params)),
                }
            }
            "resources/updated" => {
                // An update may name a part of what was subscribed to.
                let uri: String = params.read("uri").unwrap_or_default();
                let covers = |watched: &str| {
                    let rest = uri.strip_prefix(watched);
                    rest.is_some_and(|rest| {
                        rest.is_empty()
                            || watched.ends_with('/')
                            || rest.starts_with(['/', '#', '?'])
                    })
                };
                let watches: Vec<_> = self
                    .watches
                    .lock()
                    .iter()
                    .filter(|(uri, _)| covers(uri))
                    .map(|(_, watch)| watch.clone())
                    .collect();
                if watches.is_empty() {
                    (self.on_notice)(Notice::Pushed);
                }
                let mut params = params;
                params.remove("_meta");
                for watch in watches.iter().filter_map(Weak::upgrade) {
                    let _ = watch.updates.send(params.clone());
                }
            }
            "subscriptions/acknowledged" => self.acknowledge(&params, parent),
            "elicitation/complete" => {
                if let Some(id) = params.read("elicitationId") {
                    (self.on_notice)(Notice::ElicitationComplete(id));
                }
            }
            "cancelled" => {
                let withdrawn = params.read::<Id>("requestId");
                if let Some(id) = withdrawn.as_ref().and_then(Id::as_u64) {
                    self.end_listen(id);
                }
                for open in self.open.lock().values_mut() {
                    open.questions.retain(|(id, _)| Some(id) != withdrawn.as_ref());
                }
            }
            other => {
                let changed = other.strip_suffix("/list_changed");
                if changed.is_none() {
                    (self.on_notice)(Notice::Pushed);
                }
                if Kind::ALL.iter().all(|kind| Some(kind.capability()) != changed) {
                    return self.extension_notice(method, params, parent);
                }
                for kind in Kind::ALL.into_iter().filter(|k| Some(k.capability()) == changed) {
                    self.forget(kind);
                    self.lists_changed.notify_one();
                    (self.on_notice)(Notice::ListChanged(kind));
                }
            }
        }
    }

    /// Like a log message, it is for the one caller whom it may be about, or else for all.
    fn extension_notice(&self, method: &str, params: Object, parent: Option<u64>) {
        if !extensions::is_extension(method) {
            return;
        }
        let params = self.server_log.redact_params(params);
        if let Addressee::One(_, observer) = self.addressee(parent)
            && (observer.extension_notice(method, &params) || parent.is_some())
        {
            return;
        }
        (self.on_notice)(Notice::Extension(method.to_owned(), params));
    }

    /// Offers an extension's question to the host whose own instance this is, if there is one.
    async fn ask_owner(&self, question: Question) -> Result<Json, Json> {
        let _place = self.stray_questions.try_acquire().map_err(|_| too_many_questions())?;
        let declined = question.decline();
        let (answer, mut answered) = oneshot::channel();
        let stray = Arc::new(StrayQuestion(Some((question, answer)).into()));
        let left = Arc::downgrade(&stray);
        (self.on_notice)(Notice::Question(stray));
        if let Ok(outcome) = timeout(TIME_TO_TAKE, &mut answered).await {
            return outcome.unwrap_or(declined);
        }
        left.upgrade().inspect(|stray| drop(stray.0.lock().take()));
        answered.await.unwrap_or(declined)
    }

    /// Restarts a request's time-out, and returns its observer.
    fn heard(&self, id: u64) -> Option<Arc<dyn Observer>> {
        let mut requests = self.open.lock();
        let Some(open) = requests.get_mut(&id) else {
            self.abandoned.lock().heard(id);
            return None;
        };
        open.heard = Instant::now();
        open.observer.clone()
    }

    fn question(self: &Arc<Self>, id: Id, question: Question, parent: Option<u64>) {
        let is_extension = extensions::is_extension(&question.method);
        let addressee = match question.method.as_str() {
            Question::ROOTS => self.addressee(parent),
            _ if is_extension || question.capability().is_some() => match self.addressee(parent) {
                Addressee::One(_, observer)
                    if parent.is_none()
                        && self.abandoned.lock().has_other_than(observer.client_id()) =>
                {
                    Addressee::InDoubt
                }
                addressee => addressee,
            },
            _ => Addressee::Nobody,
        };
        if matches!(addressee, Addressee::Nobody)
            && !matches!(&*question.method, Question::ROOTS | "ping")
        {
            (self.on_notice)(Notice::Pushed);
        }
        let roots =
            (question.method == Question::ROOTS).then(|| self.note_roots_request(&addressee));
        let (keep_asking, withdrawn) = oneshot::channel();
        if let Addressee::One(request, _) = &addressee
            && let Some(open) = self.open.lock().get_mut(request)
        {
            open.questions.retain(|(_, question)| !question.is_closed());
            if open.questions.len() >= MOST_QUESTIONS {
                let outcome = Err(too_many_questions());
                return self.send_detached(Message::Response { id: Some(id), outcome });
            }
            open.questions.push((id.clone(), keep_asking));
        }
        let link = Arc::clone(self);
        tokio::spawn(async move {
            let outcome = match addressee {
                Addressee::Nobody | Addressee::Several if let Some(roots) = roots => Ok(roots),
                Addressee::One(request, observer) => {
                    let outcome = tokio::select! {
                        outcome = observer.answer(question) => outcome,
                        _ = withdrawn => Err(rpc_error(ErrorCode::INTERNAL_ERROR, "the request that this was about has ended")),
                    };
                    link.heard(request);
                    outcome
                }
                Addressee::Nobody if is_extension => link.ask_owner(question).await,
                Addressee::Nobody => question.decline(),
                Addressee::InDoubt => {
                    let why = "it may be about a call that another client cancelled a moment ago";
                    link.server_log.record("swb", &format!("declined {}: {why}", question.method));
                    question.decline()
                }
                Addressee::Several => {
                    let reason = "several clients have calls open, so Switchboard cannot tell whom to ask; \
                                  set \"exclusive\": true or \"scope\": \"client\" for this server";
                    link.server_log
                        .record("swb", &format!("refused {}: {reason}", question.method));
                    Err(rpc_error(ErrorCode::INTERNAL_ERROR, reason))
                }
            };
            link.send(Message::Response { id: Some(id), outcome }).await;
        });
    }

    /// Returns the roots of the instance.
    fn note_roots_request(&self, addressee: &Addressee) -> Json {
        self.asked_for_roots.notify_one();
        (self.on_roots)(match addressee {
            Addressee::One(_, observer) => AskedOf::Client(observer.client_id()),
            Addressee::Nobody => AskedOf::Nobody,
            Addressee::Several | Addressee::InDoubt => AskedOf::Several,
        })
    }

    /// With no `parent` to go by, the one client that has requests open. Never a guess.
    pub(super) fn addressee(&self, parent: Option<u64>) -> Addressee {
        let requests = self.open.lock();
        let candidates =
            requests.iter().filter(|(id, _)| parent.is_none_or(|parent| parent == **id));
        let mut found = Addressee::Nobody;
        for (&id, observer) in
            candidates.filter_map(|(id, open)| Some((id, open.observer.as_ref()?)))
        {
            match &found {
                Addressee::One(_, other) if other.client_id() != observer.client_id() => {
                    return Addressee::Several;
                }
                Addressee::One(newer, _) if *newer > id => {}
                _ => found = Addressee::One(id, Arc::clone(observer)),
            }
        }
        found
    }
}

fn too_many_questions() -> Json {
    let message = format!("{MOST_QUESTIONS} earlier questions are still waiting for their answers");
    rpc_error(ErrorCode::INTERNAL_ERROR, &message)
}
