//! State is shared only where the user asked for that.

use super::*;

#[test]
fn each_host_has_its_own_instance_which_ends_with_it() {
    let (world, server) = taken_over(|it| it);
    let ways = [Route::Socket, Route::Stdio].map(|it| [(it, Era::Legacy), (it, Era::Modern)]);
    for way in ways.into_iter().flatten().chain([(Route::Http, Era::Legacy)]) {
        let [mut one, mut other] = [(); 2].map(|()| Host::attach(&world, way, View::only("s")));
        assert_eq!([count(&mut one), count(&mut other), count(&mut one)], ["1", "1", "2"]);
        drop((one, other));
        // An HTTP session outlasts its connections.
        if way.0 != Route::Http {
            wait_until("both instances to end", || running(&server) == 0);
        }
    }
}

#[test]
fn a_remote_server_has_a_session_for_each_host() {
    let world = World::new();
    let (_server, url) = world.fixture("remote").serve("json");
    world.write(
        "home/.claude.json",
        json!({"mcpServers": {"s": {"type": "http", "url": url}}}).to_string(),
    );
    world.run(&["install", "claude-code", "--share", "--yes"]).ok();
    let [mut one, mut other] = [(); 2].map(|()| host_in(&world, "work"));
    let session = |host: &mut Host| {
        let headers: Value = serde_json::from_str(&host.call("headers", json!({}))).unwrap();
        headers["mcp-session-id"].as_str().unwrap().to_owned()
    };
    assert_ne!(session(&mut one), session(&mut other));
}

#[test]
fn an_instance_has_its_hosts_folder_and_variables() {
    let (world, _) = taken_over(|it| it);
    world.write("work/src/keep", "");
    for (folder, database) in [("work", "production"), ("work/src", "staging"), ("work", "")] {
        let env = [("DATABASE", database), ("PWD", folder)];
        let view = View { folder: Some(folder), env: &env, ..View::only("s") };
        let facts = Host::attach(&world, BRIDGE, view).call("facts", json!({}));
        let facts: Value = serde_json::from_str(&facts).unwrap();
        assert_eq!(facts["cwd"], json!(world.path(folder)));
        assert_eq!([&facts["env"]["DATABASE"], &facts["env"]["PWD"]], [database, folder]);
    }
}

#[test]
fn a_server_has_its_callers_umask() {
    let (world, _) = taken_over(|it| it.set("scope", "user"));
    for mask in ["077", "002", "022"] {
        let script = format!("umask {mask}; exec \"$0\" call s.facts");
        let call = world.command("sh").args(["-c", &script, env!("CARGO_BIN_EXE_swb")]);
        assert_eq!(call.run().json()["umask"], mask);
    }
    let unsaid = world.connect(Framing::Lines).call("s.facts", json!({}));
    assert_mentions(unsaid, &[r#""umask": "077""#]);
}

fn codex(world: &World) -> Host {
    let mut host = Host::attach(world, (Route::Stdio, Era::Modern), View::only("s"));
    host.meta["io.modelcontextprotocol/clientInfo"] = json!({"name": "codex-mcp-client"});
    host.meta["sessionId"] = json!("main");
    host
}

fn in_thread(host: &mut Host, thread: &str) -> Value {
    host.meta["threadId"] = json!(thread);
    host.request("tools/call", json!({"name": "counter"}))
}

#[test]
fn each_codex_thread_has_its_own_and_abandoned_ones_do_not_pile_up() {
    let (world, server) = taken_over(|it| it);
    let mut host = codex(&world);
    let counts = ["main", "child", "main", "child"].map(|it| text_of(&in_thread(&mut host, it)));
    assert_eq!(counts, ["1", "1", "2", "2"]);
    assert_eq!(server.starts().len(), 2);

    for number in 0..12 {
        assert_eq!(text_of(&in_thread(&mut host, &format!("agent {number}"))), "1");
    }
    wait_until("the oldest sub-agents' instances to end", || running(&server) == 9);
    assert_eq!(text_of(&in_thread(&mut host, "main")), "3");
    assert_mentions(in_thread(&mut host, "child"), &["state was reset", "longest unused"]);
}

#[test]
fn a_session_is_one_instance_on_every_way_in_and_from_any_folder() {
    let (world, _) = taken_over(|it| it);
    world.write("other/.git/HEAD", "");
    let view = View { session: Some("ours"), ..View::only("s") };
    let elsewhere = View { folder: Some("other"), env: &[("AGENT_NAME", "b")], ..view };
    let http = [Era::Legacy, Era::Modern].map(|era| ((Route::Http, era), view));
    let ways = [(BRIDGE, view), (BRIDGE, elsewhere)].into_iter().chain(http);
    let counts: Vec<_> =
        ways.map(|(way, view)| count(&mut Host::attach(&world, way, view))).collect();
    assert_eq!(counts, ["1", "2", "3", "4"]);
    assert_eq!(world.run(&["call", "s.counter", "--session", "ours"]).ok(), "5");

    let with_database = |url| {
        let call = world.swb(&["call", "s.counter", "--session", "db"]).env("DATABASE_URL", url);
        call.cwd(world.path("home")).run().ok()
    };
    assert_eq!(["db://a", "db://b", "db://a"].map(with_database), ["1", "1", "2"]);
}

#[test]
fn the_agent_uses_the_session_that_it_is_given() {
    let model =
        Model::answering(|request| match request.body["messages"].as_array().unwrap().last() {
            Some(last) if last["role"] == "tool" => Reply::text(last["content"].as_str().unwrap()),
            _ => Reply::calls([("1", "s_counter", json!({}))]),
        });
    let world = World::new();
    world.config(model.config(json!({"s": stateful(&world).entry()})));
    assert_eq!(world.run(&["call", "s.counter", "--session", "ours"]).ok(), "1");
    assert_eq!(world.run(&["ask", "count", "--yes", "--session", "ours"]).ok(), "2");
    assert_mentions(
        world.swb(&["chat", "--yes", "--session", "ours"]).feed("count\n").ok(),
        &["3"],
    );
    assert_eq!(world.run(&["ask", "count", "--yes"]).ok(), "1");
}

#[test]
fn a_shell_joins_a_hosts_instance_by_its_owner_while_that_host_lasts() {
    let (world, server) = taken_over(|it| it);
    let mut host = host_in(&world, "work");
    assert_eq!(count(&mut host), "1");
    let sessions = world.run(&["sessions", "--json"]).json();
    let owner = strings(&sessions["sessions"], "owner")[0];
    let join = || world.swb(&["call", "s.counter", "--session", owner]).env("OTHER", "1").run();
    assert_eq!([join().ok(), count(&mut host)], ["2", "3"]);

    drop(host);
    wait_until("its instance to end", || running(&server) == 0);
    join().fails(2, &["has no instance", "swb sessions"]);
}

#[test]
fn swb_scope_changes_who_shares_and_tells_those_who_lose_state() {
    let (world, _) = taken_over(|it| it);
    world.write("other/.git/HEAD", "");
    let [mut one, mut other] = ["work", "other"].map(|folder| host_in(&world, folder));
    assert_eq!(count(&mut one), "1");
    assert_mentions(world.run(&["scope", "s", "user"]).both(), &["one instance for all"]);
    assert_mentions(one.request("tools/call", json!({"name": "counter"})), &["scope changed"]);
    assert_eq!([count(&mut other), world.call("s.counter")], ["2", "3"]);

    world.run(&["scope", "s", "host"]).ok();
    assert_eq!([count(&mut one), count(&mut other)], ["1", "1"]);
    assert_mentions(world.run(&["status"]).ok(), &["host: one instance for each editor or agent"]);
}

#[test]
fn swb_scope_reaches_imported_and_project_servers() {
    let world = World::new();
    let file = |name: &str| json!({"mcpServers": {name: world.fixture(name).entry()}}).to_string();
    world.write("home/.cursor/mcp.json", file("linked"));
    world.write("work/.mcp.json", file("ours"));
    world.config(json!({"imports": ["cursor"]}));
    world.run(&["trust", "--yes"]).ok();
    for server in ["linked", "ours"] {
        world.run(&["scope", server, "call"]).ok();
        assert_eq!([(); 2].map(|()| world.call(&format!("{server}.counter"))), ["1", "1"]);
    }
    assert_eq!(world.read("home/.cursor/mcp.json"), file("linked"));
    assert_eq!(world.status()["problems"], json!([]));
}

#[test]
fn a_git_hook_reuses_the_shared_instance_and_leaves_it_none_of_its_variables() {
    let (world, server) = taken_over(|it| it.set("scope", "workspace"));
    let hook = format!("#!/bin/sh\n'{}' call s.pid\n", env!("CARGO_BIN_EXE_swb"));
    let hook = world.write("work/.git/hooks/pre-commit", hook);
    world.command("chmod").args(["+x"]).args([hook]).run().ok();
    for date in ["2020-01-01T00:00:00", "2021-01-01T00:00:00"] {
        world.git(&["commit", "-q", "--allow-empty", "-m", "next", "--date", date]);
    }
    assert!(!world.call("s.facts").contains("GIT_"));
    assert_eq!(server.starts().len(), 1);
}
