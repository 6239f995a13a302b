//! Three fixed tools that stand in for a catalog too large to show a model. The gateway and the
//! agent offer the same three.

use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{ErrorKind, Json, Object, Result};

use super::MergedCatalog;
use super::signature::summary;

pub const SEARCH: &str = "search_tools";
pub const DESCRIBE: &str = "describe_tool";
pub const CALL: &str = "call_tool";

pub const INSTRUCTIONS: &str = "Many more tools are available than are listed. Find one with \
    search_tools, read its schema with describe_tool, and run it with call_tool.";

const DEFAULT_RESULTS: usize = 8;
const MOST_RESULTS: usize = 50;

/// A `tools/list` result.
pub fn tools() -> Json {
    let name = json!({"type": "string", "description": "A name that search_tools gave"});
    Json::of(&json!({"tools": [
        {
            "name": SEARCH,
            "description": "Finds tools by keywords. Returns each one's name, parameters and purpose, best first.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "What the tool should do, in a few words"},
                    "limit": {"type": "integer", "minimum": 1, "maximum": MOST_RESULTS},
                },
                "required": ["query"],
            },
            "annotations": {"readOnlyHint": true},
        },
        {
            "name": DESCRIBE,
            "description": "Returns a tool's full description and input schema.",
            "inputSchema": {"type": "object", "properties": {"name": name}, "required": ["name"]},
            "annotations": {"readOnlyHint": true},
        },
        {
            "name": CALL,
            "description": "Runs a tool and returns its result.",
            "inputSchema": {
                "type": "object",
                "properties": {"name": name, "arguments": {"type": "object", "additionalProperties": true}},
                "required": ["name"],
            },
        },
    ]}))
}

/// The text that `search_tools` returns. `merged` says that the model knows the tools by the
/// catalog's names, and not by their own.
pub async fn search(
    catalog: &Arc<MergedCatalog>,
    arguments: &Object,
    merged: bool,
) -> Result<String> {
    let query: String = arguments
        .read("query")
        .ok_or_else(|| ErrorKind::InvalidParams.error("the query is missing"))?;
    let limit = arguments.read("limit").unwrap_or(DEFAULT_RESULTS).clamp(1, MOST_RESULTS);
    let extra = query.len();
    let find = move |catalog: &MergedCatalog| {
        let found = catalog.search(&query).take(limit).map(|(server, tool)| {
            let name = merged.then(|| catalog.names().name(server, &tool.key)).flatten();
            summary(name.unwrap_or(&tool.key), tool)
        });
        found.collect::<Vec<_>>().join("\n")
    };
    let lines = catalog.compute(extra, find).await;
    Ok(if lines.is_empty() { "No tool matches. Try other words.".to_owned() } else { lines })
}

/// The text that `describe_tool` returns.
pub fn describe(tool: Object, name: &str) -> String {
    // Python servers write Chinese as escapes, which a model reads poorly.
    let described = tool.with("name", name).to_json();
    described.parse::<Value>().map_or_else(|_| described.to_string(), |plain| plain.to_string())
}

/// What `call_tool` is to pass on. A tool must not run without arguments that were meant for it.
pub fn inner_arguments(outer: &Object) -> Result<Json> {
    let wrong = |mistake| ErrorKind::InvalidParams.error(mistake);
    let Some(inner) = outer.get("arguments").filter(|inner| inner.text() != "null") else {
        return match outer.iter().all(|(key, _)| matches!(key, "name" | "arguments")) {
            true => Ok(Json::empty_object()),
            false => Err(wrong("put the tool's own arguments inside \"arguments\"")),
        };
    };
    // Models often write an open-ended object as a string.
    let unquoted = inner.parse::<String>().ok().and_then(|text| Json::from_text(text).ok());
    let inner = Some(unquoted.unwrap_or_else(|| inner.clone())).filter(Json::is_object);
    inner.ok_or_else(|| wrong("\"arguments\" must be a JSON object"))
}
