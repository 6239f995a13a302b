//! What the file system says about a server's program: where it really is, and who can find it.

#![allow(clippy::disallowed_methods, reason = "it runs on a worker")]

use std::fs;
use std::path::{Path, PathBuf};

use swb_protocol::{Error, ErrorKind, Json};

use crate::config::{Caller, Launch, Program};
use crate::process::locate;

/// Folders in the home that only a shell's start-up files put on the PATH. `*` is a version.
const SHELL_FOLDERS: &[&str] = &[
    ".local/bin",
    ".cargo/bin",
    ".bun/bin",
    ".deno/bin",
    ".volta/bin",
    ".npm-global/bin",
    ".nvm/versions/node/*/bin",
    ".local/share/fnm/node-versions/*/installation/bin",
    ".local/share/mise/shims",
    ".local/share/pnpm",
    ".asdf/shims",
    ".pyenv/shims",
    ".pyenv/versions/*/bin",
    ".rbenv/shims",
    "miniconda3/bin",
    "anaconda3/bin",
    "go/bin",
];
const HOMEBREW: [&str; 2] = ["/opt/homebrew/bin", "/home/linuxbrew/.linuxbrew/bin"];

pub struct ProgramCheck<'a> {
    server: &'a str,
    launch: &'a Launch,
    program: &'a Program,
    caller: &'a Caller,
}

impl<'a> ProgramCheck<'a> {
    pub fn new(
        server: &'a str,
        launch: &'a Launch,
        program: &'a Program,
        caller: &'a Caller,
    ) -> Self {
        Self { server, launch, program, caller }
    }

    /// The fix for a program that did not start, if its files show one.
    pub fn remedy(&self) -> Option<String> {
        self.installed_elsewhere().or_else(|| self.misplaced_path())
    }

    /// A program that starts from here, but not when an editor is the first to ask for it.
    pub fn hidden_from_editors(&self) -> Option<Error> {
        let Program { command, env, cwd, .. } = self.program;
        let found = self.located().filter(|_| self.is_bare() && !env.contains_key("PATH"))?;
        if which::which_in(command, Some(crate::os::DESKTOP_PATH?), cwd).is_ok() {
            return None;
        }
        let message = format!(
            "server {:?} finds {command:?} only through this shell's PATH, which an editor that \
             was started from the desktop may lack",
            self.server
        );
        Some(ErrorKind::Config.error(message).hint(pin(&found)))
    }

    fn installed_elsewhere(&self) -> Option<String> {
        if !self.is_bare() || self.located().is_some() || !self.program.cwd.is_dir() {
            return None;
        }
        let home = self.home().into_iter();
        let folders = home.flat_map(|home| SHELL_FOLDERS.iter().flat_map(|it| expand(home, it)));
        let mut files = folders.chain(HOMEBREW.map(PathBuf::from));
        let found =
            files.find_map(|folder| which::which(folder.join(&self.program.command)).ok())?;
        Some(format!("It is installed in a folder that this PATH lacks. {}", pin(&found)))
    }

    /// A relative path that was written with another folder in mind.
    fn misplaced_path(&self) -> Option<String> {
        let Program { command, args, cwd, .. } = self.program;
        let is_secret =
            |word: &str| self.launch.secrets.iter().any(|secret| word.contains(secret.expose()));
        let command = (self.located().is_none()).then_some(command.as_str());
        let words = command.into_iter().chain(args.iter().map(|arg| arg.expose()));
        let mut missing = words.filter(|word| !is_secret(word) && !cwd.join(word).exists());
        let folders = || self.caller.workspace.as_deref().into_iter().chain(self.home());
        let elsewhere = missing.clone().find_map(|word| {
            let mut files = folders().map(|folder| folder.join(word).components().collect());
            Some((word, files.find(|file: &PathBuf| file.is_file())?))
        });
        let (word, fix) = match elsewhere {
            Some((word, file)) => (word, format!("Write {:?} instead", file.display().to_string())),
            None => (missing.find(|word| is_relative_script(word))?, "Give its full path".into()),
        };
        Some(format!(
            "{word:?} is a relative path, so it is looked for in {}, where the server runs. \
             {fix}, or set \"cwd\".",
            cwd.display()
        ))
    }

    fn located(&self) -> Option<PathBuf> {
        locate(self.server, self.program, &self.caller.env).ok()
    }

    fn is_bare(&self) -> bool {
        !self.program.command.contains(std::path::is_separator)
    }

    fn home(&self) -> Option<&'a Path> {
        self.caller.env.get(crate::os::HOME).map(Path::new)
    }
}

/// The PATH is given too, because a script such as `npx` looks there for its interpreter.
fn pin(program: &Path) -> String {
    let folder = program.parent().unwrap_or(program).display();
    let path = Json::of(&format!("{folder}:/usr/local/bin:/usr/bin:/bin"));
    let command = Json::of(&program.to_string_lossy());
    format!("In its entry, set \"command\": {command} and \"env\": {{\"PATH\": {path}}}")
}

/// The folders that `pattern` names under `home`, the highest version first.
fn expand(home: &Path, pattern: &str) -> Vec<PathBuf> {
    let Some((versions, rest)) = pattern.split_once("/*/") else { return vec![home.join(pattern)] };
    let mut versions: Vec<_> =
        fs::read_dir(home.join(versions)).into_iter().flatten().flatten().collect();
    versions.sort_by_cached_key(|version| {
        let name = version.file_name().to_string_lossy().into_owned();
        let numbers = name.split(['v', '.']).filter_map(|part| part.parse::<u32>().ok());
        numbers.collect::<Vec<_>>()
    });
    versions.iter().rev().map(|version| version.path().join(rest)).collect()
}

fn is_relative_script(word: &str) -> bool {
    const ENDINGS: [&str; 8] = [".py", ".js", ".mjs", ".cjs", ".ts", ".rb", ".sh", ".jar"];
    !word.starts_with(['/', '-', '@'])
        && !word.contains([':', '=', ' '])
        && ENDINGS.iter().any(|ending| word.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn packages_flags_and_urls_are_not_taken_for_scripts() {
        assert!(["server.py", "./dist/index.js"].into_iter().all(is_relative_script));
        for word in ["/srv/a.py", "@scope/a.js", "--require=a.js", "https://a.example/a.py", "a"] {
            assert!(!is_relative_script(word), "{word}");
        }
    }
}
