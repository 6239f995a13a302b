//! The agent's turns and messages, in one form for every model API.

use std::path::PathBuf;

use crate::{CallParams, Id, Json, Problem, Usage};

wire! {
    #[serde(default)]
    pub struct AskParams {
        pub question: String,
        /// Continues the stored chat of this name, or creates it. Without it nothing is stored.
        pub chat: Option<String>,
        /// Earlier messages, for a program that keeps the history itself. With no `question`, the
        /// model answers the last of them.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub messages: Vec<ChatMessage>,
        pub images: Vec<Image>,
        /// Texts, images and PDFs to attach. The turn fails if the model cannot take one.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub files: Vec<AttachedFile>,
        /// Text that the question is about.
        pub context: Option<String>,
        /// A key of `models`, or a model's own name when the config has none.
        pub model: Option<String>,
        pub system: Option<String>,
        pub temperature: Option<f64>,
        pub max_tokens: Option<u32>,
        /// Offers the tools of these servers only.
        pub servers: Vec<String>,
        /// Offers no server's tools, and starts no server for its list.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub no_tools: bool,
        /// The client's own tools, which it runs when it gets `tool/request`. They need no approval.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub tools: Vec<ClientTool>,
        /// A JSON Schema that the answer must fit. The checked value is the result's `output`.
        pub output_schema: Option<Json>,
        /// Uses this named session's instances of the servers.
        pub session: Option<String>,
        /// The most requests to the model, in place of `limits.modelRounds`.
        pub max_rounds: Option<usize>,
        /// The longest that the whole turn may take.
        pub timeout_seconds: Option<f64>,
        /// Returns once the question is stored, and lets the turn go on without this client. It
        /// needs a `chat`. Its approvals wait in `approvals/list`.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub detach: bool,
        /// Resources to attach, each a `URI` or a `SERVER:URI`.
        pub resources: Vec<String>,
        /// A prompt whose messages open the turn.
        pub prompt: Option<CallParams>,
        /// Approves every tool that no rule denies.
        pub yes: bool,
        /// Approves the tools whose `server.tool` matches one of these globs.
        pub allow: Vec<String>,
        /// Answers the chat's last question again, in place of a new one. Its tool results are kept.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub retry: bool,
    }

    pub struct AttachedFile {
        /// What the model is told that it is called.
        pub name: String,
        /// Base64. The bytes decide whether it is text, an image or a PDF.
        pub data: String,
    }

    pub struct ClientTool {
        /// Up to 64 ASCII letters, digits, `_` and `-`. The model sees it as it is.
        pub name: String,
        pub description: Option<String>,
        /// The JSON Schema of its arguments, which are checked before the client is asked.
        pub input_schema: Option<Json>,
        /// Whether its calls may run together, and a failed turn may safely be repeated.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub read_only: bool,
    }

    pub struct ClientToolCall {
        /// The id of the `chats/ask` that offered the tool.
        pub request: Option<Id>,
        pub name: String,
        pub call_id: String,
        pub arguments: Json,
    }

    pub struct AskResult {
        pub answer: String,
        /// With an `outputSchema`, the value that fits it. `answer` is then its JSON text.
        #[serde(default, deserialize_with = "null_too")]
        pub output: Option<Json>,
        /// For a detached turn, the chat that it goes on in.
        pub chat: Option<String>,
        /// The messages of this turn.
        pub messages: Vec<ChatMessage>,
        /// Left out if the provider counted nothing.
        #[serde(default, skip_serializing_if = "uncounted")]
        pub usage: Usage,
        /// `stop` for a whole answer. Otherwise `length`, `refusal`, `empty`, `max_rounds`,
        /// `unparsed_call`, `repeated_failure`, `detached`, or the provider's own word. The turn in an
        /// error has `error`, `timeout` or `invalid_output`.
        pub finish_reason: String,
        /// What the provider said of an answer that is not whole.
        pub finish_detail: Option<String>,
        /// What the turn lacked, such as a server that did not start or a call that was refused.
        #[serde(default)]
        pub problems: Vec<Problem>,
    }

    #[serde(default)]
    pub struct ChatMessage {
        pub role: Role,
        pub content: String,
        pub thinking: Option<String>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub images: Vec<Image>,
        /// PDFs, in the form of images.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub documents: Vec<Image>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub tool_calls: Vec<ToolCall>,
        /// On a tool's message, the call that it answers.
        pub tool_call_id: Option<String>,
        /// On a tool's message, the tool as the model knows it.
        pub name: Option<String>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub is_error: bool,
        /// On the assistant's message: as in the turn's result, or `tool_calls`.
        pub finish_reason: Option<String>,
        /// What the provider said of a reply that is not whole.
        pub finish_detail: Option<String>,
        pub usage: Option<Usage>,
        /// On the assistant's message, the model that wrote it.
        pub model: Option<String>,
    }

    pub struct ChatParams {
        pub chat: String,
    }

    pub struct ChatGetParams {
        pub chat: String,
        /// Returns only this many messages, from the end.
        pub last: Option<usize>,
    }

    pub struct ChatList {
        /// The most recently used first.
        pub chats: Vec<ChatInfo>,
    }

    pub struct ChatInfo {
        pub name: String,
        /// The start of its first question.
        pub title: String,
        /// The model that its next turn uses, unless that names another.
        pub model: String,
        /// RFC 3339, in UTC.
        pub created_at: String,
        pub updated_at: String,
        pub message_count: u64,
        /// Whether a turn is running, which `chats/attach` can follow.
        pub running: bool,
        /// Where its first turn was asked, if that is known.
        pub folder: Option<PathBuf>,
    }

    pub struct Chat {
        pub chat: ChatInfo,
        pub system: Option<String>,
        /// What the model is given in place of the older messages, once the chat has been compacted.
        pub summary: Option<String>,
        /// The full record, whatever was capped or compacted for the model.
        pub messages: Vec<ChatMessage>,
    }

    pub struct TurnEnd {
        /// As in a turn's result, or `cancelled` or `error`. Absent if no turn was running.
        pub finish_reason: Option<String>,
        /// Why the turn failed, or what the provider said of an answer that is not whole.
        pub finish_detail: Option<String>,
        #[serde(default, deserialize_with = "null_too")]
        pub output: Option<Json>,
    }

    #[derive(Copy, Eq)]
    pub enum Role {
        System,
        #[default]
        User,
        Assistant,
        Tool,
    }

    pub struct Image {
        pub mime_type: String,
        /// Base64.
        pub data: String,
    }

    pub struct ToolCall {
        pub id: String,
        /// The tool as the model knows it: `server_tool`.
        pub name: String,
        /// The text that the model wrote, which may not be JSON.
        pub arguments: String,
        /// The server that `name` stands for, if it stands for a server's tool.
        pub server: Option<String>,
        /// That tool's own name.
        pub tool: Option<String>,
    }

    pub struct ApprovalParams {
        /// The id of the `chats/ask` whose model made the call.
        pub request: Option<Id>,
        pub server: String,
        pub tool: String,
        pub call_id: String,
        pub arguments: Json,
    }

    pub struct ApprovalResult {
        pub decision: Decision,
    }

    pub struct ApprovalList {
        /// The oldest first.
        pub approvals: Vec<WaitingApproval>,
    }

    /// A call of a detached turn that waits for the user.
    pub struct WaitingApproval {
        pub id: String,
        pub chat: String,
        /// The project that the turn works in.
        pub workspace: Option<PathBuf>,
        pub server: String,
        pub tool: String,
        pub call_id: String,
        pub arguments: Json,
        /// RFC 3339, in UTC.
        pub asked_at: String,
        /// When it is declined, if nobody has answered.
        pub expires_at: String,
    }

    pub struct ApprovalAnswer {
        pub id: String,
        pub decision: Decision,
    }

    #[derive(Copy, Eq)]
    #[non_exhaustive]
    pub enum Decision {
        Once,
        /// This tool, for the rest of this chat.
        Chat,
        /// This tool from now on: it is added to `approvals.allow`.
        Always,
        #[default]
        #[serde(other)]
        No,
    }
}

impl ChatMessage {
    pub fn new(role: Role, content: impl Into<String>) -> Self {
        Self { role, content: content.into(), ..Self::default() }
    }
}

/// A `null` that is there is a value, as when a schema allows it.
fn null_too<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Json>, D::Error> {
    serde::Deserialize::deserialize(input).map(Some)
}

fn uncounted(usage: &Usage) -> bool {
    *usage == Usage::default()
}
