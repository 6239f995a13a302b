//! Sends a request with its account's token. A 401 means that the request did not run, so it goes
//! once more if there is a newer token to send it with. The exception is a 401 that has no challenge
//! and answers the request: that may be the error of a tool that ran.

use reqwest::cookie::CookieStore;
use reqwest::header::SET_COOKIE;
use reqwest::{RequestBuilder, Response};
use swb_protocol::{Error, ErrorKind, swb_command};

use super::Http;
use super::refusal::{Failure, REFUSAL_BYTES, rpc_error};
use crate::auth::Challenge;
use crate::net;
use crate::secret::Secret;
use crate::upstream::link::{Link, Notice};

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
        let Some(account) = &self.account else { return self.send_with(request, None).await };
        let mut spare = Some(request.try_clone().expect("no body streams"));
        let mut request = request;
        let mut token = account.token().await.map_err(Failure::NoToken)?;
        loop {
            let mut response = self.send_with(request, token.as_ref()).await?;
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
            let Some(again) = spare.take() else {
                // This token is new, so renewing it for the next request would not help either.
                account.challenged(None, &challenge);
                return Ok(response);
            };
            account.challenged(token.as_ref(), &challenge);
            let newer = account.token().await.map_err(Failure::NoToken)?;
            if newer.is_none() || newer == token {
                return Ok(response);
            }
            request = again;
            token = newer;
        }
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
        token: Option<&Secret>,
    ) -> Result<Response, Failure> {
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
