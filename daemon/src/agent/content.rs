//! Turns what servers return into messages for a model.
//!
//! Base64 never reaches a model as text: an image stays an image, and other binary content
//! becomes a line that says what was left out.

use serde_json::Value;
use swb_protocol::{ChatMessage, Image, Json, Object, Role};

/// The formats that every provider with vision accepts.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

/// How many of a structured result's values are looked for in its text.
const VALUES_COMPARED: usize = 256;

/// The result of `tools/call`.
pub fn tool_result(result: &Json) -> ChatMessage {
    let result = result.members();
    let mut message = ChatMessage::new(Role::Tool, "");
    let blocks = list(&result, "content");
    for block in blocks.iter() {
        add_block(&mut message, block);
    }
    let structured = result.get("structuredContent").filter(|json| json.text() != "null");
    if let Some(json) = structured.filter(|json| !is_repeated(json, &blocks)) {
        add_text(&mut message, json.text());
    }
    if message.content.is_empty() {
        // Some providers refuse an empty message.
        message.content = "[no output]".into();
    }
    message.is_error = result.read("isError").unwrap_or_default();
    message
}

/// Adds the result of `resources/read` to `message`.
pub fn attach(message: &mut ChatMessage, result: &Json) {
    for item in list(&result.members(), "contents").iter() {
        add_resource(message, item);
    }
}

/// The result of `prompts/get`.
pub fn prompt_messages(result: &Json) -> Vec<ChatMessage> {
    let convert = |item: &Object| {
        let by_assistant = item.read("role") == Some("assistant");
        let role = if by_assistant { Role::Assistant } else { Role::User };
        let mut message = ChatMessage::new(role, "");
        add_block(&mut message, &item.read("content").unwrap_or_default());
        message
    };
    list(&result.members(), "messages").iter().map(convert).collect()
}

/// Adds a paragraph to `message`.
pub fn add_text(message: &mut ChatMessage, text: &str) {
    if !message.content.is_empty() && !text.is_empty() {
        message.content.push_str("\n\n");
    }
    message.content.push_str(text);
}

/// Servers are to repeat structured content as text, but some write only a summary there.
fn is_repeated(structured: &Json, blocks: &[Object]) -> bool {
    let texts = blocks.iter().filter_map(|block| block.read::<String>("text"));
    let mut said = String::new();
    for text in texts {
        // Python escapes what is not ASCII, so JSON is compared by its values.
        match serde_json::from_str(&text) {
            Ok(json) => said.extend(leaves(&json).flat_map(|leaf| [leaf, "\n".into()])),
            Err(_) => said += &text,
        }
        said.push('\n');
    }
    let said = said.to_lowercase();
    let Ok(structured) = structured.parse() else { return false };
    let is_said = |leaf: String| {
        let leaf = leaf.to_lowercase();
        let leaf = leaf.strip_suffix(".0").unwrap_or(&leaf);
        // The number 4 must not match inside 10423.
        let joins = |c: char| c.is_ascii_digit();
        let is_whole = |(at, _): (usize, _)| {
            !said[..at].ends_with(joins) && !said[at + leaf.len()..].starts_with(joins)
        };
        said.match_indices(leaf).any(is_whole)
    };
    !said.is_empty() && leaves(&structured).take(VALUES_COMPARED).all(is_said)
}

fn leaves(value: &Value) -> Box<dyn Iterator<Item = String> + '_> {
    match value {
        Value::Array(items) => Box::new(items.iter().flat_map(leaves)),
        Value::Object(members) => Box::new(members.values().flat_map(leaves)),
        Value::Null => Box::new(None.into_iter()),
        Value::String(text) => {
            // A server that wraps a tool's own JSON has it as a string here, and as it is in the text.
            let inner = serde_json::from_str::<Value>(text).ok().filter(|it| !it.is_string());
            Box::new(
                inner.map_or_else(|| vec![text.clone()], |it| leaves(&it).collect()).into_iter(),
            )
        }
        other => Box::new([other.to_string()].into_iter()),
    }
}

fn add_block(message: &mut ChatMessage, block: &Object) {
    match string(block, "type").as_str() {
        "text" => add_text(message, &string(block, "text")),
        "image" | "audio" => add_binary(message, string(block, "mimeType"), string(block, "data")),
        "resource" => add_resource(message, &block.read("resource").unwrap_or_default()),
        "resource_link" => {
            let name = string(block, "name");
            let uri = string(block, "uri");
            add_text(message, &format!("[link to the resource {name:?}: {uri}]"));
        }
        other => add_text(message, &format!("[content of type {other:?}, left out]")),
    }
}

fn add_resource(message: &mut ChatMessage, resource: &Object) {
    if let Some(blob) = resource.read("blob") {
        return add_binary(message, string(resource, "mimeType"), blob);
    }
    let uri = string(resource, "uri");
    let text = string(resource, "text");
    add_text(message, &format!("<resource uri={uri:?}>\n{text}\n</resource>"));
}

fn add_binary(message: &mut ChatMessage, mime_type: String, data: String) {
    if IMAGE_TYPES.contains(&mime_type.as_str()) {
        add_text(message, "[image]");
        message.images.push(Image { mime_type, data });
    } else {
        let size = data.trim_end_matches('=').len() * 3 / 4;
        add_text(message, &format!("[{size} bytes of type {mime_type:?}, left out]"));
    }
}

fn list(object: &Object, key: &str) -> Vec<Object> {
    let items: Vec<Json> = object.read(key).unwrap_or_default();
    items.iter().map(Json::members).collect()
}

/// A string that JavaScript cut inside an emoji is not Unicode. A model can read its JSON form.
fn string(object: &Object, key: &str) -> String {
    let Some(value) = object.get(key) else { return String::new() };
    value.parse().unwrap_or_else(|_| value.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result(text: &str) -> ChatMessage {
        tool_result(&Json::from_text(text).unwrap())
    }

    #[test]
    fn every_result_becomes_text() {
        for (given, expected) in [
            (r#"{"content":[{"type":"text","text":"8"}],"structuredContent":{"n":8}}"#, "8"),
            (
                r#"{"content":[{"type":"text","text":"1 boat"}],"structuredContent":{"a":["Heron"]}}"#,
                "1 boat\n\n{\"a\":[\"Heron\"]}",
            ),
            (
                r#"{"content":[{"type":"text","text":"{\"a\": \"\\u8239\"}"}],"structuredContent":{"a":"船"}}"#,
                r#"{"a": "\u8239"}"#,
            ),
            (
                r#"{"content":[{"type":"text","text":"item 104"}],"structuredContent":[104,4]}"#,
                "item 104\n\n[104,4]",
            ),
            (r#"{"content":[],"structuredContent":{"n":1.10}}"#, r#"{"n":1.10}"#),
            (r#"{"content":[{"type":"text","text":"a\ud83d"}]}"#, r#""a\ud83d""#),
            (r#"{"content":null,"structuredContent":null}"#, "[no output]"),
            (
                r#"{"content":[{"type":"audio","mimeType":"audio/wav","data":"AAA="}]}"#,
                r#"[2 bytes of type "audio/wav", left out]"#,
            ),
            (
                r#"{"content":[{"type":"resource","resource":{"uri":"a://b","text":"c"}}]}"#,
                "<resource uri=\"a://b\">\nc\n</resource>",
            ),
        ] {
            assert_eq!(result(given).content, expected);
        }
    }

    #[test]
    fn an_image_stays_an_image_and_a_failure_a_failure() {
        let message = result(
            r#"{"isError":true,"content":[{"type":"image","mimeType":"image/png","data":"AA=="}]}"#,
        );
        assert_eq!((&*message.content, &*message.images[0].data), ("[image]", "AA=="));
        assert!(message.is_error);
    }
}
