//! The OAuth client that a login is made as, and how it proves itself to the token endpoint.
//!
//! The registration request is our own, because rmcp's drops the method that the reply names.

use reqwest::header::{ACCEPT, CONTENT_TYPE};
use serde_json::{Value, json};
use url::Url;

use super::assertion::SigningKey;
use super::discovery::{AuthorizationServer, REPLY_BYTES, TIMEOUT};
use crate::config::OAuth;
use crate::net::{self, Network};

const PUBLIC: &str = "none";
const IN_HEADER: &str = "client_secret_basic";
const IN_FORM: &str = "client_secret_post";

#[derive(Default)]
pub struct OAuthClient {
    pub id: String,
    pub secret: Option<String>,
    /// Whether the secret goes in the form, and not in a Basic header.
    pub secret_in_form: bool,
    pub signing_key: Option<SigningKey>,
}

impl OAuthClient {
    /// The client that an entry names.
    pub fn configured(id: &str, oauth: &OAuth, auth_server: &AuthorizationServer) -> Self {
        let signing_key = oauth.private_key.as_ref().map(|pem| SigningKey {
            pem: pem.expose().to_owned(),
            key_id: oauth.key_id.clone(),
            audience: auth_server.issuer(),
        });
        Self {
            id: id.to_owned(),
            secret: oauth.client_secret.as_ref().map(|secret| secret.expose().to_owned()),
            secret_in_form: prefers_form(auth_server),
            signing_key,
        }
    }

    /// Registers a new client (RFC 7591).
    pub async fn register(
        network: &Network,
        auth_server: &AuthorizationServer,
        redirect: &str,
        scopes: &[String],
    ) -> Result<Self, String> {
        let endpoint = auth_server.metadata.registration_endpoint.as_deref();
        let url = endpoint.and_then(|url| Url::parse(url).ok());
        let url = url.ok_or("its provider does not register clients on request")?;
        let method = [PUBLIC, IN_HEADER, IN_FORM].into_iter().find(|it| auth_server.takes(it));
        let mut request = json!({
            "client_name": "Switchboard",
            "application_type": "native",
            "redirect_uris": [redirect],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
            "token_endpoint_auth_method": method.unwrap_or(PUBLIC),
        });
        if !scopes.is_empty() {
            request["scope"] = scopes.join(" ").into();
        }
        let client = network.client(&url).await.map_err(|error| error.message)?;
        let post = client.post(url).timeout(TIMEOUT).body(request.to_string());
        let post = post.header(CONTENT_TYPE, "application/json").header(ACCEPT, "application/json");
        let failed = |why: String| format!("the registration of a client failed: {why:.300}");
        let response = post.send().await.map_err(|error| failed(net::cause(&error)))?;
        let status = response.status();
        let body = net::body(response, REPLY_BYTES).await.map_err(|it| failed(it.to_string()))?;
        let reply: Value = serde_json::from_slice(&body).unwrap_or_default();
        let text = |key: &str| reply[key].as_str().filter(|text| !text.is_empty());
        let Some(id) = text("client_id").filter(|_| status.is_success()) else {
            let said = text("error_description").or(text("error")).unwrap_or_default();
            return Err(failed(format!("HTTP {status} {said}")));
        };
        let method = text("token_endpoint_auth_method");
        Ok(Self {
            id: id.to_owned(),
            secret: text("client_secret").filter(|_| method != Some(PUBLIC)).map(str::to_owned),
            secret_in_form: method.map_or(prefers_form(auth_server), |method| method == IN_FORM),
            signing_key: None,
        })
    }
}

fn prefers_form(auth_server: &AuthorizationServer) -> bool {
    auth_server.takes(IN_FORM) && !auth_server.takes(IN_HEADER)
}
