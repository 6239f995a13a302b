//! A confined server's only way out: an HTTP proxy for the hosts that its entry allows.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpStream, lookup_host};
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::{Position, Url};

use super::company_proxy::CompanyProxy;
use crate::logs::ServerLog;
use crate::os::confine::Handover;

const MOST_CONNECTIONS: usize = 64;
const LARGEST_HEAD: u64 = 32 * 1024;
const OPENING_TIME: Duration = Duration::from_secs(30);

pub struct Proxy {
    /// Hosts, `*.suffix` or `*`, each with an optional port.
    pub allowed: Vec<String>,
    /// A package index may be on the local network.
    pub is_for_index: bool,
    pub company: CompanyProxy,
    pub log: Arc<ServerLog>,
}

impl Proxy {
    pub async fn serve(self, handover: Handover) {
        let Ok(listener) = handover.listener().await else { return };
        let proxy = Arc::new(self);
        let mut connections = JoinSet::new();
        loop {
            while connections.try_join_next().is_some() {}
            if connections.len() >= MOST_CONNECTIONS {
                connections.join_next().await;
            }
            match listener.accept().await {
                Ok((client, _)) => _ = connections.spawn(Arc::clone(&proxy).relay(client)),
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    async fn relay(self: Arc<Self>, client: TcpStream) -> io::Result<()> {
        let mut client = BufReader::new(client);
        match timeout(OPENING_TIME, self.open(&mut client)).await? {
            Ok(mut remote) => {
                tokio::io::copy_bidirectional(&mut client, &mut remote).await.map(drop)
            }
            Err(error) => {
                self.log.record("swb", &error.to_string());
                let is_refusal = error.kind() == io::ErrorKind::PermissionDenied;
                let status = if is_refusal { "403 Forbidden" } else { "502 Bad Gateway" };
                let head =
                    format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nConnection: close");
                client.write_all(format!("{head}\r\n\r\n{error}\n").as_bytes()).await
            }
        }
    }

    /// Reads one request's head, and connects to its host. Whatever follows goes to that host alone.
    async fn open(&self, client: &mut BufReader<TcpStream>) -> io::Result<TcpStream> {
        let mut head = String::new();
        let mut limited = (&mut *client).take(LARGEST_HEAD);
        while limited.read_line(&mut head).await? > "\r\n".len() {}
        let mut lines = head.lines().filter(|line| !line.is_empty());
        let unreadable =
            || io::Error::other("the sandbox's proxy got what is not an HTTP request for a host");
        let words: Vec<&str> = lines.next().unwrap_or_default().split(' ').collect();
        let [method, target, version] = words[..] else { return Err(unreadable()) };
        let is_tunnel = method == "CONNECT";
        let url = if is_tunnel { format!("https://{target}") } else { target.to_owned() };
        let url = Url::parse(&url).map_err(|_| unreadable())?;
        let (host, port) =
            url.host_str().zip(url.port_or_known_default()).ok_or_else(unreadable)?;
        self.check_allowed(host, port)?;
        let addresses = self.addresses(host, port).await;
        // Behind a company's proxy, often only that can look a name up.
        let onward = match &addresses {
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => None,
            _ => self.company.connect_for(&url).await?,
        };
        let (mut remote, target, authorization) = match onward {
            Some(onward) if is_tunnel => (onward.tunnel_to(host, port).await?, "", String::new()),
            Some(onward) => (onward.stream, &url[..Position::AfterQuery], onward.authorization),
            None => {
                let remote = TcpStream::connect(&addresses?[..]).await;
                let path = &url[Position::BeforePath..Position::AfterQuery];
                (remote.map_err(|error| unreachable(host, port, &error))?, path, String::new())
            }
        };
        if is_tunnel {
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        } else {
            let is_own = |line: &&str| {
                ["proxy-", "connection:"].iter().any(|it| line.to_lowercase().starts_with(it))
            };
            let headers: String =
                lines.filter(|line| !is_own(line)).flat_map(|line| [line, "\r\n"]).collect();
            let head = format!("{method} {target} {version}\r\n{headers}{authorization}");
            remote.write_all(format!("{head}Connection: close\r\n\r\n").as_bytes()).await?;
        }
        Ok(remote)
    }

    fn check_allowed(&self, host: &str, port: u16) -> io::Result<()> {
        if self.allowed.iter().any(|rule| matches(rule, host, port)) {
            return Ok(());
        }
        Err(refusal(
            host,
            port,
            &match self.is_for_index {
                true => "a download reaches only the package index".to_owned(),
                false => format!("to allow it, add {host:?} to sandbox.network.allowedDomains"),
            },
        ))
    }

    /// The addresses of an allowed host that may be used.
    async fn addresses(&self, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
        let found = lookup_host((host.trim_matches(['[', ']']), port)).await;
        let found: Vec<_> = found.map_err(|error| unreachable(host, port, &error))?.collect();
        let permitted: Vec<_> =
            found.iter().copied().filter(|address| self.permits(*address)).collect();
        if let ([], [address, ..]) = (&permitted[..], &found[..]) {
            let why = format!("it is at a private address; to allow that, list \"{address}\" too");
            return Err(refusal(host, port, &why));
        }
        Ok(permitted)
    }

    fn permits(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let literal = if ip.is_ipv6() { format!("[{ip}]") } else { ip.to_string() };
        let is_listed = |name: &str| {
            self.allowed
                .iter()
                .any(|rule| !rule.starts_with('*') && matches(rule, name, address.port()))
        };
        self.is_for_index
            || is_public(ip)
            || is_listed(&literal)
            || ip.is_loopback() && is_listed("localhost")
    }
}

fn refusal(host: &str, port: u16, why: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::PermissionDenied,
        format!("the sandbox refused {host}:{port}: {why}"),
    )
}

fn unreachable(host: &str, port: u16, error: &io::Error) -> io::Error {
    io::Error::other(format!("the sandbox cannot reach {host}:{port}: {error}"))
}

fn matches(rule: &str, host: &str, port: u16) -> bool {
    let with_port = rule.rsplit_once(':').and_then(|(name, port)| Some((name, port.parse().ok()?)));
    let (name, wanted_port) = with_port.unwrap_or((rule, port));
    let host = host.trim_end_matches('.');
    let is_below =
        |suffix: &str| suffix.is_empty() || suffix.starts_with('.') && host.ends_with(suffix);
    port == wanted_port && name.strip_prefix('*').map_or(name == host, is_below)
}

fn is_public(ip: IpAddr) -> bool {
    match ip {
        IpAddr::V4(ip) => {
            let [first, second, ..] = ip.octets();
            let is_shared = first == 100 && (64..128).contains(&second);
            !(ip.is_private()
                || ip.is_loopback()
                || ip.is_link_local()
                || is_shared
                || first == 0
                || first >= 224)
        }
        // 2000::/3 is all of the Internet, and 2002::/16 stands for IPv4 addresses of any kind.
        IpAddr::V6(ip) => ip.segments()[0] >> 13 == 1 && ip.segments()[0] != 0x2002,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_its_own_host_and_no_lookalike() {
        for (rule, host, expected) in [
            ("a.example", "a.example.", true),
            ("a.example", "b.a.example", false),
            ("*.a.example", "b.a.example", true),
            ("*.a.example", "bada.example", false),
            ("*a.example", "bada.example", false),
            ("a.example:80", "a.example", false),
            ("[::1]", "[::1]", true),
            ("[::1]:443", "[::1]", true),
        ] {
            assert_eq!(matches(rule, host, 443), expected, "{rule} {host}");
        }
    }

    #[tokio::test]
    async fn an_allowed_host_is_reached_through_the_callers_proxy_and_no_other_is() {
        let listen = async || tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (company, ours, folder) =
            (listen().await, listen().await, tempfile::tempdir().unwrap());
        let address = format!("http://u:p@{}", company.local_addr().unwrap());
        let launch =
            crate::config::Launch::new(crate::config::Target::Demo, None, None, Vec::new());
        let proxy = Arc::new(Proxy {
            allowed: vec!["203.0.113.1".to_owned()],
            is_for_index: false,
            company: CompanyProxy::of(&[("ALL_PROXY".to_owned(), address)].into()),
            log: ServerLog::new(
                &crate::logs::Logs::open(folder.path()).unwrap(),
                "s",
                &launch,
                Vec::new(),
            ),
        });
        for (request, is_allowed) in [
            ("CONNECT 203.0.113.1:443", true),
            ("GET http://203.0.113.1/a?b", true),
            ("CONNECT 203.0.113.2:443", false),
        ] {
            let mut server = TcpStream::connect(ours.local_addr().unwrap()).await.unwrap();
            tokio::spawn(Arc::clone(&proxy).relay(ours.accept().await.unwrap().0));
            server.write_all(format!("{request} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
            if is_allowed {
                let mut onward = BufReader::new(company.accept().await.unwrap().0);
                let mut head = String::new();
                while onward.read_line(&mut head).await.unwrap() > 2 {}
                assert!(head.starts_with(request) && head.contains("Basic dTpw"), "{head}");
                onward.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            }
            let mut status = String::new();
            BufReader::new(server).read_line(&mut status).await.unwrap();
            assert_eq!(status.contains("200"), is_allowed, "{request}: {status}");
        }
    }

    #[test]
    fn no_address_of_this_machine_or_its_network_is_public() {
        let private = "127.0.0.2 0.0.0.0 10.1.1.1 172.16.0.1 192.168.1.1 169.254.0.1 100.64.0.1 :: ::1 \
                       fd00::1 fe80::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
        for (addresses, expected) in [(private, false), ("203.0.113.1 2001:db8::1", true)] {
            for address in addresses.split(' ') {
                assert_eq!(
                    is_public(address.parse::<IpAddr>().unwrap().to_canonical()),
                    expected,
                    "{address}"
                );
            }
        }
    }
}
