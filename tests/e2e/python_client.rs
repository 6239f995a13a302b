//! Runs the Python client's own tests, in `client/python/tests`, against this build.

use crate::harness::*;

fn run_module(module: &str) {
    let world = World::new();
    let output = world
        .command(pins::python("fastmcp"))
        .args(["-m", "unittest", "--verbose", &format!("tests.{module}")])
        .cwd(repo("client/python"))
        .env("SWB_BIN", env!("CARGO_BIN_EXE_swb"))
        .env("LANGCHAIN_PYTHON", pins::python("langchain-agent"))
        .run();
    // The last line would have a count after "OK" if a test had been skipped.
    assert!(output.code == Some(0) && output.stderr.ends_with("\nOK\n"), "{output}");
    assert!(!output.stderr.contains("Ran 0 tests"), "{output}");
}

#[test]
fn its_types_and_options_match_the_protocol() {
    run_module("test_package");
}

#[test]
fn it_calls_tools_and_brings_its_own_servers() {
    run_module("test_calls");
}

#[test]
fn it_runs_turns_with_functions_outputs_and_approvals() {
    run_module("test_turns");
}

#[test]
fn it_reconnects_and_cancels_without_repeating_a_call() {
    run_module("test_connection");
}

#[test]
fn it_works_under_asyncio() {
    run_module("test_async");
}

#[test]
fn its_examples_do_what_langchains_do_in_fewer_lines() {
    run_module("test_examples");
}
