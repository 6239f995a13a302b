//! Runs the TypeScript client's own suite, in `client/typescript/test`, against this binary.

use std::env;
use std::process::Command;

use crate::harness::{pins, repo};

/// Runs npm in the client's folder, with the real `node` and `python3` ahead of any shims.
fn npm(args: &[&str]) {
    let real = [&*pins::NODE, &*pins::PYTHON].map(|program| program.parent().unwrap().to_owned());
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(real.into_iter().chain(env::split_paths(&path))).unwrap();
    let output = Command::new("npm")
        .args(args)
        .current_dir(repo("client/typescript"))
        .env("PATH", path)
        .env("SWB_BIN", env!("CARGO_BIN_EXE_swb"))
        .output()
        .expect("the tests need Node 20+ with npm");
    let printed = [output.stdout, output.stderr].concat();
    assert!(output.status.success(), "npm {args:?} failed:\n{}", String::from_utf8_lossy(&printed));
}

fn is_installed() -> bool {
    let folder = repo("client/typescript");
    let modified = |file: &str| folder.join(file).metadata().ok()?.modified().ok();
    modified("node_modules/.package-lock.json") >= modified("package-lock.json")
}

#[test]
fn the_typescript_client_has_current_types_and_passes_its_tests() {
    if !is_installed() {
        npm(&["ci"]);
    }
    npm(&["run", "generate", "--", "--check"]);
    npm(&["test"]);
}
