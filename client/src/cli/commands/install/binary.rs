//! The path by which an editor is to run this program, today and after an upgrade.

use std::env::{self, consts::EXE_SUFFIX};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use swb_protocol::{ErrorKind, Result};

use crate::dial;

pub struct Binary {
    pub path: PathBuf,
    /// Set if `path` is to be a copy, because this file will not last.
    pub cached: Option<PathBuf>,
}

impl Binary {
    pub fn find() -> Result<Self> {
        let real = env::current_exe().and_then(dunce::canonicalize).map_err(|error| {
            ErrorKind::Config.error(format!("cannot find this program's own file: {error}"))
        })?;
        let name = format!("swb{EXE_SUFFIX}");
        if is_cached(&real) {
            return Ok(Self {
                path: dial::places()?.data.join("bin").join(name),
                cached: Some(real),
            });
        }
        // A link on PATH is preferred to its target, which a package manager moves at each upgrade.
        let folders = env::var_os("PATH").unwrap_or_default();
        let link = env::split_paths(&folders).map(|folder| folder.join(&name)).find(|link| {
            link.is_absolute()
                && !is_cached(link)
                && dunce::canonicalize(link).is_ok_and(|to| to == real)
        });
        Ok(Self { path: link.unwrap_or(real), cached: None })
    }

    /// Makes the copy, or brings it up to date, if one is needed.
    pub fn keep(&self) -> Result<()> {
        let Some(cached) = &self.cached else { return Ok(()) };
        replace(cached, &self.path).map_err(|error| {
            ErrorKind::Config.error(format!("cannot write {}: {error}", self.path.display()))
        })
    }
}

/// Whether a package runner may delete the file, or names its folder after a version or a shell.
fn is_cached(file: &Path) -> bool {
    file.ancestors().any(|folder| {
        match folder.file_name().and_then(OsStr::to_str).unwrap_or_default() {
            "_npx" | "dlx" | ".pnpm" | "fnm_multishells" => true,
            "pipx" => {
                file.iter().any(|name| name == ".cache" || name == "Caches" || name == "Cache")
            }
            name if name.starts_with("archive-v") || name.starts_with("environments-v") => {
                // uv marks its cache, wherever that is.
                folder.with_file_name("CACHEDIR.TAG").exists()
            }
            name => name.starts_with("bunx-"),
        }
    })
}

/// Bridges may be running from `to`. Windows lets such a file be renamed, but not replaced.
fn replace(from: &Path, to: &Path) -> io::Result<()> {
    if fs::read(to).ok() == Some(fs::read(from)?) {
        return Ok(());
    }
    let new = to.with_extension("new");
    let mut spare_names = (1..).map(|number| to.with_extension(format!("old{number}")));
    let is_free = |name: &PathBuf| !name.exists() || fs::remove_file(name).is_ok();
    let old = spare_names.find(is_free).expect("the numbers do not end");
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(from, &new)?;
    fs::rename(&new, to).or_else(|_| fs::rename(to, &old).and_then(|()| fs::rename(&new, to)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_a_runner_may_delete_or_move_counts_as_cached() {
        let uv = tempfile::tempdir().unwrap();
        let unpacked = uv.path().join("archive-v0/Zx1/bin/swb");
        assert!(!is_cached(&unpacked));
        fs::write(uv.path().join("CACHEDIR.TAG"), "").unwrap();
        assert!(is_cached(&unpacked));
        for (file, cached) in [
            ("/h/.npm/_npx/3f2a/node_modules/swb/bin/swb", true),
            ("/home/dlxu/swb/bin/swb", false),
            ("/h/.cache/pipx/41c9/bin/swb", true),
            ("/h/.local/share/pnpm/global/5/.pnpm/swb@0.1.0/node_modules/swb/bin/swb", true),
            ("/h/.local/share/pipx/venvs/swb/bin/swb", false),
            ("/h/.local/share/uv/tools/swb/bin/swb", false),
            ("/usr/lib/node_modules/swb/bin/swb", false),
        ] {
            assert_eq!(is_cached(Path::new(file)), cached, "{file}");
        }
    }
}
