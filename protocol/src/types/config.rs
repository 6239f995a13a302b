//! Editing, reloading, importing and trusting config.

use std::path::PathBuf;

use crate::{Json, Problem};

wire! {
    pub struct AddParams {
        pub server: String,
        /// The entry as it would be written under `mcpServers`. Give this or `typed`.
        pub entry: Option<Json>,
        /// The entry as a person typed it. It means what it would mean to `swb add`.
        pub typed: Option<TypedEntry>,
        /// Replaces an entry of the same name.
        #[serde(default)]
        pub replace: bool,
        /// Writes it to the workspace's `.mcp.json`, and trusts it there.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        pub project: bool,
    }

    pub struct TypedEntry {
        /// A command line, a URL or JSON.
        pub text: String,
        /// The absolute folder that its relative paths start from.
        pub folder: PathBuf,
    }

    pub struct AttachParams {
        /// Entries as under `mcpServers`, by name. Their text is literal: `${VAR}` is not filled in.
        pub servers: crate::Object,
    }

    pub struct Attached {
        /// Why some entries were left out.
        pub problems: Vec<Problem>,
    }

    pub struct ConfigDescription {
        /// It may not exist yet.
        pub file: PathBuf,
        pub schema: Json,
    }

    pub struct Edited {
        pub file: PathBuf,
        /// What is wrong with the entry that was written, if anything.
        pub problems: Vec<Problem>,
    }

    /// Server names, by what the reload did to them.
    pub struct ReloadReport {
        pub added: Vec<String>,
        pub changed: Vec<String>,
        pub removed: Vec<String>,
        pub kept: Vec<String>,
        pub problems: Vec<Problem>,
    }

    #[serde(default)]
    pub struct ImportParams {
        /// Program names such as `cursor`, or file paths. Empty means every program that is found.
        pub sources: Vec<String>,
        /// Reports what would be copied, and writes nothing.
        pub dry_run: bool,
    }

    pub struct ImportResult {
        pub file: PathBuf,
        pub servers: Vec<Imported>,
        pub problems: Vec<Problem>,
    }

    pub struct Imported {
        pub name: String,
        pub source: PathBuf,
        /// The one project that it is kept for.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        pub project: Option<PathBuf>,
        /// Why it was not copied.
        pub skipped: Option<String>,
    }

    #[serde(default)]
    pub struct TrustParams {
        /// The `hash` of each entry to approve, from an earlier report, so that what is approved
        /// is what was shown.
        pub approve: Vec<String>,
        /// Lets a shell run the `folderServers` in this workspace.
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        pub approve_folder: bool,
        /// Withdraws every approval in this workspace.
        pub revoke: bool,
    }

    pub struct TrustReport {
        pub workspace: PathBuf,
        pub entries: Vec<TrustEntry>,
        /// The user's own servers that would run in this folder, and wait for its approval.
        #[serde(default)]
        pub folder_servers: Vec<String>,
        pub problems: Vec<Problem>,
    }

    pub struct TrustEntry {
        pub name: String,
        pub file: PathBuf,
        /// All that the entry says, in Switchboard's own keys, with variables not yet filled in.
        pub entry: Json,
        pub hash: String,
        pub trusted: bool,
        /// Whether it takes the place of the user's own server of that name, in this project.
        #[serde(default)]
        pub replaces: bool,
    }
}
