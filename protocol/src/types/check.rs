//! Whether the servers work, and if not, why.

use crate::Problem;

wire! {
    #[serde(default)]
    pub struct CheckParams {
        /// Checks this server only.
        pub server: Option<String>,
    }

    pub struct Checked {
        /// In the config's order.
        pub servers: Vec<ServerCheck>,
        /// Rules of the config that match no tool, if all servers were checked.
        #[serde(default)]
        pub problems: Vec<Problem>,
    }

    pub struct ServerCheck {
        pub name: String,
        /// A disabled server is not checked.
        pub disabled: bool,
        #[serde(default)]
        pub sandboxed: bool,
        /// `stdio`, `http` or `sse`. Like the next two, it is absent if the server did not answer.
        pub transport: Option<String>,
        /// The MCP revision in use.
        pub protocol: Option<String>,
        /// How many tools it offers, as `tools/list` counts them.
        pub tools: Option<usize>,
        pub problems: Vec<Problem>,
    }
}
