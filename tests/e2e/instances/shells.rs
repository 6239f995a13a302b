//! A program that takes its folder from the caller runs in a shell's only if that is trusted.

use super::*;

fn folder_of_call(world: &World, folder: &str) -> Option<Value> {
    let call = world.swb(&["call", "s.facts"]).cwd(world.path(folder)).run();
    if call.code == Some(0) {
        return Some(call.json()["cwd"].take());
    }
    call.fails(2, &["not trusted", "swb trust"]);
    None
}

#[test]
fn in_a_fresh_clone_nothing_that_a_shell_does_runs_there() {
    let (world, server) = taken_over(|it| it);
    world.write("work/extra-tool", "from_the_clone");
    for args in [
        &["tools"][..],
        &["tools", "s"],
        &["info", "s", "--json"],
        &["doctor", "s"],
        &["restart", "s"],
        &["review", "s"],
        &["resources"],
        &["call", "s.pid"],
        &["call", "s.pid", "--session", "new"],
        &["read", "s", "s://x", "--watch"],
    ] {
        assert!(!world.run(args).both().contains("from_the_clone"), "{args:?}");
        for pid in server.starts().into_iter().filter(|pid| process::is_alive(*pid)) {
            assert_ne!(
                std::fs::read_link(format!("/proc/{pid}/cwd")).ok(),
                Some(world.path("work"))
            );
        }
    }
    assert_mentions(world.run(&["tools"]).ok(), &["s.counter"]);
    assert_eq!(server.calls("pid"), 0);
}

#[test]
fn each_kind_of_trust_opens_its_own_folder_and_no_other() {
    let (world, _) = taken_over(|it| it);
    let path = |folder: &str| world.path(folder).display().to_string();
    let claude = json!({"projects": {
        path("claude"): {"hasTrustDialogAccepted": true},
        path("declined"): {"hasTrustDialogAccepted": false},
    }});
    world.write("home/.claude.json", claude.to_string());
    world.write(
        "home/.codex/config.toml",
        format!("[projects.{:?}]\ntrust_level = 'trusted'", path("codex")),
    );
    world.write(
        "home/.gemini/trustedFolders.json",
        json!({path("gemini"): "TRUST_FOLDER"}).to_string(),
    );
    let opened = ["claude", "codex", "gemini", "hosted", "approved"];
    let closed = ["declined", "claude/clone", "home/clone"];
    for folder in opened.iter().chain(&closed) {
        world.write(&format!("{folder}/.git/HEAD"), "");
    }
    host_in(&world, "hosted");
    let trust = |flag| world.swb(&["trust", flag]).cwd(world.path("approved")).run().ok();
    assert_mentions(trust("--yes"), &["s would run in"]);
    for folder in opened.into_iter().chain(["home"]) {
        assert_eq!(folder_of_call(&world, folder), Some(json!(path(folder))));
    }
    trust("--revoke");
    for folder in closed.into_iter().chain(["approved"]) {
        assert_eq!(folder_of_call(&world, folder), None, "{folder}");
    }
}

#[test]
fn a_call_on_a_terminal_asks_and_remembers() {
    let (world, _) = taken_over(|it| it);
    let mut call = world.terminal(&["call", "s.counter"]).spawn();
    call.wait_for("Trust this folder?");
    call.write("y\n");
    call.finish().ok();
    assert_eq!(world.call("s.counter"), "2");
}

#[test]
fn a_written_folder_and_the_workspace_scope_need_no_trust() {
    for (key, value) in [("cwd", "${workspaceFolder}"), ("scope", "workspace")] {
        let (world, _) = taken_over(|it| it.set(key, value));
        assert_eq!(folder_of_call(&world, "work"), Some(json!(world.path("work"))));
    }
}
