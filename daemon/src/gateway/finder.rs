//! Three fixed tools that stand in for a catalog too large to show a model.

use serde_json::json;
use swb_protocol::{Json, Object};

use super::era::{Call, INVALID_PARAMS, rpc_error_of, tool_result};
use super::{Host, lists};
use crate::mcp::rpc_error;
use crate::tools::{Item, Kind, Requester, Shelf, summary};
use crate::wire::Outcome;

pub const INSTRUCTIONS: &str = "Many more tools are available than are listed. Find one with \
    search_tools, read its schema with describe_tool, and run it with call_tool.";

const DEFAULT_RESULTS: usize = 8;
const MOST_RESULTS: usize = 50;

pub fn tools() -> Json {
    let name = json!({"type": "string", "description": "A name that search_tools gave"});
    Json::of(&json!({"tools": [
        {
            "name": "search_tools",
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
            "name": "describe_tool",
            "description": "Returns a tool's full description and input schema.",
            "inputSchema": {"type": "object", "properties": {"name": name}, "required": ["name"]},
            "annotations": {"readOnlyHint": true},
        },
        {
            "name": "call_tool",
            "description": "Runs a tool and returns its result.",
            "inputSchema": {
                "type": "object",
                "properties": {"name": name, "arguments": {"type": "object", "additionalProperties": true}},
                "required": ["name"],
            },
        },
    ]}))
}

impl Host {
    /// A model's mistakes come back as results, which it gets to see.
    pub(super) async fn use_finder(&self, who: &Requester, mut call: Call) -> Outcome {
        let arguments: Object = call.params.read("arguments").unwrap_or_default();
        let outcome = match call.text("name")?.as_str() {
            "search_tools" => self.search(&arguments).await,
            "describe_tool" => self.describe(arguments).await,
            "call_tool" => match inner_arguments(&arguments) {
                Ok(inner) => {
                    call.params.set("name", &arguments.get("name"));
                    call.params.set("arguments", &inner);
                    self.call_tool(who, call).await
                }
                Err(mistake) => Err(rpc_error(INVALID_PARAMS, mistake)),
            },
            other => {
                let message = format!("there is no tool named {other:?}. {INSTRUCTIONS}");
                return Err(rpc_error(INVALID_PARAMS, &message));
            }
        };
        outcome.or_else(|error| {
            match (error.members().read("code"), error.members().read::<String>("message")) {
                (Some(INVALID_PARAMS), Some(message)) => Ok(tool_result(&message, true)),
                _ => Err(error),
            }
        })
    }

    async fn search(&self, arguments: &Object) -> Outcome {
        let query: String = arguments
            .read("query")
            .ok_or_else(|| rpc_error(INVALID_PARAMS, "the query is missing"))?;
        let limit = arguments.read("limit").unwrap_or(DEFAULT_RESULTS).clamp(1, MOST_RESULTS);
        let shelf = self.show(Kind::Tools).await.map_err(rpc_error_of)?;
        let line = |(server, tool): (&str, &std::sync::Arc<Item>)| {
            summary(self.name_of(&shelf, server, tool), tool)
        };
        let lines: Vec<String> = shelf.search(&query).take(limit).map(line).collect();
        Ok(match lines.is_empty() {
            true => tool_result("No tool matches. Try other words.", false),
            false => tool_result(&lines.join("\n"), false),
        })
    }

    async fn describe(&self, mut arguments: Object) -> Outcome {
        let name = arguments.get("name").cloned().unwrap_or_default();
        let Some(tool) = self.find(Kind::Tools, &arguments).await else {
            // This finds the words, with a suggestion.
            self.unprefix(Kind::Tools, &mut arguments).await?;
            return Err(rpc_error(INVALID_PARAMS, &format!("there is no tool named {name}")));
        };
        let described = lists::presentable(Kind::Tools, &tool, true).with("name", &name);
        // Python servers write Chinese as escapes, which a model reads poorly.
        let described = described.to_json();
        let plain = described.parse().map(|value: serde_json::Value| value.to_string());
        Ok(tool_result(plain.as_deref().unwrap_or(described.text()), false))
    }

    fn name_of<'a>(&self, shelf: &'a Shelf, server: &str, tool: &'a Item) -> &'a str {
        let prefixed = || shelf.names().name(server, &tool.key);
        self.only_server().is_none().then(prefixed).flatten().unwrap_or(&tool.key)
    }
}

/// What `call_tool` is to pass on. A tool must not run without arguments that were meant for it.
fn inner_arguments(outer: &Object) -> Result<Json, &'static str> {
    let Some(inner) = outer.get("arguments").filter(|inner| inner.text() != "null") else {
        return match outer.iter().all(|(key, _)| matches!(key, "name" | "arguments")) {
            true => Ok(Json::empty_object()),
            false => Err("put the tool's own arguments inside \"arguments\""),
        };
    };
    // Models often write an open-ended object as a string.
    let unquoted = inner.parse::<String>().ok().and_then(|text| Json::from_text(text).ok());
    Some(unquoted.unwrap_or_else(|| inner.clone()))
        .filter(Json::is_object)
        .ok_or("\"arguments\" must be a JSON object")
}
