//! Claude Desktop. Its file has no variables and no rules.

use std::path::PathBuf;

use super::{Editor, UserFolders, WorkingFolder};

const FILE: &str = "claude_desktop_config.json";
/// Windows gives the packaged build an AppData of its own.
const PACKAGE: &str = "Packages/Claude_pzs8sxrjxfjjc/LocalCache/Roaming";

pub static CLAUDE_DESKTOP: Editor = Editor {
    name: "claude-desktop",
    files,
    owns: |_, file| file == FILE,
    folder: WorkingFolder::Unspecified,
    passes_all_variables: false,
    ..Editor::USUAL
};

fn files(folders: &UserFolders) -> Vec<PathBuf> {
    let local = folders.named_by("LOCALAPPDATA").filter(|_| cfg!(windows));
    let builds = [folders.apps()].into_iter().chain(local.map(|local| local.join(PACKAGE)));
    builds.map(|apps| apps.join("Claude").join(FILE)).collect()
}
