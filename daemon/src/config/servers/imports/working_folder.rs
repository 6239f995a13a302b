//! The folder in which another program would run a server, written into the imported entry.

use std::path::{Path, PathBuf, is_separator};

use serde_json::{Map, Value};

use crate::config::files::document::Document;
use crate::config::files::table::Table;
use crate::config::servers::command;
use crate::editors::variables::escape;
use crate::editors::{WorkingFolder, for_each_text};

pub const IN_PROJECT: &str = "${hostFolder}";
/// As [`IN_PROJECT`], for a server that a shell may also call from a folder that is not trusted.
pub const IN_PROJECT_IF_TRUSTED: &str = "${hostFolder:-}";
const IN_HOME: &str = "${userHome}";

/// Where the relative paths in a file's entries start.
#[derive(Clone, Copy)]
pub enum Start<'a> {
    /// As its program has it for the user's own servers.
    Of(WorkingFolder, &'a Path),
    /// At the root of the project that the server is kept for, or of the caller's worktree of it.
    ProjectRoot,
    /// In this folder within a project.
    Within(&'a Path),
}

/// Makes an entry independent of the file that it is in.
pub fn make_absolute(body: Map<String, Value>, document: &Document, start: Start) -> Value {
    let text = |folder: &Path| escape(&folder.to_string_lossy());
    let beside_file = text(document.folder());
    let mut body = Value::Object(body);
    for_each_text(&mut body, &|value| make_file_paths_absolute(value, &beside_file));
    // An `envFile` is read once for all callers, so it cannot follow their projects.
    let (cwd, of_env_file) = match start {
        Start::Of(WorkingFolder::Project, _) => (IN_PROJECT.to_owned(), beside_file),
        Start::Of(WorkingFolder::Home, home) => (IN_HOME.to_owned(), text(home)),
        Start::Of(..) => (beside_file.clone(), beside_file),
        Start::ProjectRoot => ("${workspaceFolder}".to_owned(), "${workspaceFolder}".to_owned()),
        Start::Within(folder) => {
            let name = escape(&folder.file_name().unwrap_or_default().to_string_lossy());
            for_each_text(&mut body, &|value| {
                replace_variable(value, "${workspaceFolder}", &text(folder));
                replace_variable(value, "${workspaceFolderBasename}", &name);
            });
            (text(folder), text(folder))
        }
    };
    for (key, base) in [("cwd", &cwd), ("envFile", &of_env_file)] {
        if let Some(Value::String(path)) = body.get_mut(key)
            && is_relative(path)
        {
            *path =
                PathBuf::from_iter(Path::new(base).join(&*path).components()).display().to_string();
        }
    }
    let table = Table::at(document, Vec::new(), &body);
    let needs_cwd = match start {
        // That is where any entry of a project runs.
        Start::ProjectRoot => false,
        Start::Of(WorkingFolder::Unspecified, _) => uses_something_in(document.folder(), &table),
        _ => true,
    };
    if needs_cwd && table.get("command").is_some() && table.get("cwd").is_none() {
        let is_optional = cwd == IN_PROJECT && !names_its_folder(&table);
        body["cwd"] = if is_optional { IN_PROJECT_IF_TRUSTED } else { &cwd }.into();
    }
    body
}

/// Whether a `cwd` is one that a program gives all its servers.
pub fn is_usual_folder(cwd: &Value) -> bool {
    [IN_PROJECT, IN_PROJECT_IF_TRUSTED, IN_HOME].iter().any(|usual| cwd == usual)
}

/// Whether the command line has `.` or `..`, or a path that starts with one of them.
fn names_its_folder(entry: &Table) -> bool {
    command::words(entry).iter().flat_map(|word| word.split(['=', ':'])).any(starts_at_dots)
}

/// Whether a word may be a relative path, as `data.db` may. If it is not, nothing worse follows than
/// that two copies of a server stay apart.
pub fn may_depend_on_folder(entry: &Table) -> bool {
    let may_be_path = |word: &str| {
        is_relative(word) && word.contains(['.', '/', '\\']) && !word.contains(['@', ':', ' '])
    };
    let words = command::words(entry);
    let mut values = words.iter().skip(1).filter_map(|word| word.rsplit('=').next());
    names_its_folder(entry) || values.any(may_be_path)
}

fn starts_at_dots(word: &str) -> bool {
    matches!(word.split(is_separator).next(), Some("." | ".."))
}

fn is_relative(path: &str) -> bool {
    !path.starts_with(['~', '$']) && !Path::new(path).has_root()
}

fn replace_variable(text: &mut String, variable: &str, value: &str) {
    let starts: Vec<_> = text.rmatch_indices(variable).map(|(start, _)| start).collect();
    for start in starts {
        if !text[..start].ends_with('$') {
            text.replace_range(start..start + variable.len(), value);
        }
    }
}

fn make_file_paths_absolute(text: &mut String, base: &str) {
    const OPENING: &str = "${file:";
    let starts: Vec<_> = text.rmatch_indices(OPENING).map(|(start, _)| start).collect();
    for start in starts {
        let path = start + OPENING.len();
        if !text[..start].ends_with('$')
            && !text[path..].starts_with('~')
            && !Path::new(&text[path..]).has_root()
        {
            text.insert_str(path, &format!("{base}/"));
        }
    }
}

/// Whether the folder holds a project, or a file or a module that the entry names. With a program
/// that promises no folder, only such an entry is tied to one.
#[allow(clippy::disallowed_methods, reason = "entries are read on a worker")]
fn uses_something_in(folder: &Path, entry: &Table) -> bool {
    let words = command::words(entry);
    let env = entry.get("env").and_then(Value::as_object).into_iter().flat_map(Map::values);
    let values = words.iter().flat_map(|word| word.split('=')).chain(env.filter_map(Value::as_str));
    let is_there = |word: &str| {
        let package = word.split('.').next().filter(|package| !package.is_empty());
        let forms = [word, &format!("{word}.py"), package.unwrap_or(word)];
        starts_at_dots(word) || forms.iter().any(|form| folder.join(form).exists())
    };
    ["package.json", "pyproject.toml", "Cargo.toml"]
        .into_iter()
        .chain(values)
        .any(|word| !word.is_empty() && !Path::new(word).has_root() && is_there(word))
}
