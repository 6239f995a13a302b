//! The folder in which a confined server keeps its home and its caches. It belongs to one program
//! of one entry.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use swb_protocol::{Json, Places};

use super::fetch::Fetch;
use crate::clutter;
use crate::config::Program;
use crate::config::files::disk::hashed_file_name;

const OWNER_FILE: &str = "owner.json";
/// Names the folder that the server runs in.
const FOLDER_FILE: &str = "folder.json";

/// This is a stored format.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Owner {
    server: String,
    declared_in: PathBuf,
    /// A hash, since arguments may be secret.
    program: String,
}

/// Makes the folder if need be. One that names no owner yet goes to the first program that asks.
pub fn claim(
    places: &Places,
    server: &str,
    program: &Program,
    declared_in: &Path,
) -> io::Result<PathBuf> {
    let owner = Owner {
        server: server.to_owned(),
        declared_in: declared_in.to_owned(),
        program: hashed_file_name(&naming_words(program).join("\0")),
    };
    let text = Json::of(&owner).into_text();
    let (first, own) =
        (folder(places, server, &program.cwd, ""), folder(places, server, &program.cwd, &text));
    let is_free = !first.join(OWNER_FILE).exists() && !own.exists();
    let folder = if is_free || owner_of(&first) == Some(owner) { first } else { own };
    fs::create_dir_all(&folder)?;
    if owner_of(&folder).is_none() {
        fs::write(folder.join(OWNER_FILE), text)?;
    }
    if !folder.join(FOLDER_FILE).exists() {
        clutter::tie(&folder.join(FOLDER_FILE), &program.cwd);
    }
    Ok(folder)
}

/// Deletes the caches of servers whose folder is gone, as a worktree's is, and old downloads that a
/// later one has replaced. A home stays unless it is empty.
pub fn tidy(places: &Places) {
    let inside = |folder: &Path| {
        Vec::from_iter(fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path()))
    };
    for folder in inside(&places.data.join("sandboxes")) {
        let mut caches = inside(&folder);
        caches.retain(|it| it.is_dir() && !it.ends_with("home"));
        let is_orphan = clutter::has_lost_its_folder(&folder.join(FOLDER_FILE));
        if !is_orphan {
            let fetched = |cache: &PathBuf| cache.with_extension("fetched");
            caches
                .sort_by_cached_key(|it| fetched(it).metadata().and_then(|it| it.modified()).ok());
            caches.pop();
            caches.retain(|cache| clutter::is_old(&fetched(cache)));
        }
        for cache in caches {
            let _ = fs::remove_file(cache.with_extension("fetched"));
            let _ = fs::remove_dir_all(cache);
        }
        let home = folder.join("home");
        if is_orphan && (!home.exists() || fs::remove_dir(home).is_ok()) {
            let _ = fs::remove_dir_all(folder);
        }
    }
}

/// Deletes the folders of an entry, for every program and project that it has had. Returns each,
/// with the outcome. `cwd` is where it ran, which is all that a folder with no owner is known by.
pub fn delete(
    places: &Places,
    server: &str,
    declared_in: &Path,
    cwd: &Path,
) -> Vec<(PathBuf, io::Result<()>)> {
    let is_its_own = |found: &PathBuf| match owner_of(found) {
        Some(owner) => owner.server == server && owner.declared_in == declared_in,
        None => *found == folder(places, server, cwd, ""),
    };
    let all = fs::read_dir(places.data.join("sandboxes")).into_iter().flatten().flatten();
    all.map(|it| it.path())
        .filter(is_its_own)
        .map(|it| (it.clone(), fs::remove_dir_all(it)))
        .collect()
}

/// The words that say which program an entry runs. Its settings and its version are left out, so
/// that it keeps its data through an edit of those.
fn naming_words(program: &Program) -> Vec<String> {
    #[rustfmt::skip]
    const RUNNERS: [&str; 20] = [
        "bash", "bun", "bunx", "deno", "dotnet", "env", "go", "java", "node", "npm", "perl", "php",
        "pipx", "pnpm", "python", "ruby", "sh", "tsx", "uv", "yarn",
    ];
    let name = Path::new(&program.command).file_name().unwrap_or_default().to_string_lossy();
    let name = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if let Some(package) = Fetch::package(program) {
        return vec![name.to_owned(), package];
    }
    if !RUNNERS.contains(&name) {
        return vec![without_versions(&program.command)];
    }
    let words = program.arguments_without_keys();
    let is_script = |word: &String| !word.starts_with('-') && program.cwd.join(word).is_file();
    let module = words.iter().position(|word| word == "-m").map(|at| at + 1);
    let last = module.into_iter().chain(words.iter().position(is_script)).min();
    let naming = words.iter().take(last.map_or(usize::MAX, |at| at + 1));
    let naming = naming.filter(|it| !it.starts_with('-')).map(|it| without_versions(it));
    [name.to_owned()].into_iter().chain(naming).collect()
}

/// Leaves out each number that has a dot in it, as in `server-1.2/main.py`.
fn without_versions(word: &str) -> String {
    let is_in_number = |c: &char| c.is_ascii_digit() || *c == '.';
    let characters: Vec<char> = word.chars().collect();
    let is_version = |run: &&[char]| String::from_iter(*run).trim_matches('.').contains('.');
    let runs = characters.chunk_by(|a, b| is_in_number(a) == is_in_number(b));
    runs.filter(|run| !is_version(run)).flatten().collect()
}

/// Namesakes in different projects share nothing.
fn folder(places: &Places, server: &str, cwd: &Path, owner: &str) -> PathBuf {
    let name: String = server.chars().filter(char::is_ascii_alphanumeric).take(40).collect();
    let hash = hashed_file_name(&format!("{server}\0{}{owner}", cwd.display()));
    places.data.join("sandboxes").join(format!("{name}-{}", &hash[..12]))
}

fn owner_of(folder: &Path) -> Option<Owner> {
    serde_json::from_slice(&fs::read(folder.join(OWNER_FILE)).ok()?).ok()
}
