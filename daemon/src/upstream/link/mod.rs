//! The requests that are open on one connection to a server.
//!
//! Each is sent once and ends once. One that is dropped or times out is cancelled at
//! the server.

mod deadlines;
mod http;

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use crate::sandbox::Denials;
use foldhash::HashMap;
use parking_lot::Mutex;
use rmcp::model::{CancelledNotificationParam, RequestId};
use swb_protocol::{Error, ErrorKind, Id, Json, Message, Object, Result, swb_command};
use tokio::sync::{Notify, OnceCell, Semaphore, oneshot};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::deadlines::{Deadlines, Patience};
pub(super) use self::http::Http;
use super::abandoned::Abandoned;
use super::inbound::MOST_QUESTIONS;
use super::request::{Correlation, Request, Role};
use super::{Kind, List, Observer, StartOptions, StrayQuestion, Watch, elicitation};
use crate::logs::ServerLog;
use crate::process::Exit;
use crate::wire::{Outbox, SendError};

/// What a server says that belongs to no request.
pub enum Notice {
    ListChanged(Kind),
    /// The params of a log message.
    Log(Object),
    /// The id of a URL elicitation that the user has finished.
    ElicitationComplete(String),
    /// An extension's notification, with its method.
    Extension(String, Object),
    /// An extension's request.
    Question(Arc<StrayQuestion>),
    /// Whether a remote server's address answered just now.
    Reachable(bool),
    /// It has sent something that only a running server could have: not a log message, a list
    /// notice or a request for roots.
    Pushed,
    /// A remote server has turned a request away for want of a login.
    NeedsLogin,
}

pub type NoticeHandler = Arc<dyn Fn(Notice) + Send + Sync>;

/// Whose calls were open when a server asked for roots.
pub enum AskedOf {
    Client(u64),
    Nobody,
    Several,
}

/// Notes a request for roots, and gives the answer for when no one client can be asked.
pub type RootsHandler = Arc<dyn Fn(AskedOf) -> Json + Send + Sync>;

/// A list that is fetched once for all who ask at the time, even if that fails.
type SharedList = Arc<OnceCell<Result<Arc<List>>>>;

#[allow(
    clippy::large_enum_variant,
    reason = "most links are on stdio, and each call uses its outbox"
)]
pub(super) enum Transport {
    Stdio(Outbox),
    Http(Box<Http>),
}

pub(super) struct Link {
    pub server: String,
    pub transport: Transport,
    pub server_log: Arc<ServerLog>,
    pub host_extensions: Object,
    /// Each kind's list, fetched once. A change notice puts an empty cell in its place.
    pub lists: Mutex<[SharedList; 4]>,
    pub lists_changed: Notify,
    pub watches: Mutex<HashMap<String, Weak<Watch>>>,
    /// Notified when one of those ends.
    pub watch_ended: Notify,
    pub on_notice: NoticeHandler,
    pub on_roots: RootsHandler,
    pub asked_for_roots: Notify,
    /// A place for each open question that is about no request.
    pub stray_questions: Semaphore,
    /// Notified when a caller gives up, and no other has a request open.
    pub last_call_cancelled: Notify,
    /// Set by whoever waits for any reply at all.
    pub awaits_reply: Mutex<Option<oneshot::Sender<()>>>,
    pub open: Mutex<HashMap<u64, Open>>,
    pub abandoned: Mutex<Abandoned>,
    /// How a stdio server's process ended, if that is what ended the link.
    pub exit: OnceLock<Exit>,
    /// What a confined server is kept from.
    pub denials: OnceLock<Weak<Denials>>,
    deadlines: Deadlines,
    next_id: AtomicU64,
    /// Why the link ended, as a phrase that follows the server's name.
    ending: Mutex<Option<String>>,
    closed: CancellationToken,
}

pub(super) struct Open {
    pub observer: Option<Arc<dyn Observer>>,
    pub role: Role,
    pub heard: Instant,
    /// The server's questions about this request. Dropping a sender withdraws the question.
    pub questions: Vec<(Id, oneshot::Sender<()>)>,
    /// Where the request starts in the bytes written to a stdio server.
    offset: Option<u64>,
    patience: Option<Patience>,
    /// Dropping it tells the caller that the request has timed out.
    reply: Option<oneshot::Sender<Result<Json>>>,
}

/// Cancels its request at the server, unless that has ended.
struct Pending<'a> {
    link: &'a Arc<Link>,
    id: u64,
    cancellable: bool,
}

impl Open {
    fn new(observer: Option<&Arc<dyn Observer>>, role: Role) -> Self {
        Self {
            observer: observer.cloned(),
            role,
            heard: Instant::now(),
            questions: Vec::new(),
            offset: None,
            patience: None,
            reply: None,
        }
    }

    fn answer(self, outcome: Result<Json>) {
        if let Some(reply) = self.reply {
            let _ = reply.send(outcome);
        }
    }

    pub fn is_asking(&self) -> bool {
        self.questions.iter().any(|(_, question)| !question.is_closed())
    }
}

impl Link {
    pub fn new(
        options: &StartOptions<'_>,
        transport: Transport,
        server_log: Arc<ServerLog>,
    ) -> Arc<Self> {
        let link = Arc::new(Self {
            server: options.server.to_owned(),
            transport,
            server_log,
            host_extensions: options.host_extensions.clone(),
            watches: Mutex::default(),
            watch_ended: Notify::new(),
            on_notice: Arc::clone(&options.on_notice),
            on_roots: Arc::clone(&options.on_roots),
            asked_for_roots: Notify::new(),
            stray_questions: Semaphore::new(MOST_QUESTIONS),
            last_call_cancelled: Notify::new(),
            awaits_reply: Mutex::default(),
            lists: Mutex::default(),
            lists_changed: Notify::new(),
            open: Mutex::default(),
            abandoned: Mutex::default(),
            exit: OnceLock::new(),
            next_id: AtomicU64::new(1),
            ending: Mutex::default(),
            closed: CancellationToken::new(),
            denials: OnceLock::new(),
            deadlines: Deadlines::default(),
        });
        link.deadlines.watch(&link);
        link
    }

    pub fn request(self: &Arc<Self>, request: Request<'_>) -> impl Future<Output = Result<Json>> {
        self.request_with(request, Correlation::default())
    }

    pub async fn request_with(
        self: &Arc<Self>,
        request: Request<'_>,
        correlation: Correlation,
    ) -> Result<Json> {
        let needs_progress = request.needs_progress();
        let timeout = request.longest_silence();
        let Request { method, params, meta, tool, observer, timeout_is_default, .. } = request;
        if self.is_closed() {
            return Err(self.lost(false));
        }
        let id = self.new_id();
        let progress_token = correlation.progress_token.or(needs_progress.then_some(id));
        let (reply, mut replied) = oneshot::channel();
        let patience = Some(Patience { timeout, is_default: timeout_is_default });
        let mut open =
            Open { patience, reply: Some(reply), ..Open::new(observer, correlation.role) };
        self.deadlines.expect(open.heard.checked_add(timeout));
        let message = Message::Request {
            id: id.into(),
            method: method.to_owned(),
            params: Some(params.splice(&meta, progress_token)),
        };
        self.trace_for(observer.map(|observer| observer.client_id()), true, &message);
        let post = match &self.transport {
            Transport::Stdio(outbox) => {
                open.offset = Some(outbox.send(message).map_err(|error| self.refused(error))?);
                None
            }
            Transport::Http(http) => Some(http.prepare(message, &params.members(), tool)),
        };
        drop(params);
        tracing::debug!(target: "swb_daemon::request", id, method, "sent to server {:?}", self.server);
        self.open.lock().insert(id, open);
        // A server that has not yet agreed on a revision may not survive a stray notification.
        // Some would take it, when it is about a task, for the end of that task.
        let cancellable =
            !matches!(method, "initialize" | "server/discover") && !method.starts_with("tasks/");
        let _pending = Pending { link: self, id, cancellable };

        let delivery = async {
            if let (Transport::Http(http), Some(post)) = (&self.transport, post)
                && let Err(error) = Box::pin(http.exchange(self, id, method, post)).await
            {
                self.finish(id, Err(error));
            }
            std::future::pending().await
        };
        let outcome = tokio::select! {
            biased;
            outcome = &mut replied => outcome.unwrap_or_else(|_| Err(self.timed_out(method, timeout))),
            () = delivery => unreachable!("delivery never ends"),
        };
        if let (Transport::Http(http), Err(Error { upstream: Some(error), .. })) =
            (&self.transport, &outcome)
        {
            Box::pin(http.check_answer(self, method, error)).await;
        }
        outcome.map_err(|error| self.conclude(method, error))
    }

    /// Makes a place among the open requests for a task, which outlives the request that starts it.
    pub fn reserve(&self, observer: Option<&Arc<dyn Observer>>) -> u64 {
        let id = self.new_id();
        self.open.lock().insert(id, Open::new(observer, Role::Request));
        id
    }

    pub fn name_task(&self, place: u64, task: &str) {
        if let Some(open) = self.open.lock().get_mut(&place) {
            open.role = Role::Task(task.to_owned());
        }
    }

    pub fn release(&self, place: u64, is_abandoned: bool) {
        let open = self.open.lock().remove(&place);
        if let Some(open) = open.filter(|_| is_abandoned) {
            self.abandon(place, &open);
        }
    }

    /// Sends a notification or a response. Nothing confirms that it arrived.
    pub async fn send(&self, message: Message) {
        self.trace(true, &message, None);
        match &self.transport {
            Transport::Stdio(outbox) => drop(outbox.send(message)),
            Transport::Http(http) => http.send_message(message).await,
        }
    }

    /// As [`Link::send`], without waiting.
    pub fn send_detached(self: &Arc<Self>, message: Message) {
        match &self.transport {
            Transport::Stdio(outbox) => {
                self.trace(true, &message, None);
                drop(outbox.send(message));
            }
            Transport::Http(_) if self.is_closed() => {}
            Transport::Http(_) => {
                let link = Arc::clone(self);
                tokio::spawn(async move { link.send(message).await });
            }
        }
    }

    /// Sends a request, and ignores its reply.
    pub fn request_detached(self: &Arc<Self>, method: &str, params: &Object) {
        let id = self.new_id().into();
        self.send_detached(Message::Request {
            id,
            method: method.to_owned(),
            params: Some(params.to_json()),
        });
    }

    pub fn finish(&self, id: u64, outcome: Result<Json>) {
        match self.open.lock().remove(&id) {
            Some(open) => open.answer(outcome),
            None => self.abandoned.lock().remove(id),
        }
    }

    fn new_id(&self) -> u64 {
        self.next_id.fetch_add(1, Ordering::Relaxed)
    }

    /// Whether a request with this id was ever sent.
    pub fn has_issued(&self, id: u64) -> bool {
        (1..self.next_id.load(Ordering::Relaxed)).contains(&id)
    }

    pub fn is_open(&self, id: u64) -> bool {
        self.open.lock().contains_key(&id)
    }

    /// Refuses new requests. Those that are open may still get their replies.
    pub fn expire(&self, ending: String) {
        self.ending.lock().get_or_insert(ending);
        self.closed.cancel();
    }

    /// Ends the link and every request on it.
    pub fn close(&self, ending: String) {
        self.expire(ending);
        let written = match &self.transport {
            Transport::Stdio(outbox) => outbox.abort(),
            Transport::Http(_) => 0,
        };
        for (_, open) in std::mem::take(&mut *self.open.lock()) {
            let sent = open.offset.is_none_or(|offset| offset < written);
            open.answer(Err(self.lost(sent)));
        }
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    /// Waits for the link to end, and says why it did.
    pub async fn closed(&self) -> String {
        self.closed.cancelled().await;
        self.ending()
    }

    /// An error about this server. `what` follows its name.
    pub fn error(&self, kind: ErrorKind, what: &str) -> Error {
        let server = &self.server;
        let what = self.server_log.redact(what);
        kind.error(format!("server \"{server}\" {what}")).hint(match kind {
            ErrorKind::OutcomeUnknown => {
                format!("The request may have run, and was not repeated. {}", self.see_logs())
            }
            _ => self.see_logs(),
        })
    }

    /// The server's own JSON-RPC error.
    pub fn refusal(&self, error: Json) -> Error {
        let members = error.members();
        let message = members.read("message").unwrap_or_else(|| error.to_string());
        let code = members.get("code").map(|code| format!(" ({code})")).unwrap_or_default();
        let what = format!("answered with an error: {message}{code}");
        let mut refusal = self.error(ErrorKind::ServerError, &what);
        if let Some(pages) = elicitation::demanded_by(&error) {
            refusal = refusal.hint(elicitation::in_words(&pages));
            refusal.upstream = Some(error);
        } else {
            refusal.upstream = Some(self.server_log.redact_json(error));
        }
        refusal
    }

    fn abandon(&self, id: u64, open: &Open) {
        if let Some(observer) = &open.observer {
            self.abandoned.lock().insert(id, observer.client_id(), open.is_asking());
        }
    }

    fn see_logs(&self) -> String {
        format!("See: {}", swb_command("logs", &[&self.server]))
    }

    fn ending(&self) -> String {
        self.ending.lock().clone().unwrap_or_else(|| "closed its input".to_owned())
    }

    fn lost(&self, sent: bool) -> Error {
        let ending = self.ending();
        if sent {
            let what = format!("{ending} before it replied and its state is reset");
            return self.error(ErrorKind::OutcomeUnknown, &what);
        }
        self.error(ErrorKind::Unreachable, &format!("{ending}{}", self.server_log.tail()))
    }

    /// Finishes the error of a request that was sent and got no usable reply. A list has no effect,
    /// so it counts as never sent, and may be asked for again.
    fn conclude(&self, method: &str, mut error: Error) -> Error {
        if error.kind != ErrorKind::OutcomeUnknown {
            return error;
        }
        if Kind::ALL.iter().any(|kind| kind.method() == method) {
            error = error.hint(self.see_logs());
            error.kind = ErrorKind::Unreachable;
        } else {
            error.message += ", so the outcome is unknown";
        }
        if self.is_closed() {
            error.message += &self.server_log.tail();
        }
        error
    }

    fn refused(&self, error: SendError) -> Error {
        match error {
            SendError::Closed => self.lost(false),
            SendError::Full => {
                self.error(ErrorKind::Limit, "is not reading its requests (limits.unsentBytes)")
            }
        }
    }

    fn timed_out(&self, method: &str, timeout: Duration) -> Error {
        let timeout = humantime::format_duration(timeout);
        let what =
            format!("timed out: no reply or progress on {method} for {timeout} (callTimeout)");
        self.error(ErrorKind::OutcomeUnknown, &what)
    }
}

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        let open = self.link.open.lock().remove(&self.id);
        let Some(open) = open.filter(|_| self.cancellable) else { return };
        self.link.abandon(self.id, &open);
        let id = RequestId::Number(self.id.cast_signed());
        let params = Some(Json::of(&CancelledNotificationParam::new(Some(id), None)));
        let message = Message::Notification { method: "notifications/cancelled".into(), params };
        // A modern HTTP server takes the closed response stream as the cancellation.
        if !matches!(&self.link.transport, Transport::Http(http) if http.is_modern()) {
            self.link.send_detached(message);
        }
        let is_a_callers = |open: &Open| open.observer.is_some();
        if is_a_callers(&open) && !self.link.open.lock().values().any(is_a_callers) {
            self.link.last_call_cancelled.notify_one();
        }
    }
}
