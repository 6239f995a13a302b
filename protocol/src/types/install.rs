//! Putting the bridge into an editor's config, and taking it out again.

use std::path::PathBuf;

use crate::Problem;

wire! {
    pub struct InstallParams {
        /// A program's name, such as `cursor`. With `share` or `undo` it may be left out, for all.
        #[serde(default)]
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
        /// With `share`, adds the hooks by which each sub-agent gets its own instances.
        #[serde(default)]
        pub follow: bool,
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
        /// If none was named, those that it bears on, joined by commas.
        pub editor: String,
        /// Empty if there is nothing to do.
        pub changes: Vec<FileChange>,
        pub servers: Vec<MovedServer>,
        /// Stands for these changes to the files as they are now.
        pub hash: String,
        pub written: bool,
        /// What else the user may want to do.
        #[serde(default)]
        pub notes: Vec<String>,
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
        #[serde(default)]
        pub editor: String,
        /// The one project that the editor has it for.
        pub project: Option<PathBuf>,
        /// Why it stays where it is.
        pub stays: Option<String>,
        /// Who shares an instance of it, if it goes into Switchboard.
        pub runs: Option<String>,
    }
}
