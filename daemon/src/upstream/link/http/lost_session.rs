//! Whether a server that has refused a request still knows our session.
//!
//! Servers turn a dead session away with every status and wording, so none is relied on. A ping runs
//! no tool, so if it is turned away too, the refusal was not about the request.

use std::time::Duration;

use reqwest::header::HeaderValue;
use reqwest::{Method, RequestBuilder, StatusCode};
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use swb_protocol::{Error, ErrorKind, Json, Message, Object};
use tokio::time::timeout;

use super::refusal::{REFUSAL_BYTES, rpc_error};
use super::{Http, with_message};
use crate::net;
use crate::upstream::link::Link;
use crate::upstream::{error_code, handshake};

const PATIENCE: Duration = Duration::from_secs(5);
const ENDING: &str = "no longer knows our session";

/// An answer that holds no result.
pub(super) struct Refusal {
    pub status: StatusCode,
    /// The JSON-RPC error in the body, under any id.
    pub error: Option<Json>,
    /// Whether that has the request's own id, so that it may come from a tool.
    pub is_answer: bool,
    pub body: String,
}

impl Refusal {
    /// `id` is that of the request.
    pub fn new(status: StatusCode, body: &[u8], id: Option<u64>) -> Self {
        let body = String::from_utf8_lossy(body).into_owned();
        let (is_answer, error) = rpc_error(&body, id);
        Self { status, error, is_answer, body }
    }

    /// `None` for an answer that refuses nothing. A large one is taken for a result.
    pub fn within(status: StatusCode, body: &[u8], id: u64) -> Option<Self> {
        let is_small_error =
            || body.len() < 4096 && str::from_utf8(body).is_ok_and(|it| it.contains("\"error\""));
        let refusal =
            (!status.is_success() || is_small_error()).then(|| Self::new(status, body, Some(id)));
        refusal.filter(|it| !status.is_success() || it.error.is_some())
    }

    fn code(&self) -> Option<ErrorCode> {
        error_code(self.error.as_ref()?)
    }

    /// Whether it shows that the request did not run, given that a ping was refused as `ping`.
    fn came_before_any_tool(&self, ping: &Self) -> bool {
        // Ids and times are what differs between two refusals for one reason.
        let letters = |it: &Self| it.body.replace(|c: char| !c.is_alphabetic(), "");
        let is_as_specified = self.status == StatusCode::NOT_FOUND && !self.is_answer;
        let is_a_crash = self.status.is_server_error()
            || self.status.is_success() && self.code() == Some(ErrorCode::INTERNAL_ERROR);
        self.status == ping.status
            && (is_as_specified || !is_a_crash && letters(self) == letters(ping))
    }

    /// Whether a server that is down, busy or wants other credentials would answer so too.
    fn may_be_for_all(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 401 | 403 | 408 | 429)
    }
}

impl Http {
    /// Ends the link if the session is gone. Returns the request's error, unless the refusal itself is
    /// that. Only an error of the kind `Unreachable` lets the request go again.
    pub(super) async fn check_session(&self, link: &Link, refusal: &Refusal) -> Option<Error> {
        let needs_no_look = refusal.status == StatusCode::TOO_MANY_REQUESTS
            || refusal.code() == Some(ErrorCode::METHOD_NOT_FOUND);
        if !self.has_session() || needs_no_look {
            return None;
        }
        let ping = timeout(PATIENCE, self.proof_of_loss(link, refusal)).await.ok()??;
        link.expire(ENDING.to_owned());
        if refusal.came_before_any_tool(&ping) {
            return Some(link.error(ErrorKind::Unreachable, ENDING));
        }
        let what = format!("answered HTTP {}, and {ENDING}", refusal.status);
        (!refusal.is_answer).then(|| link.error(ErrorKind::OutcomeUnknown, &what))
    }

    /// The refusal of a ping, if it shows that the session is gone.
    async fn proof_of_loss(&self, link: &Link, refusal: &Refusal) -> Option<Refusal> {
        let ping = self.refusal_of_ping(link).await?;
        // A server that has no ping says so in its own way, with a session that lives.
        if ping.status.is_success() && ping.error != refusal.error {
            return None;
        }
        if !ping.may_be_for_all() || link.is_closed() {
            return Some(ping);
        }
        self.takes_new_sessions().await?;
        // It may have come back since the first ping.
        self.refusal_of_ping(link).await
    }

    async fn refusal_of_ping(&self, link: &Link) -> Option<Refusal> {
        let id = link.new_id();
        let params = Some(Json::empty_object());
        let ping = Message::Request { id: id.into(), method: "ping".into(), params };
        let response = self.send(self.prepare(ping, &Object::default(), None)).await.ok()?;
        let status = response.status();
        let body = net::body(response, REFUSAL_BYTES).await.unwrap_or_default();
        Refusal::within(status, &body, id)
            .filter(|it| it.code() != Some(ErrorCode::METHOD_NOT_FOUND))
    }

    /// Opens a session and ends it again, to see that the server is up and accepts us.
    async fn takes_new_sessions(&self) -> Option<()> {
        let revision = self.revision.get().filter(|_| !self.is_sse())?;
        let params = Some(handshake::initialize_params(revision, &Object::default()).to_json());
        let opening = Message::Request { id: 0.into(), method: "initialize".into(), params };
        let post = with_message(self.outside_session(Method::POST), opening);
        let response = self.send(post).await.ok().filter(|it| it.status().is_success())?;
        let session = response.headers().get(HEADER_SESSION_ID).cloned();
        let _ = net::body(response, REFUSAL_BYTES).await;
        if let Some(session) = session.filter(|it| Some(it) != self.session.get()) {
            let _ = self.send(self.ending_of(session)).await;
        }
        Some(())
    }

    fn ending_of(&self, session: HeaderValue) -> RequestBuilder {
        self.outside_session(Method::DELETE).header(HEADER_SESSION_ID, session)
    }
}
