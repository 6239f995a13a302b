//! Turns what a server returned into text and files. What has no known form is shown as JSON.

mod save;
mod view;

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use swb_protocol::{Object, Result};
pub use view::JsonView;

use crate::cli::ui::terminal;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Debug, PartialEq)]
pub enum Piece<'a> {
    Text(String),
    Json(&'a str),
    File { bytes: Vec<u8>, origin: String, mime_type: String },
}

pub fn of_tool<'a>(result: &JsonView<'a>) -> Vec<Piece<'a>> {
    let structured = result.get("structuredContent").map(|it| Piece::Json(it.raw()));
    let Some(content) = result.list("content") else {
        return vec![structured.unwrap_or(Piece::Json(result.raw()))];
    };
    let mut pieces: Vec<_> = content.iter().map(block).collect();
    // SDKs repeat a text as the only member of the structure, even an empty one.
    let is_empty_text = |raw: &str| {
        let members = serde_json::from_str::<Object>(raw).unwrap_or_default();
        members.iter().map(|(_, value)| value.text()).eq(["\"\""])
    };
    if pieces == [Piece::Text(String::new())]
        && result.get("structuredContent").is_none_or(|it| is_empty_text(it.raw()))
    {
        return Vec::new();
    }
    if !pieces.iter().any(|piece| matches!(piece, Piece::Text(text) if !text.is_empty())) {
        pieces.extend(structured);
    }
    pieces
}

pub fn of_resource<'a>(result: &JsonView<'a>) -> Vec<Piece<'a>> {
    let Some(contents) = result.list("contents") else { return vec![Piece::Json(result.raw())] };
    contents.iter().map(|it| resource(it).unwrap_or(Piece::Json(it.raw()))).collect()
}

/// A lone user message is its text alone, ready for a pipe. A dialogue names each speaker.
pub fn of_prompt<'a>(result: &JsonView<'a>) -> Vec<Piece<'a>> {
    let Some(messages) = result.list("messages") else { return vec![Piece::Json(result.raw())] };
    let mut pieces = Vec::new();
    for message in &messages {
        if let Some(role) = message.text("role").filter(|role| messages.len() > 1 || role != "user")
        {
            pieces.push(Piece::Text(format!("[{role}]")));
        }
        match (message.list("content"), message.get("content")) {
            (Some(blocks), _) => pieces.extend(blocks.iter().map(block)),
            (None, Some(content)) => pieces.push(block(&content)),
            (None, None) => pieces.push(Piece::Json(message.raw())),
        }
    }
    pieces
}

/// Prints each piece on lines of its own. A file is saved, and its path printed.
pub fn show(pieces: Vec<Piece<'_>>) -> Result<()> {
    pieces.into_iter().try_for_each(|piece| match piece {
        Piece::Text(text) => terminal::data_line(&text),
        Piece::Json(raw) if terminal::stdout_is_terminal() => {
            terminal::data_line(&JsonView::open(raw).pretty())
        }
        Piece::Json(raw) => terminal::data_line(raw),
        Piece::File { bytes, origin, mime_type } => {
            terminal::data_line(&save::save(&bytes, &origin, &mime_type)?.to_string_lossy())
        }
    })
}

fn block<'a>(block: &JsonView<'a>) -> Piece<'a> {
    let known = match block.text("type").as_deref() {
        Some("text") => block.text("text").map(Piece::Text),
        Some(kind @ ("image" | "audio")) => file(block, "data", kind.to_owned()),
        Some("resource") => block.get("resource").and_then(|it| resource(&it)),
        Some("resource_link") => block.text("uri").map(Piece::Text),
        _ => None,
    };
    known.unwrap_or(Piece::Json(block.raw()))
}

fn resource(contents: &JsonView<'_>) -> Option<Piece<'static>> {
    let blob = || file(contents, "blob", contents.text("uri").unwrap_or_default());
    contents.text("text").map(Piece::Text).or_else(blob)
}

fn file(holder: &JsonView<'_>, key: &str, origin: String) -> Option<Piece<'static>> {
    let mut encoded = holder.text(key)?.into_bytes();
    // Python's `encodebytes` and the `base64` program wrap their lines.
    encoded.retain(|byte| !byte.is_ascii_whitespace());
    let mime_type = holder.text("mimeType").unwrap_or_default();
    Some(Piece::File { bytes: BASE64.decode(encoded).ok()?, origin, mime_type })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(text: &str) -> Piece<'static> {
        Piece::Text(text.to_owned())
    }

    #[test]
    fn every_tool_result_has_a_form() {
        let image =
            Piece::File { bytes: b"hi".into(), origin: "image".into(), mime_type: "".into() };
        for (result, expected) in [
            (
                r#"{"content":[{"type":"text","text":"42"}],"structuredContent":{}}"#,
                vec![text("42")],
            ),
            (
                r#"{"content":[],"structuredContent":{"n":1.10}}"#,
                vec![Piece::Json(r#"{"n":1.10}"#)],
            ),
            (r#"{"content":[],"structuredContent":null}"#, vec![]),
            (
                r#"{"content":[{"type":"text","text":""}],"structuredContent":{"content":""}}"#,
                vec![],
            ),
            (r#"{"content":[{"type":"image","data":"aG\nk"}]}"#, vec![image]),
            (
                r#"{"content":[{"type":"video"},7]}"#,
                vec![Piece::Json(r#"{"type":"video"}"#), Piece::Json("7")],
            ),
            (r#"{"content":[{"type":"resource","resource":{"text":"a"}}]}"#, vec![text("a")]),
            (r#"{"\ud83d":1,"content":[{"type":"text","text":"a\ud83d"}]}"#, vec![text("a���")]),
            (r#"{"content":"odd"}"#, vec![Piece::Json(r#"{"content":"odd"}"#)]),
            ("null", vec![Piece::Json("null")]),
        ] {
            assert_eq!(of_tool(&JsonView::open(result)), expected, "{result}");
        }
    }

    #[test]
    fn deep_nesting_beside_the_text_is_harmless() {
        let deep = format!("{}{}", "[".repeat(50_000), "]".repeat(50_000));
        let result = format!(r#"{{"_meta":{deep},"content":[{{"type":"text","text":"a"}}]}}"#);
        assert_eq!(of_tool(&JsonView::open(&result)), [text("a")]);
        assert!(JsonView::open(&result).pretty().len() < result.len() * 60);
    }

    #[test]
    fn only_a_dialogue_names_its_speakers() {
        let said = |role| format!(r#"{{"role":"{role}","content":{{"type":"text","text":"a"}}}}"#);
        let one = format!(r#"{{"messages":[{}]}}"#, said("user"));
        let two = format!(r#"{{"messages":[{},{}]}}"#, said("user"), said("assistant"));
        assert_eq!(of_prompt(&JsonView::open(&one)), [text("a")]);
        assert_eq!(of_prompt(&JsonView::open(&two)), ["[user]", "a", "[assistant]", "a"].map(text));
    }
}
