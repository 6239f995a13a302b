//! Whether a server that has refused a request still knows our session.
//!
//! Servers turn a dead session away with every status and wording, so none is relied on. The tools are
//! asked for instead: every server with sessions needs one for that, and it runs nothing.

use std::time::Duration;

use reqwest::{Method, StatusCode};
use rmcp::model::ErrorCode;
use rmcp::transport::common::http_header::HEADER_SESSION_ID;
use swb_protocol::{Error, ErrorKind, Json, Message, Object};
use tokio::time::timeout;

use super::refusal::{REFUSAL_BYTES, rpc_error};
use super::{Http, is_event_stream, with_message};
use crate::net;
use crate::upstream::link::Link;
use crate::upstream::{error_code, handshake};

const PROBE: &str = "tools/list";
const PATIENCE: Duration = Duration::from_secs(5);
const ENDING: &str = "no longer knows our session";

/// An HTTP response that holds no result.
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
    pub fn new(status: StatusCode, body: &str, id: Option<u64>) -> Self {
        let (is_answer, error) = rpc_error(body, id);
        Self { status, error, is_answer, body: body.to_owned() }
    }

    fn code(&self) -> Option<ErrorCode> {
        error_code(self.error.as_ref()?)
    }

    /// Whether it shows that the request did not run, given how the `probe` was refused.
    fn came_before_any_tool(&self, probe: &Self) -> bool {
        // Ids and times are what differs between two refusals for one reason.
        let letters = |it: &Self| it.body.replace(|c: char| !c.is_alphabetic(), "");
        self.status.is_client_error()
            && self.status == probe.status
            && (self.status == StatusCode::NOT_FOUND || letters(self) == letters(probe))
    }

    /// Whether a server that is down, busy or wants other credentials would answer so too.
    fn may_be_for_all(&self) -> bool {
        self.status.is_server_error() || matches!(self.status.as_u16(), 401 | 403 | 408 | 429)
    }
}

impl Http {
    /// For a refusal that is no answer. If the session is gone, this ends the link and returns the
    /// request's error, which lets it go again only if its kind is `Unreachable`.
    pub(super) async fn check_refusal(&self, link: &Link, refusal: &Refusal) -> Option<Error> {
        if refusal.status == StatusCode::TOO_MANY_REQUESTS {
            return None;
        }
        let probe = self.end_if_lost(link, refusal.code()).await?;
        Some(match refusal.came_before_any_tool(&probe) {
            true => link.error(ErrorKind::Unreachable, ENDING),
            false => {
                let what = format!("answered HTTP {}, and {ENDING}", refusal.status);
                link.error(ErrorKind::OutcomeUnknown, &what)
            }
        })
    }

    /// Ends the link if the session is gone. A tool may have given this `error`, so it stands.
    pub async fn check_answer(&self, link: &Link, method: &str, error: &Json) {
        let code = error_code(error);
        if code != Some(ErrorCode::METHOD_NOT_FOUND) && ![PROBE, "initialize"].contains(&method) {
            self.end_if_lost(link, code).await;
        }
    }

    /// Returns the probe's refusal if that shows the session to be gone. `code` is the request's.
    async fn end_if_lost(&self, link: &Link, code: Option<ErrorCode>) -> Option<Refusal> {
        let proof = async {
            let probe = self.refusal_of_probe(link).await?;
            // A server may fail to list its tools in a session that lives.
            if probe.status.is_success() && code.is_some_and(|code| probe.code() != Some(code)) {
                return None;
            }
            if !probe.may_be_for_all() || link.is_closed() {
                return Some(probe);
            }
            self.takes_new_sessions().await?;
            // It may have come back since the first probe.
            self.refusal_of_probe(link).await
        };
        let probe = timeout(PATIENCE, self.has_session().then_some(proof)?).await.ok()??;
        link.expire(ENDING.to_owned());
        Some(probe)
    }

    async fn refusal_of_probe(&self, link: &Link) -> Option<Refusal> {
        let id = link.new_id();
        let params = Some(Json::empty_object());
        let probe = Message::Request { id: id.into(), method: PROBE.into(), params };
        let response = self.send(self.prepare(probe, &Object::default(), None)).await.ok()?;
        let (status, is_stream) = (response.status(), is_event_stream(&response));
        let body = net::body(response, REFUSAL_BYTES).await.unwrap_or_default();
        let body = String::from_utf8_lossy(&body);
        let last_event = body.lines().rev().find_map(|line| line.strip_prefix("data:"));
        let refusal =
            Refusal::new(status, last_event.filter(|_| is_stream).unwrap_or(&body), Some(id));
        let has_no_tools = refusal.is_answer && refusal.code() == Some(ErrorCode::METHOD_NOT_FOUND);
        (!has_no_tools && (!status.is_success() || refusal.error.is_some())).then_some(refusal)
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
            let ending = self.outside_session(Method::DELETE).header(HEADER_SESSION_ID, session);
            let _ = self.send(ending).await;
        }
        Some(())
    }
}
