//! What a failed HTTP request means. It counts as not sent only when no connection was made, or
//! when the server refused it before running it.

use std::sync::atomic::Ordering;

use reqwest::{Response, StatusCode};
use swb_protocol::{Error, ErrorKind, Json, Message, Object};

use super::lost_session::Refusal;
use super::{BEST_EFFORT_TIMEOUT, Http};
use crate::auth::Challenge;
use crate::net::{self, BodyError};
use crate::upstream::link::Link;

pub(super) const REFUSAL_BYTES: usize = 1 << 20;

/// Why a request has no response.
pub(super) enum Failure {
    /// Nothing ran. The message follows the server's name.
    NoToken(Error),
    Network(reqwest::Error),
    /// A 401 whose body, which tells whether the request ran, could not be read.
    Unread(BodyError),
}

impl Http {
    pub(super) fn failed(&self, link: &Link, failure: Failure) -> Error {
        let error = &match failure {
            Failure::NoToken(error) => return self.no_token(link, error),
            Failure::Unread(error) => return broken(link, &error),
            Failure::Network(error) => error,
        };
        let url = net::shown(&self.url);
        let cause = net::cause(error);
        if let Some(fault) = net::CertificateFault::of(&cause) {
            self.network.reload_certificates();
            return link
                .error(ErrorKind::Unreachable, &format!("at {url} {}", fault.what))
                .hint(fault.fix);
        }
        if error.is_connect() || error.is_builder() {
            return link
                .error(ErrorKind::Unreachable, &format!("cannot be reached at {url}: {cause}"))
                .hint("Check that it is running, and that its url is right.");
        }
        let what = format!("dropped the connection ({cause})");
        link.error(ErrorKind::OutcomeUnknown, &what)
    }

    pub(super) async fn rejected(
        &self,
        link: &Link,
        response: Response,
        request: Option<u64>,
    ) -> Error {
        let status = response.status();
        let place = net::shown(&self.url);
        if let Some(target) = net::redirect_target(&response) {
            // Once a session is open, a redirect may be the answer to a call that ran.
            let is_open = self.revision.get().is_some();
            let kind = if is_open { ErrorKind::ServerError } else { ErrorKind::Unreachable };
            return link
                .error(
                    kind,
                    &format!("at {place} answered HTTP {status}, and redirects to {target}"),
                )
                .hint("If that is the server, and may see its credentials, make that its url.");
        }
        let is_denied = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        self.denied.fetch_or(is_denied, Ordering::Relaxed);
        let challenge = Challenge::of(&response);
        let body = net::body(response, REFUSAL_BYTES).await.unwrap_or_default();
        let refusal = Refusal::new(status, &String::from_utf8_lossy(&body), request);
        // A challenge is about the token, whatever has become of the session.
        if !refusal.is_answer
            && challenge.as_ref().is_none_or(|challenge| challenge.header.is_none())
            && let Some(error) = self.check_refusal(link, &refusal).await
        {
            return error;
        }
        let Refusal { error, is_answer: answered, body, .. } = refusal;
        // A tool's own error may come with a 401 too, but not with a challenge.
        let challenge = challenge.filter(|challenge| !answered || challenge.header.is_some());
        if let Some(error) = challenge.and_then(|challenge| self.unmet(link, &challenge)) {
            return error;
        }
        if let Some(fault) = net::CertificateFault::of_page(status, &body) {
            return link
                .error(ErrorKind::Unreachable, &format!("at {place} {}", fault.what))
                .hint(fault.fix);
        }
        let what = format!("at {place} answered HTTP {status}");
        if is_denied && !answered {
            let hint = match self.headers_command {
                Some(_) => "Check the credentials that its \"headersCommand\" prints.",
                None => "Check the credentials in its \"headers\".",
            };
            return link.error(ErrorKind::Unreachable, &what).hint(hint);
        }
        match error {
            _ if status == StatusCode::TOO_MANY_REQUESTS && !answered => {
                link.error(ErrorKind::Unreachable, &what).hint("Wait, and try again.")
            }
            Some(error) => link.refusal(error),
            None if status.is_server_error() => link.error(ErrorKind::OutcomeUnknown, &what),
            None => link.error(ErrorKind::ServerError, &what),
        }
    }

    /// Why an address that answered, but not as an MCP server, may be the wrong one.
    pub async fn diagnose(&self) -> String {
        let mut models = self.url.clone();
        models.set_path("/v1/models");
        models.set_query(None);
        let lists_models = async {
            let response =
                self.client.get(models).timeout(BEST_EFFORT_TIMEOUT).send().await.ok()?;
            let body = net::body(response, 1 << 20).await.ok()?;
            serde_json::from_slice::<Object>(&body).ok()?.remove("data")
        };
        match lists_models.await {
            Some(_) => "That port serves a model API, not MCP. Put it under \"models\" as a baseUrl.",
            None if self.has_type => "Remove \"type\" from its entry, so that both HTTP transports are tried. If that fails too, check the url.",
            None => "Check the url: it must be an MCP endpoint, which usually ends in /mcp, not a model API's port.",
        }
        .to_owned()
    }
}

pub(super) fn broken(link: &Link, error: &BodyError) -> Error {
    let what = match error {
        BodyError::TooLarge => {
            format!(
                "sent a reply larger than {} bytes (limits.messageBytes)",
                crate::wire::message_limit()
            )
        }
        error => format!("broke off its reply ({error})"),
    };
    link.error(ErrorKind::OutcomeUnknown, &what)
}

/// Whether `body` is a JSON-RPC error under the id of `request`, and the error under any id.
pub(super) fn rpc_error(body: &str, request: Option<u64>) -> (bool, Option<Json>) {
    match Message::parse(body) {
        Ok(Message::Response { id, outcome: Err(error) }) if body.contains("\"jsonrpc\"") => {
            (request.is_some() && id.and_then(|id| id.as_u64()) == request, Some(error))
        }
        _ => (false, None),
    }
}
