//! One `swb login`, from discovery to the saved tokens.
//!
//! A task waits for the browser's redirect, which may come to the loopback port or be pasted. It
//! belongs to the account and not to a request, so a client may stop waiting in order to paste.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use rmcp::transport::auth::{AuthError, OAuthClientConfig, StateStore};
use swb_protocol::{Error, ErrorKind, LoggedIn, LoginStarted, Result, swb_command};
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::account::{Account, Challenge};
use super::callback::{self, PendingLogin, RedirectChannel};
use super::discovery::{
    AuthorizationServer, TIMEOUT, discover, explain, page_for, parameter, resource,
};
use super::grant::{Login, TokenError, add_scopes};
use super::registration::OAuthClient;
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
        let failed = |error| failure(server, &error);
        let found = discover(&self.network(), &self.key.url, &oauth, challenge.as_deref()).await;
        let mut auth_server = found.map_err(failed)?;
        if !auth_server.has_login_page() {
            return Err(login_error(server, "its provider has no page to log in on").hint(
                "Give it a client with \"grantType\": \"client_credentials\" in its \"oauth\".",
            ));
        }
        let binding = self.store.issuers.check(&self.key.url, &oauth, &auth_server).await;
        let binding = binding.map_err(|why| login_error(server, &why))?;
        let scopes = scopes(&auth_server, &oauth, &demanded).await;
        let client = self.client(server, &auth_server, &oauth, &redirect, &scopes).await?;
        let manager = &mut auth_server.manager;
        manager.configure_client(OAuthClientConfig::new(&client.id, &redirect)).map_err(failed)?;
        let asked: Vec<_> = scopes.iter().map(String::as_str).collect();
        let page = manager.get_authorization_url(&asked).await.map_err(failed)?;
        let state = Url::parse(&page).ok().and_then(|page| parameter(&page, "state"));
        let resource = resource(&self.key.url, &oauth, &page);
        let page = page_for(&resource, page);
        let login = Login::new(&auth_server.metadata, client, resource, scopes);

        let (redirects, mut arrivals) = mpsc::channel(1);
        let (outcome_sender, outcome) = watch::channel(None);
        let channel =
            RedirectChannel { state: state.unwrap_or_default().into(), redirects, outcome };
        let account = Arc::clone(self);
        let server = server.to_owned();
        let browser_channel = channel.clone();
        let task = tokio::spawn(async move {
            let arrival = tokio::select! {
                arrival = arrivals.recv() => arrival,
                () = callback::serve(listener, browser_channel) => None,
                () = tokio::time::sleep(TIME_TO_LOG_IN) => None,
            };
            let outcome = match arrival {
                Some(arrival) => {
                    account.exchange_code(&server, &auth_server, &login, &redirect, &arrival).await
                }
                None => Err(login_error(&server, "the browser did not come back in 10 minutes")),
            };
            if let Some(binding) = binding.filter(|_| outcome.is_ok()) {
                binding.keep().await;
            }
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

    /// Gets a token for a client that acts for itself.
    pub(super) async fn log_in_as_client(
        &self,
        oauth: &OAuth,
        challenge: Option<&str>,
        demanded: &[String],
    ) -> Result<Login, TokenError> {
        let network = self.network();
        let found = discover(&network, &self.key.url, oauth, challenge).await;
        let mut auth_server = found.map_err(|error| TokenError::Transient(explain(&error)))?;
        let binding = self.store.issuers.check(&self.key.url, oauth, &auth_server).await;
        let binding = binding.map_err(TokenError::Permanent)?;
        let mut scopes = oauth.scopes.clone();
        add_scopes(&mut scopes, demanded);
        let id = oauth.client_id.as_deref().unwrap_or_default();
        let _ = auth_server.manager.configure_client_id(id);
        let page = auth_server.manager.get_authorization_url(&[]).await.unwrap_or_default();
        let client = OAuthClient::configured(id, oauth, &auth_server);
        let login = Login::new(
            &auth_server.metadata,
            client,
            resource(&self.key.url, oauth, &page),
            scopes,
        );
        let login = login.by_client_credentials(&network).await?;
        if let Some(binding) = binding {
            binding.keep().await;
        }
        Ok(login)
    }

    /// In MCP's order: a registered client, a metadata URL, then a new registration. One that we
    /// register is for one login, so it is never shown to another issuer.
    async fn client(
        &self,
        server: &str,
        auth_server: &AuthorizationServer,
        oauth: &OAuth,
        redirect: &str,
        scopes: &[String],
    ) -> Result<OAuthClient> {
        let fields = &auth_server.metadata.additional_fields;
        let takes_urls = fields.get("client_id_metadata_document_supported") == Some(&true.into());
        let url = oauth.client_metadata_url.as_ref().filter(|_| takes_urls);
        if let Some(id) = oauth.client_id.as_ref().or(url) {
            return Ok(OAuthClient::configured(id, oauth, auth_server));
        }
        OAuthClient::register(&self.network(), auth_server, redirect, scopes).await.map_err(|why| {
            if !auth_server.published {
                return ErrorKind::Config
                    .error(format!("server {server:?} does not offer an OAuth login"))
                    .hint("If it takes a key, put that in its \"headers\".");
            }
            login_error(server, &why).hint(
                "Register a client with its provider, and set \"oauth\": {\"clientId\": ...}.",
            )
        })
    }

    /// Some servers say where to log in, and with which scopes, only in answer to a POST.
    async fn probe_for_challenge(&self, remote: &Remote) {
        let Ok(client) = self.network().client(&self.key.url).await else { return };
        let post = client
            .post(self.key.url.clone())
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
        redirect: &str,
        arrival: &Url,
    ) -> Result<LoggedIn> {
        let failed = |why: &str| login_error(server, why);
        let state = auth_server.states.load(&parameter(arrival, "state").unwrap_or_default()).await;
        let state = state.ok().flatten().ok_or_else(|| failed("the answer is to another login"))?;
        // Nothing else in an answer from the wrong issuer is used or shown (RFC 9207).
        match parameter(arrival, "iss") {
            None if state.require_issuer => {
                return Err(failed("the answer does not name its issuer"));
            }
            Some(issuer) if Some(&issuer) != state.expected_issuer.as_ref() => {
                return Err(failed("the answer came from another issuer"));
            }
            _ => {}
        }
        if let Some(code) = parameter(arrival, "error") {
            let why = parameter(arrival, "error_description").unwrap_or(code);
            return Err(failed(&format!("it was refused: {why:.400}")));
        }
        let code = parameter(arrival, "code").ok_or_else(|| failed("the answer has no code"))?;
        let tokens = login.by_code(&self.network(), &code, &state.pkce_verifier, redirect).await;
        let (login, scopes) = tokens.map_err(|error| {
            let (TokenError::Permanent(why)
            | TokenError::Rejected(why)
            | TokenError::Transient(why)) = error;
            failed(&why)
        })?;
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

fn failure(server: &str, error: &AuthError) -> Error {
    let mut failure = login_error(server, &explain(error));
    if let AuthError::DiscoveryRequestFailed { .. } = error {
        failure.kind = ErrorKind::Unreachable;
    }
    failure
}

fn login_error(server: &str, why: &str) -> Error {
    ErrorKind::NotPermitted
        .error(format!("cannot log in to server {server:?}: {why}"))
        .hint(format!("To start again, run: {}", swb_command("login", &[server])))
}

fn with_server_name(server: &str, mut error: Error) -> Error {
    error.message = format!("server {server:?} {}", error.message);
    error
}
