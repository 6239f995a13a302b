//! What differs for a host between MCP's eras: how a request declares itself, and the shape of
//! results and errors.

use memchr::memmem;
use rmcp::model::ErrorCode;
use serde_json::json;
use swb_protocol::{Error, ErrorKind, Json, Object};

use crate::upstream::revision::{self, META_CAPABILITIES, META_VERSION};
use crate::upstream::{error_code, rpc_error, rpc_error_with};

const CACHEABLE: [&str; 6] = [
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

/// A host's request, with its `_meta` set apart.
#[derive(Clone)]
pub struct HostRequest {
    pub method: String,
    pub params: Object,
    pub meta: Object,
    pub modern: bool,
}

impl HostRequest {
    pub fn new(method: String, params: Option<&Json>) -> Self {
        let mut params = params.map(Json::members).unwrap_or_default();
        let meta = params.remove("_meta").map(|meta| meta.members()).unwrap_or_default();
        let version = meta.read::<String>(META_VERSION);
        let modern =
            method == "server/discover" || version.is_some_and(|v| !revision::is_legacy(&v));
        Self { method, params, meta, modern }
    }

    /// The revision that a modern request declares, if it declares all that it must.
    pub fn declared_revision(&self) -> Result<String, Json> {
        let capabilities = self.meta.get(META_CAPABILITIES).filter(|all| all.is_object());
        capabilities.and(self.meta.read(META_VERSION)).ok_or_else(|| {
            rpc_error(
                ErrorCode::INVALID_PARAMS,
                &format!("_meta must have {META_VERSION} and {META_CAPABILITIES}"),
            )
        })
    }

    pub fn check_revision(&self) -> Result<(), Json> {
        let requested = self.declared_revision()?;
        if requested == revision::modern() {
            return Ok(());
        }
        let data = json!({"supported": revision::all(), "requested": requested});
        Err(rpc_error_with(
            ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
            "this MCP revision is not supported",
            data,
        ))
    }

    /// Whether a handshake, or any modern request, declares that the host has roots.
    pub fn offers_roots(&self) -> bool {
        let declared = self.meta.get(META_CAPABILITIES).or(self.params.get("capabilities"));
        declared.is_some_and(|all| all.members().get("roots").is_some_and(Json::is_object))
    }

    pub fn text(&self, key: &str) -> Result<String, Json> {
        let missing = || {
            rpc_error(
                ErrorCode::INVALID_PARAMS,
                &format!("{} needs the string {key:?}", self.method),
            )
        };
        self.params.read(key).ok_or_else(missing)
    }
}

/// Gives a result the members that its reader's era requires, and takes those that it forbids.
pub fn shape_result(result: Json, method: &str, modern: bool) -> Json {
    let is_modern_result = memmem::find(result.text().as_bytes(), b"\"resultType\"").is_some();
    let cacheable = CACHEABLE.contains(&method);
    if !result.is_object() || !modern && !is_modern_result {
        return result;
    }
    let mut members = result.members();
    drop(result);
    if modern {
        let kind: String = members.read("resultType").unwrap_or_else(|| "complete".to_owned());
        members.set("resultType", &kind);
        if cacheable && kind == "complete" && members.get("ttlMs").is_none() {
            members.set("ttlMs", &0);
        }
        if members.get("ttlMs").is_some() && cacheable {
            members.set("cacheScope", "private");
        }
    } else {
        members.retain(|key| !matches!(key, "resultType" | "ttlMs" | "cacheScope"));
        if members.get("structuredContent").is_some_and(|content| !content.is_object()) {
            let text = members.remove("structuredContent").unwrap_or_default();
            if members.read::<Vec<Json>>("content").is_none_or(|content| content.is_empty()) {
                members.set("content", &text_content(text.text()));
            }
        }
    }
    members.to_json()
}

pub fn shape_error(error: Json, modern: bool) -> Json {
    match modern && error_code(&error) == Some(ErrorCode::RESOURCE_NOT_FOUND) {
        true => error.members().with("code", &ErrorCode::INVALID_PARAMS).to_json(),
        false => error,
    }
}

/// The server's own error where there is one, and otherwise ours.
pub fn rpc_error_of(mut error: Error) -> Json {
    if let Some(upstream) = error.upstream.take().filter(|error| error_code(error).is_some()) {
        return upstream;
    }
    let code = match error.kind {
        ErrorKind::NotPermitted | ErrorKind::InvalidParams | ErrorKind::UnknownName => {
            ErrorCode::INVALID_PARAMS
        }
        _ => ErrorCode::INTERNAL_ERROR,
    };
    rpc_error_with(code, &error.to_string(), json!({"kind": error.kind}))
}

/// A tool's result that is only text.
pub fn tool_result(text: &str, is_error: bool) -> Json {
    Json::of(&json!({"content": text_content(text), "isError": is_error}))
}

fn text_content(text: &str) -> serde_json::Value {
    json!([{"type": "text", "text": text}])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn results_cross_eras_with_their_content_untouched() {
        for (method, modern, given, expected) in [
            ("tools/call", false, r#"{"x":1.10}"#, r#"{"x":1.10}"#),
            ("tools/call", true, r#"{"x":1.10}"#, r#"{"x":1.10,"resultType":"complete"}"#),
            ("tools/call", false, r#"{"resultType":"complete","x":1.10}"#, r#"{"x":1.10}"#),
            (
                "tools/call",
                false,
                r#"{"resultType":"complete","content":[],"structuredContent":[1]}"#,
                r#"{"content":[{"type":"text","text":"[1]"}]}"#,
            ),
            (
                "resources/read",
                true,
                "{}",
                r#"{"resultType":"complete","ttlMs":0,"cacheScope":"private"}"#,
            ),
        ] {
            let shaped = shape_result(Json::from_text(given).unwrap(), method, modern);
            assert_eq!(shaped.text(), expected);
        }
    }
}
