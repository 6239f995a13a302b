//! What a program needs of the user's files in order to run at all.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::config::Program;

/// Where uv keeps the Pythons that it has installed, below the home folder.
pub const UV_PYTHONS: &str = ".local/share/uv/python";
const MOST_PROGRAMS: usize = 16;

/// `file`, the interpreters that it leads to, and the installations that they belong to. A file that
/// the server could have written leads nowhere, or the server would choose what it sees.
pub fn of(
    file: &Path,
    variables: &BTreeMap<&str, &str>,
    mut is_trusted: impl FnMut(&Path) -> bool,
) -> Vec<PathBuf> {
    let home = Path::new(variables.get("HOME").unwrap_or(&"/"));
    let on_path = |name: &str| which::which_in(name, variables.get("PATH"), "/").ok();
    let mut pending = vec![file.to_owned()];
    let mut needed = Vec::new();
    if file.ends_with("uvx") {
        pending.extend([file.with_file_name("uv")].into_iter().chain(on_path("python3")));
        needed.push(home.join(UV_PYTHONS));
    }
    for _ in 0..MOST_PROGRAMS {
        let Some(program) = pending.pop() else { break };
        let Some(real) = program.canonicalize().ok().filter(|_| is_trusted(&program)) else {
            continue;
        };
        let installations = [&program, &real].into_iter().filter_map(|file| installation(file));
        // These hold much more than programs.
        needed.extend(installations.filter(|folder| !home.join(".local").starts_with(folder)));
        pending.extend(interpreter(&real).and_then(|name| on_path(&name)));
        let settings = program.parent().map(|bin| bin.with_file_name("pyvenv.cfg"));
        pending
            .extend(settings.filter(|file| is_trusted(file)).and_then(|file| base_python(&file)));
        needed.push(program);
    }
    needed
}

/// The script that the command is given, with the `node_modules` and `package.json` that it uses.
pub fn own_program(Program { args, cwd, .. }: &Program) -> Vec<PathBuf> {
    const SCRIPTS: [&str; 9] = ["py", "js", "mjs", "cjs", "ts", "rb", "sh", "jar", "php"];
    let first = args.iter().map(|arg| arg.expose()).find(|arg| !arg.starts_with('-'));
    let is_script = |file: &PathBuf| {
        file.extension().is_some_and(|it| SCRIPTS.iter().any(|known| it == *known))
    };
    let Some(script) = first.map(|arg| cwd.join(arg)).filter(is_script) else { return Vec::new() };
    let package = script.ancestors().skip(1).find(|folder| folder.join("package.json").exists());
    let package = package
        .filter(|_| script.extension().is_some_and(|it| it.to_string_lossy().ends_with('s')));
    let beside =
        package.into_iter().flat_map(|it| [it.join("package.json"), it.join("node_modules")]);
    beside.chain(node_modules_around(&script)).chain([script.clone()]).collect()
}

/// The folder that a program was installed into, if it has the marks of one.
fn installation(file: &Path) -> Option<PathBuf> {
    if let Some(modules) = node_modules_around(file) {
        return Some(modules);
    }
    let prefix = file.parent()?.parent()?;
    let has_python = || {
        let mut libraries = fs::read_dir(prefix.join("lib")).into_iter().flatten().flatten();
        libraries.any(|library| library.file_name().to_string_lossy().starts_with("python3"))
    };
    let marks = ["pyvenv.cfg", "conda-meta", "lib/node_modules", "lib/jvm.cfg"];
    let is_installation = match file.parent()?.file_name()?.to_str()? {
        // pyenv, asdf, mise and their kind.
        "shims" => true,
        "bin" => marks.iter().any(|mark| prefix.join(mark).exists()) || has_python(),
        _ => false,
    };
    is_installation.then(|| prefix.to_owned())
}

fn node_modules_around(file: &Path) -> Option<PathBuf> {
    file.ancestors().filter(|folder| folder.ends_with("node_modules")).last().map(Path::to_owned)
}

/// What a script's first line names.
fn interpreter(script: &Path) -> Option<String> {
    let mut start = Vec::new();
    script.is_file().then(|| File::open(script))?.ok()?.take(512).read_to_end(&mut start).ok()?;
    let line =
        str::from_utf8(start.strip_prefix(b"#!")?.split(|byte| *byte == b'\n').next()?).ok()?;
    line.split_whitespace()
        .find(|word| !word.ends_with("/env") && !word.starts_with('-'))
        .map(Into::into)
}

/// The Python that a virtual environment was made from.
fn base_python(settings: &Path) -> Option<PathBuf> {
    let settings = fs::read_to_string(settings).ok()?;
    let folder = settings.lines().find_map(|line| line.strip_prefix("home = "))?;
    Some(Path::new(folder).join("python3"))
}
