//! Lets a model read a long result a page at a time.

use serde_json::json;
use swb_protocol::Json;

use crate::model::ToolSpec;

/// No server's tool can have this name, which has no underscore in it.
pub const NAME: &str = "read-more";

const SMALLEST_PAGE: usize = 256;

/// The bytes that each of several results may show.
pub fn share(bytes: usize, results: usize) -> usize {
    (bytes / results.max(1)).max(SMALLEST_PAGE)
}

pub fn spec() -> ToolSpec {
    let parameters = json!({
        "type": "object",
        "properties": {"call_id": {"type": "string"}, "offset": {"type": "integer", "minimum": 0}},
        "required": ["call_id", "offset"],
    });
    let description =
        Some("Reads on in a tool result that was cut short, from a byte offset.".to_owned());
    ToolSpec { name: NAME.to_owned(), description, parameters: Json::of(&parameters) }
}

/// Up to `size` bytes of `text` from `offset`, and how to go on.
pub fn page(text: &str, call_id: &str, offset: usize, size: usize) -> String {
    let start = text.floor_char_boundary(offset);
    let end = text.ceil_char_boundary(start.saturating_add(size));
    let part = &text[start..end];
    let total = text.len();
    if end == total {
        return format!("{part}\n\n[End of the result.]");
    }
    let next = json!({"call_id": call_id, "offset": end});
    format!(
        "{part}\n\n[Cut short: this is bytes {start} to {end} of {total}. For more, call {NAME} with {next}.]"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn following_the_offsets_reads_every_character_once() {
        let text = "数学 and 😀 more".repeat(9);
        for size in 1..12 {
            let mut read = String::new();
            loop {
                let page = page(&text, "c", read.len(), size);
                let (part, note) = page.rsplit_once("\n\n[").unwrap();
                read += part;
                if note.starts_with("End") {
                    break;
                }
                assert!(note.contains(&format!("\"offset\":{}}}", read.len())));
            }
            assert_eq!(read, text);
        }
    }
}
