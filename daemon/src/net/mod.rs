//! Outgoing HTTP, for servers and models alike.
//!
//! Loopback is never proxied, and a request's headers never follow a redirect to another origin.
//! A client, and the root certificates that it may need, are loaded on first use.

mod body;
#[cfg(test)]
pub mod scripted;

use std::collections::{BTreeMap, HashMap};
use std::error::Error as StdError;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use reqwest::redirect::{Action, Attempt, Policy};
use reqwest::{Client, NoProxy, Proxy, StatusCode};
use swb_protocol::{ErrorKind, Result};
use url::{Host, Url};

#[cfg(any(test, fuzzing))]
pub use self::body::replay;
pub use self::body::{BodyError, body, events, events_in};
use crate::secret::Secret;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 5;

/// The connection pools. Clones share them.
#[derive(Clone)]
pub struct Network(Arc<Pools>);

impl Network {
    /// Takes the proxy variables from `env`.
    pub fn new(env: &BTreeMap<String, String>) -> Self {
        let first = |names: &[&'static str]| {
            names.iter().find_map(|&name| {
                let value = env.get(name)?.trim();
                (!value.is_empty()).then(|| Variable { name, value: value.into() })
            })
        };
        Self(Arc::new(Pools {
            http_proxy: first(&["http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"]),
            https_proxy: first(&["https_proxy", "HTTPS_PROXY", "all_proxy", "ALL_PROXY"]),
            no_proxy: first(&["no_proxy", "NO_PROXY"]),
            clients: Mutex::default(),
        }))
    }

    /// The pooled client for `url` and other URLs of its origin.
    pub fn client(&self, url: &Url) -> Result<Client> {
        let route = Proxying { https: url.scheme() == "https", loopback: is_loopback(url) };
        let mut clients = self.0.clients.lock();
        if let Some(client) = clients.get(&route) {
            return Ok(client.clone());
        }
        let client = self.0.build(route)?;
        clients.insert(route, client.clone());
        Ok(client)
    }
}

/// `url` without the parts that may hold a secret.
pub fn shown(url: &Url) -> String {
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
    clients: Mutex<HashMap<Proxying, Client>>,
}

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

impl Pools {
    fn build(&self, route: Proxying) -> Result<Client> {
        // This fails only when the provider is in place already.
        #[allow(
            deprecated,
            reason = "ring lacks post-quantum key exchange, but is far smaller to build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let mut builder = Client::builder()
            .user_agent(concat!("swb/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(CONNECT_TIMEOUT)
            .tcp_nodelay(true)
            .redirect(Policy::custom(redirect))
            .referer(false)
            .no_proxy();
        let mut needs_roots = route.https;
        if let Some(Variable { name, value }) = self.proxy(route) {
            let proxy = Proxy::all(value.expose()).map_err(|_| {
                ErrorKind::Config
                    .error(format!("{name} is not a proxy's URL"))
                    .hint("Set it to one like http://HOST:PORT, then run: swb daemon restart")
            })?;
            let exempt = self.no_proxy.as_ref().map(|list| list.value.expose());
            builder = builder.proxy(proxy.no_proxy(exempt.and_then(NoProxy::from_string)));
            needs_roots |= value.expose().starts_with("https:");
        }
        if !needs_roots {
            builder = builder.tls_certs_only([]);
        }
        builder.build().map_err(|error| {
            ErrorKind::Unreachable.error(format!("cannot set up HTTPS: {}", cause(&error))).hint(
                "Install the system's CA certificates, or name a bundle in SSL_CERT_FILE and \
                 run: swb daemon restart",
            )
        })
    }

    fn proxy(&self, route: Proxying) -> Option<&Variable> {
        let all_exempt = self.no_proxy.as_ref().is_some_and(|list| list.value.expose() == "*");
        let proxy = if route.https { &self.https_proxy } else { &self.http_proxy };
        proxy.as_ref().filter(|_| !route.loopback && !all_exempt)
    }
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
        network.client(&url).unwrap().post(url).send().await.unwrap().status().as_u16()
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
        assert_eq!(shown(&url), "https://host.example:8443/v1");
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
