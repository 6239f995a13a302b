//! One `swb login`, from discovery to the saved tokens.
//!
//! A task waits for the browser's redirect, which may come to the loopback port or be pasted. It
//! belongs to the account and not to a request, so a client may stop waiting in order to paste.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use rmcp::transport::auth::{AuthError, AuthorizationCallback, OAuthClientConfig};
use swb_protocol::{Error, ErrorKind, LoggedIn, LoginStarted, Result};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::account::add_scopes;
use super::callback::{self, Mailbox};
use super::discovery::{Authority, PATIENCE, explain, parameter};
use super::grant::Login;
use super::{Account, Challenge};
use crate::config::{OAuth, Remote};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(600);

pub struct Attempt {
    mailbox: Mailbox,
    task: AbortOnDropHandle<()>,
}

impl Account {
    /// Replaces any login that is under way. `done` runs once the new tokens are in force.
    pub async fn start_login(
        self: &Arc<Self>,
        server: &str,
        remote: &Remote,
        done: impl FnOnce() + Send + 'static,
    ) -> Result<LoginStarted> {
        let oauth = remote.oauth.as_deref().cloned().unwrap_or_default();
        if self.demands().await.0.is_none() {
            self.provoke(remote).await;
        }
        if self.is_machine() {
            self.expire();
            self.token().await.map_err(|error| about(server, error))?;
            done();
            return Ok(LoginStarted { url: None });
        }
        let earlier = self.attempt.lock().take();
        if let Some(Attempt { task, .. }) = earlier {
            // It may hold the one port that the client is registered with.
            task.abort();
            let _ = task.await;
        }
        let (listener, redirect) = callback::bind(oauth.redirect_uri.as_deref()).await?;
        let (challenge, demanded) = self.demands().await;
        let failed = |error| failure(server, &error, None);
        let mut authority = self.discover(&oauth, challenge.as_deref()).await.map_err(failed)?;
        let scopes = scopes(&authority, &oauth, &demanded).await;
        let asked: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = client(server, &mut authority, &oauth, &redirect, &asked).await?;
        let page = authority.manager.get_authorization_url(&asked).await.map_err(failed)?;
        let state = Url::parse(&page).ok().and_then(|page| parameter(&page, "state"));
        let OAuthClientConfig { client_id, client_secret, .. } = client;
        let login =
            Login::new(&authority.metadata, client_id, client_secret, self.resource(&page), scopes);

        let (redirects, mut arrivals) = mpsc::channel(1);
        let (verdict, outcome) = watch::channel(None);
        let mailbox = Mailbox { state: state.unwrap_or_default().into(), redirects, outcome };
        let (account, server, door) = (Arc::clone(self), server.to_owned(), mailbox.clone());
        let task = tokio::spawn(async move {
            let redirect = tokio::select! {
                redirect = arrivals.recv() => redirect,
                () = callback::serve(listener, door) => None,
                () = tokio::time::sleep(TIME_TO_LOG_IN) => None,
            };
            let outcome = match redirect {
                Some(redirect) => account.redeem(&server, &authority, &login, &redirect).await,
                None => Err(again(&server, "the browser did not come back in 10 minutes")),
            };
            verdict.send_replace(Some(outcome.inspect(|_| done())));
        });
        *self.attempt.lock() = Some(Attempt { mailbox, task: AbortOnDropHandle::new(task) });
        Ok(LoginStarted { url: Some(page) })
    }

    /// Waits for the login that is under way. A wrong `redirect` is refused, and does not end it.
    pub async fn finish_login(&self, server: &str, redirect: Option<&str>) -> Result<LoggedIn> {
        let mailbox = self.attempt.lock().as_ref().map(|attempt| attempt.mailbox.clone());
        let mailbox = mailbox.ok_or_else(|| again(server, "no login is under way"))?;
        if redirect.is_some_and(|redirect| !mailbox.deliver(redirect)) {
            return Err(ErrorKind::InvalidParams
                .error("that is not the address that this login led to")
                .hint("Copy all of the browser's address bar, with its code= and state=."));
        }
        let outcome = mailbox.outcome().await;
        outcome.unwrap_or_else(|| Err(again(server, "another login or a logout took its place")))
    }

    /// Some servers say where to log in, and with which scopes, only in answer to a POST.
    async fn provoke(&self, remote: &Remote) {
        let Ok(client) = self.network.client(&self.url) else { return };
        let post = client
            .post(self.url.clone())
            .timeout(PATIENCE)
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#);
        let post = remote.headers.iter().fold(post, |post, (k, v)| post.header(k, v.expose()));
        if let Some(challenge) = post.send().await.ok().as_ref().and_then(Challenge::of) {
            self.challenged(None, &challenge);
        }
    }

    async fn redeem(
        self: &Arc<Self>,
        server: &str,
        authority: &Authority,
        login: &Login,
        redirect: &Url,
    ) -> Result<LoggedIn> {
        if let Some(code) = parameter(redirect, "error") {
            // An answer in another issuer's name is not one to show.
            let issuer = parameter(redirect, "iss");
            let why = match issuer.is_none() || issuer == authority.metadata.issuer {
                true => parameter(redirect, "error_description").unwrap_or(code),
                false => "the answer came from another issuer".to_owned(),
            };
            return Err(again(server, &format!("it was refused: {why:.200}")));
        }
        let failed = |error| failure(server, &error, Some(login));
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(redirect.as_str()).map_err(failed)?;
        let manager = &authority.manager;
        let tokens =
            manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref());
        let tokens = serde_json::to_value(tokens.await.map_err(failed)?).unwrap_or_default();
        let login = login.with_tokens(&tokens).ok_or_else(|| again(server, "no token came"))?;
        let scopes = match manager.get_current_scopes().await {
            granted if granted.is_empty() => login.terms.scopes.clone(),
            granted => granted,
        };
        let token_file = self.adopt(login).await.map_err(|error| about(server, error))?;
        Ok(LoggedIn { scopes, token_file })
    }
}

/// The entry's scopes, with all that was granted or demanded so far; or else what the server lists.
async fn scopes(authority: &Authority, oauth: &OAuth, demanded: &[String]) -> Vec<String> {
    let mut scopes = oauth.scopes.clone();
    add_scopes(&mut scopes, demanded);
    if scopes.is_empty() {
        return authority.manager.select_initial_scopes(&[]).await;
    }
    let offered = authority.metadata.scopes_supported.iter().flatten();
    let offline: Vec<_> = offered.filter(|scope| *scope == "offline_access").cloned().collect();
    add_scopes(&mut scopes, &offline);
    scopes
}

/// In MCP's order: a registered client, a metadata URL, then a new registration. One that we
/// register is for one login, so it is never shown to another issuer.
async fn client(
    server: &str,
    authority: &mut Authority,
    oauth: &OAuth,
    redirect: &str,
    scopes: &[&str],
) -> Result<OAuthClientConfig> {
    let Authority { manager, metadata, published } = authority;
    let takes_urls = metadata.additional_fields.get("client_id_metadata_document_supported");
    let url = oauth.client_metadata_url.as_ref().filter(|_| takes_urls == Some(&true.into()));
    if let Some(id) = oauth.client_id.as_ref().or(url) {
        let mut client = OAuthClientConfig::new(id, redirect);
        client.client_secret = oauth.client_secret.as_ref().map(|it| it.expose().to_owned());
        manager.configure_client(client.clone()).map_err(|error| failure(server, &error, None))?;
        return Ok(client);
    }
    manager.register_client("Switchboard", redirect, scopes).await.map_err(|error| {
        if !*published {
            return ErrorKind::Config
                .error(format!("server {server:?} does not offer an OAuth login"))
                .hint("If it takes a key, put that in its \"headers\".");
        }
        failure(server, &error, None)
            .hint("Register a client with its provider, and set \"oauth\": {\"clientId\": ...}.")
    })
}

fn failure(server: &str, error: &AuthError, login: Option<&Login>) -> Error {
    let why = explain(error);
    let mut failure = again(server, &login.map_or(why.clone(), |login| login.redact(&why)));
    if let AuthError::DiscoveryRequestFailed { .. } = error {
        failure.kind = ErrorKind::Unreachable;
    }
    failure
}

fn again(server: &str, why: &str) -> Error {
    let word = shlex::try_quote(server).unwrap_or_default();
    ErrorKind::NotPermitted
        .error(format!("cannot log in to server {server:?}: {why}"))
        .hint(format!("To start again, run: swb login {word}"))
}

fn about(server: &str, mut error: Error) -> Error {
    error.message = format!("server {server:?} {}", error.message);
    error
}
