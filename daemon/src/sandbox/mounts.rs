//! The file system that a confined server sees.
//!
//! Everything is mounted at its real path, and the links on the way to it are made again, so that a
//! hidden folder has no second name. What the server may write it may also have filled with links,
//! so no link in there is ever followed.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

const MOST_LINKS: usize = 40;

#[derive(Default)]
pub struct Mounts {
    /// A folder sorts before what is in it, which is the order that they are mounted in.
    mounts: BTreeMap<PathBuf, Mount>,
    links: BTreeMap<PathBuf, PathBuf>,
    writable: Vec<PathBuf>,
    hidden: BTreeSet<PathBuf>,
    /// The server's own files, which it sees even in a hidden folder.
    programs: Vec<PathBuf>,
    cwd: Option<PathBuf>,
}

#[derive(PartialEq)]
enum Mount {
    Read,
    Write,
    /// Another folder, writable.
    Other(PathBuf),
    /// Empty, writable, and gone when the server stops.
    Private,
    Hidden,
}

impl Mounts {
    pub fn new<'a>(
        writable: &[PathBuf],
        hidden: impl Iterator<Item = &'a Path>,
    ) -> Result<Self, String> {
        let mut mounts = Self::default();
        mounts.hidden.extend(hidden.filter_map(|path| path.canonicalize().ok()));
        mounts.private(Path::new("/tmp"));
        for path in writable {
            mounts.writable.push(
                path.canonicalize()
                    .map_err(|error| format!("allowWrite names {}: {error}", path.display()))?,
            );
        }
        Ok(mounts)
    }

    /// `path` is one of those that [`Mounts::new`] was given.
    pub fn allow_write(&mut self, path: &Path) -> Result<(), String> {
        let real = self.resolve(path)?;
        self.mounts.insert(real, Mount::Write);
        Ok(())
    }

    /// Whether the server can have had no part in what is at `path`.
    pub fn is_trusted(&mut self, path: &Path) -> bool {
        self.resolve(path).is_ok_and(|real| !self.is_writable(&real))
    }

    pub fn allow_read(&mut self, path: &Path) -> Result<(), String> {
        path.metadata().map_err(|error| format!("allowRead names {}: {error}", path.display()))?;
        let real = self.resolve(path)?;
        if !self.is_writable(&real) {
            self.mounts.insert(real, Mount::Read);
        }
        Ok(())
    }

    /// As [`Mounts::allow_read`], for a path that may not be there.
    pub fn show(&mut self, path: &Path) {
        let _ = self.allow_read(path);
    }

    /// A server's script may lie beside the config.
    pub fn show_program(&mut self, path: &Path) {
        if let Ok(real) = self.resolve(path) {
            self.show(path);
            self.programs.extend(real.is_file().then_some(real));
        }
    }

    pub fn bind_at(&mut self, folder: &Path, place: &Path) {
        self.mounts.insert(place.to_owned(), Mount::Other(folder.to_owned()));
    }

    pub fn private(&mut self, place: &Path) {
        self.mounts.insert(place.to_owned(), Mount::Private);
    }

    /// Call it after all that is allowed, which it overrules.
    pub fn deny(&mut self, read: &[PathBuf], write: &[PathBuf]) -> Result<(), String> {
        // The server could take away a link, and with it the denial.
        for path in read.iter().chain(write) {
            self.resolve(path)?;
        }
        for path in write {
            let Ok(real) = path.canonicalize() else {
                let nearest = path.ancestors().find_map(|folder| folder.canonicalize().ok());
                if nearest.is_some_and(|folder| self.is_writable(&folder)) {
                    return Err(format!(
                        "denyWrite names {}, which must exist to be protected",
                        path.display()
                    ));
                }
                continue;
            };
            for (at, mount) in &mut self.mounts {
                if at.starts_with(&real) && *mount == Mount::Write {
                    *mount = Mount::Read;
                }
            }
            if self.cover_of(&real) == Some(&Mount::Write) {
                self.mounts.insert(real, Mount::Read);
            }
        }
        for real in read.iter().filter_map(|path| path.canonicalize().ok()) {
            self.programs.retain(|program| !program.starts_with(&real));
            self.hidden.insert(real);
        }
        Ok(())
    }

    /// Makes `path` read-only, unless the policy names it as writable. So may it name a part of it.
    pub fn protect(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if self.cover_of(&real) == Some(&Mount::Write) && !self.writable.contains(&real) {
            self.mounts.insert(real, Mount::Read);
        }
    }

    /// Whether the server could write at `real`, as things stand.
    pub fn is_open(&self, real: &Path) -> bool {
        self.cover_of(real) == Some(&Mount::Write)
            && !self.hidden.iter().any(|it| real.starts_with(it))
    }

    /// Makes sure that there is a folder to start in, if only an empty one, and returns it.
    pub fn enter(&mut self, folder: &Path) -> PathBuf {
        self.cwd.insert(folder.canonicalize().unwrap_or("/".into())).clone()
    }

    pub fn into_arguments(mut self) -> Vec<OsString> {
        self.mounts.retain(|at, _| !at.starts_with("/proc") && at != Path::new("/dev"));
        self.private(Path::new("/run"));
        self.hide();
        self.pin_parents();
        let mut words: Vec<OsString> = Vec::new();
        let mut add = |option: &str, paths: &[&Path]| {
            words.push(option.into());
            words.extend(paths.iter().map(OsString::from));
        };
        let (root, rest): (Vec<_>, Vec<_>) =
            self.mounts.iter().partition(|(at, _)| at.parent().is_none());
        for (at, mount) in root {
            add(if *mount == Mount::Write { "--bind" } else { "--ro-bind" }, &[at, at]);
        }
        add("--proc", &[Path::new("/proc")]);
        add("--dev", &[Path::new("/dev")]);
        for (at, mount) in rest {
            match mount {
                Mount::Read => add("--ro-bind", &[at, at]),
                Mount::Write => add("--bind", &[at, at]),
                Mount::Other(folder) => add("--bind", &[folder, at]),
                Mount::Hidden if !at.is_dir() => add("--ro-bind", &[Path::new("/dev/null"), at]),
                Mount::Private | Mount::Hidden => add("--tmpfs", &[at]),
            }
        }
        for (link, target) in self.links.iter().filter(|(link, _)| !self.is_shown(link)) {
            add("--symlink", &[target, link]);
        }
        if let Some(cwd) = self.cwd.as_ref().filter(|cwd| !self.is_shown(cwd)) {
            add("--dir", &[cwd]);
        }
        // A write that would vanish should fail.
        let hidden =
            self.mounts.iter().filter(|(at, mount)| **mount == Mount::Hidden && at.is_dir());
        let bare_root = Some(Path::new("/")).filter(|root| !self.is_shown(root));
        for folder in hidden.map(|(at, _)| at.as_path()).chain(bare_root) {
            add("--remount-ro", &[folder]);
        }
        words
    }

    fn hide(&mut self) {
        for path in std::mem::take(&mut self.hidden) {
            let is_ours = |mount: &Mount| matches!(mount, Mount::Other(_) | Mount::Private);
            self.mounts.retain(|at, mount| is_ours(mount) || !at.starts_with(&path));
            if self.is_shown(&path) {
                self.mounts.insert(path, Mount::Hidden);
            }
        }
        for program in std::mem::take(&mut self.programs) {
            if !self.is_shown(&program) {
                self.mounts.insert(program, Mount::Read);
            }
        }
    }

    /// A mount point cannot be renamed. Otherwise a server could move the folder around a denied
    /// path, and find its content under the new name at its next start.
    fn pin_parents(&mut self) {
        let parents = self.mounts.keys().flat_map(|path| path.ancestors().skip(1));
        let movable: Vec<_> = parents
            .filter(|it| self.cover_of(it) == Some(&Mount::Write))
            .map(Path::to_owned)
            .collect();
        self.mounts.extend(movable.into_iter().map(|folder| (folder, Mount::Write)));
    }

    /// The real path. The links on the way are noted.
    fn resolve(&mut self, path: &Path) -> Result<PathBuf, String> {
        let mut real = PathBuf::new();
        let mut rest = path.to_owned();
        let mut links = 0;
        loop {
            let mut components = rest.components();
            match components.next() {
                None => return Ok(real),
                Some(Component::ParentDir) => _ = real.pop(),
                Some(Component::CurDir) => {}
                Some(component) => real.push(component),
            }
            rest = components.as_path().to_owned();
            if let Ok(target) = fs::read_link(&real) {
                links += 1;
                if links > MOST_LINKS || self.is_writable(&real) {
                    return Err(format!(
                        "{} is a link that it could have made itself",
                        real.display()
                    ));
                }
                rest = target.join(rest);
                self.links.insert(real.clone(), target);
                real.pop();
            }
        }
    }

    fn is_writable(&self, real: &Path) -> bool {
        self.writable.iter().any(|folder| real.starts_with(folder))
    }

    fn is_shown(&self, real: &Path) -> bool {
        matches!(self.cover_of(real), Some(Mount::Read | Mount::Write))
    }

    /// The mount that `real` is in.
    fn cover_of(&self, real: &Path) -> Option<&Mount> {
        real.ancestors().find_map(|folder| self.mounts.get(folder))
    }
}
