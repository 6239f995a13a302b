//! Tells a server's author of a tool result that a strict host would refuse. It still passes whole.

use std::sync::Arc;

use swb_protocol::{Json, Object};

use crate::blocking;
use crate::upstream::Item;

/// Looking into a larger result would cost more than passing it on.
const LARGEST_CHECKED: usize = 1 << 20;

/// What is wrong with `result`, as a phrase that follows the tool's name.
pub async fn fault(tool: &Arc<Item>, result: &Json) -> Option<String> {
    let size = Some(result.text().len()).filter(|size| *size <= LARGEST_CHECKED)?;
    let result = result.clone();
    let (shape, members) = blocking::compute(size, move || {
        let members = result.members();
        (shape_fault(&members), members)
    })
    .await;
    if let Some(fault) = shape {
        return Some(format!("is not in MCP's shape: {fault}"));
    }
    if !tool.has_output_schema || members.read("isError") == Some(true) {
        return None;
    }
    let fault = match members.get("structuredContent") {
        Some(structured) => tool.output_faults(structured).await?,
        None => "it has no structuredContent".to_owned(),
    };
    Some(format!("does not fit its outputSchema: {fault}"))
}

fn shape_fault(result: &Object) -> Option<String> {
    if result.get("isError").is_some_and(|flag| !matches!(flag.text(), "true" | "false" | "null")) {
        return Some("isError is not true or false".to_owned());
    }
    let Some(blocks) = result.read::<Vec<Object>>("content") else {
        return Some("content is not a list of objects".to_owned());
    };
    blocks.iter().enumerate().find_map(|(at, block)| {
        let is_text = |key: &&str| block.get(key).is_some_and(|it| it.text().starts_with('"'));
        let texts: &[&str] = match block.read::<&str>("type") {
            Some("text") => &["text"],
            Some("image" | "audio") => &["data", "mimeType"],
            Some("resource_link") => &["uri", "name"],
            Some("resource") if block.get("resource").is_some_and(Json::is_object) => &[],
            Some("resource") => return Some(format!("content[{at}].resource is not an object")),
            _ => return Some(format!("content[{at}] has no type that MCP knows")),
        };
        let key = texts.iter().find(|key| !is_text(key))?;
        Some(format!("content[{at}].{key} is not a string"))
    })
}
