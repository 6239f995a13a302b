//! MCP's two eras. Up to 2025-11-25 a session opens with `initialize` ("legacy"); from 2026-07-28
//! each request carries its own version and capabilities ("modern").

use rmcp::model::ProtocolVersion;

pub const META_VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const META_SERVER: &str = "io.modelcontextprotocol/serverInfo";
pub const META_SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";
pub const META_CLIENT: &str = "io.modelcontextprotocol/clientInfo";
pub const META_CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const META_LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const META_TASK: &str = "io.modelcontextprotocol/related-task";
pub const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";

static MODERN: ProtocolVersion = ProtocolVersion::LATEST;
static LEGACY: ProtocolVersion = ProtocolVersion::LATEST_WITH_INITIALIZE;

pub fn modern() -> &'static str {
    MODERN.as_str()
}

/// The newest revision that has `initialize`.
pub fn legacy() -> &'static str {
    LEGACY.as_str()
}

/// Revisions are dates, so they sort as text.
pub fn is_modern(revision: &str) -> bool {
    revision > legacy()
}

/// Whether this is one of the revisions that have `initialize`.
pub fn is_legacy(revision: &str) -> bool {
    !is_modern(revision)
        && ProtocolVersion::KNOWN_VERSIONS.iter().any(|known| known.as_str() == revision)
}

/// A legacy revision as rmcp's type. The newest stands in for one that is not known.
pub fn typed(revision: &str) -> ProtocolVersion {
    let mut known = ProtocolVersion::KNOWN_VERSIONS.iter();
    known
        .find(|known| known.as_str() == revision && !is_modern(revision))
        .unwrap_or(&LEGACY)
        .clone()
}

pub fn all() -> Vec<&'static str> {
    ProtocolVersion::KNOWN_VERSIONS.iter().map(ProtocolVersion::as_str).collect()
}

/// Whether a `_meta` key describes one hop, and so is not passed on to a legacy server.
pub fn is_per_hop(key: &str) -> bool {
    matches!(key, META_VERSION | META_CLIENT | META_CAPABILITIES | META_LOG_LEVEL)
}
