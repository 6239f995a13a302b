//! Sends a request with its account's token, and the headers that its command prints. A 401 means
//! that the request did not run, so it goes once more if there are newer ones to send it with. The
//! exception is a 401 that has no challenge and answers the request: that may be the error of a tool
//! that ran.

use std::sync::Arc;

use reqwest::cookie::CookieStore;
use reqwest::header::{AUTHORIZATION, HeaderMap, SET_COOKIE};
use reqwest::{RequestBuilder, Response};
use swb_protocol::{Error, ErrorKind, swb_command};

use super::Http;
use super::refusal::{Failure, REFUSAL_BYTES, rpc_error};
use crate::auth::Challenge;
use crate::net;
use crate::secret::Secret;
use crate::upstream::link::{Link, Notice};

#[derive(Default, PartialEq)]
struct Credentials {
    token: Option<Secret>,
    printed: Option<Arc<HeaderMap>>,
}

impl Http {
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Response, Failure> {
        self.send_as(request, None).await
    }

    /// `id` is that of the JSON-RPC request in the body, if there is one.
    pub(super) async fn send_as(
        &self,
        request: RequestBuilder,
        id: Option<u64>,
    ) -> Result<Response, Failure> {
        if self.account.is_none() && self.headers_command.is_none() {
            return self.send_with(request, &Credentials::default()).await;
        }
        let mut spare = Some(request.try_clone().expect("no body streams"));
        let mut request = request;
        let mut sent = self.credentials(None).await.map_err(Failure::NoToken)?;
        loop {
            let mut response = self.send_with(request, &sent).await?;
            let Some(challenge) = Challenge::of(&response) else { return Ok(response) };
            if challenge.header.is_none() && id.is_some() {
                let status = response.status();
                let body = net::body(response, REFUSAL_BYTES).await.map_err(Failure::Unread)?;
                let (answered, _) = rpc_error(&String::from_utf8_lossy(&body), id);
                let mut copy = hyper::Response::new(body);
                *copy.status_mut() = status;
                response = copy.into();
                if answered {
                    return Ok(response);
                }
            }
            if let Some(account) = &self.account {
                // The second token is new, so renewing it for the next request would not help either.
                account.challenged(sent.token.as_ref().filter(|_| spare.is_some()), &challenge);
            }
            let Some(again) = spare.take() else { return Ok(response) };
            let newer = self.credentials(sent.printed.clone()).await.map_err(Failure::NoToken)?;
            if newer == Credentials::default() || newer == sent {
                return Ok(response);
            }
            (request, sent) = (again, newer);
        }
    }

    async fn credentials(&self, refused: Option<Arc<HeaderMap>>) -> Result<Credentials, Error> {
        let mut credentials = Credentials::default();
        if let Some(command) = &self.headers_command {
            credentials.printed = Some(command.headers(refused).await?);
        }
        let has_own = credentials.printed.as_ref().is_some_and(|it| it.contains_key(AUTHORIZATION));
        if let Some(account) = self.account.as_ref().filter(|_| !has_own) {
            credentials.token = account.token().await?;
        }
        Ok(credentials)
    }

    /// The error for a server that wants what only `swb login` can get.
    pub(super) fn needs_login(&self, link: &Link, what: &str) -> Error {
        (link.on_notice)(Notice::NeedsLogin);
        let login = swb_command("login", &[&link.server]);
        let step = match self.headers.is_empty() {
            true => "Run",
            false => "Check any key in its \"headers\", or run",
        };
        // The status and an editor show the message alone, so the command goes there.
        let message = link.error(ErrorKind::NeedsLogin, what).message;
        ErrorKind::NeedsLogin.error(format!("{message}. {step}: {login}"))
    }

    pub(super) fn no_token(&self, link: &Link, error: Error) -> Error {
        if error.kind == ErrorKind::NeedsLogin {
            return self.needs_login(link, &error.message);
        }
        let mut named = link.error(ErrorKind::Unreachable, &error.message);
        named.hint = error.hint.or(named.hint);
        named
    }

    /// The error for a challenge that no token of ours could meet. `None` if OAuth is off.
    pub(super) fn unmet(&self, link: &Link, challenge: &Challenge) -> Option<Error> {
        let scopes = challenge.scopes.join(" ");
        Some(match (self.account.as_ref()?.uses_client_credentials(), challenge.step_up) {
            (true, _) => link
                .error(ErrorKind::Unreachable, "turned away the token of its client credentials")
                .hint("Check the client and the scopes in its \"oauth\"."),
            (_, true) => {
                self.needs_login(link, &format!("needs a login with more scopes: {scopes:.200}"))
            }
            (_, false) => self.needs_login(link, "needs a login (HTTP 401)"),
        })
    }

    async fn send_with(
        &self,
        mut request: RequestBuilder,
        Credentials { token, printed }: &Credentials,
    ) -> Result<Response, Failure> {
        if let Some(printed) = printed {
            request = request.headers(HeaderMap::clone(printed));
        }
        if let Some(token) = token {
            self.server_log.hide(token);
            request = request.bearer_auth(token.expose());
        }
        let response = request.send().await.map_err(Failure::Network)?;
        if response.headers().contains_key(SET_COOKIE) {
            let mut cookies = response.headers().get_all(SET_COOKIE).iter();
            self.cookies.set_cookies(&mut cookies, response.url());
        }
        Ok(response)
    }
}
