//! Keeps a conversation within the model's context, by having the model summarise its older part.
//! The stored messages are not touched.

use std::sync::Arc;

use swb_protocol::{ChatMessage, ErrorKind, Result, Role, Usage};

use super::transcript::Transcript;
use crate::config::Model;
use crate::model::{Ending, ModelClient, ModelMessage, ToolSpec};

const IMAGE_TOKENS: usize = 1500;
pub const QUESTION: &str = "\n\nThe user's latest message:\n";
const INSTRUCTIONS: &str = "You keep notes on a conversation between a user and an assistant that uses \
    tools. Rewrite the notes so that they also cover the new part. Keep the user's goals and wishes, \
    the facts learned, names, ids and paths, what was done and what is still open. Be brief. Reply \
    with the notes alone.";

/// About how many tokens the next request has. The provider's last count is used where it is higher.
pub fn size(transcript: &Transcript, tools: &[ToolSpec]) -> usize {
    let of_tool = |tool: &ToolSpec| {
        tokens(tool.parameters.text()) + tokens(tool.description.as_deref().unwrap_or(""))
    };
    let estimate = weight(transcript.view()) + tools.iter().map(of_tool).sum::<usize>();
    let later = transcript.since_compaction();
    let counted = later.iter().enumerate().rev().find_map(|(at, entry)| {
        let usage = entry.message.usage?;
        Some(usage.input_tokens as usize + weight(&later[at..]))
    });
    estimate.max(counted.unwrap_or(0))
}

/// How many of `entries` to summarise so that about `keep` tokens stay. A call is never parted from
/// its results, and the latest message or round always stays.
pub fn cut(entries: &[ModelMessage], keep: usize) -> usize {
    let mut kept = 0;
    let mut cut = None;
    for (at, entry) in entries.iter().enumerate().rev() {
        kept += weight(std::slice::from_ref(entry));
        if kept > keep && cut.is_some() {
            break;
        }
        if entry.message.role != Role::Tool {
            cut = Some(at);
        }
    }
    cut.unwrap_or(0)
}

/// Notes on the first `count` recent messages, written in as many steps as `window` demands.
pub async fn summarise(
    models: &ModelClient,
    model: &Model,
    transcript: &Transcript,
    count: usize,
    window: usize,
) -> Result<(String, Usage)> {
    let model = &Model {
        max_tokens: model.max_tokens.or((window < 32_000).then_some(window as u32 / 6)),
        ..model.clone()
    };
    let (older, newer) = transcript.recent().split_at(count);
    let earlier = transcript.state.summary.as_deref().unwrap_or_default();
    let mut notes = earlier.to_owned();
    let mut usage = Usage::default();
    let lines: Vec<String> = older.iter().map(|entry| line(&entry.message, window / 2)).collect();
    let mut lines = lines.into_iter().peekable();
    while let Some(mut part) = lines.next() {
        let mut size = tokens(&part);
        while let Some(line) = lines.next_if(|line| size + tokens(line) <= window / 2) {
            size += tokens(&line);
            part += &line;
        }
        let task = format!("<notes>\n{notes}\n</notes>\n\n<new_part>\n{part}</new_part>");
        let history =
            [ChatMessage::new(Role::System, INSTRUCTIONS), ChatMessage::new(Role::User, task)]
                .map(ModelMessage::from);
        let reply = models.complete(model, &Arc::new(history.into()), &[], &mut |_| ()).await?;
        usage += reply.message.usage.unwrap_or_default();
        notes = abridged(reply.message.content.trim(), window / 2);
        if notes.is_empty() || !matches!(Ending::of(&reply.message), Ending::Whole | Ending::Cut) {
            let error = ErrorKind::ModelError
                .error("the model wrote no summary, so the chat cannot be compacted");
            return Err(error.hint("Ask again, or with another --model."));
        }
    }
    // In the middle of a turn, the question itself must not be left to a paraphrase.
    let is_user = |entry: &&ModelMessage| entry.message.role == Role::User;
    let question = older.iter().rfind(is_user).map(|it| abridged(&it.message.content, window / 4));
    let question = question.as_deref().or_else(|| Some(earlier.split_once(QUESTION)?.1));
    if let (None, Some(question)) = (newer.iter().find(is_user), question) {
        // The model may have copied the last one into its notes.
        notes = format!("{}{QUESTION}{question}", notes.replace(QUESTION, "\n"));
    }
    Ok((notes, usage))
}

/// A rough count that errs high: four ASCII bytes to a token, and one token for any other character.
pub fn tokens(text: &str) -> usize {
    let ascii = text.bytes().filter(u8::is_ascii).count();
    ascii.div_ceil(4) + text.chars().count() - ascii
}

fn weight(entries: &[ModelMessage]) -> usize {
    let of = |ModelMessage { message, .. }: &ModelMessage| {
        let calls: usize = message.tool_calls.iter().map(|call| 8 + tokens(&call.arguments)).sum();
        4 + tokens(&message.content)
            + calls
            + (message.images.len() + message.documents.len()) * IMAGE_TOKENS
    };
    entries.iter().map(of).sum()
}

fn line(message: &ChatMessage, most_bytes: usize) -> String {
    let speaker = match (message.role, &message.name) {
        (Role::Tool, Some(tool)) => format!("Result of {tool}"),
        (role, _) => format!("{role:?}"),
    };
    let calls: String = message
        .tool_calls
        .iter()
        .map(|call| format!("\n[calls {} {}]", call.name, call.arguments))
        .collect();
    format!("{speaker}: {}\n\n", abridged(&format!("{}{calls}", message.content), most_bytes))
}

/// Keeps both ends, since a question comes after the text that it is about.
fn abridged(text: &str, most_bytes: usize) -> String {
    if text.len() <= most_bytes {
        return text.to_owned();
    }
    let half = most_bytes / 2;
    let head = text.floor_char_boundary(half);
    let tail = text.ceil_char_boundary(text.len() - half);
    format!("{}\n[...]\n{}", &text[..head], &text[tail..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cut_never_parts_a_call_from_its_results() {
        use Role::{Assistant, Tool, User};
        let entries = [User, Assistant, Tool, Tool, Assistant, User, Assistant, Tool]
            .map(|role| ModelMessage::from(ChatMessage::new(role, "x".repeat(24))));
        let cuts = [0, 20, 30, 40, 60, 70, 80].map(|keep| cut(&entries, keep));
        assert_eq!(cuts, [6, 6, 5, 4, 4, 1, 0]);
    }
}
