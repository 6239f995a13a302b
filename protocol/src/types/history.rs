//! The record of tool calls.

use std::path::PathBuf;

wire! {
    /// Each filter that is given must hold.
    #[serde(default)]
    pub struct HistoryParams {
        pub server: Option<String>,
        /// A glob for `server`, `tool` or `server.tool`.
        pub tool: Option<String>,
        /// A glob for the client's name.
        pub client: Option<String>,
        /// Only calls with this outcome. `failed` stands for every outcome but `ok`.
        pub outcome: Option<String>,
        /// Only calls that began in the last so many seconds.
        pub since_seconds: Option<u64>,
        /// Only calls whose `id` is greater, which is how to follow the history.
        pub after: Option<u64>,
        /// How many of the latest to return. The default is 50.
        pub limit: Option<u32>,
    }

    pub struct History {
        /// In the order in which they ended.
        pub calls: Vec<CallRecord>,
    }

    pub struct CallRecord {
        pub id: u64,
        /// RFC 3339, in UTC.
        pub started_at: String,
        pub duration_ms: f64,
        pub client: String,
        /// Tells apart the clients of one name, within one run of the daemon.
        pub client_id: u64,
        /// The host's sub-agent or thread that made the call.
        pub agent: Option<String>,
        pub workspace: Option<PathBuf>,
        pub server: String,
        pub tool: String,
        /// `ok`, `tool_error`, or the `kind` of the error.
        pub outcome: String,
        /// The start of the arguments' JSON text, if `history.arguments` was on.
        pub arguments: Option<String>,
    }

    pub struct RunningCall {
        pub client: String,
        pub client_id: u64,
        /// The host's sub-agent or thread that made the call.
        pub agent: Option<String>,
        pub server: String,
        pub tool: String,
        pub duration_ms: f64,
    }

    pub struct ClientInfo {
        pub id: u64,
        pub name: String,
        pub workspace: Option<PathBuf>,
        pub uptime_seconds: u64,
    }
}
