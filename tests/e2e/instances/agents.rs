//! A host's agents, as its hook reports them.

use std::path::{Path, PathBuf};

use super::*;

const REPORT: &str = "switchboard-report-call";

fn report(host: &mut Host, call: &str, agent: &str, folder: &Path) {
    let arguments = json!({"call": call, "agent": agent, "agentType": "Explore", "folder": folder});
    assert_eq!(
        host.request("tools/call", json!({"name": REPORT, "arguments": arguments}))["content"],
        json!([])
    );
}

fn call_with_id(host: &mut Host, call: &str, tool: &str) -> Value {
    let meta = json!({"claudecode/toolUseId": call});
    host.meta["claudecode/toolUseId"] = call.into();
    host.request("tools/call", json!({"name": tool, "_meta": meta}))
}

fn call_as(host: &mut Host, agent: &str, folder: &Path, tool: &str) -> Value {
    report(host, "id", agent, folder);
    call_with_id(host, "id", tool)
}

fn folder_for(host: &mut Host, agent: &str, folder: &Path) -> PathBuf {
    let facts: Value = text_of(&call_as(host, agent, folder, "facts")).parse().unwrap();
    facts["cwd"].as_str().unwrap().into()
}

fn worktree(world: &World, name: &str) -> PathBuf {
    let folder = world.path(&format!("work/.claude/worktrees/{name}"));
    world.git(&["worktree", "add", "-q", folder.to_str().unwrap()]);
    folder
}

#[test]
fn reports_and_calls_are_joined_by_id_and_each_agent_has_its_own_instance() {
    for era in [Era::Legacy, Era::Modern] {
        let (world, server) = taken_over(|it| it);
        let mut host = Host::attach(&world, (Route::Stdio, era), View::only("s"));
        let agents = Vec::from_iter((0..12).map(|number| format!("agent-{number}")));
        for round in ["1", "2"] {
            agents.iter().for_each(|agent| report(&mut host, agent, agent, &world.path("work")));
            for agent in agents.iter().rev() {
                assert_eq!(text_of(&call_with_id(&mut host, agent, "counter")), round);
            }
        }
        assert_eq!(text_of(&call_with_id(&mut host, "unreported", "counter")), "1");
        assert_eq!(text_of(&call_as(&mut host, "", &world.path("work"), "counter")), "2");
        assert!(!host.names("tools").contains(&REPORT.to_owned()));
        let history = world.run(&["history", "--json"]).json();
        assert!(strings(&history["calls"], "tool").iter().all(|tool| *tool == "counter"));
        for command in ["history", "status", "sessions"] {
            assert_mentions(world.run(&[command]).ok(), &["Explore agent-11"]);
        }
        drop(host);
        wait_until("every agent's instance to end", || running(&server) == 0);
    }
}

#[test]
fn only_a_real_worktree_of_the_hosts_repository_is_followed() {
    let (world, _) = taken_over(|it| it);
    let (main, tree) = (world.path("work"), worktree(&world, "a"));
    let folder_of = |file: &str, text: String| world.write(file, text).parent().unwrap().to_owned();
    let claim = std::fs::read_to_string(tree.join(".git")).unwrap();
    let linked = folder_of("linked/file", String::new());
    std::os::unix::fs::symlink(tree.join(".git"), linked.join(".git")).unwrap();
    let mut host = host_in(&world, "work");
    for (number, (folder, expected)) in [
        (tree.clone(), &tree),
        (folder_of("work/.claude/worktrees/a/src/file", String::new()), &tree),
        (folder_of("work/src/file", String::new()), &main),
        (folder_of("forged/.git", claim), &main),
        (linked, &main),
        (folder_of("other/.git/HEAD", String::new()), &main),
        (world.path("missing"), &main),
        ("relative".into(), &main),
    ]
    .into_iter()
    .enumerate()
    {
        assert_eq!(&folder_for(&mut host, &number.to_string(), &folder), expected, "{folder:?}");
    }
}

#[test]
fn the_variables_that_name_the_hosts_folder_name_an_agents_worktree() {
    let (world, _) = taken_over(|it| it);
    let (main, tree) = (world.path("work"), worktree(&world, "a"));
    let env = ["PWD", "CLAUDE_PROJECT_DIR"].map(|name| (name, main.to_str().unwrap()));
    let mut host = Host::attach(&world, BRIDGE, View { env: &env, ..View::only("s") });
    for (agent, folder) in [("", &main), ("a", &tree)] {
        let facts: Value = text_of(&call_as(&mut host, agent, folder, "facts")).parse().unwrap();
        assert_eq!(facts["env"]["CLAUDE_PROJECT_DIR"], json!(folder));
    }
}

#[test]
fn a_main_agent_is_followed_into_a_worktree_and_finds_its_instance_again() {
    let (world, _) = taken_over(|it| it);
    let (main, tree) = (world.path("work"), worktree(&world, "a"));
    let mut host = host_in(&world, "work");
    let counts = [&main, &main, &tree, &main, &tree]
        .map(|it| text_of(&call_as(&mut host, "", it, "counter")));
    assert_eq!(counts, ["1", "2", "1", "3", "2"]);
}

#[test]
fn each_scope_is_shared_as_widely_as_it_says() {
    for (scope, expected) in
        [("user", ["1", "2", "3", "4"]), ("workspace", ["1", "2", "1", "2"]), ("host", ["1"; 4])]
    {
        let (world, _) = taken_over(|it| it.set("scope", scope));
        let (main, tree) = (world.path("work"), worktree(&world, "a"));
        let mut host = host_in(&world, "work");
        let agents = [("", &main), ("a", &main), ("b", &tree), ("c", &tree)];
        let counts =
            agents.map(|(agent, folder)| text_of(&call_as(&mut host, agent, folder, "counter")));
        assert_eq!(counts, expected, "{scope}");
    }
}

#[test]
fn an_agent_that_is_resumed_after_its_worktree_has_gone_is_told_of_its_loss() {
    let (world, server) = taken_over(|it| it);
    let tree = worktree(&world, "a");
    let mut host = host_in(&world, "work");
    call_as(&mut host, "a", &tree, "counter");
    let before = running(&server);
    world.git(&["worktree", "remove", tree.to_str().unwrap()]);
    wait_until("its instance to end", || {
        running(&server) < before && !world.status().to_string().contains("Explore a")
    });
    let result = call_as(&mut host, "a", &world.path("work"), "counter");
    assert_mentions(result, &["state was reset", "folder is gone"]);
}

#[test]
fn reports_that_no_call_claims_are_forgotten_oldest_first() {
    let (world, _) = taken_over(|it| it);
    let mut host = host_in(&world, "work");
    assert_eq!(count(&mut host), "1");
    for number in 0..1100 {
        report(&mut host, &number.to_string(), "a", &world.path("work"));
    }
    assert_eq!(text_of(&call_with_id(&mut host, "0", "counter")), "2");
    assert_eq!(text_of(&call_with_id(&mut host, "1099", "counter")), "1");
}
