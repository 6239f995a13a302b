//! The proxy that the caller's own programs go through, and so the sandbox's proxy too.

use std::io;

use hyper::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use url::Url;

use crate::config::Env;

const LARGEST_HEAD: usize = 32 * 1024;

pub struct CompanyProxy(Matcher);

/// A connection to the company's proxy.
pub struct Onward {
    pub stream: TcpStream,
    /// A header line for each request, or nothing.
    pub authorization: String,
}

impl CompanyProxy {
    pub fn of(env: &Env) -> Self {
        let value = |name: &str| {
            let found = env.get(name).or_else(|| env.get(&name.to_uppercase()));
            found.cloned().unwrap_or_default()
        };
        let matcher = Matcher::builder().all(value("all_proxy")).no(value("no_proxy"));
        Self(matcher.http(value("http_proxy")).https(value("https_proxy")).build())
    }

    /// `None` if the address is to be reached directly.
    pub async fn connect_for(&self, url: &Url) -> io::Result<Option<Onward>> {
        let origin = url.origin().ascii_serialization().parse::<Uri>().map_err(io::Error::other)?;
        let Some(proxy) = self.0.intercept(&origin).filter(|_| !crate::net::is_loopback(url))
        else {
            return Ok(None);
        };
        let address = proxy.uri();
        let host = address.host().filter(|_| address.scheme_str() == Some("http"));
        let host =
            host.ok_or_else(|| io::Error::other("the sandbox goes only through an http:// proxy"))?;
        let stream =
            TcpStream::connect((host.trim_matches(['[', ']']), address.port_u16().unwrap_or(80)))
                .await;
        let stream = stream.map_err(|error| {
            io::Error::other(format!("the sandbox cannot reach your proxy: {error}"))
        })?;
        let credentials = proxy.basic_auth().and_then(|value| value.to_str().ok());
        let authorization =
            credentials.map(|it| format!("Proxy-Authorization: {it}\r\n")).unwrap_or_default();
        Ok(Some(Onward { stream, authorization }))
    }
}

impl Onward {
    pub async fn tunnel_to(mut self, host: &str, port: u16) -> io::Result<TcpStream> {
        let authorization = &self.authorization;
        let request =
            format!("CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n{authorization}\r\n");
        self.stream.write_all(request.as_bytes()).await?;
        // What follows the head belongs to the tunnel, so nothing is read ahead.
        let mut head = Vec::new();
        while !head.ends_with(b"\r\n\r\n") && head.len() < LARGEST_HEAD {
            head.push(self.stream.read_u8().await?);
        }
        let head = String::from_utf8_lossy(&head);
        match head.split_whitespace().nth(1) {
            Some("200") => Ok(self.stream),
            status => Err(io::Error::other(format!(
                "your proxy refused {host}:{port} with status {}",
                status.unwrap_or_default()
            ))),
        }
    }
}
