//! Putting the bridge into an editor's config, and taking it out again.

use std::path::PathBuf;

use crate::Problem;

wire! {
    pub struct InstallParams {
        /// A program's name, such as `cursor`.
        pub editor: String,
        /// The absolute path of `swb` for the editor to run. Without it, the daemon's own.
        pub command: Option<PathBuf>,
        /// Gives the bridge `--search`.
        #[serde(default)]
        pub search: bool,
        /// Gives the bridge `--profile`.
        pub profile: Option<String>,
        /// Copies the editor's servers into Switchboard's config, and leaves each an entry of its own
        /// name that runs the bridge for it.
        #[serde(default)]
        pub share: bool,
        /// Removes the bridge and returns the servers that were shared.
        #[serde(default)]
        pub undo: bool,
        /// Reports what would change, and writes and starts nothing.
        #[serde(default)]
        pub dry_run: bool,
        /// The `hash` of a dry run. Nothing is written if a file has changed since then.
        pub expect: Option<String>,
    }

    pub struct InstallResult {
        pub editor: String,
        /// Empty if there is nothing to do.
        pub changes: Vec<FileChange>,
        pub servers: Vec<MovedServer>,
        /// Stands for these changes to the files as they are now.
        pub hash: String,
        pub written: bool,
        pub problems: Vec<Problem>,
    }

    pub struct FileChange {
        pub file: PathBuf,
        /// The entries that go and come, as lines that start with `-` or `+`. Values that may be
        /// secret are hidden.
        pub diff: Vec<String>,
        /// Where the earlier content is kept, if the file existed.
        pub backup: Option<PathBuf>,
    }

    pub struct MovedServer {
        /// Its name in the editor.
        pub name: String,
        /// Why it stays where it is.
        pub stays: Option<String>,
        /// Who shares an instance of it, if it goes into Switchboard.
        pub runs: Option<String>,
    }
}
