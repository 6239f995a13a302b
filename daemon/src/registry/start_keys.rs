//! The keys under which a good start is remembered. Two starts have one key if they run the same
//! code in the same way, so that the second would list what the first did.

#![allow(clippy::disallowed_methods, reason = "all of it runs on a worker")]

use std::fs;
use std::path::{Path, PathBuf};

use swb_protocol::VERSION;

use crate::config::{Caller, Fingerprint, Fingerprinter, Launch, Program, Target};
use crate::process;

/// A larger file is known by its size and its time. A smaller one is known by its content, which is
/// the same in each worktree.
const LARGEST_READ: u64 = 1 << 20;
const SOURCE_EXTENSIONS: [&str; 16] = [
    "cjs", "dll", "exs", "go", "jar", "js", "lua", "mjs", "mts", "php", "pl", "ps1", "py", "rb",
    "sh", "ts",
];

#[derive(Clone)]
pub struct StartKeys {
    /// For callers in this workspace.
    pub folder: Fingerprint,
    /// For callers in any worktree of its repository.
    pub repository: Option<Fingerprint>,
    /// For all callers that have this very launch.
    pub anywhere: Fingerprint,
    /// The caller's worktree, or else its workspace.
    pub place: Option<PathBuf>,
}

impl StartKeys {
    /// `None` if the program is not found.
    pub fn of(launch: &Launch, caller: &Caller) -> Option<Self> {
        let files = match &launch.target {
            Target::Program(program) => code_files(program, caller)?,
            _ => Vec::new(),
        };
        let stamps: Vec<_> = files.iter().map(|file| (file, stamp(file))).collect();
        let key = |mut hash: Fingerprinter, workspace: Option<&Path>| {
            launch.add_to(&mut hash);
            hash.field(b'V', VERSION.as_bytes());
            hash.field(b'W', workspace.map_or(&[], |it| it.as_os_str().as_encoded_bytes()));
            for (file, stamp) in &stamps {
                hash.field(b'F', file.as_os_str().as_encoded_bytes());
                hash.exact_field(b'S', stamp);
            }
            hash.finish()
        };
        let workspace = caller.workspace.as_deref();
        let checkout = workspace.and_then(|it| Checkout::around(it, caller.home()));
        let repository = checkout.as_ref().map(|Checkout { worktree, git_folder }| {
            let main = git_folder.parent().filter(|_| git_folder.ends_with(".git"));
            let mut hash = Fingerprinter::apart_from(&[worktree, main.unwrap_or(git_folder)]);
            hash.exact_field(b'R', git_folder.as_os_str().as_encoded_bytes());
            key(hash, workspace)
        });
        Some(Self {
            folder: key(Fingerprinter::new(), Some(workspace.unwrap_or(Path::new("-")))),
            repository,
            anywhere: key(Fingerprinter::new(), None),
            place: checkout.map(|it| it.worktree).or(caller.workspace.clone()),
        })
    }

    /// The narrowest first.
    pub fn all(&self) -> impl Iterator<Item = Fingerprint> {
        [Some(self.folder), self.repository, Some(self.anywhere)].into_iter().flatten()
    }
}

struct Checkout {
    worktree: PathBuf,
    /// The folder of git's that all the repository's worktrees share.
    git_folder: PathBuf,
}

impl Checkout {
    fn around(folder: &Path, home: Option<&Path>) -> Option<Self> {
        let worktree = folder.ancestors().find(|it| it.join(".git").exists())?;
        if Some(worktree) == home || worktree.parent().is_none() {
            return None;
        }
        let marker = worktree.join(".git");
        let git_folder =
            shared_git_folder(&marker).or_else(|| dunce::canonicalize(&marker).ok())?;
        Some(Self { worktree: worktree.to_owned(), git_folder })
    }
}

/// Follows a linked worktree's `.git` file. It counts only if the repository points back at it.
fn shared_git_folder(marker: &Path) -> Option<PathBuf> {
    let follow = |file: &Path, prefix: &str| {
        let text = small_file(file).and_then(|bytes| String::from_utf8(bytes).ok())?;
        dunce::canonicalize(file.with_file_name(text.strip_prefix(prefix)?.trim())).ok()
    };
    let record = follow(marker, "gitdir:")?;
    if follow(&record.join("gitdir"), "")? != dunce::canonicalize(marker).ok()? {
        return None;
    }
    follow(&record.join("commondir"), "")
}

/// The command, and the scripts and modules that its arguments name. Its data files are left out.
fn code_files(program: &Program, caller: &Caller) -> Option<Vec<PathBuf>> {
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
    files.extend(site_packages(&command));
    files.push(command);
    Some(files)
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

fn stamp(file: &Path) -> Vec<u8> {
    small_file(file).unwrap_or_else(|| {
        let facts = fs::metadata(file).map(|it| (it.len(), it.modified().ok()));
        format!("{:?}", facts.ok()).into_bytes()
    })
}

fn small_file(file: &Path) -> Option<Vec<u8>> {
    let facts = fs::metadata(file).ok()?;
    if facts.is_file() && facts.len() <= LARGEST_READ { fs::read(file).ok() } else { None }
}
