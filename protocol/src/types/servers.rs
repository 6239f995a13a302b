//! Listing, describing and switching servers, and narrowing what a connection may use.

use std::path::PathBuf;

use crate::{Json, Problem, ServerStatus};

wire! {
    #[serde(default)]
    pub struct ServerListParams {
        /// The client's own config files for MCP servers, as absolute paths.
        pub host_files: Vec<PathBuf>,
    }

    pub struct ServerList {
        pub servers: Vec<ListedServer>,
        /// What is wrong with the config, or with a server's pinned definitions.
        pub problems: Vec<Problem>,
    }

    pub struct ListedServer {
        /// Of the instance that this connection's calls go to.
        #[serde(flatten)]
        pub status: ServerStatus,
        /// The entry of `hostFiles` that gives the client this server already.
        pub host_entry: Option<String>,
        /// The project's file that declares it, which a team may share.
        pub project_file: Option<PathBuf>,
    }

    pub struct InfoParams {
        pub server: String,
        /// Reports only what the config says, and starts nothing.
        #[serde(default)]
        pub no_start: bool,
    }

    #[serde(default)]
    pub struct ServerInfo {
        pub name: String,
        /// The file that declares it.
        pub source: Option<PathBuf>,
        /// `user`, `workspace`, `host`, `client` or `call`.
        pub scope: String,
        /// Where a local server runs.
        pub folder: Option<PathBuf>,
        /// A remote server's address, without its credentials.
        pub url: Option<String>,
        /// Its own `name`, `version` and so on, as it sent them.
        pub server_info: Option<Json>,
        /// The MCP revision that it speaks.
        pub revision: Option<String>,
        pub instructions: Option<String>,
        pub counts: Option<Counts>,
    }

    /// How much of each kind a server offers this client. A list that failed has no count.
    #[serde(default)]
    pub struct Counts {
        pub tools: Option<usize>,
        pub resources: Option<usize>,
        pub resource_templates: Option<usize>,
        pub prompts: Option<usize>,
    }

    pub struct SwitchParams {
        /// `server` or `server.tool`.
        pub name: String,
        /// For a server of the project's `.mcp.json`, leaves that file alone and writes the switch
        /// in the user's own, for this project.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub personal: bool,
    }

    pub struct ScopeParams {
        pub server: String,
        /// `user`, `workspace`, `host`, `client` or `call`.
        pub scope: String,
    }

    pub struct InstancesParams {
        pub server: String,
        /// Acts on those of other projects and of named sessions too.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub all: bool,
    }

    /// Instances that were running, as they were before the request.
    #[serde(default)]
    pub struct Stopped {
        pub stopped: Vec<ServerStatus>,
        /// Those that still run, for want of `all`.
        pub kept: Vec<ServerStatus>,
    }

    pub struct ProfileParams {
        /// A key of `profiles` in the config.
        pub profile: String,
    }
}

/// Internal: who shares an instance of a server with this scope, in words for people.
#[doc(hidden)]
pub fn sharing_in_words(scope: &str) -> &'static str {
    match scope {
        "workspace" => "one instance for each project, shared by all who work in it",
        "host" => {
            "one instance for each editor or agent, which ends with it; shells share one for each project"
        }
        "client" => "one instance for each client",
        "call" => "a new instance for each call",
        "session" => "one instance for all who name that session",
        _ => "one instance for all your editors, agents and shells",
    }
}
