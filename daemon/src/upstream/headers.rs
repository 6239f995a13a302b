//! The HTTP headers with which a modern request repeats parts of its body.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::header::HeaderName;
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, HEADER_MCP_METHOD, HEADER_MCP_NAME,
    HEADER_MCP_PARAM_PREFIX,
};
use serde_json::Value;
use swb_protocol::{Json, Object};

use super::Item;

const MARK: &str = "x-mcp-header";

/// A parameter that its tool wants in a header too.
#[derive(Debug, PartialEq)]
pub struct HeaderParam {
    header: String,
    path: Vec<String>,
}

/// The names and the plain values of the headers that go with a request.
pub fn mirrored(method: &str, params: &Object, tool: Option<&Item>) -> Vec<(String, String)> {
    let mut headers = vec![(HEADER_MCP_METHOD.to_owned(), method.to_owned())];
    let name = match method {
        "tools/call" | "prompts/get" => params.read("name"),
        "resources/read" => params.read("uri"),
        "tasks/get" | "tasks/update" | "tasks/cancel" => params.read("taskId"),
        _ => None,
    };
    headers.extend(name.map(|name| (HEADER_MCP_NAME.to_owned(), name)));
    for HeaderParam { header, path } in tool.and_then(|tool| marks(tool).ok()).unwrap_or_default() {
        let member = |json: Json, key: &String| json.members().remove(key);
        let value =
            params.get("arguments").and_then(|all| path.iter().try_fold(all.clone(), member));
        if let Some(value) = value.filter(|value| value.text() != "null") {
            let text = value.parse().unwrap_or_else(|_| value.to_string());
            headers.push((format!("{HEADER_MCP_PARAM_PREFIX}{header}"), text));
        }
    }
    headers
}

/// Wraps a value that a header could not carry as it is.
pub fn encode(value: &str) -> String {
    let looks_wrapped =
        value.starts_with(BASE64_HEADER_PREFIX) && value.ends_with(BASE64_HEADER_SUFFIX);
    if value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && value.trim() == value
        && !looks_wrapped
    {
        return value.to_owned();
    }
    format!("{BASE64_HEADER_PREFIX}{}{BASE64_HEADER_SUFFIX}", BASE64_STANDARD.encode(value))
}

pub fn decode(value: &str) -> Option<String> {
    match value
        .strip_prefix(BASE64_HEADER_PREFIX)
        .and_then(|rest| rest.strip_suffix(BASE64_HEADER_SUFFIX))
    {
        Some(wrapped) => String::from_utf8(BASE64_STANDARD.decode(wrapped).ok()?).ok(),
        None => Some(value.to_owned()),
    }
}

/// A tool's marked parameters, or why they make it unusable over HTTP.
pub fn marks(tool: &Item) -> Result<Vec<HeaderParam>, String> {
    let mut marks = Vec::new();
    if tool.raw.text().contains(MARK) {
        collect(&tool.schema(), Some(&[]), &mut marks)?;
    }
    Ok(marks)
}

/// `path` is `None` below any keyword but `properties`, where a mark is not allowed.
fn collect(
    schema: &Value,
    path: Option<&[String]>,
    marks: &mut Vec<HeaderParam>,
) -> Result<(), String> {
    if let Value::Array(branches) = schema {
        return branches.iter().try_for_each(|branch| collect(branch, None, marks));
    }
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        match keyword.as_str() {
            MARK => marks.push(mark(value, schema, path, marks)?),
            "properties" => {
                for (name, property) in value.as_object().into_iter().flatten() {
                    let path = path.map(|path| [path, std::slice::from_ref(name)].concat());
                    collect(property, path.as_deref(), marks)?;
                }
            }
            "default" | "const" | "enum" | "examples" => {}
            _ => collect(value, None, marks)?,
        }
    }
    Ok(())
}

fn mark(
    name: &Value,
    schema: &Value,
    path: Option<&[String]>,
    others: &[HeaderParam],
) -> Result<HeaderParam, String> {
    let fault = |what: &str| format!("its {MARK} {name} {what}");
    let header = name.as_str().filter(|name| HeaderName::try_from(*name).is_ok());
    let header = header.ok_or_else(|| fault("is not a header name"))?.to_owned();
    let path = path.filter(|path| !path.is_empty()).ok_or_else(|| fault("is not on a property"))?;
    if !matches!(schema["type"].as_str(), Some("string" | "integer" | "boolean")) {
        return Err(fault("is not on a string, an integer or a boolean"));
    }
    if others.iter().any(|other| other.header.eq_ignore_ascii_case(&header)) {
        return Err(fault("is used twice"));
    }
    Ok(HeaderParam { header, path: path.to_vec() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_safe_text_goes_unwrapped() {
        assert_eq!(encode("us west"), "us west");
        for unsafe_text in ["世界", " padded", "a\r\nX-Other: b", "=?base64?x?="] {
            let wrapped = encode(unsafe_text);
            assert!(wrapped.is_ascii() && wrapped != unsafe_text);
            assert_eq!(decode(&wrapped).unwrap(), unsafe_text);
        }
    }
}
