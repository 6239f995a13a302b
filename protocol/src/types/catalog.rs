//! Listing and using what servers offer.

use crate::{Json, Problem};

/// A tool, resource, template or prompt as its server described it, with `server` in front.
/// A tool also has a one-line `signature` such as `add(a: integer, b?: integer)`.
pub type Listed = Json;

wire! {
    #[serde(default)]
    pub struct ListParams {
        /// Lists this server alone, and waits for it if it must start.
        pub server: Option<String>,
    }

    #[serde(default)]
    pub struct ToolListParams {
        /// Lists this server alone, and waits for it if it must start.
        pub server: Option<String>,
        /// Lists only the tools that match these words, best first.
        pub search: Option<String>,
        /// The most tools to return.
        pub limit: Option<usize>,
    }

    pub struct ResourceParams {
        pub server: String,
        pub uri: String,
    }

    /// What an MCP host is to see.
    #[serde(default)]
    pub struct GatewayParams {
        /// These servers only. With exactly one, its names and URIs are left unchanged.
        pub servers: Vec<String>,
        /// Offers three tools that find, describe and call the others.
        pub search: bool,
        /// Only the tools of this profile.
        pub profile: Option<String>,
    }

    pub struct ToolList {
        pub tools: Vec<Listed>,
        /// Servers that are left out because they are still starting.
        pub pending: Vec<String>,
        pub problems: Vec<Problem>,
    }

    pub struct ResourceList {
        pub resources: Vec<Listed>,
        pub resource_templates: Vec<Listed>,
        pub pending: Vec<String>,
        pub problems: Vec<Problem>,
    }

    pub struct PromptList {
        pub prompts: Vec<Listed>,
        pub pending: Vec<String>,
        pub problems: Vec<Problem>,
    }

    #[serde(default)]
    pub struct CatalogParams {
        /// Without it, only the servers are named.
        pub kind: Option<CatalogKind>,
    }

    pub struct Catalog {
        /// Every configured server, whether or not it has run.
        pub servers: Vec<String>,
        #[serde(default)]
        pub profiles: Vec<String>,
        pub items: Vec<Listed>,
        /// The tools that are left out of `items` by a rule.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub disabled: Vec<DisabledTool>,
    }

    pub struct DisabledTool {
        pub server: String,
        pub name: String,
        /// The rule, and the file that has it.
        pub reason: String,
    }

    #[derive(Copy)]
    #[non_exhaustive]
    pub enum CatalogKind {
        #[default]
        Tools,
        Prompts,
        Resources,
    }

    pub struct ToolName {
        /// Without it, `name` is `server.tool`.
        pub server: Option<String>,
        pub name: String,
    }

    /// Names a tool or a prompt, and its arguments.
    pub struct CallParams {
        /// Without it, `name` is `server.name`.
        pub server: Option<String>,
        pub name: String,
        /// An object, passed on as it is.
        pub arguments: Option<Json>,
        /// Key and value pairs as a person typed them. The schema gives each value its type, and
        /// they override `arguments`. A key that is repeated builds an array.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub text_arguments: Vec<(String, String)>,
        /// The positions in `textArguments` of the values that are a file's content. Such a value
        /// stays text wherever the schema takes a string.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        pub file_arguments: Vec<usize>,
        /// Sends a tool's arguments without checking them against its schema.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub no_check: bool,
        /// The longest that a tool's call may take in all, in place of the entry's `callTimeout`.
        pub timeout_seconds: Option<f64>,
        /// Reports the messages to and from the server as progress of the kind `wire`.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub trace: bool,
        /// Uses a private instance of the server that lives until `sessions/close`.
        pub session: Option<String>,
    }

    pub struct ReadParams {
        pub server: String,
        pub uri: String,
        pub session: Option<String>,
    }
}
