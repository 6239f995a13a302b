//! A login, and the requests that renew and revoke it.
//!
//! These requests are our own. rmcp's refresh must discover the resource again to name it exactly,
//! and its errors do not tell a dead client from an authorization server that is down.

use std::time::{Duration, SystemTime};

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, StatusCode};
use rmcp::transport::auth::AuthorizationMetadata;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::discovery::{AuthorizationServer, REPLY_BYTES, TIMEOUT, discover, explain, resource};
use crate::config::OAuth;
use crate::net::{self, Network};
use crate::secret::Secret;

/// How many seconds before its end a token is renewed, at most.
const RENEWAL_MARGIN: u64 = 30;

#[derive(Clone)]
pub struct Login {
    pub details: GrantDetails,
    pub secrets: Secrets,
}

/// The part of a login that is not secret: its endpoints, client and scopes. This is a stored
/// format.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GrantDetails {
    pub token_endpoint: String,
    pub revocation_endpoint: Option<String>,
    pub client_id: String,
    /// Whether the client's secret goes in the form, and not in a Basic header.
    pub secret_in_form: bool,
    pub resource: String,
    pub scopes: Vec<String>,
}

/// This is a stored format. Times are in seconds since 1970.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Secrets {
    client_secret: Option<String>,
    access_token: String,
    refresh_token: Option<String>,
    issued_at: u64,
    expires_at: Option<u64>,
}

/// Why no token came.
#[derive(Debug, PartialEq)]
pub enum TokenError {
    /// Asking again would not help.
    Permanent(String),
    /// Refused, with an error code that does not show the grant to be dead. Waiting is unlikely
    /// to help.
    Rejected(String),
    /// The authorization server is down or busy.
    Transient(String),
}

impl Login {
    /// A client that has no tokens yet.
    pub fn new(
        auth_server: &AuthorizationMetadata,
        client_id: String,
        client_secret: Option<String>,
        resource: String,
        scopes: Vec<String>,
    ) -> Self {
        let field = |name: &str| auth_server.additional_fields.get(name);
        let methods = field("token_endpoint_auth_methods_supported").and_then(Value::as_array);
        let takes = |method: &str| methods.is_some_and(|all| all.iter().any(|it| it == method));
        let details = GrantDetails {
            token_endpoint: auth_server.token_endpoint.clone(),
            revocation_endpoint: field("revocation_endpoint").and_then(text),
            secret_in_form: takes("client_secret_post") && !takes("client_secret_basic"),
            client_id,
            resource,
            scopes,
        };
        Self { details, secrets: Secrets { client_secret, ..Secrets::default() } }
    }

    /// This login with the tokens of a token endpoint's reply.
    pub fn with_tokens(&self, reply: &Value) -> Option<Self> {
        let lifetime = &reply["expires_in"];
        // Microsoft's older endpoints send the number as a string.
        let lifetime = lifetime.as_u64().or_else(|| lifetime.as_str()?.parse().ok());
        let secrets = Secrets {
            client_secret: self.secrets.client_secret.clone(),
            access_token: text(&reply["access_token"])?,
            refresh_token: text(&reply["refresh_token"]).or(self.secrets.refresh_token.clone()),
            issued_at: now(),
            expires_at: lifetime.filter(|it| *it > 0).map(|it| now().saturating_add(it)),
        };
        Some(Self { details: self.details.clone(), secrets })
    }

    pub fn token(&self) -> Secret {
        self.secrets.access_token.as_str().into()
    }

    /// Without a refresh token, a token is used until the server turns it away.
    pub fn is_due(&self) -> bool {
        let Secrets { refresh_token, issued_at, expires_at, .. } = &self.secrets;
        refresh_token.is_some() && expires_at.is_some_and(|end| now() >= due_at(*issued_at, end))
    }

    pub fn has_expired(&self) -> bool {
        self.secrets.expires_at.is_some_and(|end| now() >= end)
    }

    pub async fn refresh(&self, network: &Network) -> Result<Self, TokenError> {
        let Some(token) = &self.secrets.refresh_token else {
            return Err(TokenError::Permanent("it came with no refresh token".into()));
        };
        self.request_token(network, vec![("grant_type", "refresh_token"), ("refresh_token", token)])
            .await
    }

    pub async fn by_client_credentials(&self, network: &Network) -> Result<Self, TokenError> {
        let scope = self.details.scopes.join(" ");
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        self.request_token(network, form).await
    }

    /// Asks the authorization server to revoke the tokens. A logout goes ahead even if this fails.
    pub async fn revoke(&self, network: &Network) {
        let token = self.secrets.refresh_token.as_ref().unwrap_or(&self.secrets.access_token);
        if let Some(endpoint) = &self.details.revocation_endpoint
            && let Ok(post) = self.post(network, endpoint, vec![("token", token)])
        {
            let _ = post.timeout(Duration::from_secs(3)).send().await;
        }
    }

    /// `text` without this login's secrets, which a server may quote back.
    pub fn redact(&self, text: &str) -> String {
        let Secrets { client_secret, access_token, refresh_token, .. } = &self.secrets;
        let secrets = client_secret.iter().chain(refresh_token).chain([access_token]);
        let secrets = secrets.filter(|secret| !secret.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, "<hidden>"))
    }

    async fn request_token<'a>(
        &'a self,
        network: &Network,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> Result<Self, TokenError> {
        form.push(("resource", &self.details.resource));
        let down =
            |cause| TokenError::Transient(format!("the token endpoint did not answer ({cause})"));
        let post = self.post(network, &self.details.token_endpoint, form).map_err(down)?;
        let response = post.send().await.map_err(|error| down(net::cause(&error)))?;
        let status = response.status();
        let body = net::body(response, REPLY_BYTES).await.map_err(|it| down(it.to_string()))?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let login = self.with_tokens(&reply).filter(|_| status.is_success());
        login
            .ok_or_else(|| token_error(status, &self.redact(reply["error"].as_str().unwrap_or(""))))
    }

    fn post<'a>(
        &'a self,
        network: &Network,
        endpoint: &str,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> Result<RequestBuilder, String> {
        let url = Url::parse(endpoint).map_err(|error| error.to_string())?;
        let mut post = network.client(&url).map_err(|error| error.message)?.post(url);
        let id = &self.details.client_id;
        let secret = self.secrets.client_secret.as_deref();
        let encoded =
            |it: &str| -> String { form_urlencoded::byte_serialize(it.as_bytes()).collect() };
        match secret {
            Some(secret) if !self.details.secret_in_form => {
                post = post.basic_auth(encoded(id), Some(encoded(secret)));
            }
            _ => {
                form.push(("client_id", id));
                form.extend(secret.map(|secret| ("client_secret", secret)));
            }
        }
        Ok(post
            .timeout(TIMEOUT)
            .header(ACCEPT, "application/json")
            .header(CONTENT_TYPE, "application/x-www-form-urlencoded")
            .body(form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish()))
    }
}

/// Gets a token for a client that acts for itself.
pub async fn client_credentials_login(
    network: &Network,
    server: &Url,
    client: &OAuth,
    challenge: Option<&str>,
    demanded: Vec<String>,
) -> Result<Login, TokenError> {
    let found = discover(network, server, client, challenge).await;
    let AuthorizationServer { mut manager, metadata, .. } =
        found.map_err(|error| TokenError::Transient(explain(&error)))?;
    let mut scopes = client.scopes.clone();
    add_scopes(&mut scopes, &demanded);
    let id = client.client_id.clone().unwrap_or_default();
    let _ = manager.configure_client_id(&id);
    let page = manager.get_authorization_url(&[]).await.unwrap_or_default();
    let secret = client.client_secret.as_ref().map(|secret| secret.expose().to_owned());
    let login = Login::new(&metadata, id, secret, resource(server, &page), scopes);
    login.by_client_credentials(network).await
}

pub fn add_scopes(scopes: &mut Vec<String>, more: &[String]) {
    for scope in more {
        if !scopes.contains(scope) {
            scopes.push(scope.clone());
        }
    }
}

fn token_error(status: StatusCode, code: &str) -> TokenError {
    // The last is GitHub's, which comes with status 200.
    const FINAL: [&str; 4] =
        ["invalid_grant", "invalid_client", "unauthorized_client", "bad_refresh_token"];
    const PASSING: [&str; 3] = ["temporarily_unavailable", "server_error", "slow_down"];
    let why = match code {
        "" => format!("the token endpoint answered HTTP {status}, with no token"),
        code => format!("the token endpoint answered {code:.60}"),
    };
    match status.as_u16() {
        200 | 400 | 401 | 403 if FINAL.contains(&code) => TokenError::Permanent(why),
        400 | 401 | 403 if !PASSING.contains(&code) => TokenError::Rejected(why),
        _ => TokenError::Transient(why),
    }
}

fn due_at(issued: u64, end: u64) -> u64 {
    end - RENEWAL_MARGIN.min(end.saturating_sub(issued) / 2)
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
}

/// The wall clock, since the monotonic one stands still while a laptop sleeps.
fn now() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clear_no_ends_a_login() {
        for (status, code, expected) in [
            (400, "invalid_grant", "final"),
            (401, "invalid_client", "final"),
            (200, "bad_refresh_token", "final"),
            (400, "", "unclear"),
            (400, "invalid_scope", "unclear"),
            (401, "invalid_token", "unclear"),
            (200, "", "for now"),
            (400, "temporarily_unavailable", "for now"),
            (429, "invalid_grant", "for now"),
            (503, "invalid_grant", "for now"),
        ] {
            let found = match token_error(StatusCode::from_u16(status).unwrap(), code) {
                TokenError::Permanent(_) => "final",
                TokenError::Rejected(_) => "unclear",
                TokenError::Transient(_) => "for now",
            };
            assert_eq!(found, expected, "{status} {code}");
        }
    }

    #[test]
    fn a_short_token_is_used_for_half_its_life() {
        assert_eq!([3600, 10, 1].map(|life| due_at(100, 100 + life) - 100), [3570, 5, 1]);
    }
}
