//! VS Code, and its Insiders build.

use super::rewrite::Rewrite;
use super::variables::{braced, env_name, of_vscode, prefixed};
use super::{Editor, WorkingFolder, write_typed_command};

pub static VSCODE: Editor = Editor {
    name: "vscode",
    files: |folders| [folders.in_vscode("mcp.json"), folders.in_vscode("settings.json")].concat(),
    owns: |folder, file| {
        matches!((folder, file), (".vscode" | "User", "mcp.json" | "settings.json"))
    },
    is_for_install: |file| file.ends_with("mcp.json"),
    project_files: &[".vscode/mcp.json", ".vscode/settings.json"],
    containers: &[&["servers"], &["mcp", "servers"]],
    folder: WorkingFolder::Home,
    syntax: |_, text| braced(text, "${", variable),
    rewrite,
    redirect: |_| Some("http://127.0.0.1:33418/".to_owned()),
    write_command: write_typed_command,
    ..Editor::USUAL
};

fn variable(inside: &str) -> Option<String> {
    let asked_for = || prefixed(inside, &["input:", "config:", "command:"]);
    env_name(inside).or_else(|| of_vscode(inside)).or_else(asked_for)
}

fn rewrite(entry: &mut Rewrite) -> Result<(), String> {
    // It falls back to SSE, as an entry of ours with no type does.
    if entry.from.get("type").is_some_and(|kind| kind == "http") {
        entry.take("type");
    }
    // A policy counts only beside its switch.
    entry.from.entry("sandboxEnabled").or_insert(false.into());
    Ok(())
}
