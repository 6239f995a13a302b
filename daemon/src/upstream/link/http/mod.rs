//! The HTTP transports: streamable HTTP here, and the older HTTP+SSE in `sse`.

mod bearer;
mod headers_command;
mod lost_session;
mod refusal;
mod sse;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::StreamExt;
use reqwest::cookie::{CookieStore, Jar};
use reqwest::header::{ACCEPT, CONTENT_TYPE, COOKIE, HeaderMap, HeaderValue};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use rmcp::transport::common::http_header::{
    EVENT_STREAM_MIME_TYPE, HEADER_LAST_EVENT_ID, HEADER_MCP_PROTOCOL_VERSION, HEADER_SESSION_ID,
    JSON_MIME_TYPE,
};
use swb_protocol::{ErrorKind, Message, Object, Result};
use tokio::time::{sleep, timeout};
use url::Url;

use self::headers_command::HeadersCommand;
use self::refusal::{Failure, broken};
use super::{Link, Notice};
use crate::auth::Account;
use crate::blocking;
use crate::config::Remote;
use crate::logs::ServerLog;
use crate::net::{self, BodyError, Network};
use crate::upstream::reconnect::{LONGEST_PAUSE, Reconnect};
use crate::upstream::{Item, StartOptions, headers, revision};

/// The wait for messages whose delivery nothing depends on.
const BEST_EFFORT_TIMEOUT: Duration = Duration::from_secs(2);

/// How many attempts in a row to resume a reply's stream may fail.
const FAILED_RESUMES: usize = 5;
const USUAL_RETRY: Duration = Duration::from_millis(500);
const SHORTEST_RETRY: Duration = Duration::from_millis(20);

pub struct Http {
    network: Network,
    client: reqwest::Client,
    url: Url,
    headers: HeaderMap,
    headers_command: Option<Arc<HeadersCommand>>,
    /// A load balancer's cookie keeps this session on one replica.
    cookies: Jar,
    denied: AtomicBool,
    /// Whether the entry names its transport, so that no other is tried.
    has_type: bool,
    account: Option<Arc<Account>>,
    server_log: Arc<ServerLog>,
    session: OnceLock<HeaderValue>,
    revision: OnceLock<String>,
    /// Where messages are posted, on HTTP+SSE.
    endpoint: OnceLock<Url>,
}

/// How far an event stream has been read, and how long the server wants us to wait to resume it.
#[derive(Default)]
struct StreamPosition {
    last_id: Option<String>,
    retry: Option<Duration>,
}

impl Http {
    pub async fn new(
        options: &StartOptions<'_>,
        remote: &Remote,
        server_log: Arc<ServerLog>,
    ) -> Result<Self> {
        let url = Url::parse(remote.url.expose())
            .map_err(|error| ErrorKind::Config.error(format!("the url is not valid: {error}")))?;
        let headers = remote.headers.iter().filter_map(|(name, value)| {
            let mut value = HeaderValue::from_str(value.expose()).ok()?;
            value.set_sensitive(true);
            Some((name.parse().ok()?, value))
        });
        let network = options.network.using(&remote.tls, &net::ca_bundles(options.env));
        let client = network.client(&url).await?;
        let headers = headers.collect();
        Ok(Self {
            network,
            client,
            url,
            headers,
            headers_command: HeadersCommand::new(options, remote, &server_log),
            cookies: Jar::default(),
            denied: AtomicBool::new(false),
            has_type: remote.transport.is_some(),
            account: options.logins.account(remote, options.env),
            server_log,
            session: OnceLock::new(),
            revision: OnceLock::new(),
            endpoint: OnceLock::new(),
        })
    }

    pub fn agree(&self, revision: &str) {
        self.revision.get_or_init(|| revision.to_owned());
    }

    pub fn is_modern(&self) -> bool {
        self.revision.get().is_some_and(|revision| revision::is_modern(revision))
    }

    pub fn is_sse(&self) -> bool {
        self.endpoint.get().is_some()
    }

    /// Whether a request has been answered with 401 or 403 since this was last asked.
    pub fn was_denied(&self) -> bool {
        self.denied.swap(false, Ordering::Relaxed)
    }

    fn has_session(&self) -> bool {
        self.session.get().is_some() || self.is_sse()
    }

    pub fn prepare(
        &self,
        message: Message,
        params: &Object,
        tool: Option<&Item>,
    ) -> RequestBuilder {
        let mut post = self.build(Method::POST);
        if let Message::Request { method, .. } = &message
            && (self.is_modern() || method == "server/discover")
        {
            if !self.is_modern() {
                post = post.header(HEADER_MCP_PROTOCOL_VERSION, revision::modern());
            }
            for (name, value) in headers::mirrored(method, params, tool) {
                post = post.header(name, headers::encode(&value));
            }
        }
        with_message(post, message)
    }

    /// Posts request `id`, and feeds the link whatever comes back until the reply has come.
    pub async fn exchange(
        &self,
        link: &Arc<Link>,
        id: u64,
        method: &str,
        post: RequestBuilder,
    ) -> Result<()> {
        let response =
            self.send_as(post, Some(id)).await.map_err(|failure| self.failed(link, failure))?;
        if !response.status().is_success() {
            return Err(self.rejected(link, response, Some(id)).await);
        }
        if self.is_sse() {
            // The reply comes on the session's stream. Reading this body keeps the connection.
            let _ = net::body(response, 1 << 16).await;
            return Ok(());
        }
        if method == "initialize"
            && let Some(session) = response.headers().get(HEADER_SESSION_ID)
        {
            self.session.get_or_init(|| session.clone());
        }
        let unanswered = |what: &str| match link.is_open(id) {
            true => Err(link.error(ErrorKind::OutcomeUnknown, what)),
            false => Ok(()),
        };
        if !is_event_stream(&response) {
            let body = net::body(response, crate::wire::message_limit()).await;
            link.receive(&body.map_err(|error| broken(link, &error))?, Some(id));
            return unanswered(&format!(
                "at {} sent a reply that is not MCP",
                net::shown(&self.url)
            ));
        }
        let mut position = StreamPosition::default();
        let mut ending = read(link, response, Some(id), &mut position).await;
        // Resuming fetches the rest of the same reply. It never sends the request again.
        let mut failures = 0;
        while failures < FAILED_RESUMES {
            let too_large = matches!(ending, Err(BodyError::TooLarge));
            if !link.is_open(id) || position.last_id.is_none() || self.is_modern() || too_large {
                break;
            }
            let retry = position.retry.unwrap_or(USUAL_RETRY);
            let least = if failures == 0 { SHORTEST_RETRY } else { USUAL_RETRY };
            sleep(retry.clamp(least, LONGEST_PAUSE)).await;
            match self.send(self.stream(&position)).await {
                Ok(response) if is_event_stream(&response) => {
                    failures = 0;
                    ending = read(link, response, Some(id), &mut position).await;
                }
                Ok(response) if !is_passing(response.status()) => break,
                _ => failures += 1,
            }
        }
        ending.map_err(|error| broken(link, &error))?;
        unanswered("closed the stream before it replied")
    }

    pub async fn send_message(&self, message: Message) {
        let post = self.prepare(message, &Object::default(), None).timeout(LONGEST_PAUSE);
        let _ = self.send(post).await;
    }

    /// Reads a legacy server's notices for as long as it offers them.
    pub async fn listen(&self, link: &Arc<Link>) {
        let mut position = StreamPosition::default();
        let mut reconnect = Reconnect::default();
        let mut offered = false;
        while !self.is_sse() {
            let response = self.send(self.stream(&position)).await;
            (link.on_notice)(Notice::Reachable(
                !matches!(&response, Err(Failure::Network(error)) if error.is_connect()),
            ));
            match response {
                Ok(response) if is_event_stream(&response) => {
                    let opened = tokio::time::Instant::now();
                    offered = true;
                    let _ = read(link, response, None, &mut position).await;
                    reconnect.ended(opened);
                }
                Ok(response) if is_passing(response.status()) => {}
                Ok(response)
                    if response.status() == StatusCode::UNAUTHORIZED
                        && let Some(account) = &self.account =>
                {
                    account.next_login().await;
                }
                Ok(response) if offered => {
                    return drop(self.rejected(link, response, None).await);
                }
                Ok(_) => return,
                Err(_) => {}
            }
            reconnect.pause(position.retry).await;
        }
    }

    /// Tells the server that it can forget the session.
    pub async fn end(&self) {
        if self.session.get().is_some() {
            let _ = timeout(BEST_EFFORT_TIMEOUT, self.send(self.build(Method::DELETE))).await;
        }
    }

    fn build(&self, method: Method) -> RequestBuilder {
        let request = self.outside_session(method);
        self.session.get().into_iter().fold(request, |it, id| it.header(HEADER_SESSION_ID, id))
    }

    fn outside_session(&self, method: Method) -> RequestBuilder {
        let url = self.endpoint.get().unwrap_or(&self.url).clone();
        let mut headers = self.headers.clone();
        if let Some(kept) = self.cookies.cookies(&url) {
            let all: Vec<_> =
                headers.get(COOKIE).into_iter().chain([&kept]).map(HeaderValue::as_bytes).collect();
            let joined = HeaderValue::from_bytes(&all.join(b"; ".as_slice()));
            headers.insert(COOKIE, joined.unwrap_or(kept));
        }
        let mut request = self.client.request(method, url).headers(headers);
        if let Some(revision) = self.revision.get() {
            request = request.header(HEADER_MCP_PROTOCOL_VERSION, revision);
        }
        request
    }

    fn stream(&self, position: &StreamPosition) -> RequestBuilder {
        let get = self.build(Method::GET).header(ACCEPT, EVENT_STREAM_MIME_TYPE);
        position.last_id.iter().fold(get, |get, id| get.header(HEADER_LAST_EVENT_ID, id))
    }
}

fn with_message(post: RequestBuilder, message: Message) -> RequestBuilder {
    post.header(ACCEPT, "application/json, text/event-stream")
        .header(CONTENT_TYPE, JSON_MIME_TYPE)
        .body(message.into_text())
}

/// Hands each event to the link, until the stream ends or `request` has its reply.
async fn read(
    link: &Arc<Link>,
    response: Response,
    request: Option<u64>,
    position: &mut StreamPosition,
) -> Result<(), BodyError> {
    let mut events = net::events(response, crate::wire::message_limit());
    while let Some(event) = events.next().await {
        let event = event?;
        position.last_id = event.id.or(position.last_id.take());
        position.retry = event.retry.map(Duration::from_millis).or(position.retry);
        if let Some(data) = event.data.filter(|data| !data.is_empty()) {
            link.receive(data.as_bytes(), request);
            blocking::share(data.len()).await;
        }
        if request.is_some_and(|id| !link.is_open(id)) {
            // Only a response that was read to its end leaves its connection in the pool.
            tokio::spawn(timeout(BEST_EFFORT_TIMEOUT, events.count()));
            break;
        }
    }
    Ok(())
}

/// Whether a stream that was refused so may open later. After a network break, the SDKs answer 409
/// while they hold on to the old one.
fn is_passing(status: StatusCode) -> bool {
    status.is_server_error()
        || matches!(status, StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS)
}

fn is_event_stream(response: &Response) -> bool {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success()
        && kind.is_some_and(|kind| kind.starts_with(EVENT_STREAM_MIME_TYPE))
}
