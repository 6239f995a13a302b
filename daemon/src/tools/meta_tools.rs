//! Three fixed tools that stand in for a catalog too large to show a model. The gateway and the
//! agent offer the same three.

use std::sync::Arc;

use serde_json::{Value, json};
use swb_protocol::{ErrorKind, Json, Object, Result, ToolCall};

use super::signature::summary;
use crate::access::{Naming, View};
use crate::blocking;

const SEARCH: &str = "search_tools";
const DESCRIBE: &str = "describe_tool";
const CALL: &str = "call_tool";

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

/// What a call of a meta-tool comes to.
pub enum Dispatched {
    Text(String),
    /// A call of the tool that the model knows by this name.
    Call(String, Json),
}

/// Runs the meta-tool `name`. `None` if that is none of them. A call does not wait for `view`.
pub async fn dispatch(
    name: &str,
    arguments: &Object,
    naming: Naming<'static>,
    view: impl Future<Output = Result<Arc<View>>>,
) -> Option<Result<Dispatched>> {
    let tool: String = arguments.read("name").unwrap_or_default();
    Some(match name {
        SEARCH => {
            async { search(&view.await?, arguments, naming).await }.await.map(Dispatched::Text)
        }
        DESCRIBE => {
            async { describe(&*view.await?, tool, naming).await }.await.map(Dispatched::Text)
        }
        CALL => inner_arguments(arguments).map(|inner| Dispatched::Call(tool, inner)),
        _ => return None,
    })
}

/// The name of the tool that a call runs, whether or not it goes through `call_tool`.
pub fn called_name(call: &ToolCall) -> String {
    let inner = || Json::from_text(call.arguments.as_str()).ok()?.members().read("name");
    if call.name == CALL { inner().unwrap_or_default() } else { call.name.clone() }
}

async fn search(view: &Arc<View>, arguments: &Object, naming: Naming<'static>) -> Result<String> {
    let query: String = arguments
        .read("query")
        .ok_or_else(|| ErrorKind::InvalidParams.error("the query is missing"))?;
    let limit = arguments.read("limit").unwrap_or(DEFAULT_RESULTS).clamp(1, MOST_RESULTS);
    let extra = query.len();
    let find = move |view: &View| {
        let found = view.search(&query).take(limit);
        found
            .map(|offer| summary(view.name_of(offer, naming), &offer.item))
            .collect::<Vec<_>>()
            .join("\n")
    };
    let lines = view.compute(extra, find).await;
    Ok(if lines.is_empty() { "No tool matches. Try other words.".to_owned() } else { lines })
}

async fn describe(view: &View, name: String, naming: Naming<'static>) -> Result<String> {
    let tool = view.find_for_model(&name, naming)?.item.raw.clone();
    let size = tool.text().len();
    // Python servers write Chinese as escapes, which a model reads poorly.
    let unescape = move || {
        let described = tool.members().with("name", &name).to_json();
        described.parse::<Value>().map_or_else(|_| described.to_string(), |plain| plain.to_string())
    };
    Ok(blocking::compute(size, unescape).await)
}

/// What `call_tool` is to pass on. A tool must not run without arguments that were meant for it.
fn inner_arguments(outer: &Object) -> Result<Json> {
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
