//! Cline. Its VS Code extension and its command-line agent each have a file, and read it by
//! different rules.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::rewrite::Rewrite;
use super::variables::{braced, env_name};
use super::{Editor, UserFolders, WorkingFolder, refer_to, write_plain_command};

const FILE: &str = "settings/cline_mcp_settings.json";
const EXTENSION: &str = "globalStorage/saoudrizwan.claude-dev";

/// The command-line agent has no variables, and gives a server all of its own.
const COMMAND_LINE: Editor = Editor {
    name: "cline",
    files,
    owns: |_, file| Path::new(FILE).ends_with(file),
    rewrite,
    timeouts: &[("timeout", "callTimeout", 1000.0)],
    write_command,
    ..Editor::USUAL
};

pub static CLINE: Editor = Editor {
    build_for: |file| file.ends_with(Path::new("data").join(FILE)).then_some(&COMMAND_LINE),
    folder: WorkingFolder::Home,
    passes_all_variables: false,
    syntax: |_, text| braced(text, "${", env_name),
    // It leaves the reference to an unset variable as it is written.
    forward: |entry, it| {
        if it.is_set {
            refer_to(entry, it.name, format!("${{env:{}}}", it.name));
        }
    },
    ..COMMAND_LINE
};

fn files(folders: &UserFolders) -> Vec<PathBuf> {
    let builds = folders.in_vscode(EXTENSION).into_iter();
    builds
        .chain([folders.movable("CLINE_DIR", ".cline").join("data")])
        .map(|it| it.join(FILE))
        .collect()
}

fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    flatten(&mut entry.from);
    entry.default_transport("sse");
    // The command-line agent keeps a server's tokens here, and we log in by ourselves.
    entry.take("oauth");
    entry.take("metadata");
    Ok(())
}

fn write_command(entry: &mut Value, words: &[String]) {
    entry.as_object_mut().into_iter().for_each(flatten);
    write_plain_command(entry, words);
}

/// `cline mcp add` puts all that an entry runs under `transport`. Both builds take either form.
fn flatten(entry: &mut serde_json::Map<String, Value>) {
    if let Some(Value::Object(transport)) = entry.get("transport").cloned() {
        entry.shift_remove("transport");
        entry.extend(transport);
    }
}
