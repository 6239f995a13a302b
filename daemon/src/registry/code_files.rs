//! The files that hold the code which a server's command line runs.

#![allow(clippy::disallowed_methods, reason = "all of it runs on a worker")]

use std::fs;
use std::path::{Path, PathBuf};

use crate::config::{Caller, Program};
use crate::process;

/// A larger file is known by its size and its time. A smaller one is known by its content, which is
/// the same in each worktree.
const LARGEST_READ: u64 = 1 << 20;
const SOURCE_EXTENSIONS: [&str; 16] = [
    "cjs", "dll", "exs", "go", "jar", "js", "lua", "mjs", "mts", "php", "pl", "ps1", "py", "rb",
    "sh", "ts",
];

/// The command, and the scripts and modules that its arguments name. Its data files are left out.
/// `None` if the command is not found, or finds its code in some other way.
pub fn code_files(program: &Program, caller: &Caller) -> Option<Vec<PathBuf>> {
    let command = process::locate("", program, &caller.env).ok()?;
    let program = program.resolved(&caller.env);
    // A word may be a whole line, as after `sh -c`.
    let whole = program.args.iter().map(|word| word.expose());
    let parts = whole.clone().filter(|it| it.contains(' ')).flat_map(str::split_whitespace);
    let words: Vec<&str> = whole.chain(parts.map(|it| it.trim_matches(['"', '\'']))).collect();

    let mut folders = vec![program.cwd.clone()];
    let named_folders = words.windows(2).filter(|pair| matches!(pair[0], "--directory" | "cd"));
    folders.extend(named_folders.map(|pair| program.cwd.join(pair[1])));
    let named = words.iter().flat_map(|word| folders.iter().map(move |folder| folder.join(word)));
    let mut files: Vec<PathBuf> = named.filter(|file| is_script(file)).collect();

    if let Some([_, module]) = words.windows(2).find(|pair| pair[0] == "-m") {
        let search_path = program.variables(&caller.env).get("PYTHONPATH").copied().unwrap_or("");
        folders.extend(std::env::split_paths(search_path).map(|it| program.cwd.join(it)));
        files.extend(folders.iter().flat_map(|folder| module_files(folder, module)));
    }
    let command_name = command.file_stem().and_then(|it| it.to_str()).unwrap_or_default();
    if files.is_empty() && runs_unnamed_code(&[&[command_name], &words[..]].concat()) {
        return None;
    }
    // `npx` prefers a program that the project has installed.
    let installed = |word: &&str| {
        let places = program.cwd.ancestors().map(|it| it.join("node_modules/.bin").join(word));
        places.into_iter().find(|file| file.is_file())
    };
    files.extend(words.iter().filter(|word| !word.contains('/')).filter_map(installed));
    files.extend(site_packages(&command));
    files.push(command);
    Some(files)
}

/// Whether a command line that names no script runs a project's code all the same, as `node .` and
/// `npm run mcp` do.
fn runs_unnamed_code(line: &[&str]) -> bool {
    line.iter().enumerate().any(|(at, word)| {
        let rest = &line[at + 1..];
        let action = rest.iter().find(|it| !it.starts_with('-'));
        let has = |wanted: &[&str]| rest.iter().any(|it| wanted.contains(it));
        match word.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
            "node" | "tsx" | "ts-node" | "python" => !has(&["-m", "-c", "-e"]) && action.is_some(),
            "npm" | "uv" | "cargo" | "go" | "dotnet" | "poetry" | "pipenv" | "pdm" | "hatch" => {
                has(&["run", "run-script", "start"]) && !has(&["tool"])
            }
            "pnpm" | "yarn" | "bun" => !has(&["dlx", "x"]),
            "deno" => has(&["task"]),
            "make" | "just" | "mvn" | "gradle" | "gradlew" => at == 0,
            _ => false,
        }
    })
}

fn is_script(file: &Path) -> bool {
    match file.extension().and_then(|it| it.to_str()) {
        Some(extension) => SOURCE_EXTENSIONS.contains(&extension) && file.is_file(),
        None => small_file(file).is_some(),
    }
}

/// A Python module, or the top-level files of a package.
fn module_files(folder: &Path, module: &str) -> Vec<PathBuf> {
    let path = folder.join(module.replace('.', "/"));
    let members = fs::read_dir(&path).into_iter().flatten().flatten().map(|member| member.path());
    let mut files: Vec<_> = members.chain([path.with_extension("py")]).collect();
    files.retain(|file| file.extension().is_some_and(|it| it == "py") && file.is_file());
    files.sort();
    files
}

/// The package folders of a virtual environment's program. An install or an upgrade changes their time.
fn site_packages(command: &Path) -> Vec<PathBuf> {
    let environment = command.ancestors().nth(2).filter(|it| it.join("pyvenv.cfg").is_file());
    let versions =
        environment.and_then(|it| fs::read_dir(it.join("lib")).ok()).into_iter().flatten();
    versions.flatten().map(|version| version.path().join("site-packages")).collect()
}

pub fn small_file(file: &Path) -> Option<Vec<u8>> {
    let facts = fs::metadata(file).ok()?;
    if facts.is_file() && facts.len() <= LARGEST_READ { fs::read(file).ok() } else { None }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_runner_is_told_from_a_published_package() {
        let is_unnamed = |line: &str| runs_unnamed_code(&line.split(' ').collect::<Vec<_>>());
        for line in [
            "node .",
            "node index",
            "python3.12 srv",
            "npm run -s mcp",
            "npm start",
            "pnpm mcp",
            "uv --directory x run srv",
            "cargo run -q",
            "sh -c go run .",
            "make serve",
        ] {
            assert!(is_unnamed(line), "{line}");
        }
        for line in [
            "npx -y server .",
            "uvx server",
            "uv tool run server",
            "python -m server",
            "pnpm dlx x",
            "docker run -i image",
        ] {
            assert!(!is_unnamed(line), "{line}");
        }
    }
}
