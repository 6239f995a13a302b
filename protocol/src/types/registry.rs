//! Finding servers in an MCP registry. All text in the results is the registry's, and untrusted.

use std::collections::BTreeMap;

use crate::Json;

wire! {
    pub struct FindParams {
        pub words: String,
    }

    pub struct Found {
        /// The best match first.
        pub servers: Vec<FoundServer>,
        /// Whether a word is in more names than were read, so that some matches may be missing.
        #[serde(default)]
        pub cut: bool,
    }

    pub struct FoundServer {
        pub id: String,
        pub version: String,
        pub description: String,
        pub deprecated: bool,
    }

    pub struct ProposalParams {
        /// A registry's name for a server, with `@VERSION` or else the latest.
        pub id: String,
        /// Values by the inputs' names. They are config text, so `${VAR}` is filled in at each start.
        #[serde(default)]
        pub inputs: BTreeMap<String, String>,
        /// Uses the server's hosted address, even if it has a package.
        #[serde(default)]
        pub remote: bool,
    }

    pub struct Proposal {
        pub server: FoundServer,
        /// For `config/add`. It is absent while a required input is missing.
        pub entry: Option<Json>,
        /// The entry with its secrets blanked.
        pub shown: Json,
        /// The inputs that have no value.
        pub missing: Vec<RegistryInput>,
    }

    pub struct RegistryInput {
        pub name: String,
        pub description: String,
        pub required: bool,
        pub secret: bool,
        pub choices: Vec<String>,
    }
}
