//! Secrets, and the definitions that servers are pinned to.

use std::path::PathBuf;

use crate::Json;

wire! {
    pub struct SecretParams {
        pub name: String,
    }

    pub struct SetSecretParams {
        pub name: String,
        pub value: String,
    }

    /// No method returns a secret's value.
    pub struct SecretInfo {
        pub name: String,
        /// The file that holds it, unless the keyring does.
        pub file: Option<PathBuf>,
    }

    pub struct SecretList {
        pub secrets: Vec<SecretInfo>,
    }

    #[serde(default)]
    pub struct MoveKeysParams {
        /// Reports the keys, and moves none.
        pub dry_run: bool,
    }

    pub struct MovedKeys {
        pub keys: Vec<PlainKey>,
    }

    /// A key that stands in the config as plain text.
    pub struct PlainKey {
        /// The keys that lead to it in the file.
        pub path: Vec<String>,
        /// The server whose entry has it, unless a model's does.
        pub server: Option<String>,
        /// The name of the secret that takes its place.
        pub secret: String,
    }

    #[serde(default)]
    pub struct ReviewParams {
        /// Asks this server afresh. Without it, each is reported as it was last seen.
        pub server: Option<String>,
        /// The `hash` of each review to accept, so that what is accepted is what was shown.
        pub accept: Vec<String>,
    }

    pub struct Reviews {
        /// The servers that differ from what was accepted.
        pub servers: Vec<Review>,
    }

    pub struct Review {
        pub server: String,
        pub hash: String,
        pub changes: Vec<DefinitionChange>,
    }

    pub struct DefinitionChange {
        /// Absent for the server's instructions.
        pub tool: Option<String>,
        pub before: Option<Json>,
        pub after: Option<Json>,
    }
}
