//! Turns a chat's progress and messages into session updates, live or replayed. It does no I/O.
//!
//! Every tool call that is announced has an id of its own, and an outcome by the end of its turn.

use std::collections::{HashMap, HashSet};
use std::mem::take;

use agent_client_protocol::v1::schema::{
    ContentBlock, ContentChunk, ImageContent, SessionUpdate, ToolCall, ToolCallContent,
    ToolCallStatus as Status, ToolCallUpdate, ToolCallUpdateFields as Fields, ToolKind,
};
use serde_json::Value;
use swb_protocol::{ApprovalParams, ChatMessage, Image, Problem, Progress, Role};

use crate::cli::ui::export::fence_for;

const LONGEST_RESULT: usize = 64 * 1024;
const UNFINISHED: &str = "The turn ended before this call's outcome was known.";

#[derive(Default)]
pub struct Transcript {
    /// How often each call id has been used. Some models count from zero in every reply.
    uses: HashMap<String, usize>,
    open_calls: Vec<String>,
    /// A standing problem is reported with every turn, and shown once.
    warned: HashSet<String>,
    streamed_text: bool,
    streamed_thinking: bool,
}

impl Transcript {
    pub fn follow(&mut self, progress: Progress) -> Vec<SessionUpdate> {
        let update = match progress {
            Progress::Text { delta } => {
                self.streamed_text = true;
                SessionUpdate::AgentMessageChunk(chunk(delta))
            }
            Progress::Thinking { delta } => {
                self.streamed_thinking = true;
                SessionUpdate::AgentThoughtChunk(chunk(delta))
            }
            Progress::Message { message } if message.role != Role::User => {
                return self.replay(*message);
            }
            Progress::Call { call_id, server, tool, read_only } => {
                let kind = if read_only { ToolKind::Read } else { ToolKind::Other };
                let fields = Fields::new().title(format!("{server}.{tool}")).kind(kind);
                self.change(&call_id, fields.status(Status::InProgress))
            }
            Progress::Warning { problem } => {
                let text = described(problem);
                if !self.warned.insert(text.clone()) {
                    return Vec::new();
                }
                aside("Warning", &text)
            }
            Progress::Reset { server, reason } => aside(
                "Warning",
                &format!("server {server:?} restarted, so its state was reset: {reason}"),
            ),
            Progress::Retrying { reason, seconds } => {
                aside(&format!("Retrying in {seconds:.0} s"), &reason)
            }
            Progress::Compacting => aside("Compacting", "the older messages are being summarised"),
            _ => return Vec::new(),
        };
        vec![update]
    }

    /// Shows whatever part of a finished message has not been streamed.
    pub fn replay(&mut self, message: ChatMessage) -> Vec<SessionUpdate> {
        match message.role {
            Role::System => Vec::new(),
            Role::User => blocks(message.content, message.images)
                .map(|block| SessionUpdate::UserMessageChunk(chunk(block)))
                .collect(),
            Role::Assistant => self.reply(message),
            Role::Tool => {
                let id = message.tool_call_id.unwrap_or_default();
                self.open_calls.retain(|open| *open != id);
                let status = if message.is_error { Status::Failed } else { Status::Completed };
                let content = blocks(verbatim(&message.content), message.images);
                let content: Vec<_> = content.map(ToolCallContent::from).collect();
                vec![self.change(&id, Fields::new().status(status).content(content))]
            }
        }
    }

    /// The call as a permission request shows it. Not every editor displays the raw input.
    pub fn proposal(&self, call: &ApprovalParams) -> ToolCallUpdate {
        let fields = Fields::new()
            .title(format!("{}.{}", call.server, call.tool))
            .raw_input(input(call.arguments.text()))
            .content(vec![fenced(call.arguments.text()).into()]);
        ToolCallUpdate::new(self.unique(&call.call_id), fields)
    }

    pub fn end_turn(&mut self) -> Vec<SessionUpdate> {
        self.streamed_text = false;
        self.streamed_thinking = false;
        let failed = || Fields::new().status(Status::Failed).content(vec![UNFINISHED.into()]);
        take(&mut self.open_calls).iter().map(|id| self.change(id, failed())).collect()
    }

    fn reply(&mut self, message: ChatMessage) -> Vec<SessionUpdate> {
        let unseen =
            |text: String, streamed: bool| (!streamed && !text.is_empty()).then(|| chunk(text));
        let thinking =
            unseen(message.thinking.unwrap_or_default(), take(&mut self.streamed_thinking));
        let text = unseen(message.content, take(&mut self.streamed_text));
        let mut updates = Vec::from_iter(thinking.map(SessionUpdate::AgentThoughtChunk));
        updates.extend(text.map(SessionUpdate::AgentMessageChunk));
        self.open_calls.clear();
        for call in message.tool_calls {
            *self.uses.entry(call.id.clone()).or_default() += 1;
            let pending = ToolCall::new(self.unique(&call.id), call.name);
            updates.push(SessionUpdate::ToolCall(pending.raw_input(input(&call.arguments))));
            self.open_calls.push(call.id);
        }
        updates
    }

    fn change(&self, id: &str, fields: Fields) -> SessionUpdate {
        SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(self.unique(id), fields))
    }

    fn unique(&self, id: &str) -> String {
        match self.uses.get(id) {
            Some(uses @ 2..) => format!("{id}#{uses}"),
            _ => id.to_owned(),
        }
    }
}

fn chunk(content: impl Into<ContentBlock>) -> ContentChunk {
    ContentChunk::new(content.into())
}

fn blocks(text: String, images: Vec<Image>) -> impl Iterator<Item = ContentBlock> {
    let image = |it: Image| ContentBlock::Image(ImageContent::new(it.data, it.mime_type));
    (!text.is_empty()).then(|| text.into()).into_iter().chain(images.into_iter().map(image))
}

/// What a model writes as arguments need not be JSON.
fn input(arguments: &str) -> Value {
    serde_json::from_str(arguments).unwrap_or_else(|_| arguments.into())
}

fn described(Problem { server, message, hint, .. }: Problem) -> String {
    let unnamed = server.filter(|server| !message.contains(server));
    let subject = unnamed.map(|server| format!("server {server:?}: ")).unwrap_or_default();
    format!("{subject}{message}\n{}", hint.unwrap_or_default())
}

/// A quotation amid the answer, which is the one place that every editor shows.
fn aside(label: &str, text: &str) -> SessionUpdate {
    let mut quote = format!("\n\n> **{label}:** ");
    for c in text.trim().chars() {
        match c {
            '\n' | '\r' => quote.push_str("  \n> "),
            '\\' | '`' | '*' | '_' | '[' | '<' | '&' | '~' | '#' => quote.extend(['\\', c]),
            _ => quote.push(c),
        }
    }
    SessionUpdate::AgentMessageChunk(chunk(quote + "\n\n"))
}

/// Editors render a result as Markdown, which would let a tool load images from anywhere.
fn verbatim(result: &str) -> String {
    match result.len() {
        0 => String::new(),
        1..=LONGEST_RESULT => fenced(result),
        bytes => {
            let start = fenced(&result[..result.floor_char_boundary(LONGEST_RESULT)]);
            format!("{start}\nThis is the start of {bytes} bytes. The stored chat has them all.")
        }
    }
}

fn fenced(text: &str) -> String {
    let fence = fence_for(text);
    format!("{fence}\n{text}\n{fence}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_cannot_leave_its_fence() {
        assert_eq!(verbatim(""), "");
        assert_eq!(verbatim("42"), "```\n42\n```");
        assert_eq!(verbatim("```\n![](x)"), "````\n```\n![](x)\n````");
        let long = verbatim(&"语".repeat(LONGEST_RESULT));
        assert!(long.len() < LONGEST_RESULT + 100 && long.contains("196608 bytes"));
    }

    #[test]
    fn a_warning_stays_text() {
        let quote = "\n\n> **Warning:** !\\[a](b) \\<i>  \n> \\# c\n\n";
        let expected = SessionUpdate::AgentMessageChunk(chunk(quote));
        assert_eq!(aside("Warning", "![a](b) <i>\n# c\n"), expected);
    }
}
