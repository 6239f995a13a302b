//! Finds a server's authorization server, with rmcp's rules and our own connections.
//!
//! The addresses come from the server, so a remote one cannot lead us to a local service, and one
//! on HTTPS cannot lead us off it.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, InMemoryStateStore, OAuthAddressPolicy,
    OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRequest,
};
use serde_json::{Map, Value};
use url::{Host, Url};

use crate::config::OAuth;
use crate::net::{self, Network};

pub const TIMEOUT: Duration = Duration::from_secs(30);
pub const REPLY_BYTES: usize = 1 << 20;

pub struct AuthorizationServer {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// False if nothing was published, and the endpoints are the defaults of revision 2025-03-26.
    pub published: bool,
    /// Where the manager keeps the PKCE verifier of each page that it makes.
    pub states: InMemoryStateStore,
}

impl AuthorizationServer {
    pub fn issuer(&self) -> String {
        self.metadata.issuer.clone().unwrap_or_else(|| self.metadata.token_endpoint.clone())
    }

    /// Whether it lists this way for a client to prove itself.
    pub fn takes(&self, method: &str) -> bool {
        let methods = self.metadata.additional_fields.get("token_endpoint_auth_methods_supported");
        methods.and_then(Value::as_array).is_some_and(|all| all.iter().any(|it| it == method))
    }

    pub fn has_login_page(&self) -> bool {
        self.metadata.authorization_endpoint != self.metadata.token_endpoint
    }
}

/// `challenge` is the server's `WWW-Authenticate` header, which may say where its metadata is.
pub async fn discover(
    network: &Network,
    server: &Url,
    oauth: &OAuth,
    challenge: Option<&str>,
) -> Result<AuthorizationServer, AuthError> {
    let client = Arc::new(DiscoveryClient {
        network: network.clone(),
        server: server.clone(),
        names_own_resource: oauth.resource.is_some(),
        latest: Mutex::default(),
    });
    let mut manager = manager(&client).await?;
    let states = InMemoryStateStore::new();
    manager.set_state_store(states.clone());
    if let Some(issuer) = &oauth.issuer {
        manager.set_expected_issuer(issuer)?;
    }
    let found =
        tokio::time::timeout(2 * TIMEOUT, manager.resolve_metadata_from_challenge(challenge));
    let found = found.await.map_err(|_| AuthError::MetadataError("it took too long".into()))?;
    let (mut metadata, published) = match found {
        Ok(found) => (found.metadata, found.source.is_discovered()),
        Err(mismatch @ AuthError::AuthorizationServerMismatch { .. }) => {
            let latest = client.latest.lock().take();
            let is_written = |it: &AuthorizationMetadata| {
                let [named, written] = [&it.issuer, &oauth.issuer]
                    .map(|issuer| issuer.as_deref().map(|it| it.trim_end_matches('/')));
                written.is_some() && named == written
            };
            (held_to_its_issuer(latest.filter(is_written).ok_or(mismatch)?, oauth)?, true)
        }
        Err(error) => return Err(error),
    };
    let allowed = |text: &str| Url::parse(text).is_ok_and(|url| may_visit(server, &url));
    let endpoints = [&metadata.authorization_endpoint, &metadata.token_endpoint];
    if !endpoints.into_iter().chain(&metadata.registration_endpoint).all(|it| allowed(it)) {
        return Err(AuthError::MetadataError(UNSAFE.into()));
    }
    metadata
        .additional_fields
        .retain(|name, value| name != "revocation_endpoint" || value.as_str().is_some_and(allowed));
    manager.set_metadata(metadata.clone());
    Ok(AuthorizationServer { manager, metadata, published, states })
}

/// Anyone can publish a document that names the user's issuer. So one from elsewhere cannot have a
/// client's credentials, or a code from that issuer's page, sent away from it.
fn held_to_its_issuer(
    mut metadata: AuthorizationMetadata,
    oauth: &OAuth,
) -> Result<AuthorizationMetadata, AuthError> {
    let origin = |text: &str| Url::parse(text).ok().map(|url| url.origin());
    let is_issuers = |endpoint: &str| origin(endpoint) == oauth.issuer.as_deref().and_then(origin);
    let names_client = oauth.client_id.is_some() || oauth.client_metadata_url.is_some();
    if !names_client && !is_issuers(&metadata.authorization_endpoint) {
        return Ok(metadata);
    }
    if !is_issuers(&metadata.token_endpoint) {
        let why = "its token endpoint is not at `oauth.issuer`, so nothing was sent there";
        return Err(AuthError::MetadataError(why.into()));
    }
    metadata.additional_fields.retain(|name, value| {
        name != "revocation_endpoint" || value.as_str().is_some_and(is_issuers)
    });
    Ok(metadata)
}

async fn manager(client: &Arc<DiscoveryClient>) -> Result<AuthorizationManager, AuthError> {
    let DiscoveryClient { network, server, .. } = &**client;
    // The URL's query may hold a secret, which is not for the authorization server.
    let resource = net::without_user_or_query(server);
    if !is_on_lan(server) {
        return AuthorizationManager::new_with_oauth_http_client(resource, client.clone()).await;
    }
    // rmcp looks for metadata at a private address only through a plain reqwest client.
    let mut secure = server.clone();
    let _ = secure.set_scheme("https");
    let client =
        network.client(&secure).await.map_err(|it| AuthError::InternalError(it.message))?;
    let mut manager = AuthorizationManager::new_allowing_private_addresses(resource).await?;
    manager.with_client(client)?;
    Ok(manager)
}

/// Whether the URL has a private IP address for its host.
fn is_on_lan(url: &Url) -> bool {
    let public = Url::parse("https://example.com").expect("it is a URL");
    let policy = OAuthAddressPolicy::new(&public);
    !matches!(url.host(), Some(Host::Domain(_)))
        && !policy.allows_url(url)
        && policy.allowing_private_addresses().allows_url(url)
}

/// A metadata document as rmcp needs it, where real providers write it otherwise.
fn mended(body: &[u8], server: &Url, names_own_resource: bool) -> Option<Vec<u8>> {
    let mut document: Map<String, Value> = serde_json::from_slice(body).ok()?;
    document.retain(|_, value| !value.is_null());
    // One that only has client credentials need not have a page.
    if let Some(endpoint) = document.get("token_endpoint").cloned() {
        document.entry("authorization_endpoint").or_insert(endpoint);
    }
    if let Some(Value::String(scopes)) = document.get("scopes_supported") {
        document["scopes_supported"] = scopes.split_whitespace().collect();
    }
    // GitLab lists several.
    if let Some(Value::Array(names)) = document.get("resource") {
        let own = names.iter().find(|name| **name == net::without_user_or_query(server));
        document["resource"] = own.or(names.first())?.clone();
    }
    // The server's name for itself is not used then, so it need not be its address.
    if names_own_resource {
        document.insert("resource".into(), net::without_user_or_query(server).into());
    }
    serde_json::to_vec(&document).ok()
}

/// The `resource` to ask tokens for, which is empty for none. Unless the entry says, it is the server's
/// own name for itself, which rmcp only shows in an authorization page's address.
pub fn resource(server: &Url, oauth: &OAuth, page: &str) -> String {
    let named = || parameter(&Url::parse(page).ok()?, "resource");
    oauth.resource.clone().or_else(named).unwrap_or_else(|| net::without_user_or_query(server))
}

pub fn page_for(resource: &str, page: String) -> String {
    let Ok(mut url) = Url::parse(&page) else { return page };
    let mut pairs: Vec<_> = url.query_pairs().into_owned().collect();
    pairs.retain(|(key, _)| key != "resource");
    pairs.extend((!resource.is_empty()).then(|| ("resource".to_owned(), resource.to_owned())));
    url.query_pairs_mut().clear().extend_pairs(pairs);
    url.into()
}

pub fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().filter(|(key, _)| key == name).last().map(|(_, value)| value.into_owned())
}

/// An error with its root cause, cut to a length that fits a terminal.
pub fn explain(error: &AuthError) -> String {
    if let AuthError::AuthorizationServerMismatch { expected_issuer, received_issuer } = error {
        return format!(
            "its provider calls itself {received_issuer:.200}, where {expected_issuer:.200} was \
             expected. If you trust that issuer, set `oauth.issuer` to it"
        );
    }
    let mut text = error.to_string();
    if let Some(cause) = std::error::Error::source(error).map(ToString::to_string)
        && !text.contains(&cause)
    {
        text = format!("{text}: {cause}");
    }
    format!("{text:.500}")
}

const UNSAFE: &str = "the server names an address that is not HTTPS, or is on a private network";

/// Sends rmcp's requests over our connections, to the addresses that `may_visit` allows.
struct DiscoveryClient {
    network: Network,
    server: Url,
    /// Whether the entry has an `oauth.resource`.
    names_own_resource: bool,
    /// The last authorization server's metadata that was fetched, which rmcp may have refused.
    latest: Mutex<Option<AuthorizationMetadata>>,
}

impl OAuthHttpClient for DiscoveryClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let mut request = reqwest::Request::try_from(request.request)?;
            if !may_visit(&self.server, request.url()) {
                return Err(UNSAFE.into());
            }
            *request.timeout_mut() = Some(TIMEOUT);
            let client = self.network.client(request.url()).await?;
            let response = client.execute(request).await.map_err(|error| net::cause(&error))?;
            let mut reply = hyper::Response::new(Vec::new());
            *reply.status_mut() = response.status();
            *reply.headers_mut() = response.headers().clone();
            // An open HTTP+SSE server answers the probe with a stream that never ends.
            let kind = response.headers().get(CONTENT_TYPE);
            if !kind.is_some_and(|kind| kind.as_bytes().starts_with(b"text/event-stream")) {
                let body = net::body(response, REPLY_BYTES).await?;
                let body = mended(&body, &self.server, self.names_own_resource).unwrap_or(body);
                *self.latest.lock() = serde_json::from_slice(&body).ok();
                *reply.body_mut() = body;
            }
            Ok(reply)
        })
    }
}

fn may_visit(server: &Url, url: &Url) -> bool {
    let private = match url.scheme() {
        "https" => true,
        "http" => net::is_loopback(url) || server.scheme() == "http" && url.host() == server.host(),
        _ => false,
    };
    private
        && match net::is_loopback(url) {
            true => net::is_loopback(server),
            false => OAuthAddressPolicy::new(server).allows_url(url),
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_server_cannot_lead_off_https_or_inwards() {
        for (server, url, allowed) in [
            ("https://mcp.example", "https://id.example/token", true),
            ("http://localhost:1", "http://127.0.0.1:2/token", true),
            ("http://localhost:1", "https://id.example/token", true),
            ("http://wiki.example", "http://wiki.example:81/token", true),
            ("http://192.168.1.5:1", "http://192.168.1.5:2/token", true),
            ("http://localhost:1", "http://id.example/token", false),
            ("https://mcp.example", "http://mcp.example/token", false),
            ("https://mcp.example", "https://localhost/token", false),
            ("https://mcp.example", "https://10.0.0.1/token", false),
            ("https://mcp.example", "file:///page", false),
        ] {
            let verdict = may_visit(&server.parse().unwrap(), &url.parse().unwrap());
            assert_eq!(verdict, allowed, "{server} to {url}");
        }
    }
}
