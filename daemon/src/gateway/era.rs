//! What differs for a host between MCP's eras: how a request declares itself, and the shape of
//! results and errors.

use rmcp::model::{ErrorCode, TASKS_EXTENSION_ID};
use serde_json::json;
use swb_protocol::{Error, ErrorKind, Json, Object};

use crate::clients::Place;
use crate::upstream::revision::{self, META_CAPABILITIES, META_SERVER, META_VERSION};
use crate::upstream::{error_code, rpc_error, rpc_error_with};

const CACHEABLE: [&str; 8] = [
    "skills/list",
    "skills/get",
    "server/discover",
    "tools/list",
    "prompts/list",
    "resources/list",
    "resources/templates/list",
    "resources/read",
];

/// The kinds of content that came after the first revision, and when.
const LATER_BLOCKS: [(&str, &str); 2] = [("audio", "2025-03-26"), ("resource_link", "2025-06-18")];

/// A host's request, with its `_meta` set apart.
pub struct HostRequest {
    pub method: String,
    pub params: Object,
    pub meta: Object,
    pub modern: bool,
    /// A tool call's place among those whose server is not known yet.
    pub place: Option<Place>,
}

impl HostRequest {
    pub fn new(method: String, params: Option<&Json>) -> Self {
        let mut params = params.map(Json::members).unwrap_or_default();
        let meta = params.remove("_meta").map(|meta| meta.members()).unwrap_or_default();
        let version = meta.read::<String>(META_VERSION);
        let modern =
            method == "server/discover" || version.is_some_and(|v| !revision::is_legacy(&v));
        Self { method, params, meta, modern, place: None }
    }

    /// This request, about the resource that a server knows as `uri`.
    pub fn for_uri(&self, uri: &str) -> Self {
        Self {
            params: self.params.clone().with("uri", uri),
            method: self.method.clone(),
            meta: self.meta.clone(),
            modern: self.modern,
            place: None,
        }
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
        self.capabilities()
            .is_some_and(|all| all.members().get("roots").is_some_and(Json::is_object))
    }

    /// Whether a handshake, or any modern request, declares this extension.
    pub fn declares(&self, extension: &str) -> bool {
        let declared = self.capabilities().filter(|all| all.text().contains("extensions"));
        let extensions = declared.and_then(|all| all.members().read::<Object>("extensions"));
        extensions.is_some_and(|all| all.get(extension).is_some())
    }

    pub fn declares_tasks(&self) -> bool {
        self.declares(TASKS_EXTENSION_ID)
    }

    pub fn capabilities(&self) -> Option<&Json> {
        self.meta.get(META_CAPABILITIES).or(self.params.get("capabilities"))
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

/// Gives a result the members that its reader's revision requires, and takes those that it forbids.
pub fn shape_result(result: Json, method: &str, revision: &str) -> Json {
    let modern = revision::is_modern(revision);
    let result = with_known_blocks(result, method, revision);
    let is_modern_result = result.text().contains("\"resultType\"");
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
        let mut meta: Object = members.read("_meta").unwrap_or_default();
        if meta.remove(META_SERVER).is_some() {
            members.set("_meta", &meta);
            members.retain(|key| key != "_meta" || !meta.is_empty());
        }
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
    let code = match (error_code(&error), modern) {
        (Some(ErrorCode::RESOURCE_NOT_FOUND), true) => ErrorCode::INVALID_PARAMS,
        (
            Some(
                ErrorCode::HEADER_MISMATCH
                | ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY
                | ErrorCode::UNSUPPORTED_PROTOCOL_VERSION,
            ),
            false,
        ) => ErrorCode::INTERNAL_ERROR,
        _ => return error,
    };
    error.members().with("code", &code).to_json()
}

pub fn is_error(result: &Json) -> bool {
    result.members().read("isError") == Some(true)
}

/// An SDK rejects a whole result over one block of a kind that it does not know, so that becomes text.
fn with_known_blocks(result: Json, method: &str, revision: &str) -> Json {
    let is_unknown =
        |kind: &str| LATER_BLOCKS.iter().any(|(it, since)| *it == kind && revision < *since);
    let mut kinds = LATER_BLOCKS.iter().map(|(kind, _)| *kind);
    if !kinds.any(|kind| is_unknown(kind) && result.text().contains(kind)) {
        return result;
    }
    let known = |block: Json| {
        let members = block.members();
        let text = |key| members.read::<String>(key).unwrap_or_default();
        let words = match members.read::<&str>("type").filter(|kind| is_unknown(kind)) {
            None => return block,
            Some("audio") => format!("[Audio ({}) that this host cannot take]", text("mimeType")),
            Some(_) => {
                format!("Resource {}: {}\n{}", text("name"), text("uri"), text("description"))
            }
        };
        Json::of(&json!({"type": "text", "text": words.trim_end()}))
    };
    let in_message = |message: Json| {
        let members = message.members();
        let block = members.get("content").cloned().map(known);
        block.map_or(message, |block| members.with("content", &block).to_json())
    };
    let (key, convert): (_, &dyn Fn(Json) -> Json) = match method {
        "tools/call" => ("content", &known),
        "prompts/get" => ("messages", &in_message),
        _ => return result,
    };
    let members = result.members();
    let Some(parts) = members.read::<Vec<Json>>(key) else { return result };
    members.with(key, &parts.into_iter().map(convert).collect::<Vec<_>>()).to_json()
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
                "tools/call",
                false,
                r#"{"resultType":"complete","_meta":{"io.modelcontextprotocol/serverInfo":{}}}"#,
                "{}",
            ),
            (
                "resources/read",
                true,
                "{}",
                r#"{"resultType":"complete","ttlMs":0,"cacheScope":"private"}"#,
            ),
        ] {
            let revision = if modern { revision::modern() } else { revision::legacy() };
            let shaped = shape_result(Json::from_text(given).unwrap(), method, revision);
            assert_eq!(shaped.text(), expected);
        }
    }

    #[test]
    fn a_block_that_a_revision_lacks_becomes_text() {
        let blocks = json!([
            {"type": "audio", "mimeType": "audio/wav", "data": "AA=="},
            {"type": "resource_link", "name": "Notes", "uri": "file:///notes"},
        ]);
        let messages = json!([{"content": blocks[0]}, {"content": blocks[1]}]);
        for (revision, texts) in [("2024-11-05", 2), ("2025-03-26", 1), ("2025-06-18", 0)] {
            for (method, result) in [
                ("tools/call", json!({"content": blocks})),
                ("prompts/get", json!({"messages": messages})),
            ] {
                let shaped = shape_result(Json::of(&result), method, revision).into_text();
                assert_eq!(shaped.matches(r#""type":"text""#).count(), texts, "{shaped}");
                assert!(shaped.contains("file:///notes"));
            }
        }
    }
}
