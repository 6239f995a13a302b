//! Tasks, between hosts and real servers of both eras.

use super::*;

const RESEARCH: &str = "simulate-research-query";

fn world_with_tasks() -> World {
    let world = World::new();
    let everything = pins::installed("node")
        .join("node_modules/@modelcontextprotocol/server-everything/dist/index.js");
    world.config(config(json!({
        "old": {"command": *pins::NODE, "args": [everything]},
        "new": {
            "command": pins::python("fastmcp-tasks"),
            "args": [repo("tests/data/fixtures/task_server.py")],
            "protocol": "2026-07-28",
            "startTimeout": "90s",
        },
    })));
    world
}

fn host_with_tasks(world: &World, way: (Route, Era), server: &str) -> Host {
    let able = json!({"elicitation": {}, "extensions": {"io.modelcontextprotocol/tasks": {}}});
    Host::able(world, way, View::only(server), able)
}

/// Returns the params that name the task.
fn start(host: &mut Host, name: &str, arguments: Value) -> Value {
    let handle =
        host.request("tools/call", json!({"name": name, "arguments": arguments, "task": {}}));
    let task = if host.era == Era::Modern { &handle } else { &handle["task"] };
    assert_eq!(task["status"], "working", "{handle}");
    json!({"taskId": task["taskId"]})
}

fn wait_for_status(host: &mut Host, task: &Value, status: &str) -> Value {
    wait_for(status, || {
        Some(host.request("tasks/get", task.clone())).filter(|it| it["status"] == status)
    })
}

fn result_of(host: &mut Host, task: &Value) -> Value {
    match host.era {
        Era::Modern => wait_for_status(host, task, "completed")["result"].take(),
        Era::Legacy => host.request("tasks/result", task.clone()),
    }
}

#[test]
fn the_daemon_finishes_a_task_for_callers_that_know_none() {
    let world = world_with_tasks();
    let research = world.swb(&["call", &format!("old.{RESEARCH}"), "topic=tea"]).spawn();
    let gate = world.write("gate", "");
    for era in ERAS {
        let mut host = Host::attach(&world, (Route::Stdio, era), View::only("new"));
        assert_eq!(host.call("required", json!({"gate": gate})), "finished");
    }
    assert_eq!(world.read("gate.starts"), "xx");
    assert_mentions(research.finish().ok(), &["Research Report: tea"]);
    let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), View::only("old"));
    assert!(
        !host.request("tools/list", json!({})).to_string().contains(r#""taskSupport":"required""#)
    );
}

#[test]
fn a_task_starts_once_and_outlives_its_hosts_connection() {
    let world = world_with_tasks();
    for (number, way) in ways().enumerate() {
        let gate = format!("gate{number}");
        let mut first = host_with_tasks(&world, way, "new");
        let task = start(&mut first, "optional", json!({"gate": world.path(&gate)}));
        drop(first);
        let mut second = host_with_tasks(&world, way, "new");
        assert_eq!(second.request("tasks/get", task.clone())["status"], "working");
        world.write(&gate, "");
        assert_eq!(text_of(&result_of(&mut second, &task)), "finished");
        assert_eq!(world.read(&format!("{gate}.starts")), "x");
    }
}

#[test]
fn a_tasks_question_reaches_a_host_of_either_era_under_our_id() {
    let world = world_with_tasks();
    let answer = json!({"action": "accept", "content": {"interpretation": "snake"}});
    let arguments = json!({"topic": "python", "ambiguous": true});
    let mut hosts = ERAS.map(|era| host_with_tasks(&world, (Route::Stdio, era), "old"));
    let tasks = hosts.each_mut().map(|host| start(host, RESEARCH, arguments.clone()));
    let [legacy, modern] = &mut hosts;

    let asking = wait_for_status(modern, &tasks[1], "input_required");
    let key = asking["inputRequests"].as_object().unwrap().keys().next().unwrap();
    modern.request(
        "tasks/update",
        json!({"taskId": tasks[1]["taskId"], "inputResponses": {key: answer}}),
    );

    let waiting = legacy.send("tasks/result", tasks[0].clone());
    let question = legacy.incoming("elicitation/create");
    legacy.answer(&question, answer);
    let result = legacy.result(waiting);
    for tagged in [&question["params"], &result] {
        assert_eq!(tagged["_meta"]["io.modelcontextprotocol/related-task"], tasks[0]);
    }
    assert_mentions(text_of(&result), &["python (snake)"]);
    let result = result_of(modern, &tasks[1]);
    assert_mentions(text_of(&result), &["python (snake)"]);
    assert!(!result.to_string().contains("related-task"));
}

#[test]
fn a_task_that_is_cancelled_or_expires_cancels_its_call() {
    let (world, server) = world_with_rich(Era::Legacy);
    let mut host = Host::attach(&world, (Route::Stdio, Era::Legacy), View::MERGED);
    let task = start(&mut host, "a_hang", json!({}));
    server.wait_for_calls("hang", 1);
    assert_eq!(host.request("tasks/cancel", task.clone())["status"], "cancelled");
    server.wait_for_event("cancelled");
    assert_eq!(host.refusal("tasks/cancel", task)["code"], -32602);

    let handle = host.request("tools/call", json!({"name": "a_hang", "task": {"ttl": 2000}}));
    wait_until("the call's end", || server.events("cancelled").len() == 2);
    let gone = host.refusal("tasks/get", json!({"taskId": handle["task"]["taskId"]}));
    assert_mentions(&gone["message"], &["expired"]);
}

#[test]
fn tasks_are_not_declared_or_passed_on_for_a_server_without_them() {
    for (host_era, server_era) in ERAS.into_iter().flat_map(|era| ERAS.map(|other| (era, other))) {
        let (world, server) = world_with_rich(server_era);
        let able =
            json!({"tasks": {}, "extensions": {"io.modelcontextprotocol/tasks": {}, "x/y": {}}});
        let mut host = Host::able(&world, (Route::Socket, host_era), View::only("a"), able);
        assert!(!host.greeting.to_string().contains("tasks"));
        let result = host.request("tools/call", json!({"name": "plain", "task": {}}));
        assert_eq!(text_of(&result), "a ran plain");
        let sent = server.events("call")[0]["request"].to_string();
        assert!(
            sent.contains("plain")
                && !sent.contains("task")
                && sent.contains("x/y") == (server_era == Era::Modern),
            "{sent}"
        );
    }
}
