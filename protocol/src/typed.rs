//! Turns a command, a URL or JSON that was typed in one folder into an entry that means the same in
//! the config's folder. `swb add` and `config/add` both use it.
//!
//! Links are never resolved: a virtual environment's `python` works only under its own name.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Error, ErrorKind, Json, Object, Result};

/// Where a command was typed.
pub struct ShellContext {
    pub folder: PathBuf,
    /// The value of `PATH`.
    pub path: OsString,
    /// The virtual environment that is active.
    pub environment: Option<PathBuf>,
    /// The folder that the server is told to run in. What exists there is left as it is.
    pub cwd: Option<PathBuf>,
}

pub fn is_url(word: &str) -> bool {
    let scheme = word.split_once("://").map(|(scheme, _)| scheme);
    scheme.is_some_and(|scheme| scheme.chars().all(|c| c.is_ascii_alphabetic()))
}

impl ShellContext {
    pub fn current(cwd: Option<PathBuf>) -> Self {
        let folder = std::env::current_dir().unwrap_or_default();
        let environment =
            std::env::var_os("VIRTUAL_ENV").filter(|it| !it.is_empty()).map(PathBuf::from);
        Self { folder, path: std::env::var_os("PATH").unwrap_or_default(), environment, cwd }
    }

    /// The entry for the server `name`, from the words of a command, or from one URL or one piece
    /// of JSON.
    pub fn entry(&self, name: &str, words: &[String]) -> Result<Object> {
        let first = words.first().map_or("", |word| word.trim());
        if first.starts_with('{') {
            self.json_entry(name, first)
        } else if is_url(first) {
            Ok(Object::default().with("url", first))
        } else if is_bare_address(first) && !self.folder.join(first).exists() {
            Err(usage("that looks like an address, but it has no scheme")
                .hint(format!("Write it as http://{first}, or with https://")))
        } else {
            self.command_entry(words)
        }
    }

    pub fn json_entry(&self, name: &str, text: &str) -> Result<Object> {
        Ok(self.anchor_paths(unwrap_block(read_json(text)?, name)?))
    }

    /// Gives a pasted entry's `./` and `../` paths in full, unless it says where it runs.
    fn anchor_paths(&self, mut entry: Object) -> Object {
        if entry.get("cwd").is_some() {
            return entry;
        }
        if let Some(command) = entry.read::<String>("command").filter(|it| !it.contains(' ')) {
            entry.set("command", &self.variable(&command));
        }
        if let Some(args) = entry.read::<Vec<String>>("args") {
            entry.set("args", &args.iter().map(|arg| self.variable(arg)).collect::<Vec<_>>());
        }
        if let Some(mut env) = entry.read::<Object>("env") {
            for (name, value) in
                env.clone().iter().filter_map(|(name, it)| Some((name, it.parse::<String>().ok()?)))
            {
                env.set(name, &self.variable(&value));
            }
            entry.set("env", &env);
        }
        entry
    }

    /// A variable's value, which is a path only if it is written as one.
    pub fn variable(&self, value: &str) -> String {
        self.anchored(value).filter(|_| starts_here(value)).unwrap_or_else(|| value.to_owned())
    }

    pub fn command_entry(&self, words: &[String]) -> Result<Object> {
        let words = match words {
            // A whole command line in quotes, as some READMEs give it.
            [line]
                if line.contains(' ')
                    && !self.folder.join(line).exists()
                    && !is_program(&self.folder.join(line)) =>
            {
                crate::split_words(line).unwrap_or_else(|| words.to_vec())
            }
            _ => words.to_vec(),
        };
        let Some((command, args)) = words.split_first().filter(|(it, _)| !it.is_empty()) else {
            return Err(usage("the command is empty").hint("For examples, run: swb add --help"));
        };
        let mut entry = Object::default().with("command", &self.command(command));
        if !args.is_empty() {
            entry.set("args", &args.iter().map(|arg| self.argument(arg)).collect::<Vec<_>>());
        }
        Ok(entry)
    }

    pub fn working_folder(&self, given: &str) -> Result<String> {
        if given.starts_with('~') || given.contains("${") {
            return Ok(given.to_owned());
        }
        let folder = self.in_full(given).filter(|folder| Path::new(folder).is_dir());
        folder.ok_or_else(|| usage(format!("--cwd: \"{given}\" is not a folder")))
    }

    fn command(&self, word: &str) -> String {
        let mut folders =
            std::env::split_paths(&self.path).filter(|_| !word.contains(std::path::is_separator));
        let on_path = folders.find(|folder| is_program(&folder.join(word)));
        // An editor does not have the PATH of an activated environment.
        if let Some(folder) = on_path.as_ref().filter(|folder| self.is_in_environment(folder)) {
            return self.folder.join(folder).join(word).to_string_lossy().into_owned();
        }
        let is_here = word.contains(std::path::is_separator)
            && self.cwd.is_none()
            && is_program(&self.folder.join(word));
        self.anchored(word)
            .or_else(|| self.in_full(word).filter(|_| is_here && Path::new(word).is_relative()))
            .filter(|_| on_path.is_none())
            .unwrap_or_else(|| word.to_owned())
    }

    /// Whether a folder of programs belongs to a Python or conda environment.
    fn is_in_environment(&self, programs: &Path) -> bool {
        let is_marked =
            |it: &Path| ["pyvenv.cfg", "conda-meta"].iter().any(|mark| it.join(mark).exists());
        self.environment.as_ref().is_some_and(|it| programs.starts_with(it))
            || programs.ancestors().take(2).any(is_marked)
    }

    fn argument(&self, word: &str) -> String {
        let anchored = match word.split_once('=').filter(|(flag, _)| flag.starts_with("--")) {
            Some((flag, value)) => self.anchored(value).map(|path| format!("{flag}={path}")),
            None => self.anchored(word),
        };
        anchored.unwrap_or_else(|| word.to_owned())
    }

    /// A folder counts only when it is written as a path, or `python -m server` would be broken
    /// by a folder called `server`.
    fn anchored(&self, word: &str) -> Option<String> {
        let path = self.folder.join(word);
        let written_as_path = word.contains(std::path::is_separator) || word.starts_with('.');
        let is_yet_to_be_made = starts_here(word) && self.cwd.is_none();
        let names_something =
            path.is_file() || (written_as_path && path.is_dir()) || is_yet_to_be_made;
        let found_in_cwd = self.cwd.iter().any(|cwd| self.folder.join(cwd).join(word).exists());
        let wanted = Path::new(word).is_relative() && names_something && !found_in_cwd;
        wanted.then(|| self.in_full(word))?
    }

    fn in_full(&self, word: &str) -> Option<String> {
        let path: PathBuf = self.folder.join(word).components().collect();
        path.into_os_string().into_string().ok()
    }
}

fn usage(message: impl Into<String>) -> Error {
    ErrorKind::InvalidArguments.error(message)
}

/// Takes what the config does: comments, trailing commas and single quotes.
fn read_json(text: &str) -> Result<Object> {
    let syntax = jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
    let value: serde_json::Value =
        jsonc_parser::parse_to_serde_value(text, &syntax).map_err(|error| {
            let hint = match text.get(error.range().start..).and_then(|rest| rest.chars().next()) {
                Some('#') => "A # comment is Python's. Start it with //, or remove it.",
                Some('T' | 'F' | 'N') => "Write true, false or null, or put text in quotes.",
                _ => r#"Put it in single quotes, as in '{"key": "value"}'."#,
            };
            usage(format!("the entry is not JSON: {error}")).hint(hint)
        })?;
    let entry = value.is_object().then(|| Json::of(&value).members());
    entry.ok_or_else(|| usage("the entry must be a JSON object"))
}

/// A server's README gives its entry inside `mcpServers` or `servers`.
fn unwrap_block(given: Object, name: &str) -> Result<Object> {
    let Some(block) = ["mcpServers", "servers"].iter().find_map(|key| given.read::<Object>(key))
    else {
        return Ok(given);
    };
    let only = block.iter().next().filter(|_| block.iter().count() == 1).map(|(_, entry)| entry);
    block.get(name).or(only).map(|entry| entry.members()).ok_or_else(|| {
        usage(format!("the JSON has no server called \"{name}\""))
            .hint("Use one of its names, or copy them all with: swb import FILE")
    })
}

/// `host:port`, or a host with a path, as in `example.com/mcp`.
fn is_bare_address(word: &str) -> bool {
    let (authority, path) = word.split_once('/').unwrap_or((word, ""));
    let has_port = authority.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    let is_host = authority == "localhost" || authority.trim_matches('.').contains('.');
    !word.contains([' ', '$']) && (has_port || (is_host && !path.is_empty()))
}

/// On Windows a program is named without its ending.
fn is_program(path: &Path) -> bool {
    path.is_file()
        || cfg!(windows)
            && ["exe", "cmd", "bat"].iter().any(|it| path.with_added_extension(it).is_file())
}

/// Whether it begins with `./` or `../`.
fn starts_here(word: &str) -> bool {
    let rest = word.strip_prefix("..").or(word.strip_prefix('.'));
    rest.is_some_and(|rest| rest.starts_with(std::path::is_separator))
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn only_words_that_name_local_paths_become_absolute() {
        let temp = tempfile::tempdir().unwrap();
        let folder = temp.path().to_owned();
        for name in ["bin", "server", "venv", "venv/bin"] {
            fs::create_dir(folder.join(name)).unwrap();
        }
        for name in [
            "bin/node",
            "node",
            "s.py",
            "my server",
            "server/s.py",
            "venv/pyvenv.cfg",
            "venv/bin/mcp",
        ] {
            fs::write(folder.join(name), "").unwrap();
        }
        for (cwd, typed, stored) in [
            (None, &["python", "s.py", "gone.py", ""][..], "python|HERE/s.py|gone.py|"),
            (None, &["./s.py", "--root=.", "./server"], "HERE/s.py|--root=HERE|HERE/server"),
            (None, &["python", "-m", "server"], "python|-m|server"),
            (None, &["node"], "node"),
            (None, &["mcp", "run"], "HERE/venv/bin/mcp|run"),
            (None, &["my server"], "HERE/my server"),
            (None, &["npx -y 'a b'"], "npx|-y|a b"),
            (Some("server"), &["bin/node", "s.py"], "HERE/bin/node|s.py"),
        ] {
            let path = std::env::join_paths(["bin", "venv/bin"].map(|it| folder.join(it))).unwrap();
            let here = ShellContext {
                folder: folder.clone(),
                path,
                environment: None,
                cwd: cwd.map(PathBuf::from),
            };
            let typed: Vec<_> = typed.iter().map(ToString::to_string).collect();
            let entry = here.command_entry(&typed).unwrap();
            let mut words: Vec<String> = entry.read("args").unwrap_or_default();
            words.insert(0, entry.read("command").unwrap());
            assert_eq!(words.join("|").replace(folder.to_str().unwrap(), "HERE"), stored);
        }
    }

    #[test]
    fn an_address_is_told_from_a_command() {
        for word in ["127.0.0.1:40311/mcp", "localhost:80", "[::1]:80", "example.com/mcp"] {
            assert!(is_bare_address(word), "{word}");
        }
        for word in ["python3.12", "./a/b", "../s", ".venv/bin/python", "/a.b/c", "run x:80"] {
            assert!(!is_bare_address(word), "{word}");
        }
    }

    #[test]
    fn a_pasted_block_gives_up_its_entry() {
        let unwrapped = |text: &str| {
            let entry = unwrap_block(Json::from_text(text).unwrap().members(), "b");
            entry.ok().and_then(|entry| entry.read::<String>("url"))
        };
        assert_eq!(unwrapped(r#"{"url":"1"}"#).unwrap(), "1");
        assert_eq!(unwrapped(r#"{"mcpServers":{"a":{"url":"1"}}}"#).unwrap(), "1");
        assert_eq!(unwrapped(r#"{"servers":{"a":{"url":"1"},"b":{"url":"2"}}}"#).unwrap(), "2");
        assert_eq!(unwrapped(r#"{"servers":{"a":{"url":"1"},"c":{"url":"2"}}}"#), None);
    }
}
