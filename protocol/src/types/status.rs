//! What the daemon says about itself and its servers.

use std::path::PathBuf;

use crate::{ClientInfo, Problem, RunningCall};

wire! {
    pub struct Status {
        pub daemon: DaemonInfo,
        /// One row for each instance, or for each server that has none.
        pub servers: Vec<ServerStatus>,
        pub problems: Vec<Problem>,
        #[serde(default)]
        pub clients: Vec<ClientInfo>,
        /// The tool calls in flight, the oldest first.
        #[serde(default)]
        pub calls: Vec<RunningCall>,
    }

    pub struct DaemonInfo {
        pub pid: u32,
        pub version: String,
        pub uptime_seconds: u64,
        pub memory_bytes: Option<u64>,
        pub clients: usize,
        pub socket: PathBuf,
        pub config: PathBuf,
        /// The MCP gateway's HTTP listener, if it is on.
        pub http: Option<HttpInfo>,
    }

    pub struct HttpInfo {
        pub url: String,
        /// Where the generated token is, if the config gives none.
        pub token_file: Option<PathBuf>,
    }

    pub struct ServerStatus {
        pub name: String,
        pub state: ServerState,
        /// `stdio`, `http` or `sse`.
        pub transport: Option<String>,
        /// `user`, `workspace`, `host`, `client`, `call` or `session`.
        pub scope: String,
        /// The workspace, host, client or session that the instance belongs to.
        pub owner: Option<String>,
        /// The sub-agent or thread of that host, if the instance is one's own.
        pub agent: Option<String>,
        /// The file that declares the server.
        pub source: Option<PathBuf>,
        /// The MCP revision in use.
        pub protocol: Option<String>,
        pub pid: Option<u32>,
        pub uptime_seconds: Option<u64>,
        /// Resident memory of the server and its children.
        pub memory_bytes: Option<u64>,
        /// Connected clients that have used the instance.
        pub clients: usize,
        pub in_flight: usize,
        pub calls: u64,
        pub restarts: u64,
        pub last_error: Option<String>,
        /// Whether it runs confined.
        #[serde(default)]
        pub sandboxed: bool,
    }

    pub struct SessionList {
        pub sessions: Vec<ServerStatus>,
    }

    pub struct SessionParams {
        pub session: String,
        /// Closes the session on this server only.
        pub server: Option<String>,
    }

    #[serde(default)]
    pub struct LogsParams {
        pub server: Option<String>,
        /// How many lines, from the end. The default is 100.
        pub lines: Option<usize>,
        /// Then keeps running, and reports each new line as `$/progress` of the kind `line`.
        pub follow: bool,
        /// Also gives the lines of a server's instances that run for other accounts or projects.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub all_accounts: bool,
    }

    pub struct Logs {
        pub file: PathBuf,
        pub lines: Vec<String>,
        /// How many lines were left out because they are another account's or project's.
        #[serde(default)]
        pub withheld: usize,
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    serde::Serialize,
    serde::Deserialize,
    schemars::JsonSchema,
)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ServerState {
    /// It starts on first use.
    #[default]
    Stopped,
    Starting,
    Ready,
    /// Its running calls are finishing before it stops.
    Draining,
    /// It crashed, and will be started again shortly.
    BackingOff,
    /// It could not be started or reached. The next use tries again.
    Failed,
    /// It turned a request away, and waits for `swb login`.
    NeedsLogin,
    Disabled,
    /// It comes from a project's file and waits for `swb trust`.
    Untrusted,
    /// Its entry is wrong, or needs a value that the caller lacks.
    Invalid,
    /// A state that a later release added.
    #[serde(other)]
    Unknown,
}
