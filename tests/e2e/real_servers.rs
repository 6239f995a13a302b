//! The example servers and published ones, on their real SDKs.

use std::os::unix::fs::symlink;

use crate::harness::*;

/// Sets the world up as `examples/README.md` says, with a model added to the example config.
fn examples(model: &Model) -> World {
    let world = World::new();
    for script in ["profile_server.py", "math_server.py"] {
        let source = std::fs::read(repo("examples").join(script)).unwrap();
        world.write(&format!("swb/{script}"), source);
    }
    symlink(pins::installed("fastmcp"), world.path("swb/fastmcp")).unwrap();
    symlink(pins::installed("mcp-1.30"), world.path("swb/mcp1")).unwrap();
    let config = std::fs::read_to_string(repo("examples/config.json")).unwrap();
    let models = &model.config(json!({}))["models"];
    let keys = format!(r#""models": {models}, "defaultModel": "scripted", "mcpServers""#);
    world.write("swb/config.json", config.replace(r#""mcpServers""#, &keys));
    world
}

fn serve_learning(world: &World) -> Running {
    let command = world.command(pins::python("fastmcp"));
    let server = command.args([repo("examples/learning_server.py"), "0".into()]).spawn();
    server.wait_for("CTRL+C");
    let address = server.wait_for("Uvicorn running on http://127.0.0.1:");
    world.write("swb/.env", format!("LEARNING_PORT={}", address.split(' ').next().unwrap()));
    server
}

#[test]
fn one_question_uses_an_http_server_and_a_stdio_server() {
    let turns = ["ollama/chat-q3-stream-turn1.sse", "ollama/chat-q3-stream-turn2.sse"];
    let model = Model::scripted(turns.map(Reply::recorded));
    let world = examples(&model);
    let _learning = serve_learning(&world);
    // A slow start would leave a server out of the turn as pending.
    for server in ["learning", "profile"] {
        world.run(&["tools", server]).ok();
    }

    let question = "小明喜欢做什么？另外请计算 8 加 9。";
    let args = ["ask", question, "--server", "learning", "--server", "profile"];
    assert_eq!(world.run(&args).ok(), "小明喜欢篮球，另外请计算 8 加 9。", "the recorded answer");

    let first = &model.requests()[0];
    let mut names = first.tool_names();
    names.sort();
    assert_eq!(names, ["learning_add", "learning_get_city_info", "profile_get_user_hobby"]);
    assert_mentions(&first.body["messages"], &[question]);
    assert_eq!(
        model.tool_results(),
        [["call_grht1f3z", "小明喜欢打篮球。"], ["call_p8n1c1dz", "17"]]
    );

    assert_mentions(world.run(&["call", "learning.get_city_info", "city=杭州"]).ok(), &["西湖"]);
    assert_mentions(world.run(&["resources", "learning"]).ok(), &["guide://mcp"]);
    assert_mentions(world.run(&["read", "learning", "guide://mcp"]).ok(), &["tools to call"]);
    assert_mentions(world.run(&["prompts", "learning"]).ok(), &["explain_topic"]);
    let prompt = world.run(&["prompt", "learning.explain_topic", "topic=MCP"]).ok();
    assert_mentions(prompt, &["Explain MCP to a beginner"]);
}

#[test]
fn math_given_by_a_relative_path_yields_8_then_96_in_one_round_and_in_two() {
    let add = || ("first", "math_add", json!({"a": 3, "b": 5}));
    let multiply = || ("second", "math_multiply", json!({"a": 8, "b": 12}));
    let model = Model::scripted([
        Reply::calls([add(), multiply()]),
        Reply::text("It is 96."),
        Reply::calls([add()]),
        Reply::calls([multiply()]),
        Reply::text("It is 96."),
    ]);
    let world = examples(&model);
    assert_eq!(world.run(&["call", "math.subtract", "a=3", "b=5"]).ok(), "-2");

    for requests in [2, 5] {
        let answer = world.run(&["ask", "what's (3 + 5) x 12?", "--server", "math"]).ok();
        assert_eq!(answer, "It is 96.");
        assert_eq!(model.requests().len(), requests);
        assert_eq!(model.tool_results(), [["first", "8"], ["second", "96"]]);
    }
}

#[test]
fn published_servers_list_and_call() {
    let world = World::new();
    let node = pins::installed("node").join("node_modules/@modelcontextprotocol");
    let script = |package: &str| node.join(package).join("dist/index.js");
    let note = world.write("work/note.txt", "记得浇花");
    world.servers(json!({
        "everything": {"command": *pins::NODE, "args": [script("server-everything")]},
        "files": {"command": *pins::NODE, "args": [script("server-filesystem"), world.path("work")]},
        "time": {"command": pins::installed("mcp-1.30").join("bin/mcp-server-time")},
    }));

    let path = format!("path={}", note.display());
    for (server, tool, arguments, expected) in [
        ("everything", "get-sum", &["a=18", "b=24"][..], "42"),
        ("files", "read_text_file", &[&path], "记得浇花"),
        ("time", "get_current_time", &["timezone=Asia/Tokyo"], "+09:00"),
    ] {
        let list = world.run(&["tools", server, "--json"]).json();
        assert!(strings(&list["tools"], "name").contains(&tool), "{list}");
        let call = world.swb(&["call", &format!("{server}.{tool}")]).args(arguments);
        assert_mentions(call.run().ok(), &[expected]);
    }
    assert_mentions(world.run(&["prompts", "everything"]).ok(), &["simple-prompt"]);
    assert_mentions(world.run(&["resources", "everything"]).ok(), &["demo://resource"]);
}
