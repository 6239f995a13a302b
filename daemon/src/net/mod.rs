//! Outgoing HTTP, for servers and models alike.
//!
//! Loopback is never proxied, and a request's headers never follow a redirect to another origin.
//! A client, and the root certificates that it may need, are loaded on first use.

mod body;
#[cfg(test)]
pub mod scripted;
mod tls;

use std::collections::{BTreeMap, HashMap};
use std::error::Error as StdError;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::header::LOCATION;
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, NoProxy, Proxy, Response, StatusCode};
use swb_protocol::{ErrorKind, Result};
use url::{Host, Url};

#[cfg(any(test, fuzzing))]
pub use self::body::replay;
pub use self::body::{BodyError, body, events, events_in};
pub use self::tls::{CertificateFault, Tls, certificates, private_key};
use crate::blocking;
use crate::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;
const MOST_POOLS: usize = 64;

/// The connection pools, which clones share, and the certificates that this user of them has.
#[derive(Clone)]
pub struct Network {
    pools: Arc<Pools>,
    tls: Tls,
    bundles: Vec<PathBuf>,
}

impl Network {
    /// Takes the proxy and CA variables from `env`.
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|&name| {
                let value = env.get(name)?.trim();
                (!value.is_empty()).then(|| Variable { name, value: value.into() })
            })
        };
        let pools = Arc::new(Pools {
            http_proxy: first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            https_proxy: first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            no_proxy: first(&["no_proxy", "NO_PROXY"]),
            clients: Mutex::default(),
        });
        Self { pools, tls: Tls::default(), bundles: ca_bundles(env) }
    }

    /// The same pools, for an entry with `tls` and a caller whose variables name `bundles`.
    pub fn using(&self, tls: &Tls, bundles: &[PathBuf]) -> Self {
        let mut bundles = [&self.bundles, bundles].concat();
        bundles.sort();
        bundles.dedup();
        Self { pools: Arc::clone(&self.pools), tls: tls.clone(), bundles }
    }

    /// Has the next connection read the authorities anew, since the user may be about to add one.
    pub fn reload_certificates(&self) {
        self.pools.clients.lock().retain(|(route, ..), _| !route.https);
    }

    /// The pooled client for `url` and other URLs of its origin.
    pub async fn client(&self, url: &Url) -> Result<Client> {
        let route = Proxying { https: url.scheme() == "https", loopback: is_loopback(url) };
        let key = (route, self.tls.clone(), self.bundles.clone());
        if let Some(client) = self.pools.clients.lock().get(&key) {
            return Ok(client.clone());
        }
        let network = self.clone();
        let client = match self.pools.needs_certificates(route) {
            true => blocking::run("the CA certificates", move || network.build(route)).await??,
            false => network.build(route)?,
        };
        let mut clients = self.pools.clients.lock();
        // Each renewal of a certificate makes a new pool. Those in use live on in their clients.
        if clients.len() >= MOST_POOLS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(client).clone())
    }
}

/// The files of CA certificates that the variables in `env` name.
pub fn ca_bundles(env: &BTreeMap<String, String>) -> Vec<PathBuf> {
    let named = tls::CA_VARIABLES.iter().filter_map(|name| env.get(*name));
    let folder = Path::new(env.get("PWD").map_or("", String::as_str));
    named.filter(|path| !path.is_empty()).map(|path| folder.join(path)).collect()
}

/// Where a redirect that was not followed leads.
pub fn redirect_target(response: &Response) -> Option<String> {
    let location = response.headers().get(LOCATION).filter(|_| response.status().is_redirection());
    Some(without_user_or_query(&response.url().join(location?.to_str().ok()?).ok()?))
}

/// A server's address as we show it. Every other part may hold a key.
pub fn shown(url: &Url) -> String {
    url.origin().ascii_serialization()
}

pub fn without_user_or_query(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// What lies at the root of `error`, such as `Connection refused`. It never holds the URL.
pub fn cause(error: &reqwest::Error) -> String {
    match std::iter::successors(error.source(), |&error| error.source()).last() {
        Some(root) => root.to_string(),
        None => error.status().map_or_else(|| "the request failed".into(), |code| code.to_string()),
    }
}

struct Pools {
    http_proxy: Option<Variable>,
    https_proxy: Option<Variable>,
    no_proxy: Option<Variable>,
    clients: Mutex<HashMap<PoolKey, Client>>,
}

type PoolKey = (Proxying, Tls, Vec<PathBuf>);

struct Variable {
    name: &'static str,
    /// A proxy's URL may hold a password.
    value: Secret,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Proxying {
    https: bool,
    loopback: bool,
}

impl Network {
    fn build(&self, route: Proxying) -> Result<Client> {
        // This fails only when the provider is in place already.
        let _ = crypto_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("swb/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true)
            .redirect(Policy::custom(redirect))
            .referer(false)
            .no_proxy();
        if let Some(Variable { name, value }) = self.pools.proxy(route) {
            let proxy = Proxy::all(value.expose()).map_err(|_| {
                ErrorKind::Config
                    .error(format!("{name} is not a proxy's URL"))
                    .hint("Set it to one like http://HOST:PORT or socks5h://HOST:PORT, then run: swb daemon restart")
            })?;
            let exempt = self.pools.no_proxy.as_ref().map(|list| list.value.expose());
            builder = builder.proxy(proxy.no_proxy(exempt.and_then(NoProxy::from_string)));
        }
        let failed = |why: String| {
            ErrorKind::Unreachable.error(format!("cannot set up HTTPS: {why}")).hint(
                "Check that any \"clientKey\" is that of its \"clientCert\", and that the system's \
                 CA certificates are installed.",
            )
        };
        builder = match self.pools.needs_certificates(route) {
            true => builder.tls_backend_preconfigured(
                self.tls.client_config(&self.bundles).map_err(|error| failed(error.to_string()))?,
            ),
            false => builder.tls_certs_only([]),
        };
        builder.build().map_err(|error| failed(cause(&error)))
    }
}

impl Pools {
    fn needs_certificates(&self, route: Proxying) -> bool {
        route.https || self.proxy(route).is_some_and(|it| it.value.expose().starts_with("https:"))
    }

    fn proxy(&self, route: Proxying) -> Option<&Variable> {
        let all_exempt = self.no_proxy.as_ref().is_some_and(|list| list.value.expose() == "*");
        let proxy = if route.https { &self.https_proxy } else { &self.http_proxy };
        proxy.as_ref().filter(|_| !route.loopback && !all_exempt)
    }
}

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller to build")]
fn crypto_provider() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Any other redirect would turn a POST into a GET, or show credentials to another origin. The
/// caller gets it as the response.
fn redirect(attempt: Attempt) -> Action {
    let keeps_method =
        matches!(attempt.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
    if keeps_method && same_origin && attempt.previous().len() <= MAX_REDIRECTS {
        attempt.follow()
    } else {
        attempt.stop()
    }
}

pub fn is_loopback(url: &Url) -> bool {
    // Servers print 0.0.0.0 as their address, and people paste it.
    let local = |ip: IpAddr| ip.is_loopback() || ip.is_unspecified();
    match url.host() {
        Some(Host::Domain(name)) => {
            name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
        }
        Some(Host::Ipv4(ip)) => local(ip.into()),
        Some(Host::Ipv6(ip)) => local(ip.to_canonical()),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::scripted::{Scripted, reply};
    use super::*;

    fn network(env: &[(&str, &str)]) -> Network {
        Network::new(&env.iter().map(|&(name, value)| (name.into(), value.into())).collect())
    }

    async fn post(network: &Network, url: &str) -> u16 {
        let url: Url = url.parse().unwrap();
        network.client(&url).await.unwrap().post(url).send().await.unwrap().status().as_u16()
    }

    #[test]
    fn loopback_is_known_in_every_spelling() {
        let local = |host: &str| is_loopback(&format!("http://{host}/").parse().unwrap());
        for host in ["LOCALHOST.", "a.localhost", "127.9.0.1", "0.0.0.0", "[::ffff:127.0.0.1]"] {
            assert!(local(host), "{host}");
        }
        for host in ["localhost.example", "notlocalhost", "192.0.2.1"] {
            assert!(!local(host), "{host}");
        }
    }

    #[test]
    fn a_shown_url_holds_no_secret() {
        let url = "https://me:secret@host.example:8443/v1?key=secret#secret".parse().unwrap();
        assert_eq!(without_user_or_query(&url), "https://host.example:8443/v1");
    }

    #[tokio::test]
    async fn only_other_hosts_go_through_the_proxy() {
        let proxy = Scripted::start([reply("202 Accepted", "")]).await;
        let server = Scripted::start([reply("200 OK", "")]).await;
        let network = network(&[("HTTP_PROXY", &proxy.url)]);
        assert_eq!(post(&network, &server.url).await, 200);
        assert_eq!(post(&network, "http://host.invalid/").await, 202);
    }

    #[tokio::test]
    async fn a_redirect_must_keep_the_method_and_the_origin() {
        let other = Scripted::start([reply("200 OK", "")]).await;
        let server = Scripted::start([
            reply("307 Moved\r\nlocation: /mcp/", ""),
            reply("200 OK", ""),
            reply("302 Moved\r\nlocation: /mcp/", ""),
            reply(&format!("307 Moved\r\nlocation: {}", other.url), ""),
        ])
        .await;
        let network = network(&[]);
        for status in [200, 302, 307] {
            assert_eq!(post(&network, &server.url).await, status);
        }
        assert_eq!(other.connections(), 0);
    }
}
