//! The handshake, and what travels beside a running request.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ChatMessage, Id, Json, Problem, ReloadReport, ServerState};

wire! {
    #[serde(default)]
    pub struct InitializeParams {
        pub client_info: Option<Implementation>,
        /// Decides the workspace: the nearest folder above with `.mcp.json` or `.git`, else this one.
        pub cwd: Option<PathBuf>,
        /// Fills `${VAR}` and gives servers their PATH. Without it, the daemon's own is used.
        pub env: Option<BTreeMap<String, String>>,
        /// The umask of the servers that this client starts. Without it, the daemon's own is used.
        pub umask: Option<u32>,
        /// The named session that this connection's requests go to, unless they name another.
        pub session: Option<String>,
        /// Any text that this program repeats when it connects again, and that no other sends. A
        /// host that sends one is told of the state that it lost with an earlier daemon.
        pub identity: Option<String>,
        pub capabilities: ClientCapabilities,
    }

    pub struct Implementation {
        pub name: String,
        pub version: Option<String>,
    }

    #[serde(default)]
    pub struct ClientCapabilities {
        /// The client answers `approval/request`.
        pub approvals: bool,
        /// The client answers `input/request` for `elicitation/create`.
        pub elicitation: bool,
        /// The client answers `input/request` for `sampling/createMessage`.
        pub sampling: bool,
        /// The client answers `input/request` for `roots/list`. Otherwise its workspace is its root.
        pub roots: bool,
    }

    pub struct InputParams {
        /// The id of the request that caused the question.
        pub request: Option<Id>,
        pub server: String,
        /// `elicitation/create`, `sampling/createMessage` or `roots/list`.
        pub method: String,
        /// As the server sent them.
        pub params: Option<Json>,
    }

    pub struct InitializeResult {
        pub protocol_version: u32,
        pub server_info: Implementation,
        pub capabilities: DaemonCapabilities,
    }

    #[serde(default)]
    pub struct DaemonCapabilities {
        pub methods: Vec<String>,
        /// How many requests a connection may have running. One more is refused.
        pub requests_in_flight: usize,
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct CancelParams {
    pub id: Id,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProgressParams {
    /// The `progressToken` in the request's params.
    pub token: Id,
    pub value: Progress,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Progress {
    /// The request is waiting for a server to start.
    Starting {
        server: String,
    },
    /// A server's own progress report. A slow reader may miss some.
    Report {
        server: String,
        progress: f64,
        total: Option<f64>,
        message: Option<String>,
    },
    /// A server's log message.
    Log {
        server: String,
        level: String,
        message: String,
    },
    /// A line of the log that is being followed.
    Line {
        text: String,
    },
    /// A message to or from the server of a traced call, with its secrets blanked.
    Wire {
        sent: bool,
        text: String,
    },
    /// The server has restarted, so what it remembered from earlier calls is gone.
    Reset {
        server: String,
        reason: String,
    },
    Warning {
        problem: Problem,
    },
    /// The next piece of the model's answer.
    Text {
        delta: String,
    },
    /// The next piece of the model's reasoning.
    Thinking {
        delta: String,
    },
    /// The model's call waits for the user's approval.
    Waiting {
        call_id: String,
        server: String,
        tool: String,
        /// In a detached turn, its id in `approvals/list`.
        approval: Option<String>,
    },
    /// The model's call has been approved, and is being made.
    Call {
        call_id: String,
        server: String,
        tool: String,
        read_only: bool,
    },
    /// The model's API failed, and is tried again after a wait.
    Retrying {
        reason: String,
        seconds: f64,
    },
    /// The older messages are being summarised, to fit the model's context.
    Compacting,
    /// A finished message of the turn. In a stored chat it is on disk by now.
    Message {
        message: Box<ChatMessage>,
    },
    /// A kind that a later release added.
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Event {
    ConfigReloaded {
        report: ReloadReport,
    },
    ServerState {
        server: String,
        state: ServerState,
    },
    /// `list` is `tools`, `resources` or `prompts`.
    ListChanged {
        server: String,
        list: String,
    },
    ResourceUpdated {
        server: String,
        uri: String,
    },
    /// A server's log message that belongs to no one call.
    Log {
        server: String,
        level: String,
        message: String,
    },
    /// A detached turn's call has begun to wait, or waits no longer. Read `approvals/list`.
    ApprovalsChanged,
    /// A stored chat's turn has begun or ended, or a chat was deleted. Read `chats/list`.
    ChatsChanged,
    /// Calls have ended since the last such event. Sent after `history/subscribe`.
    HistoryChanged,
    /// The daemon was told to stop, so the end of the connection that follows is no crash.
    Stopping,
    /// Events came too fast and some were dropped, so read again whatever you keep.
    Missed,
    /// A kind that a later release added.
    #[serde(other)]
    Unknown,
}
