//! Nothing is lost between a host and a server, whatever their eras and the route.

use super::*;

/// Runs `check` for each era of server and each way of attaching. The server is `fx`.
fn each_pairing(server: impl Fn(&World, Era) -> Fixture, check: impl Fn(&mut Host, &Fixture)) {
    for era in ERAS {
        eprintln!("the server is {era:?}");
        let world = World::new();
        let server = server(&world, era);
        world.config(config(json!({"fx": server.entry()})));
        ways().for_each(|way| check(&mut Host::attach(&world, way, View::MERGED), &server));
    }
}

fn plain(world: &World, era: Era) -> Fixture {
    world.fixture("fx").flags(["--era", era.flag()])
}

#[test]
fn a_tool_keeps_every_member() {
    let tool = json!({
        "name": "full", "title": "全部", "icons": [{"src": "data:,"}], "_meta": {"x/y": 1},
        "inputSchema": {"type": "object", "properties": {"z": {"maximum": u64::MAX}, "a": {}}},
        "outputSchema": {"type": "object", "$defs": {"n": {}}, "properties": {"n": {"$ref": "#/$defs/n"}}},
        "annotations": {"destructiveHint": false, "futureHint": [1]}, "future": {"member": null},
    });
    let mut expected = tool.clone();
    expected["name"] = json!("fx_full");
    each_pairing(
        |world, era| plain(world, era).flags(["--page", "7", "--extra-tool", &tool.to_string()]),
        |host, _| {
            let list = host.request("tools/list", json!({}));
            let last = list["tools"].as_array().unwrap().last().unwrap();
            assert_eq!(last.to_string(), expected.to_string());
        },
    );
}

#[test]
fn half_an_emoji_in_a_key_does_not_hide_a_failure() {
    let members = r#""result":{"resultType":"complete","content":[],"\ud83d":1,"isError":true}"#;
    each_pairing(plain, |host, _| {
        let id = host.start_call("fx_raw", json!({"members": members}));
        assert_eq!(host.reply(id).0["result"]["isError"], true);
    });
}

#[test]
fn results_errors_and_arguments_pass_as_written() {
    let content = r#""content":[{"type":"hologram","depth":1.10,"annotations":{"priority":1e0}}]"#;
    let structured = r#""structuredContent":{"z":123456789012345678901234567890,"a":"\u00e9"}"#;
    let members = format!(r#"{content},{structured},"_meta":{{"x/y":1}},"future":[]"#);
    let error = r#""error":{"code":-32050,"message":"no","data":{"n":1.10}}"#;
    each_pairing(plain, |host, _| {
        let id =
            host.start_call("fx_raw", json!({"members": format!(r#""result":{{{members}}}"#)}));
        let (reply, text) = host.reply(id);
        assert_mentions(text, &[&members]);
        assert_eq!(reply["result"]["resultType"] == "complete", host.era == Era::Modern);

        let id = host.start_call("fx_raw", json!({"members": error}));
        assert_mentions(host.reply(id).1, &[error]);

        let arguments = json!({"z": u64::MAX, "a": "天\n"});
        let params = json!({"name": "fx_wire", "arguments": arguments, "_meta": {"x/trace": "t1"}});
        let arrived = text_of(&host.request("tools/call", params));
        assert_mentions(arrived, &[&arguments.to_string(), r#""x/trace":"t1""#]);
    });
}

#[test]
fn progress_comes_in_order_under_the_hosts_token_and_before_the_result() {
    each_pairing(plain, |host, _| {
        for token in [json!("mine"), json!(0)] {
            let (arguments, meta) =
                (json!({"steps": 3, "interval": 0}), json!({"progressToken": token}));
            host.request(
                "tools/call",
                json!({"name": "fx_progress", "arguments": arguments, "_meta": meta}),
            );
            let step = |n| json!({"progressToken": token, "progress": n, "total": 3, "message": format!("step {n}")});
            assert_eq!(host.overheard("notifications/progress"), [1, 2, 3].map(step));
        }
    });
}

#[test]
fn a_cancellation_reaches_the_server() {
    each_pairing(plain, |host, server| {
        let before = server.calls("hang");
        let id = host.start_call("fx_hang", json!({}));
        server.wait_for_calls("hang", before + 1);
        host.cancel(id);
        wait_until("the cancellation", || server.events("cancelled").len() == before + 1);
        assert_eq!(host.call("fx_add", json!({"a": 1, "b": 2})), "3");
    });
}

#[test]
fn a_host_that_vanishes_cancels_its_calls() {
    let (world, server) = world_with_rich(Era::Legacy);
    // A legacy HTTP session outlives its connections.
    for (before, way) in ways().filter(|way| *way != (Route::Http, Era::Legacy)).enumerate() {
        let mut host = Host::attach(&world, way, View::MERGED);
        host.start_call("a_hang", json!({}));
        server.wait_for_calls("hang", before + 1);
        drop(host);
        wait_until("the cancellation", || server.events("cancelled").len() == before + 1);
    }
}

#[test]
fn each_host_gets_logs_at_its_own_level() {
    each_pairing(
        |world, era| rich(world, "fx", era),
        |host, _| {
            let levels = ["debug", "info", "error"];
            for (least, expected) in [("warning", &levels[2..]), ("debug", &levels[..])] {
                match host.era {
                    Era::Legacy => drop(host.request("logging/setLevel", json!({"level": least}))),
                    Era::Modern => host.meta["io.modelcontextprotocol/logLevel"] = json!(least),
                }
                host.call("fx_say", json!({"levels": levels}));
                let logs = Value::from(host.overheard("notifications/message"));
                assert_eq!(strings(&logs, "level"), expected);
                assert_eq!(logs[0]["data"], json!({"from": "fx"}));
            }
        },
    );
}

#[test]
fn a_crash_is_told_to_the_model_and_the_call_is_not_repeated() {
    let (world, server) = World::with_fixture();
    let mut host = Host::attach(&world, (Route::Socket, Era::Legacy), View::only("fx"));
    let result = host.request("tools/call", json!({"name": "crash"}));
    assert_eq!(result["isError"], true, "{result}");
    assert_mentions(text_of(&result), &["fx"]);
    assert_eq!(host.call("add", json!({"a": 1, "b": 2})), "3");
    assert_eq!(server.calls("crash"), 1);
}

#[test]
fn a_server_is_asked_for_progress_only_if_the_host_or_a_time_out_needs_it() {
    let world = World::new();
    let fixture = world.fixture("fx");
    let timed = world.fixture("timed").set("callTimeout", "5m");
    world.config(config(json!({"fx": fixture.entry(), "timed": timed.entry()})));
    for way in ways() {
        let mut host = Host::attach(&world, way, View::MERGED);
        for (name, meta, is_asked) in [
            ("fx_wire", json!({}), false),
            ("fx_wire", json!({"progressToken": 1}), true),
            ("timed_wire", json!({}), true),
        ] {
            let params = json!({"name": name, "arguments": {}, "_meta": meta});
            let arrived = text_of(&host.request("tools/call", params));
            assert_eq!(arrived.contains("progressToken"), is_asked, "{way:?} {arrived}");
        }
    }
}
