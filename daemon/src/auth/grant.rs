//! A login, and the requests that get, renew and revoke its tokens.
//!
//! These requests are our own. rmcp's refuse replies that real providers send, and their errors do
//! not tell a dead client from an authorization server that is down.

use std::time::{Duration, SystemTime};

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{ACCEPT, CONTENT_TYPE};
use reqwest::{RequestBuilder, StatusCode};
use rmcp::transport::auth::AuthorizationMetadata;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::assertion::{ASSERTION_TYPE, SigningKey};
use super::discovery::{REPLY_BYTES, TIMEOUT};
use super::registration::OAuthClient;
use crate::net::{self, Network};
use crate::secret::{HIDDEN, Secret};

/// How many seconds before its end a token is renewed, at most.
const RENEWAL_MARGIN: u64 = 30;
/// Blanking a shorter code would garble the words around it.
const SHORTEST_PROOF: usize = 8;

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
    /// Empty if the provider takes none.
    pub resource: String,
    pub scopes: Vec<String>,
}

/// This is a stored format. Times are in seconds since 1970.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Secrets {
    client_secret: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    signing_key: Option<SigningKey>,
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
        client: OAuthClient,
        resource: String,
        scopes: Vec<String>,
    ) -> Self {
        let field = |name: &str| auth_server.additional_fields.get(name);
        let OAuthClient { id: client_id, secret: client_secret, secret_in_form, signing_key } =
            client;
        let details = GrantDetails {
            token_endpoint: auth_server.token_endpoint.clone(),
            revocation_endpoint: field("revocation_endpoint").and_then(text),
            secret_in_form,
            client_id,
            resource,
            scopes,
        };
        Self { details, secrets: Secrets { client_secret, signing_key, ..Secrets::default() } }
    }

    /// This login with the tokens of a token endpoint's reply.
    fn with_tokens(&self, reply: &Value) -> Option<Self> {
        // Slack puts a user's token one level down.
        let reply = if reply["access_token"].is_null() { &reply["authed_user"] } else { reply };
        let lifetime = &reply["expires_in"];
        // Microsoft's older endpoints send the number as a string.
        let lifetime = lifetime.as_f64().or_else(|| lifetime.as_str()?.parse().ok());
        let lifetime = lifetime.map(|seconds| seconds as u64);
        let secrets = Secrets {
            signing_key: self.secrets.signing_key.clone(),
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
        let form = vec![("grant_type", "refresh_token"), ("refresh_token", token)];
        Ok(self.request_token(network, form).await?.0)
    }

    /// Also returns the scopes that were granted.
    pub async fn by_code(
        &self,
        network: &Network,
        code: &str,
        verifier: &str,
        redirect: &str,
    ) -> Result<(Self, Vec<String>), TokenError> {
        let form = vec![
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", redirect),
        ];
        let (login, reply) = self.request_token(network, form).await?;
        let granted: Vec<String> = match &reply["scope"] {
            Value::Array(scopes) => scopes.iter().filter_map(text).collect(),
            // GitHub separates them with commas.
            scopes => scopes
                .as_str()
                .unwrap_or("")
                .split([' ', ','])
                .filter(|it| !it.is_empty())
                .map(str::to_owned)
                .collect(),
        };
        Ok((login, if granted.is_empty() { self.details.scopes.clone() } else { granted }))
    }

    pub async fn by_client_credentials(&self, network: &Network) -> Result<Self, TokenError> {
        let scope = self.details.scopes.join(" ");
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend((!scope.is_empty()).then_some(("scope", scope.as_str())));
        Ok(self.request_token(network, form).await?.0)
    }

    /// Asks the authorization server to revoke the tokens. A logout goes ahead even if this fails.
    pub async fn revoke(&self, network: &Network) {
        let token = self.secrets.refresh_token.as_ref().unwrap_or(&self.secrets.access_token);
        if let Some(endpoint) = &self.details.revocation_endpoint
            && let Ok(post) = self.post(network, endpoint, vec![("token", token)]).await
        {
            let _ = post.timeout(Duration::from_secs(3)).send().await;
        }
    }

    /// `text` without this login's secrets and a request's `proofs`, which a server may quote back.
    fn redact(&self, text: &str, proofs: &[&str]) -> String {
        let Secrets { client_secret, access_token, refresh_token, .. } = &self.secrets;
        let basic = client_secret.as_deref().map(|secret| {
            BASE64_STANDARD.encode(format!(
                "{}:{}",
                encoded(&self.details.client_id),
                encoded(secret)
            ))
        });
        let secrets = basic.iter().chain(client_secret).chain(refresh_token).chain([access_token]);
        let proofs = proofs.iter().copied().filter(|proof| proof.len() >= SHORTEST_PROOF);
        let secrets = secrets.map(String::as_str).chain(proofs).filter(|it| !it.is_empty());
        secrets.fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN))
    }

    async fn request_token<'a>(
        &'a self,
        network: &Network,
        mut form: Vec<(&'a str, &'a str)>,
    ) -> Result<(Self, Value), TokenError> {
        let is_proof = |key: &str| matches!(key, "code" | "code_verifier");
        let proofs = Vec::from_iter(form.iter().filter(|it| is_proof(it.0)).map(|it| it.1));
        let resource = self.details.resource.as_str();
        form.extend((!resource.is_empty()).then_some(("resource", resource)));
        let down =
            |cause| TokenError::Transient(format!("the token endpoint did not answer ({cause})"));
        let post = self.post(network, &self.details.token_endpoint, form).await.map_err(down)?;
        let response = post.send().await.map_err(|error| down(net::cause(&error)))?;
        let status = response.status();
        let body = net::body(response, REPLY_BYTES).await.map_err(|it| down(it.to_string()))?;
        // Some providers answer with a form, whatever was asked for.
        let as_form = |_| form_urlencoded::parse(&body).into_owned().collect();
        let reply: Value = serde_json::from_slice(&body).unwrap_or_else(as_form);
        let said = |key: &str| self.redact(reply[key].as_str().unwrap_or_default(), &proofs);
        match self.with_tokens(&reply).filter(|_| status.is_success()) {
            Some(login) => Ok((login, reply)),
            None => Err(token_error(status, &said("error"), &said("error_description"))),
        }
    }

    async fn post<'a>(
        &'a self,
        network: &Network,
        endpoint: &str,
        form: Vec<(&'a str, &'a str)>,
    ) -> Result<RequestBuilder, String> {
        let url = Url::parse(endpoint).map_err(|error| error.to_string())?;
        let mut post = network.client(&url).await.map_err(|error| error.message)?.post(url);
        let id = &self.details.client_id;
        let unusable = "the privateKey is not an RSA, P-256, P-384 or Ed25519 key";
        let sign = |key: &SigningKey| key.assertion(id, now()).ok_or(unusable);
        let assertion = self.secrets.signing_key.as_ref().map(sign).transpose()?;
        let mut form = form;
        if let Some(assertion) = &assertion {
            form.extend([
                ("client_assertion_type", ASSERTION_TYPE),
                ("client_assertion", assertion),
            ]);
        }
        let secret = self.secrets.client_secret.as_deref();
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

pub fn add_scopes(scopes: &mut Vec<String>, more: &[String]) {
    for scope in more {
        if !scopes.contains(scope) {
            scopes.push(scope.clone());
        }
    }
}

fn token_error(status: StatusCode, code: &str, description: &str) -> TokenError {
    // The last is GitHub's, which comes with status 200.
    const FINAL: [&str; 4] =
        ["invalid_grant", "invalid_client", "unauthorized_client", "bad_refresh_token"];
    const PASSING: [&str; 3] = ["temporarily_unavailable", "server_error", "slow_down"];
    let mut why = match code {
        "" => format!("the token endpoint answered HTTP {status}, with no token"),
        code => format!("the token endpoint answered {code:.60}"),
    };
    let description = Vec::from_iter(description.split_whitespace()).join(" ");
    if !description.is_empty() {
        why = format!("{why}: {description:.400}");
    }
    match status.as_u16() {
        200 | 400 | 401 | 403 if FINAL.contains(&code) => TokenError::Permanent(why),
        400 | 401 | 403 if !PASSING.contains(&code) => TokenError::Rejected(why),
        _ => TokenError::Transient(why),
    }
}

fn encoded(text: &str) -> String {
    form_urlencoded::byte_serialize(text.as_bytes()).collect()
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
            let found = match token_error(StatusCode::from_u16(status).unwrap(), code, "") {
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
