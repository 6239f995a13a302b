//! What waits to be read is on one budget, whichever way it goes out.

use std::net::{Shutdown, TcpStream};

use super::*;

const SIZE: usize = 2 << 20;
const REPLIES: usize = 40;

/// Waits until the daemon holds less than a third of what it owes.
fn wait_until_lean(world: &World, fixture: &Fixture) {
    fixture.wait_for_calls("huge", REPLIES);
    wait_until_idle(world);
    let daemon = world.daemon_pid();
    let most = (REPLIES * SIZE / 3 / 1024) as u64;
    wait_until("the replies to leave memory", || process::anonymous_kib(daemon) < most);
}

fn start_huge_call(web: &Web, id: usize, size: usize) -> TcpStream {
    let params = json!({"name": "fx_huge", "arguments": {"size": size}});
    web.start("POST", &json!({"id": id, "method": "tools/call", "params": params}).to_string())
}

#[test]
fn a_reader_on_the_socket_that_is_far_behind_gets_every_reply() {
    let (world, fixture) = world_with(json!({"unsentBytes": 8 << 20}));
    let mut client = world.client();
    client.call("fx.pid", json!({}));
    // The requests go in one piece, since a client that is over the limit is not read from.
    let call = |id| {
        let params = json!({"name": "fx.huge", "arguments": {"size": SIZE + id}});
        format!("{}\n", json!({"id": 100 + id, "method": "tools/call", "params": params}))
    };
    client.write((0..REPLIES).map(call).collect::<String>());
    fixture.wait_for_calls("huge", REPLIES / 2);
    for id in 0..REPLIES {
        assert_eq!(client.text(100 + id as u64).len(), SIZE + id);
    }
    assert_eq!(world.call("fx.counter"), "1");
}

#[test]
fn a_reader_that_was_behind_is_served_again_after_the_limit_is_raised() {
    let (world, fixture) = world_with(json!({"unsentBytes": 1 << 20}));
    let mut client = world.client();
    let huge = client.start_call("fx.huge", json!({"size": 4 * SIZE}));
    fixture.wait_for_calls("huge", 1);
    wait_until_idle(&world);
    let first = client.start_call("fx.tag", json!({}));
    fixture.wait_for_calls("tag", 1);
    world.servers(json!({"fx": fixture.entry()}));
    world.run(&["reload"]).ok();
    assert_eq!((client.text(huge).len(), client.text(first)), (4 * SIZE, "fx".into()));
    assert_eq!(client.call("fx.tag", json!({})), "fx");
}

#[test]
fn many_readers_that_are_behind_wait_on_disk() {
    let (world, fixture) = world_with(json!({"unsentBytes": 8 << 20}));
    let mut clients: Vec<_> = (0..REPLIES).map(|_| world.client()).collect();
    let start = |client: &mut Client| client.start_call("fx.huge", json!({"size": SIZE}));
    let calls: Vec<_> = clients.iter_mut().map(start).collect();
    wait_until_lean(&world, &fixture);
    for (client, call) in clients.iter_mut().zip(calls) {
        assert_eq!(client.text(call).len(), SIZE);
    }
}

#[test]
fn http_replies_that_are_not_read_wait_on_disk() {
    let (world, fixture) = world_with(json!({"unsentBytes": 8 << 20}));
    let (web, size) = (http_session(&world, "/mcp"), 4 * SIZE);
    let unread: Vec<_> = (0..REPLIES / 4).map(|id| start_huge_call(&web, id, size)).collect();
    fixture.wait_for_calls("huge", unread.len());
    wait_until_idle(&world);
    let daemon = world.daemon_pid();
    wait_until("the replies to leave memory", || process::anonymous_kib(daemon) < 30 << 10);
    for stream in unread {
        let reply: Value =
            Response::read(stream).unwrap().messages().next().unwrap().parse().unwrap();
        assert_eq!(text_of(&reply["result"]).len(), size);
    }
}

#[test]
fn calls_end_and_wait_on_disk_though_their_event_stream_is_not_read() {
    let (world, fixture) = world_with(json!({"unsentBytes": 8 << 20}));
    let web = batching_session(&world);
    let params = json!({"name": "fx_huge", "arguments": {"size": SIZE}});
    let batch = (0..REPLIES).map(|id| json!({"id": id, "method": "tools/call", "params": params}));
    let unread = web.start("POST", &Value::from_iter(batch).to_string());
    wait_until_lean(&world, &fixture);
    let replies = Response::read(unread).unwrap().messages();
    assert_eq!(replies.filter(|reply| reply.len() > SIZE).count(), REPLIES);
}

#[test]
fn readers_that_have_stopped_give_way_when_the_disk_is_full_and_a_stalled_upload_always() {
    const LIMIT: usize = 24 << 20;
    // Each is behind by less than the limit, and all together by more.
    let (count, size) = (4, LIMIT * 2 / 3);
    let check = |route: Route| {
        let (world, fixture) = world_with(json!({"unsentBytes": LIMIT}));
        let mut bystander = world.client();
        bystander.call("fx.pid", json!({}));
        let (web, daemon) = (http_session(&world, "/mcp"), world.daemon_pid());
        let mut clients = Vec::from_iter((0..count).map(|_| world.client()));
        process::limit_file_size(daemon, Some(1 << 20));
        let mut unread = Vec::new();
        for (id, client) in clients.iter_mut().enumerate() {
            match route {
                Route::Http => unread.push(start_huge_call(&web, id, size)),
                _ => drop(client.start_call("fx.huge", json!({"size": size}))),
            }
        }
        let (upload, cut_upload) = (web.start_head("POST", 9), web.start_head("POST", 9));
        cut_upload.shutdown(Shutdown::Write).unwrap();
        assert_eq!(Response::read(cut_upload).unwrap().status, 400);
        fixture.wait_for_calls("huge", count);
        world.wait_for_problem("cannot wait on disk");
        let most = (LIMIT + size / 2) as u64 / 1024;
        wait_until_idle(&world);
        wait_until("the replies to be dropped", || process::anonymous_kib(daemon) < most);
        assert_mentions(world.run(&["logs"]).ok(), &["a client that stopped reading"]);
        assert_eq!(Response::read(upload).unwrap().status, 408);
        assert_eq!(bystander.call("fx.huge", json!({"size": SIZE})).len(), SIZE);
    };
    std::thread::scope(|scope| {
        scope.spawn(|| check(Route::Http));
        check(Route::Socket);
    });
}

#[test]
fn results_of_tasks_wait_on_disk() {
    let (world, fixture) = world_with(json!({}));
    let mut host = host(&world, Route::Socket);
    let start = |_| start_task(&mut host, "fx_huge", json!({"size": SIZE}));
    let tasks: Vec<_> = (0..REPLIES).map(start).collect();
    wait_until_lean(&world, &fixture);
    for task in tasks {
        assert_eq!(text_of(&host.request("tasks/result", task)).len(), SIZE);
    }
}

#[test]
fn hosts_that_leave_their_tasks_behind_take_nothing_from_another() {
    let (world, _) = world_with(json!({}));
    let mut modest = host(&world, Route::Socket);
    let kept = start_task(&mut modest, "fx_tag", json!({}));
    for _ in 0..2 {
        let mut gone = host(&world, Route::Socket);
        for _ in 0..1024 {
            start_task(&mut gone, "fx_tag", json!({}));
        }
        let one_more = json!({"name": "fx_tag", "task": {}});
        assert_mentions(gone.refusal("tools/call", one_more), &["this host's tasks"]);
    }
    let later = Vec::from_iter((0..900).map(|_| start_task(&mut modest, "fx_tag", json!({}))));
    for task in later.into_iter().chain([kept]) {
        assert_eq!(text_of(&modest.request("tasks/result", task)), "fx");
    }
}

#[test]
fn running_tasks_of_hosts_that_have_left_make_way() {
    let world = World::new();
    let server = world.fixture("a").script("rich_server.py");
    world.servers(json!({"a": server.entry()}));
    for _ in 0..3 {
        let mut gone = host(&world, Route::Socket);
        (0..700).for_each(|_| drop(start_task(&mut gone, "a_hang", json!({}))));
    }
    wait_until("the excess to be cancelled", || server.events("cancelled").len() == 3 * 700 - 2048);
}

#[test]
fn a_task_that_is_polled_on_new_connections_does_not_make_way() {
    let (world, fixture) = world_with(json!({}));
    let modern = json!({
        "command": pins::python("fastmcp-tasks"),
        "args": [repo("tests/data/fixtures/task_server.py")],
        "protocol": "2026-07-28",
        "startTimeout": "90s",
    });
    let servers = json!({"fx": fixture.entry(), "new": modern});
    world.config(json!({"mcpServers": servers, "http": {"listen": "127.0.0.1:0"}}));
    let able = json!({"extensions": {"io.modelcontextprotocol/tasks": {}}});
    let mut poller = Host::able(&world, (Route::Http, Era::Modern), View::only("new"), able);
    let call = json!({"name": "required", "arguments": {"gate": world.path("gate")}});
    let mut start = || json!({"taskId": poller.request("tools/call", call.clone())["taskId"]});
    let (polled, forgotten) = (start(), start());

    let mut others = [Route::Socket; 2].map(|route| host(&world, route));
    for _ in 0..32 {
        assert_eq!(poller.request("tasks/get", polled.clone())["status"], "working");
        for other in &mut others {
            (0..32).for_each(|_| drop(start_task(other, "fx_tag", json!({}))));
        }
    }
    assert_eq!(poller.request("tasks/get", polled)["status"], "working");
    assert_mentions(poller.refusal("tasks/get", forgotten), &["no such task"]);
}

#[test]
fn a_long_name_and_an_endless_list_get_a_quick_answer() {
    let (world, _) = World::with_custom_fixture(|it| it.set("callTimeout", "1s"));
    let mut client = world.client();
    for separator in [".", "_"] {
        let name = format!("a{separator}").repeat(4_000_000);
        let call = client.send("tools/call", json!({"name": name}));
        client.error(call, "unknown_name");
        host(&world, Route::Socket).refusal("tools/call", json!({"name": name}));
    }
    let endless = world.fixture("fx").flags(["--on-list", "endless"]).set("callTimeout", "1s");
    world.servers(json!({"fx": endless.entry()}));
    world.run(&["call", "fx.pid"]).fails(3, &["has not ended its tools/list", "callTimeout"]);
}
