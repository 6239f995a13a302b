//! Windsurf, whose newer builds are called Devin Desktop.

use super::variables::{braced, env_name, prefixed};
use super::{Editor, WorkingFolder};

const FILE: &str = "mcp_config.json";

pub static WINDSURF: Editor = Editor {
    name: "windsurf",
    files: |folders| {
        let builds = [folders.home.join(".codeium/windsurf"), folders.xdg_config().join("devin")];
        builds.map(|folder| folder.join(FILE)).into()
    },
    owns: |_, file| file == FILE,
    folder: WorkingFolder::Unspecified,
    syntax: |_, text| braced(text, "${", |it| env_name(it).or_else(|| prefixed(it, &["file:"]))),
    ..Editor::USUAL
};
