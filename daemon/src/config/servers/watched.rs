//! An entry's `watch`: the files whose saving restarts it. Their state is part of its launch, so a
//! save takes the way of any edit: running calls finish, and no cached list outlives it.

#![allow(clippy::disallowed_methods, reason = "entries are read on a worker")]

use std::fs;
use std::path::{Path, PathBuf};

use swb_protocol::Result;

use super::fingerprint::{Fingerprint, Fingerprinter};
use crate::config::files::sources::Sources;
use crate::config::files::table::Table;
use crate::config::files::template::{Template, TemplateContext, resolve};
use crate::config::{Globs, invalid, warning};

const KEY: &str = "watch";
/// Each costs a watch, and a look whenever a client connects.
const MOST_PATHS: usize = 2000;
/// What tools write beside a server's source.
const SKIPPED: [&str; 4] = ["node_modules", "__pycache__", "target", "venv"];

/// Has the files watched, and returns a hash of their names, sizes and times.
pub fn read(table: &Table, context: &mut TemplateContext) -> Result<Option<Fingerprint>> {
    let Some(patterns) = table.list(KEY)? else { return Ok(None) };
    let cwd = Template::read_path(table, "cwd", context)?.and_then(|cwd| cwd.fixed());
    let folder = context.folder.join(cwd.unwrap_or_default());
    let mut state = Fingerprinter::new();
    let mut budget = MOST_PATHS;
    for pattern in patterns {
        let pattern = Template::parse_path(&pattern, context)?.fixed().ok_or_else(|| {
            table.error(KEY, "`watch` cannot depend on the caller's variables or workspace")
        })?;
        let Some(sources) = &mut context.sources else { return Ok(None) };
        let (start, wanted) = split(&pattern).map_err(|error| table.place(KEY, error))?;
        let start = resolve(&start.to_string_lossy(), context.home, &folder);
        let is_deep = wanted.is_none() || pattern.contains("**");
        let levels = if is_deep {
            usize::MAX
        } else {
            pattern.split('/').skip_while(|it| !it.contains('*')).count()
        };
        let subject =
            format!("the watched path {}", resolve(&pattern, context.home, &folder).display());
        let from = start.clone();
        let read = move |sources: &mut Sources| walk(sources, &from, wanted.as_ref(), levels);
        let found = sources.read_apart(&subject, context.problems, read)?;
        if !found.exists {
            let error = table.error(
                KEY,
                format_args!("`watch` names {}, which does not exist", start.display()),
            );
            let hint =
                "A relative path starts at the entry's \"cwd\", or else at the config's folder.";
            context.problems.push(warning(None, error.hint(hint)));
        }
        budget = budget.checked_sub(found.paths).ok_or_else(|| {
            let error = invalid(format!("it covers more than {MOST_PATHS} files and folders"));
            table.place(KEY, error.hint("Name the folder that holds the server's source."))
        })?;
        found.files.iter().for_each(|file| state.field(b'w', file.as_bytes()));
    }
    Ok(Some(state.finish()))
}

/// What one pattern covers.
#[derive(Clone)]
struct Found {
    exists: bool,
    /// The count of files and folders, which stops just past [`MOST_PATHS`].
    paths: usize,
    /// The name, size and time of each file.
    files: Vec<String>,
}

fn walk(sources: &mut Sources, start: &Path, wanted: Option<&Globs>, levels: usize) -> Found {
    let mut found = Found { exists: start.exists(), paths: 0, files: Vec::new() };
    let mut ahead = vec![(start.to_owned(), levels)];
    while found.paths <= MOST_PATHS
        && let Some((path, levels)) = ahead.pop()
    {
        let inside = path.strip_prefix(start).unwrap_or(&path).to_string_lossy();
        let is_folder = path.is_dir();
        let is_wanted = inside.is_empty() || wanted.is_none_or(|it| it.matches(&inside));
        if is_folder && levels == 0 || !is_folder && !is_wanted {
            continue;
        }
        found.paths += 1;
        sources.track(&path);
        if is_folder {
            ahead.extend(children(&path).into_iter().map(|child| (child, levels - 1)));
        } else {
            let facts = fs::metadata(&path).map(|file| (file.len(), file.modified().ok()));
            found.files.push(format!("{path:?} {:?}", facts.ok()));
        }
    }
    found
}

/// The path before a pattern's first wildcard, and the rest of it.
fn split(pattern: &str) -> Result<(PathBuf, Option<Globs>)> {
    let parts: Vec<_> = Path::new(pattern).iter().map(|part| part.to_string_lossy()).collect();
    let (plain, rest) = parts.split_at(parts.iter().take_while(|it| !it.contains('*')).count());
    let wanted = (!rest.is_empty()).then(|| Globs::new(&[rest.join("/")]));
    Ok((plain.iter().map(|part| &**part).collect(), wanted.transpose()?))
}

/// Links are not followed into folders, where they could loop.
fn children(folder: &Path) -> Vec<PathBuf> {
    let is_source = |child: &fs::DirEntry| {
        let name = child.file_name().to_string_lossy().into_owned();
        let is_linked_folder = child.path().is_symlink() && child.path().is_dir();
        !(name.starts_with('.')
            || name.ends_with('~')
            || SKIPPED.contains(&&*name)
            || is_linked_folder)
    };
    let found = fs::read_dir(folder).into_iter().flatten().flatten().filter(is_source);
    let mut paths: Vec<_> = found.map(|child| child.path()).collect();
    paths.sort();
    paths
}
