//! Turns what servers return into messages for a model.
//!
//! Base64 never reaches a model as text: an image or a PDF stays one, encoded text is decoded, and
//! other binary content becomes a line that says what was left out.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD};
use serde_json::Value;
use swb_protocol::{
    AttachedFile, ChatMessage, ErrorKind, Image, Json, Object, Result, Role, without_bom,
};

use crate::model::PDF;

/// The formats that every provider with vision accepts.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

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

/// Adds a file of the client's to `message`. An image or a PDF is also returned, with its name.
pub fn attach_file(
    message: &mut ChatMessage,
    AttachedFile { name, data }: &AttachedFile,
) -> Result<Option<(String, Image)>> {
    let wrong = |what: &str| ErrorKind::InvalidArguments.error(format!("the file {name:?} {what}"));
    let bytes = BASE64_STANDARD.decode(data).map_err(|_| wrong("is not in base64"))?;
    let mime_type = match &bytes[..] {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        [b'%', b'P', b'D', b'F', b'-', ..] => PDF,
        _ => {
            let text = str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(
                || {
                    wrong("is not UTF-8 text, a PDF, or a PNG, JPEG, GIF or WebP image")
                        .hint("Convert it. Windows PowerShell's > writes UTF-16.")
                },
            )?;
            add_text(message, &format!("<file name={name:?}>\n{}\n</file>", without_bom(text)));
            return Ok(None);
        }
    };
    add_text(message, &format!("<file name={name:?}/>"));
    add_binary(message, mime_type.to_owned(), data.clone());
    Ok(Some((name.clone(), Image { mime_type: mime_type.to_owned(), data: data.clone() })))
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

/// Whether the text is the same JSON, or the value of its only member. A summary is neither.
fn is_repeated(structured: &Json, blocks: &[Object]) -> bool {
    let Ok(structured) = structured.parse::<Value>() else { return false };
    let texts: Vec<String> = blocks.iter().filter_map(|block| block.read("text")).collect();
    let says = |text: &String, value: &Value| {
        value == text.as_str() || serde_json::from_str::<Value>(text).is_ok_and(|it| it == *value)
    };
    // Python's SDK gives a list as one text for each item.
    let says_each = |items: &Vec<Value>| {
        !items.is_empty()
            && items.len() == texts.len()
            && texts.iter().zip(items).all(|(text, it)| says(text, it))
    };
    let only_member =
        structured.as_object().filter(|it| it.len() == 1).and_then(|it| it.values().next());
    [&structured].into_iter().chain(only_member).any(|value| {
        texts.iter().any(|text| says(text, value)) || value.as_array().is_some_and(says_each)
    })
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
    let uri = string(resource, "uri");
    let text = match resource.read::<String>("blob") {
        None => string(resource, "text"),
        Some(blob) => {
            let mime_type = string(resource, "mimeType");
            match decoded_text(&blob).filter(|_| mime_type != PDF) {
                Some(text) => text,
                None => return add_binary(message, mime_type, blob),
            }
        }
    };
    add_text(message, &format!("<resource uri={uri:?}>\n{text}\n</resource>"));
}

/// Servers label text with many types, or with none, so the bytes decide.
fn decoded_text(blob: &str) -> Option<String> {
    let letters = blob.replace(['=', '\r', '\n'], "");
    let text = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(letters).ok()?).ok()?;
    text.chars().all(|c| !c.is_control() || c.is_whitespace() || c == '\x1b').then_some(text)
}

fn add_binary(message: &mut ChatMessage, mime_type: String, data: String) {
    if IMAGE_TYPES.contains(&mime_type.as_str()) {
        add_text(message, "[image]");
        message.images.push(Image { mime_type, data });
    } else if mime_type == PDF {
        add_text(message, "[PDF]");
        message.documents.push(Image { mime_type, data });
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
            (
                r#"{"content":[{"type":"text","text":"order 7"}],"structuredContent":{"order":7,"paid":null}}"#,
                "order 7\n\n{\"order\":7,\"paid\":null}",
            ),
            (
                r#"{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}],"structuredContent":{"result":["a","b"]}}"#,
                "a\n\nb",
            ),
            (
                r#"{"content":[{"type":"resource","resource":{"uri":"a://b","blob":"YSxi"}}]}"#,
                "<resource uri=\"a://b\">\na,b\n</resource>",
            ),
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
