//! Nothing piles up. `SWB_DAYS` sets how many days of use are simulated.

use std::fs;
use std::path::Path;

use super::*;

const CALLS_A_DAY: usize = 300;

fn size_of(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(files) => files.flatten().map(|file| size_of(&file.path())).sum(),
        Err(_) => fs::metadata(path).map_or(0, |file| file.len()),
    }
}

/// Each day has a new token, an edit that changes the server's list, a worktree and calls. Nothing
/// gets old here, so a real year leaves less.
#[test]
fn days_of_tokens_edits_worktrees_and_calls_leave_a_bounded_data_folder() {
    let days: usize = std::env::var("SWB_DAYS").map_or(40, |days| days.parse().unwrap());
    let world = World::new();
    world.write(
        "work/.mcp.json",
        json!({"mcpServers": {"own": world.fixture("own").entry()}}).to_string(),
    );
    for args in [&["init", "-q"][..], &["add", "."], &["commit", "-q", "-m", "first"]] {
        world.git(args);
    }
    world.run(&["trust", "--yes"]).ok();

    for day in 0..days {
        let tool =
            json!({"name": "big", "description": format!("{day:0>60000}"), "inputSchema": {}});
        let server = world.fixture("fx").flags(["--extra-tool", &tool.to_string()]);
        let server = server.set("env", json!({"TOKEN": "${TOKEN}"})).set("pin", "off");
        world.servers(json!({"fx": server.entry()}));
        let tree = format!("tree{day}");
        world.git(&["worktree", "add", "-q", "--detach", &format!("../{tree}")]);
        let mut client = world.connect(Framing::Lines);
        let env = json!({"TOKEN": format!("token-of-day-{day}"), "HOME": world.path("home")});
        client.request("initialize", json!({"cwd": world.path(&tree), "env": env}));
        client.call("own.tag", json!({}));
        let calls: Vec<_> =
            (0..CALLS_A_DAY).map(|_| client.start_call("fx.tag", json!({}))).collect();
        calls.into_iter().for_each(|call| assert_eq!(client.text(call), "fx"));
        drop(client);
        world.git(&["worktree", "remove", "--force", &format!("../{tree}")]);
    }

    world.run(&["reload"]).ok();
    wait_until("the worktrees' pins to go", || size_of(&world.path("swb/pins")) == 0);
    let memory = process::anonymous_kib(world.daemon_pid());
    world.run(&["daemon", "stop"]).ok();
    let database = rusqlite::Connection::open(world.path("swb/swb.db")).unwrap();
    let count = "SELECT count(*) FROM catalog WHERE length(value) > 60000";
    assert_eq!(database.query_row(count, (), |row| row.get::<_, u32>(0)), Ok(32));
    let size = size_of(&world.path("swb"));
    println!("after {days} days: {} KiB on disk, {memory} KiB in memory", size >> 10);
    assert!(size < 25 << 20, "the data folder has {size} bytes");
}

#[test]
fn launches_that_list_the_same_store_it_once_and_each_finds_it() {
    let (world, fixture) = World::with_custom_fixture(|it| it.set("env", json!({"T": "${T}"})));
    let list = |token: usize| world.swb(&["tools", "fx"]).env("T", token.to_string()).run().ok();
    let first: Vec<_> = (0..3).map(list).collect();
    world.run(&["daemon", "stop"]).ok();
    let database = rusqlite::Connection::open(world.path("swb/swb.db")).unwrap();
    let count = "SELECT count(*) FROM catalog WHERE value LIKE '%\"counter\"%'";
    assert_eq!(database.query_row(count, (), |row| row.get::<_, u32>(0)), Ok(1));
    assert_eq!((0..3).map(list).collect::<Vec<_>>(), first);
    assert_eq!(fixture.starts().len(), 3);
}

#[test]
fn clients_that_have_gone_quiet_hold_neither_their_buffers_nor_launches_of_their_own() {
    const CLIENTS: usize = 100;
    const SIZE: usize = 120_000;
    let world = World::new();
    let server = world.fixture("fx").set("env", json!({"LONG": "x".repeat(SIZE / 2)}));
    world.servers(json!({"fx": server.entry()}));
    world.call("fx.pid");
    let daemon = world.daemon_pid();
    let most = process::anonymous_kib(daemon) + (CLIENTS * SIZE / 3 / 1024) as u64;
    let mut clients = Vec::from_iter((0..CLIENTS).map(|_| world.client()));
    for client in &mut clients {
        client.call("fx.echo", json!({"value": "x".repeat(SIZE)}));
    }
    wait_until("the memory to be given back", || process::anonymous_kib(daemon) < most);
}

#[test]
fn of_many_tasks_only_those_that_were_collected_go_before_their_time() {
    let (world, _) = world_with(json!({}));
    let mut host = host(&world, Route::Socket);
    let tasks = Vec::from_iter((0..100).map(|_| start_task(&mut host, "fx_tag", json!({}))));
    let (waiting, collected) = tasks.split_at(10);
    for task in collected.iter().chain(collected) {
        assert_eq!(text_of(&host.request("tasks/result", task.clone())), "fx");
    }
    let mut is_known = |task: &Value| {
        let asked = host.send("tasks/get", task.clone());
        host.reply(asked).0["result"].is_object()
    };
    wait_until("the first to go", || {
        std::thread::sleep(std::time::Duration::from_millis(200));
        !is_known(&collected[0])
    });
    wait_until("few to be left", || tasks.iter().filter(|task| is_known(task)).count() == 64);
    assert!(waiting.iter().all(is_known));
}
