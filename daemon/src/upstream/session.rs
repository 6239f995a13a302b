//! An agreed session with a server. Callers see no difference between the eras.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::time::Duration;

use crate::sandbox::Denials;
use futures::future::try_join_all;
use parking_lot::Mutex;
use rmcp::model::ErrorCode;
use serde::Deserialize;
use swb_protocol::{ErrorKind, Json, Message, Object, Result};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::handshake::{self, Handshake};
use super::link::{Link, Transport};
use super::request::Request;
use super::revision::{self, META_LOG_LEVEL, META_VERSION};
use super::{Item, Kind, List, Observer, Question, extensions, headers};
use crate::{blocking, wire};

/// How often one request may come back asking for input.
const INPUT_ROUNDS: usize = 32;
/// How long a host's call waits for the tool list, which says whether it must be a task.
const TASK_LIST_WAIT: Duration = Duration::from_secs(1);

pub struct Session {
    pub handshake: Handshake,
    pub(super) link: Arc<Link>,
    /// What each request's `_meta` starts from. Empty in a legacy session.
    pub(super) meta: Object,
    /// How long a list may take, with all its pages.
    pub list_timeout: Mutex<Duration>,
    logs_everything: OnceCell<()>,
    has_tasks: bool,
    fetched: Mutex<[Option<Fetched>; 4]>,
}

/// A list as it was last fetched.
struct Fetched {
    list: Arc<List>,
    at: Instant,
    /// How long the server said that it stays true.
    ttl: Option<Duration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct InputRequired {
    result_type: String,
    input_requests: Option<Object>,
    request_state: Option<Json>,
}

impl Session {
    pub fn is_confined(&self) -> bool {
        self.link.denials.get().is_some()
    }

    /// Whether a confined server could now reach a file that it is to be kept from.
    pub async fn has_lapsed_denial(&self) -> Result<bool> {
        let Some(denials) = self.link.denials.get().cloned() else { return Ok(false) };
        blocking::run(Denials::SUBJECT, move || {
            denials.upgrade().is_some_and(|it| it.have_lapsed())
        })
        .await
    }

    pub(super) fn new(link: Arc<Link>, handshake: Handshake, list_timeout: Duration) -> Self {
        let modern = revision::is_modern(&handshake.revision);
        let meta = if modern { handshake::modern_meta() } else { Object::default() };
        Self {
            has_tasks: handshake.has_tasks(),
            link,
            handshake,
            meta,
            list_timeout: Mutex::new(list_timeout),
            logs_everything: OnceCell::new(),
            fetched: Mutex::default(),
        }
    }

    pub fn revision(&self) -> &str {
        &self.handshake.revision
    }

    /// `stdio`, `http` or `sse`.
    pub fn transport(&self) -> &'static str {
        match &self.link.transport {
            Transport::Stdio(_) => "stdio",
            Transport::Http(http) if http.is_sse() => "sse",
            Transport::Http(_) => "http",
        }
    }

    /// The first line on the server's stdout that was not MCP.
    pub fn stray_output(&self) -> Option<&str> {
        self.link.server_log.stray.get().filter(|_| self.transport() == "stdio").map(String::as_str)
    }

    pub fn is_closed(&self) -> bool {
        self.link.is_closed()
    }

    /// Waits for the session to end, and says why it did.
    pub async fn closed(&self) -> String {
        self.link.closed().await
    }

    /// Sends a caller's request and returns the final result, having put any questions that the
    /// server has on the way to the request's observer. With `once`, the caller takes an
    /// `input_required` result itself.
    pub async fn relay(&self, request: Request<'_>, once: bool) -> Result<Json> {
        if once || !self.is_modern() {
            return self.relay_once(request).await;
        }
        Box::pin(self.relay_rounds(request)).await
    }

    async fn relay_rounds(&self, request: Request<'_>) -> Result<Json> {
        let Request { mut params, meta, .. } = request;
        let observer = request.observer;
        for round in 0..INPUT_ROUNDS {
            let request = Request { params: params.clone(), meta: meta.clone(), ..request };
            let result = self.relay_once(request).await.map_err(|mut error| {
                // An earlier round was sent, so this is no longer a request that can go again.
                if round > 0 && handshake::is_unsent(&error) {
                    error.kind = ErrorKind::OutcomeUnknown;
                }
                error
            })?;
            let Some(input) = input_required(&result) else { return Ok(result) };
            let answers = match input.input_requests {
                Some(questions) => Some(self.answers(&questions, observer).await?),
                None => None,
            };
            params.edit(|params| {
                params.retain(|key| key != "inputResponses" && key != "requestState");
                answers.inspect(|answers| params.set("inputResponses", answers));
                input.request_state.inspect(|state| params.set("requestState", state));
            });
        }
        let what = format!("still wanted more input after {INPUT_ROUNDS} rounds");
        Err(self.link.error(ErrorKind::ServerError, &what))
    }

    async fn relay_once(&self, mut request: Request<'_>) -> Result<Json> {
        if self.is_modern() {
            extensions::keep_in(&mut request.meta, |_| true);
            let own = std::mem::replace(
                &mut request.meta,
                self.meta.clone().with(META_LOG_LEVEL, "info"),
            );
            request.meta.extend(own);
            request.meta.set(META_VERSION, revision::modern());
        } else if request.params.has("requestState") {
            return Err(ErrorKind::InvalidParams.error("this requestState is unknown"));
        } else {
            if request.meta.get(META_LOG_LEVEL).is_some() {
                self.log_everything().await;
            }
            request.meta.retain(|key| !revision::is_per_hop(key));
        }
        if self.has_tasks && request.method == "tools/call" {
            return Box::pin(self.call_with_tasks(request)).await;
        }
        self.link.request(request).await
    }

    pub async fn notify(&self, method: String, params: Option<Json>) {
        self.link.send(Message::Notification { method, params }).await;
    }

    /// Every page of a list. Concurrent callers share one fetch, which stands until it changes.
    pub async fn list(&self, kind: Kind) -> Result<Arc<List>> {
        let cell = Arc::clone(&self.link.lists.lock()[kind as usize]);
        let fetch =
            || async { Box::pin(self.fetch(kind)).await.inspect_err(|_| self.forget(kind)) };
        cell.get_or_init(fetch).await.clone()
    }

    /// A list, if it is at hand without asking the server.
    pub fn listed(&self, kind: Kind) -> Option<Arc<List>> {
        self.link.lists.lock()[kind as usize].get()?.as_ref().ok().cloned()
    }

    pub fn forget(&self, kind: Kind) {
        self.link.forget(kind);
    }

    /// Has a list fetched anew if its `ttlMs` has run out.
    pub fn forget_if_stale(&self, kind: Kind) {
        if let Some(fetched) = &mut self.fetched.lock()[kind as usize]
            && fetched.ttl.take_if(|ttl| fetched.at.elapsed() >= *ttl).is_some()
        {
            self.forget(kind);
        }
    }

    /// Whether the server gave its tools a `ttlMs` other than zero, which is the SDKs' default.
    pub fn tools_expire(&self) -> bool {
        let tools = &self.fetched.lock()[Kind::Tools as usize];
        tools.as_ref().is_some_and(|fetched| fetched.ttl > Some(Duration::ZERO))
    }

    /// A tool's definition, if how it must be called can depend on that.
    pub async fn definition_if_needed(&self, tool: &str) -> Option<Arc<Item>> {
        let list = match self.mirrors_arguments() {
            true => self.list(Kind::Tools).await,
            false if self.has_tasks && !self.is_modern() => {
                blocking::within(TASK_LIST_WAIT, self.list(Kind::Tools)).await?
            }
            false => return None,
        };
        list.ok()?.get(tool).cloned()
    }

    /// Has every list fetched anew, as after a login, which may change what is on offer.
    pub fn list_again(&self) {
        for kind in Kind::ALL {
            self.forget(kind);
        }
        self.link.lists_changed.notify_one();
    }

    /// Waits for the server to say that one of its lists has changed.
    pub async fn lists_changed(&self) {
        self.link.lists_changed.notified().await;
    }

    /// Whether a call must repeat some of its arguments as headers, as its tool's schema says.
    fn mirrors_arguments(&self) -> bool {
        self.is_modern() && matches!(self.link.transport, Transport::Http(_))
    }

    pub fn is_modern(&self) -> bool {
        !self.meta.is_empty()
    }

    /// A legacy session has one log level for all its callers, so each filters for itself.
    async fn log_everything(&self) {
        let ask = async || {
            let params = Object::default().with("level", "debug");
            let _ = self.own_request("logging/setLevel", params, Duration::from_secs(2)).await;
        };
        if !self.logs_everything.initialized()
            && self.handshake.capabilities.get("logging").is_some()
        {
            Box::pin(self.logs_everything.get_or_init(ask)).await;
        }
    }

    async fn own_request(&self, method: &str, params: Object, timeout: Duration) -> Result<Json> {
        self.link
            .request(Request { timeout, ..Request::own(method, params, self.meta.clone()) })
            .await
    }

    pub(super) async fn answers(
        &self,
        questions: &Object,
        observer: Option<&Arc<dyn Observer>>,
    ) -> Result<Object> {
        let answers = questions.iter().map(async |(key, question)| {
            let mut members = question.members();
            let method: String = members.read("method").unwrap_or_default();
            let server = self.link.server.clone();
            let params = members.remove("params");
            let question = Question { server, method: method.clone(), params };
            let answer = match observer {
                Some(observer) => observer.answer(question).await,
                None => question.decline(),
            };
            answer.map(|answer| (key, answer)).map_err(|error| {
                let reason: String = error.members().read("message").unwrap_or_default();
                let what = format!("needs an answer to {method}, and got none: {reason}");
                self.link.error(ErrorKind::ServerError, &what)
            })
        });
        let answers = try_join_all(answers.collect::<Vec<_>>()).await?;
        Ok(answers.iter().fold(Object::default(), |all, (key, answer)| all.with(key, answer)))
    }

    async fn fetch(&self, kind: Kind) -> Result<Arc<List>> {
        // Some servers have tools and forget to declare them.
        if kind != Kind::Tools && self.handshake.capabilities.get(kind.capability()).is_none() {
            return Ok(Arc::default());
        }
        let mut items = Vec::new();
        let mut pages = HashSet::new();
        let mut bytes = 0;
        let mut ttl = None;
        let mut params = Object::default();
        let (began, limit) = (Instant::now(), *self.list_timeout.lock());
        loop {
            if began.elapsed() > limit {
                let limit = humantime::format_duration(limit);
                let what = format!("has not ended its {} in {limit} (callTimeout)", kind.method());
                return Err(self.link.error(ErrorKind::Unreachable, &what));
            }
            let left = if items.is_empty() { limit } else { limit.saturating_sub(began.elapsed()) };
            let page = match self.own_request(kind.method(), params, left).await {
                Ok(page) => page,
                Err(error)
                    if pages.is_empty()
                        && handshake::code(&error) == Some(ErrorCode::METHOD_NOT_FOUND) =>
                {
                    break;
                }
                Err(error) => return Err(error),
            };
            // Charging each page a minimum ends a list that pages for ever.
            bytes += page.text().len().max(4096);
            if bytes > wire::message_limit().max(1 << 24) {
                let what =
                    format!("has a {} that does not end (limits.messageBytes)", kind.method());
                return Err(self.link.error(ErrorKind::ServerError, &what));
            }
            let size = page.text().len();
            let open = move || {
                let mut page = page.members();
                let listed = page.remove(kind.member());
                let mut digest = DefaultHasher::new();
                [listed.as_ref(), page.get("nextCursor")]
                    .map(|it| it.map(Json::text))
                    .hash(&mut digest);
                (listed.and_then(|all| all.parse::<Vec<Json>>().ok()), page, digest.finish())
            };
            let (listed, page, digest) = blocking::compute(size, open).await;
            // One cursor may serve for every page, but a page that comes again brings nothing more.
            if !pages.insert(digest) {
                break;
            }
            items.extend(listed.unwrap_or_default());
            let page_ttl = page.read::<f64>("ttlMs").map(|ms| Duration::from_millis(ms as u64));
            ttl = ttl.into_iter().chain(page_ttl).min();
            // Servers in Go write an empty cursor for none. Since 2026-07-28 it is a cursor.
            let is_end = |text: &str| text == "null" || text == "\"\"" && !self.is_modern();
            match page.get("nextCursor").filter(|cursor| !is_end(cursor.text())) {
                Some(cursor) => params = Object::default().with("cursor", cursor),
                None => break,
            }
        }
        let mirrored = self.mirrors_arguments();
        let rejection = move |item: &Item| mirrored.then(|| headers::marks(item).err()).flatten();
        let before = self.fetched.lock()[kind as usize].as_ref().map(|it| Arc::clone(&it.list));
        // A list that has not changed keeps all that was derived from it.
        let build = move || {
            let list = List::new(kind, items, rejection);
            before.filter(|before| **before == list).unwrap_or_else(|| list.shared())
        };
        let list = blocking::compute(bytes, build).await;
        let fetched = Fetched { list: Arc::clone(&list), at: Instant::now(), ttl };
        self.fetched.lock()[kind as usize] = Some(fetched);
        Ok(list)
    }
}

fn input_required(result: &Json) -> Option<InputRequired> {
    if !result.text().contains("input_required") {
        return None;
    }
    result.parse().ok().filter(|input: &InputRequired| input.result_type == "input_required")
}
