//! `npx` would stay as an idle parent that takes as much memory as its server. `npx.sh` lets it do
//! all its work, and then runs the program in its place.

#![allow(clippy::disallowed_methods, reason = "all of it runs on a worker")]

use std::fs;
use std::path::{Path, PathBuf};

use swb_protocol::Places;
use tokio::process::Command;

use crate::config::{Env, Program, write_atomically};
use crate::os;

const SCRIPT: &str = include_str!("npx.sh");
/// With these options npx runs a whole shell line, another shell, or a command in each of several
/// workspaces.
const OWN_SHELL_OPTIONS: [&str; 8] =
    ["-c", "--call", "--shell", "--script-shell", "-w", "--workspace", "--workspaces", "--ws"];

/// The command that takes the program's arguments in place of `npx`. `None` if `npx` is another
/// program, or if running it so would change what runs.
pub fn without_npm_parent(
    npx: &Path,
    program: &Program,
    caller: &Env,
    places: &Places,
) -> Option<Command> {
    if npx.file_name()? != "npx" || chooses_shell(npx, program, caller) {
        return None;
    }
    let script = places.data.join("npx/npx.sh");
    if fs::read_to_string(&script).ok().as_deref() != Some(SCRIPT) {
        write_atomically(&script, SCRIPT.as_bytes()).ok()?;
    }
    os::make_script_runnable(&script).then_some(())?;
    let mut command = Command::new("/bin/sh");
    command.arg(script).arg(npx);
    Some(command)
}

/// Whether the entry or npm's own settings say how the program is to be run.
fn chooses_shell(npx: &Path, program: &Program, caller: &Env) -> bool {
    let variables = program.variables(caller);
    let setting = |name: &str| {
        let mut all = variables.iter().map(|(key, value)| (key.replace('-', "_"), *value));
        let wanted = format!("npm_config_{name}");
        all.find(|(key, _)| key.eq_ignore_ascii_case(&wanted)).map(|(_, value)| value)
    };
    let words: Vec<&str> = program.args.iter().map(|word| word.expose()).collect();
    // What follows the package is the server's. A word after an option may be that option's value.
    let package = (0..words.len()).find(|&at| {
        !words[at].starts_with('-')
            && (at == 0
                || matches!(words[at - 1], "-y" | "--yes")
                || !words[at - 1].starts_with('-'))
    });
    let mut options =
        words[..package.unwrap_or(words.len())].iter().filter_map(|it| it.split('=').next());

    let mut files: Vec<PathBuf> = program.cwd.ancestors().map(|it| it.join(".npmrc")).collect();
    files.extend(variables.get(os::HOME).map(|home| Path::new(home).join(".npmrc")));
    files.extend(["userconfig", "globalconfig"].into_iter().filter_map(setting).map(PathBuf::from));
    files.extend([npx.with_file_name("../etc/npmrc"), "/etc/npmrc".into()]);
    let names_shell = |file| fs::read_to_string(file).is_ok_and(|it| it.contains("script-shell"));

    words.is_empty()
        || options.any(|option| OWN_SHELL_OPTIONS.contains(&option))
        || ["script_shell", "call"].into_iter().any(|name| setting(name).is_some())
        || files.iter().any(names_shell)
}
