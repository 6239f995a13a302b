//! The folder in which another program would run a server, written into the imported entry.
//!
//! An entry gets a `cwd` only if it seems to depend on its folder. Otherwise no two editors'
//! entries would ever be the same, and no two projects would share a server.

use std::path::{Path, PathBuf, is_separator};

use serde_json::{Map, Value};

use super::command;
use super::dialect::for_each_text;
use crate::config::files::document::Document;
use crate::config::files::editors::{Editor, UserFolders};
use crate::config::files::table::Table;
use crate::config::files::template::escape;

/// Where the relative paths in a file's entries start.
pub enum WorkingFolder<'a> {
    BesideFile,
    Home(&'a Path),
    /// The project that the file is part of.
    Project(&'a Path),
    /// Whichever project the program was started in.
    CallersProject,
}

impl<'a> WorkingFolder<'a> {
    pub fn of(editor: Option<Editor>, document: &'a Document, folders: &'a UserFolders) -> Self {
        let folder = document.folder();
        let Some(editor) = editor else { return Self::BesideFile };
        let is_hidden = folder
            .file_name()
            .is_some_and(|name| name.to_string_lossy().strip_prefix('.') == Some(editor.name()));
        let parent = folder.parent().filter(|_| is_hidden);
        let is_users =
            editor.files(folders).contains(&document.path) || parent == Some(&folders.home);
        match (is_users, editor) {
            (true, Editor::VsCode) => Self::Home(&folders.home),
            (true, Editor::ClaudeDesktop | Editor::Windsurf) => Self::BesideFile,
            (true, _) => Self::CallersProject,
            (false, Editor::Opencode) => Self::Project(parent.unwrap_or(folder)),
            (false, _) => parent.map_or(Self::BesideFile, Self::Project),
        }
    }

    /// Makes the entry independent of the file that it is in.
    pub fn make_absolute(&self, body: Map<String, Value>, document: &Document) -> Value {
        let mut body = Value::Object(body);
        let beside_file = escape(&document.folder().to_string_lossy());
        for_each_text(&mut body, &|text| make_file_paths_absolute(text, &beside_file));
        let folder = match self {
            Self::BesideFile | Self::CallersProject => document.folder(),
            Self::Home(folder) | Self::Project(folder) => folder,
        };
        let fixed = escape(&folder.to_string_lossy());
        let cwd = match self {
            Self::CallersProject => "${hostFolder}",
            _ => &fixed,
        };
        if let Self::Project(project) = self {
            let name = escape(&project.file_name().unwrap_or_default().to_string_lossy());
            for_each_text(&mut body, &|text| {
                replace_variable(text, "${workspaceFolder}", &fixed);
                replace_variable(text, "${workspaceFolderBasename}", &name);
            });
        }
        // An `envFile` is read once for all callers, so it cannot follow their projects.
        for (key, base) in [("cwd", cwd), ("envFile", &fixed)] {
            if let Some(Value::String(path)) = body.get_mut(key)
                && is_relative(path)
            {
                let whole: PathBuf = Path::new(base).join(&*path).components().collect();
                *path = whole.display().to_string();
            }
        }
        let table = Table::at(document, Vec::new(), &body);
        let depends_on_it = || match self {
            Self::BesideFile => needs_folder(&table, folder),
            Self::Project(_) => needs_folder(&table, folder) || has_relative_path(&table),
            Self::Home(_) | Self::CallersProject => has_relative_path(&table),
        };
        if table.get("command").is_some() && table.get("cwd").is_none() && depends_on_it() {
            body["cwd"] = cwd.into();
        }
        body
    }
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

/// Whether the command seems to use something in `folder`: a path, a module or a project.
#[allow(clippy::disallowed_methods, reason = "entries are read on a worker")]
fn needs_folder(entry: &Table, folder: &Path) -> bool {
    let words = command::words(entry);
    let env = entry.get("env").and_then(Value::as_object).into_iter().flat_map(Map::values);
    let values = words.iter().flat_map(|word| word.split('=')).chain(env.filter_map(Value::as_str));
    let is_there = |word: &str| {
        let package = word.split('.').next().filter(|package| !package.is_empty());
        let forms = [word, &format!("{word}.py"), package.unwrap_or(word)];
        [".", ".."]
            .iter()
            .any(|dots| word.strip_prefix(dots).is_some_and(|rest| rest.starts_with(is_separator)))
            || forms.iter().any(|f| folder.join(f).exists())
    };
    ["package.json", "pyproject.toml", "Cargo.toml"]
        .into_iter()
        .chain(values)
        .any(|word| !word.is_empty() && !Path::new(word).has_root() && is_there(word))
}

/// As [`needs_folder`], by the words alone, since the folder may differ for each caller.
pub fn has_relative_path(entry: &Table) -> bool {
    const PROJECT_RUNNERS: [&str; 9] =
        ["bun", "cargo", "dotnet", "go", "npm", "pnpm", "poetry", "uv", "yarn"];
    let words = command::words(entry);
    let has = |word: &str| words.iter().any(|written| written == word);
    let program =
        words.first().and_then(|word| Path::new(word).file_stem()?.to_str()).unwrap_or_default();
    if words.windows(2).any(|pair| pair[0] == "--directory" && !is_relative(&pair[1])) {
        return false;
    }
    // The slash in an image's name, or in a variable such as TZ, does not make a path.
    let takes_images = matches!(program, "docker" | "podman");
    let env = entry.get("env").and_then(Value::as_object).into_iter().flat_map(Map::values);
    (PROJECT_RUNNERS.contains(&program) && has("run"))
        || words.iter().any(|word| looks_like_relative_path(word, !takes_images))
        || env.filter_map(Value::as_str).any(|value| looks_like_relative_path(value, false))
}

fn looks_like_relative_path(text: &str, slash_is_enough: bool) -> bool {
    const EXTENSIONS: &str = "cjs csv db dll duckdb env jar js json jsonl log md mjs php py rb sh \
                              sqlite sqlite3 toml ts txt yaml yml";
    let words = text.split([' ', '=', ',']).filter(|word| !word.contains("://"));
    // A mount is SOURCE:TARGET, and npm's scoped packages start with @.
    let paths = words.filter_map(|word| word.split(':').next());
    paths.filter(|path| is_relative(path) && !path.starts_with('@')).any(|path| {
        let extension = path.rsplit_once('.').map(|(_, extension)| extension);
        path.starts_with('.')
            || (slash_is_enough && path.contains(is_separator))
            || EXTENSIONS.split(' ').any(|known| Some(known) == extension)
    })
}
