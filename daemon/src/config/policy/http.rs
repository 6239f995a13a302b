//! The `http` table: where the gateway listens, and the token that it demands.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};

use swb_protocol::{Problem, Result, Severity};

use crate::config::Caller;
use crate::config::files::table::Table;
use crate::config::files::template::{Expansion, Template, TemplateContext};
use crate::secret::Secret;

pub const KEYS: &[&str] = &["listen", "token"];

pub struct Http {
    /// Always a loopback address.
    pub listen: SocketAddr,
    /// `None` asks for a generated one.
    pub token: Option<Secret>,
}

#[derive(Clone, Debug)]
pub struct HttpTemplate {
    listen: SocketAddr,
    token: Option<Template>,
}

impl HttpTemplate {
    pub fn read(root: &Table, context: &mut TemplateContext) -> Option<Result<Self>> {
        root.get("http")?;
        Some(root.table("http").and_then(|table| {
            let unknown = table.unknown_keys(|_| false, KEYS);
            context
                .problems
                .extend(unknown.into_iter().map(|e| Problem::new(Severity::Warning, None, e)));
            let listen = table.text("listen")?.as_deref().and_then(address).ok_or_else(|| {
                table
                    .error("listen", "`listen` must be a loopback address with a port")
                    .hint("Write one like \"127.0.0.1:18200\". For another machine, use SSH.")
            })?;
            Ok(Self { listen, token: Template::read(&table, "token", context)? })
        }))
    }

    pub fn fill(&self, caller: &Caller) -> Result<Http> {
        let token = self.token.as_ref().map(|token| Expansion::new(caller).fill(token)).transpose();
        let token = token.map_err(|mut error| {
            error.message = format!("the HTTP listener's token: {}", error.message);
            error
        })?;
        let token = token.as_deref().map(str::trim).filter(|token| !token.is_empty());
        Ok(Http { listen: self.listen, token: token.map(Secret::from) })
    }
}

/// Takes `18200`, `localhost:18200` and `http://127.0.0.1:18200/mcp` too.
fn address(text: &str) -> Option<SocketAddr> {
    let text = text.trim().trim_start_matches("http://").split('/').next()?;
    let port = text.trim_start_matches("localhost").trim_start_matches(':').parse();
    let local = port.map(|port| SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), port));
    local.ok().or_else(|| text.parse().ok()).filter(|address| address.ip().is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_addresses_are_taken() {
        for text in ["80", ":80", "localhost:80", "127.0.0.1:80", " http://127.0.0.1:80/mcp"] {
            assert_eq!(address(text), "127.0.0.1:80".parse().ok(), "{text}");
        }
        for text in ["0.0.0.0:80", "[::]:80", "192.0.2.1:80", "127.0.0.1", "example.com:80"] {
            assert_eq!(address(text), None, "{text}");
        }
    }
}
