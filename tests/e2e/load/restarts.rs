//! A restart of the daemon loses nothing in silence.

use super::*;

#[test]
fn a_tasks_result_outlives_the_daemon_and_an_unfinished_one_is_unknown() {
    let (world, fixture) = world_with(json!({}));
    let mut host = host(&world, Route::Stdio);
    let waited_for = start_task(&mut host, "fx_gate", json!({"path": world.path("open")}));
    fixture.wait_for_calls("gate", 1);
    let restart = world.swb(&["daemon", "restart"]).spawn();
    world.write("open", "");
    restart.finish().ok();
    world.run(&["daemon", "restart"]).ok();
    assert_eq!(host.request("tasks/get", waited_for.clone())["status"], "completed");
    assert_eq!(text_of(&host.request("tasks/result", waited_for)), "fx");

    let cut = start_task(&mut host, "fx_hang", json!({}));
    fixture.wait_for_calls("hang", 1);
    world.run(&["daemon", "stop"]).ok();
    let asked = host.send("tasks/result", cut);
    assert_mentions(host.reply(asked).1, &["outcome is unknown"]);
}

#[test]
fn a_subscription_is_renewed_even_if_no_list_has_it_and_its_server_is_down() {
    for era in [Era::Legacy, Era::Modern] {
        let world = World::new();
        let server = world.fixture("a").script("rich_server.py");
        let words = [&["-c", "test ! -e down && exec \"$@\"", "-"], &server.words()[..]].concat();
        world.servers(json!({"a": {"command": "sh", "args": words}}));
        let mut host = Host::attach(&world, (Route::Stdio, era), View::MERGED);
        host.call("a_say", json!({"levels": []}));
        let _following = host.follow(Some("job://7"));

        world.write("swb/down", "");
        world.run(&["daemon", "restart"]).ok();
        world.wait_for_state("a", "failed");
        std::fs::remove_file(world.path("swb/down")).unwrap();
        wait_until("the renewal", || server.events("subscribe").len() == 2);
        assert_eq!(host.incoming("notifications/resources/updated")["params"]["uri"], "job://7");
    }
}

#[test]
fn the_room_of_saved_results_is_given_back() {
    let (world, _) = world_with(json!({}));
    let mut host = host(&world, Route::Stdio);
    let task = start_task(&mut host, "fx_huge", json!({"size": 12 << 20}));
    world.run(&["daemon", "restart"]).ok();
    assert_eq!(text_of(&host.request("tasks/result", task)).len(), 12 << 20);
    world.run(&["reload"]).ok();
    let size = || std::fs::metadata(world.path("swb/swb.db")).unwrap().len();
    wait_until("the database to shrink", || size() < 1 << 20);
}

#[test]
fn a_result_that_went_to_a_dropped_connection_outlives_the_daemon() {
    let (world, fixture) = world_with(json!({}));
    let (mut host, gate) = (host(&world, Route::Socket), world.path("gate"));
    let task = start_task(&mut host, "fx_gate", json!({"path": gate}));
    let request = json!({"id": 7, "method": "tasks/result", "params": task}).to_string();
    let session = http_session(&world, "/mcp");
    let dropped = session.start("POST", &request);
    fixture.wait_for_calls("gate", 1);
    let is_waiting =
        || session.send("POST", &json!({"id": 7, "method": "ping"}).to_string()).status == 400;
    wait_until("the request to wait", is_waiting);
    drop(dropped);
    world.status();
    world.write("gate", "");
    world.run(&["daemon", "restart"]).ok();
    assert_eq!(
        super::host(&world, Route::Socket).request("tasks/result", task)["isError"],
        Value::Null
    );
}

#[test]
fn a_result_that_its_host_hung_up_on_half_way_outlives_the_daemon() {
    let (world, _) = world_with(json!({}));
    let task = start_task(&mut host(&world, Route::Socket), "fx_huge", json!({"size": 12 << 20}));
    drop(http_session(&world, "/mcp").request("tasks/result", task.clone()));
    world.run(&["daemon", "restart"]).ok();
    let result = host(&world, Route::Socket).request("tasks/result", task);
    assert_eq!(text_of(&result).len(), 12 << 20);
}
