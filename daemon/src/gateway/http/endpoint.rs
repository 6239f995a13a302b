//! From an HTTP request to the host that it belongs to. A legacy host is its session. A modern one
//! has no session, so it is its TCP connection.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::{FutureExt, join_all};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::header::{ALLOW, HeaderMap, HeaderValue, WWW_AUTHENTICATE};
use hyper::{Method, Request, StatusCode};
use parking_lot::Mutex;
use rmcp::model::{ErrorCode, ProtocolVersion};
use rmcp::transport::common::http_header::{HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID};
use swb_protocol::{Id, Json, Message};
use tokio_util::sync::CancellationToken;

use super::reply::{self, Reply, Response};
use super::sessions::{HttpSession, HttpSessions};
use super::view::View;
use super::{access, notices};
use crate::clients::{Arrival, HostKind, Project};
use crate::config::Caller;
use crate::gateway::channel::ReplyChannel;
use crate::gateway::era::{HostRequest, rpc_error_of};
use crate::gateway::{Gateway, Host};
use crate::secret::Secret;
use crate::tools::Kind;
use crate::upstream::{headers, revision, rpc_error};
use crate::wire::{Reading, with_bugs_as_errors};
use crate::{blocking, wire};

pub struct Endpoint {
    /// Cancelled when its listener has been closed or moved.
    pub closed: CancellationToken,
    token: Mutex<Token>,
    gateway: Arc<Gateway>,
    caller: Caller,
    sessions: Arc<HttpSessions>,
}

struct Token {
    secret: Secret,
    /// Cancelled when it is no longer in force. Streams that have no end of their own end then,
    /// while calls finish.
    revoked: CancellationToken,
}

pub struct HttpConnection {
    pub reading: Arc<Reading>,
    endpoint: Arc<Endpoint>,
    admitted: AtomicBool,
    modern_host: Mutex<Option<ModernHost>>,
}

/// It has left once this is dropped, though its tasks may run on.
struct ModernHost {
    view: View,
    host: Arc<Host>,
}

/// A status, and the JSON-RPC error that explains it.
type Refusal = (StatusCode, Json);

/// A legacy request, which is in its session's table until it ends, however it ends.
struct Running {
    session: Arc<HttpSession>,
    id: Id,
    cancelled: CancellationToken,
}

impl Endpoint {
    pub fn new(gateway: Arc<Gateway>, caller: Caller, token: Secret) -> Arc<Self> {
        let closed = CancellationToken::new();
        let token = Mutex::new(Token { secret: token, revoked: closed.child_token() });
        Arc::new(Self { closed, token, gateway, caller, sessions: Arc::default() })
    }

    pub fn close(&self) {
        self.closed.cancel();
        self.sessions.stop_asking();
    }

    pub fn token(&self) -> Secret {
        self.token.lock().secret.clone()
    }

    pub fn set_token(&self, secret: Secret) {
        let mut token = self.token.lock();
        if token.secret != secret {
            token.revoked.cancel();
            *token = Token { secret, revoked: self.closed.child_token() };
        }
    }

    /// Lets a request in. What it returns is cancelled when the request's token is revoked.
    fn admit(&self, headers: &HeaderMap) -> Result<CancellationToken, Refusal> {
        let token = self.token.lock();
        access::check(headers, &token.secret).map_err(|(status, why)| refused(status, why))?;
        Ok(token.revoked.clone())
    }

    async fn host(
        &self,
        View { params, session }: View,
        kind: HostKind,
    ) -> Result<Arc<Host>, Refusal> {
        let Caller { env, umask, .. } = self.caller.clone();
        let arrival =
            Arrival { name: "http".to_owned(), env, umask, session, ..Arrival::default() };
        let guard = self.gateway.registry.admit(arrival, Project::Outside(None)).await;
        Host::new(&self.gateway, Arc::new(guard), params, kind)
            .map_err(|error| (StatusCode::NOT_FOUND, rpc_error_of(error)))
    }

    fn session(&self, headers: &HeaderMap) -> Result<Arc<HttpSession>, Refusal> {
        let id = text(headers, HEADER_SESSION_ID).ok_or_else(|| {
            refused(StatusCode::BAD_REQUEST, "send initialize first, then its Mcp-Session-Id")
        })?;
        self.sessions
            .get(id)
            .ok_or_else(|| refused(StatusCode::NOT_FOUND, "this session has ended"))
    }
}

impl HttpConnection {
    pub fn new(endpoint: &Arc<Endpoint>) -> Arc<Self> {
        Arc::new(Self {
            reading: Arc::default(),
            endpoint: Arc::clone(endpoint),
            admitted: AtomicBool::new(false),
            modern_host: Mutex::default(),
        })
    }

    pub fn is_admitted(&self) -> bool {
        self.admitted.load(Ordering::Relaxed)
    }

    pub async fn respond(&self, request: Request<Incoming>) -> Response {
        let mut id = None;
        self.route(request, &mut id).await.unwrap_or_else(|(status, error)| {
            let refusal = Message::Response { id, outcome: Err(error) };
            let mut response = reply::json(&self.reading, status, refusal);
            let explanation = match status {
                StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
                StatusCode::METHOD_NOT_ALLOWED => Some((ALLOW, "POST")),
                _ => None,
            };
            response
                .headers_mut()
                .extend(explanation.map(|(name, value)| (name, HeaderValue::from_static(value))));
            response
        })
    }

    /// Sets `known_id` once the request's id is known, for a refusal to carry.
    async fn route(
        &self,
        request: Request<Incoming>,
        known_id: &mut Option<Id>,
    ) -> Result<Response, Refusal> {
        let (request, body) = request.into_parts();
        let endpoint = &self.endpoint;
        let headers = &request.headers;
        let revoked = endpoint.admit(headers)?;
        self.admitted.store(true, Ordering::Relaxed);
        let view = View::of(&request.uri).map_err(|(status, why)| refused(status, &why))?;
        let session_id = text(headers, HEADER_SESSION_ID);
        match (&request.method, session_id) {
            (&Method::POST, _) => {}
            (&Method::GET, Some(_)) => {
                return Ok(notices::stream(&self.reading, endpoint.session(headers)?, revoked));
            }
            (&Method::DELETE, Some(id)) => {
                endpoint.session(headers)?;
                endpoint.sessions.close(id);
                return Ok(reply::empty(StatusCode::OK));
            }
            _ => return Err(refused(StatusCode::METHOD_NOT_ALLOWED, "MCP messages are POSTed")),
        }
        let body = self.read(body).await?;
        if body.trim_ascii_start().starts_with(b"[")
            && let Ok(session) = endpoint.session(headers)
            && session.host.revision() == ProtocolVersion::V_2025_03_26.as_str()
            && let Ok(parts) = serde_json::from_slice::<Vec<Json>>(&body)
            && !parts.is_empty()
        {
            return Box::pin(batch(&self.reading, &session, &parts)).await;
        }
        let message = parse(&body)?;
        let declared = text(headers, HEADER_MCP_PROTOCOL_VERSION);
        let modern_header = declared.is_some_and(|declared| !revision::is_legacy(declared));
        match message {
            Message::Request { id, method, params } => {
                *known_id = Some(id.clone());
                let mut call = HostRequest::new(method, params.as_ref());
                call.modern |= modern_header;
                match call.modern {
                    true => self.modern(view, headers, id, call, revoked).await,
                    false => self.legacy(view, headers, id, call).await,
                }
            }
            _ if modern_header => Ok(reply::empty(StatusCode::ACCEPTED)),
            message => {
                take(&*endpoint.session(headers)?, message).await;
                Ok(reply::empty(StatusCode::ACCEPTED))
            }
        }
    }

    async fn read(&self, body: Incoming) -> Result<Vec<u8>, Refusal> {
        let limit = self.endpoint.gateway.settings.current().limits.message_bytes;
        let too_large = || {
            let message = format!("a message is larger than {limit} bytes (limits.messageBytes)");
            refused(StatusCode::PAYLOAD_TOO_LARGE, &message)
        };
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large());
        }
        let stalled =
            || refused(StatusCode::REQUEST_TIMEOUT, "the rest of the request did not come");
        let (mut body, mut bytes) = (Limited::new(body, limit), Vec::new());
        while let Some(frame) =
            blocking::within(wire::STALL, body.frame()).await.ok_or_else(stalled)?
        {
            let frame = frame.map_err(|error| match error.is::<LengthLimitError>() {
                true => too_large(),
                false => refused(StatusCode::BAD_REQUEST, "the request's body is broken or cut"),
            })?;
            bytes.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        Ok(bytes)
    }

    async fn modern(
        &self,
        view: View,
        headers: &HeaderMap,
        id: Id,
        call: HostRequest,
        revoked: CancellationToken,
    ) -> Result<Response, Refusal> {
        let revision =
            call.declared_revision().map_err(|error| (StatusCode::BAD_REQUEST, error))?;
        agree(headers, HEADER_MCP_PROTOCOL_VERSION, &revision)?;
        call.check_revision().map_err(|error| (StatusCode::BAD_REQUEST, error))?;
        let host = self.modern_host(view).await?;
        host.note(&call);

        let tool = match call.method == "tools/call" && !host.view.search {
            true => host.find(Kind::Tools, &call.params).await,
            false => None,
        };
        for (name, value) in headers::mirrored(&call.method, &call.params, tool.as_deref()) {
            agree(headers, &name, &value)?;
        }
        let is_endless = call.method == "subscriptions/listen";
        let reply = Reply::new(&self.reading, |channel| {
            let work = with_bugs_as_errors(host.serve(id.clone(), call, channel));
            let work = work.map(|outcome| Message::Response { id: Some(id), outcome });
            match is_endless {
                true => Box::pin(revoked.run_until_cancelled_owned(work)),
                false => Box::pin(work.map(Some)),
            }
        });
        Ok(reply.respond(true).await)
    }

    async fn modern_host(&self, view: View) -> Result<Arc<Host>, Refusal> {
        if let Some(known) = self.modern_host.lock().as_ref().filter(|known| known.view == view) {
            return Ok(Arc::clone(&known.host));
        }
        let host = self.endpoint.host(view.clone(), HostKind::Sessionless).await?;
        *self.modern_host.lock() = Some(ModernHost { view, host: Arc::clone(&host) });
        Ok(host)
    }

    async fn legacy(
        &self,
        view: View,
        headers: &HeaderMap,
        id: Id,
        call: HostRequest,
    ) -> Result<Response, Refusal> {
        let (opened, session) = if call.method == "initialize" {
            let (id, session) =
                self.endpoint.sessions.open(self.endpoint.host(view, HostKind::Lasting).await?);
            (HeaderValue::try_from(id).ok(), session)
        } else {
            (None, self.endpoint.session(headers)?)
        };
        let request = Running::admit(&session, id, &call)?;
        let reply = Reply::new(&self.reading, |channel| Box::pin(request.serve(call, channel)));
        let mut response = reply.lasting().respond(false).await;
        if let Some(id) = opened {
            response.headers_mut().insert(HEADER_SESSION_ID, id);
        }
        Ok(response)
    }
}

impl Drop for ModernHost {
    fn drop(&mut self) {
        self.host.questions.close();
    }
}

impl Running {
    fn admit(session: &Arc<HttpSession>, id: Id, call: &HostRequest) -> Result<Self, Refusal> {
        let limit = session.host.gateway.settings.current().limits.requests_in_flight;
        if session.running.lock().len() >= limit {
            let message =
                format!("this session has {limit} requests in flight (limits.requestsInFlight)");
            return Err(refused(StatusCode::TOO_MANY_REQUESTS, &message));
        }
        if session.running.lock().contains_key(&id) {
            let message = format!("a request with id {id} is still running");
            return Err(refused(StatusCode::BAD_REQUEST, &message));
        }
        session.host.note(call);
        let cancelled = session.ended.child_token();
        session.running.lock().insert(id.clone(), cancelled.clone());
        Ok(Self { session: Arc::clone(session), id, cancelled })
    }

    /// A request that is cancelled gets no reply.
    async fn serve(self, call: HostRequest, channel: ReplyChannel) -> Option<Message> {
        let work = Arc::clone(&self.session.host).serve(self.id.clone(), call, channel);
        let outcome = self.cancelled.run_until_cancelled(with_bugs_as_errors(work)).await?;
        Some(Message::Response { id: Some(self.id.clone()), outcome })
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.session.running.lock().remove(&self.id);
    }
}

/// Runs the requests of a batch side by side. Each reply is an event of one stream.
async fn batch(
    reading: &Arc<Reading>,
    session: &Arc<HttpSession>,
    parts: &[Json],
) -> Result<Response, Refusal> {
    let mut requests = Vec::new();
    for part in parts {
        match parse(part.text().as_bytes())? {
            Message::Request { id, method, params } => {
                let call = HostRequest::new(method, params.as_ref());
                requests.push((Running::admit(session, id, &call)?, call));
            }
            other => take(session, other).await,
        }
    }
    if requests.is_empty() {
        return Ok(reply::empty(StatusCode::ACCEPTED));
    }
    let reply = Reply::new(reading, |channel| {
        let each = requests.into_iter().map(|(request, call)| {
            let channel = channel.clone();
            async move {
                let reply = request.serve(call, channel.clone()).await;
                if let Some(reply) = reply {
                    channel.send(reply);
                }
            }
        });
        let all = join_all(each.collect::<Vec<_>>());
        Box::pin(async {
            all.await;
            None
        })
    });
    Ok(reply.lasting().stream())
}

fn parse(bytes: &[u8]) -> Result<Message, Refusal> {
    wire::parse(bytes).map_err(|(_, error)| (StatusCode::BAD_REQUEST, Json::of(&error)))
}

/// Takes a legacy host's answer or notification.
async fn take(session: &HttpSession, message: Message) {
    if let Some(id) = session.host.take(message).await
        && let Some(request) = session.running.lock().get(&id)
    {
        request.cancel();
    }
}

/// Checks that a header repeats what the body says.
fn agree(all: &HeaderMap, name: &str, value: &str) -> Result<(), Refusal> {
    let given = text(all, name).and_then(headers::decode);
    let as_numbers = || given.as_ref()?.parse::<f64>().ok().zip(value.parse::<f64>().ok());
    if given.as_deref() == Some(value) || as_numbers().is_some_and(|(given, value)| given == value)
    {
        return Ok(());
    }
    let message = format!("the {name} header is missing, or differs from the body");
    Err((StatusCode::BAD_REQUEST, rpc_error(ErrorCode::HEADER_MISMATCH, &message)))
}

fn text<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

fn refused(status: StatusCode, why: &str) -> Refusal {
    (status, rpc_error(ErrorCode::INVALID_REQUEST, why))
}
