//! The loopback port that a browser is sent back to. Only an address with the login's `state`
//! counts, so no other page or program can end a login.

use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use swb_protocol::{ErrorKind, LoggedIn, Result};
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;
use url::{Host, Url};

use super::discovery::parameter;
use crate::secret::Secret;

const CONNECTION_LIFE: Duration = Duration::from_secs(60);

/// Takes a redirect to a login's task, and brings back what came of it.
#[derive(Clone)]
pub struct RedirectChannel {
    pub state: Secret,
    pub redirects: mpsc::Sender<Url>,
    pub outcome: watch::Receiver<Option<Result<LoggedIn>>>,
}

/// A login that waits for the browser. Dropping it gives the login up.
pub struct PendingLogin {
    pub channel: RedirectChannel,
    pub task: AbortOnDropHandle<()>,
}

impl RedirectChannel {
    /// Says whether `redirect` belongs to this login.
    pub fn deliver(&self, redirect: &str) -> bool {
        let query = redirect.trim().trim_matches(['"', '\'']).split_once('?');
        let url = query.and_then(|(_, it)| Url::parse(&format!("http://localhost/?{it}")).ok());
        let ours = |url: &Url| parameter(url, "state").is_some_and(|it| self.state.matches(&it));
        let Some(url) = url.filter(ours) else { return false };
        // Only the first redirect counts. A repeated one waits for the same outcome.
        let _ = self.redirects.try_send(url);
        true
    }

    /// `None` if the login was given up.
    pub async fn outcome(mut self) -> Option<Result<LoggedIn>> {
        self.outcome.wait_for(Option::is_some).await.ok()?.clone()
    }
}

/// Listens at the entry's redirect address, or on any free port, and returns the address.
pub async fn bind(fixed: Option<&str>) -> Result<(TcpListener, String)> {
    let url = fixed.and_then(|text| Url::parse(text).ok());
    let ip: IpAddr = match url.as_ref().and_then(Url::host) {
        Some(Host::Ipv6(ip)) if ip.is_loopback() => ip.into(),
        Some(Host::Ipv4(ip)) if ip.is_loopback() => ip.into(),
        _ => Ipv4Addr::LOCALHOST.into(),
    };
    let port = url.and_then(|url| url.port_or_known_default()).unwrap_or(0);
    let bound = TcpListener::bind((ip, port)).await.and_then(|it| Ok((it.local_addr()?, it)));
    let (address, listener) = bound.map_err(|error| {
        ErrorKind::Config
            .error(format!("cannot listen for the browser on port {port}: {error}"))
            .hint("Free that port, or name another in the server's \"oauth\".")
    })?;
    Ok((listener, fixed.map_or_else(|| format!("http://{address}/callback"), str::to_owned)))
}

/// It never ends. Connections outlive it, so that the browser can be shown the outcome.
pub async fn serve(listener: TcpListener, channel: RedirectChannel) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            tokio::time::sleep(Duration::from_millis(100)).await;
            continue;
        };
        let channel = channel.clone();
        let service = service_fn(move |request| answer(request, channel.clone()));
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(CONNECTION_LIFE, connection));
    }
}

async fn answer(
    request: Request<Incoming>,
    channel: RedirectChannel,
) -> Result<Response<String>, Infallible> {
    let (status, text) = if !channel.deliver(&request.uri().to_string()) {
        (404, "This is not the login that Switchboard is waiting for.")
    } else if let Some(Ok(_)) = channel.outcome().await {
        (200, "Switchboard is logged in. You can close this tab.")
    } else {
        (400, "The login failed. The program that started it says why.")
    };
    let response = Response::builder()
        .status(status)
        .header("content-type", "text/plain; charset=utf-8")
        .header("cache-control", "no-store");
    Ok(response.body(format!("{text}\n")).expect("the headers are fixed"))
}
