//! The real servers' packages, installed on first use from the pins in `tests/interop/pins`.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use super::repo;

/// The interpreter behind `python3`, which may itself be a slow shim that needs the real HOME.
pub static PYTHON: LazyLock<PathBuf> = LazyLock::new(|| {
    printed(Command::new("python3").args(["-c", "import sys; print(sys.executable)"]))
});

/// The same for `node`.
pub static NODE: LazyLock<PathBuf> =
    LazyLock::new(|| printed(Command::new("node").args(["-p", "process.execPath"])));

/// The folder that holds the set `name`: a virtual environment, or the parent of `node_modules`.
pub fn installed(name: &str) -> PathBuf {
    let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("pins");
    printed(Command::new(&*PYTHON).arg(repo("tests/interop/pins/install.py")).arg(cache).arg(name))
}

/// The interpreter of the set `name`.
pub fn python(name: &str) -> PathBuf {
    installed(name).join("bin/python")
}

fn printed(command: &mut Command) -> PathBuf {
    let needs = "the tests need Python 3.10+ with venv, and Node 20+";
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}; {needs}"));
    let errors = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed; {needs}\n{errors}");
    String::from_utf8(output.stdout).unwrap().trim_end().into()
}
