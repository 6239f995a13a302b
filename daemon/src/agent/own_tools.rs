//! The tools of a turn that no server has: the client's own, and the one that takes a structured
//! answer.

use std::sync::Arc;

use swb_protocol::{ClientTool, ErrorKind, Json, Result};

use super::{output, paging};
use crate::access::names;
use crate::model::MAX_TOOL_NAME;
use crate::tools::Item;

/// What stands for the client where a call's server is shown.
pub const CLIENT: &str = "client";

pub struct OwnTool {
    pub item: Arc<Item>,
    pub is_read_only: bool,
    pub is_clients: bool,
}

pub fn of_client(tools: &[ClientTool]) -> Result<Vec<OwnTool>> {
    let mut taken = std::collections::HashSet::from([output::TOOL, paging::NAME]);
    let no_arguments = Json::of(&serde_json::json!({"type": "object", "properties": {}}));
    let mut own = Vec::new();
    for ClientTool { name, description, input_schema, read_only } in tools {
        let refuse =
            |why: &str| Err(ErrorKind::InvalidParams.error(format!("the tool {name:?} {why}")));
        if !names::is_valid(name, MAX_TOOL_NAME) {
            return refuse(
                "needs a name of up to 64 ASCII letters, digits, `_` and `-`, that starts with a letter or `_`",
            );
        }
        if !taken.insert(name) {
            return refuse("has the name of another tool");
        }
        let item = Item::tool(
            name,
            description.as_deref(),
            input_schema.as_ref().unwrap_or(&no_arguments),
        );
        own.push(OwnTool { item, is_read_only: *read_only, is_clients: true });
    }
    Ok(own)
}
