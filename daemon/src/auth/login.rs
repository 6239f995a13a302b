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

use super::account::{Account, Challenge};
use super::callback::{self, PendingLogin, RedirectChannel};
use super::discovery::{AuthorizationServer, TIMEOUT, discover, explain, parameter, resource};
use super::grant::{Login, add_scopes};
use crate::config::{OAuth, Remote};

const TIME_TO_LOG_IN: Duration = Duration::from_secs(600);

impl Account {
    /// Replaces any login that is under way. `done` runs once the new tokens are in force.
    pub async fn start_login(
        self: &Arc<Self>,
        server: &str,
        remote: &Remote,
        done: impl FnOnce() + Send + 'static,
    ) -> Result<LoginStarted> {
        let oauth = remote.oauth.as_deref().cloned().unwrap_or_default();
        if self.requirements().await.0.is_none() {
            self.probe_for_challenge(remote).await;
        }
        if self.uses_client_credentials() {
            self.expire();
            self.token().await.map_err(|error| with_server_name(server, error))?;
            done();
            return Ok(LoginStarted { url: None });
        }
        let earlier = self.pending_login.lock().take();
        if let Some(PendingLogin { task, .. }) = earlier {
            // It may hold the one port that the client is registered with.
            task.abort();
            let _ = task.await;
        }
        let (listener, redirect) = callback::bind(oauth.redirect_uri.as_deref()).await?;
        let (challenge, demanded) = self.requirements().await;
        let failed = |error| failure(server, &error, None);
        let mut auth_server = discover(&self.network, &self.url, &oauth, challenge.as_deref())
            .await
            .map_err(failed)?;
        let scopes = scopes(&auth_server, &oauth, &demanded).await;
        let asked: Vec<_> = scopes.iter().map(String::as_str).collect();
        let client = client(server, &mut auth_server, &oauth, &redirect, &asked).await?;
        let page = auth_server.manager.get_authorization_url(&asked).await.map_err(failed)?;
        let state = Url::parse(&page).ok().and_then(|page| parameter(&page, "state"));
        let OAuthClientConfig { client_id, client_secret, .. } = client;
        let login = Login::new(
            &auth_server.metadata,
            client_id,
            client_secret,
            resource(&self.url, &page),
            scopes,
        );

        let (redirects, mut arrivals) = mpsc::channel(1);
        let (outcome_sender, outcome) = watch::channel(None);
        let channel =
            RedirectChannel { state: state.unwrap_or_default().into(), redirects, outcome };
        let account = Arc::clone(self);
        let server = server.to_owned();
        let browser_channel = channel.clone();
        let task = tokio::spawn(async move {
            let redirect = tokio::select! {
                redirect = arrivals.recv() => redirect,
                () = callback::serve(listener, browser_channel) => None,
                () = tokio::time::sleep(TIME_TO_LOG_IN) => None,
            };
            let outcome = match redirect {
                Some(redirect) => {
                    account.exchange_code(&server, &auth_server, &login, &redirect).await
                }
                None => Err(login_error(&server, "the browser did not come back in 10 minutes")),
            };
            outcome_sender.send_replace(Some(outcome.inspect(|_| done())));
        });
        *self.pending_login.lock() =
            Some(PendingLogin { channel, task: AbortOnDropHandle::new(task) });
        Ok(LoginStarted { url: Some(page) })
    }

    /// Waits for the login that is under way. A wrong `redirect` is refused, and does not end it.
    pub async fn finish_login(&self, server: &str, redirect: Option<&str>) -> Result<LoggedIn> {
        let channel =
            self.pending_login.lock().as_ref().map(|pending_login| pending_login.channel.clone());
        let channel = channel.ok_or_else(|| login_error(server, "no login is under way"))?;
        if redirect.is_some_and(|redirect| !channel.deliver(redirect)) {
            return Err(ErrorKind::InvalidParams
                .error("that is not the address that this login led to")
                .hint("Copy all of the browser's address bar, with its code= and state=."));
        }
        let outcome = channel.outcome().await;
        outcome
            .unwrap_or_else(|| Err(login_error(server, "another login or a logout took its place")))
    }

    /// Some servers say where to log in, and with which scopes, only in answer to a POST.
    async fn probe_for_challenge(&self, remote: &Remote) {
        let Ok(client) = self.network.client(&self.url) else { return };
        let post = client
            .post(self.url.clone())
            .timeout(TIMEOUT)
            .header(ACCEPT, "application/json, text/event-stream")
            .header(CONTENT_TYPE, "application/json")
            .body(r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#);
        let post = remote.headers.iter().fold(post, |post, (k, v)| post.header(k, v.expose()));
        if let Some(challenge) = post.send().await.ok().as_ref().and_then(Challenge::of) {
            self.challenged(None, &challenge);
        }
    }

    async fn exchange_code(
        self: &Arc<Self>,
        server: &str,
        auth_server: &AuthorizationServer,
        login: &Login,
        redirect: &Url,
    ) -> Result<LoggedIn> {
        if let Some(code) = parameter(redirect, "error") {
            // An answer in another issuer's name is not one to show.
            let issuer = parameter(redirect, "iss");
            let why = match issuer.is_none() || issuer == auth_server.metadata.issuer {
                true => parameter(redirect, "error_description").unwrap_or(code),
                false => "the answer came from another issuer".to_owned(),
            };
            return Err(login_error(server, &format!("it was refused: {why:.200}")));
        }
        let failed = |error| failure(server, &error, Some(login));
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(redirect.as_str()).map_err(failed)?;
        let manager = &auth_server.manager;
        let tokens =
            manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref());
        let tokens = serde_json::to_value(tokens.await.map_err(failed)?).unwrap_or_default();
        let login =
            login.with_tokens(&tokens).ok_or_else(|| login_error(server, "no token came"))?;
        let scopes = match manager.get_current_scopes().await {
            granted if granted.is_empty() => login.details.scopes.clone(),
            granted => granted,
        };
        let token_file =
            self.store_login(login).await.map_err(|error| with_server_name(server, error))?;
        Ok(LoggedIn { scopes, token_file })
    }
}

/// The entry's scopes, with all that was granted or demanded so far; or else what the server lists.
async fn scopes(
    auth_server: &AuthorizationServer,
    oauth: &OAuth,
    demanded: &[String],
) -> Vec<String> {
    let mut scopes = oauth.scopes.clone();
    add_scopes(&mut scopes, demanded);
    if scopes.is_empty() {
        return auth_server.manager.select_initial_scopes(&[]).await;
    }
    let offered = auth_server.metadata.scopes_supported.iter().flatten();
    let offline: Vec<_> = offered.filter(|scope| *scope == "offline_access").cloned().collect();
    add_scopes(&mut scopes, &offline);
    scopes
}

/// In MCP's order: a registered client, a metadata URL, then a new registration. One that we
/// register is for one login, so it is never shown to another issuer.
async fn client(
    server: &str,
    auth_server: &mut AuthorizationServer,
    oauth: &OAuth,
    redirect: &str,
    scopes: &[&str],
) -> Result<OAuthClientConfig> {
    let AuthorizationServer { manager, metadata, published } = auth_server;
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
    let mut failure = login_error(server, &login.map_or(why.clone(), |login| login.redact(&why)));
    if let AuthError::DiscoveryRequestFailed { .. } = error {
        failure.kind = ErrorKind::Unreachable;
    }
    failure
}

fn login_error(server: &str, why: &str) -> Error {
    let word = shlex::try_quote(server).unwrap_or_default();
    ErrorKind::NotPermitted
        .error(format!("cannot log in to server {server:?}: {why}"))
        .hint(format!("To start again, run: swb login {word}"))
}

fn with_server_name(server: &str, mut error: Error) -> Error {
    error.message = format!("server {server:?} {}", error.message);
    error
}
