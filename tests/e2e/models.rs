//! The three model APIs, retries, live reload and `swb models`, against scripted models.

use crate::harness::*;

/// A recorded call to `add`, renamed for the server `fx`.
fn recorded_call(file: &str) -> Reply {
    let body = std::fs::read_to_string(repo("tests/data/model-streams").join(file)).unwrap();
    let label = if file.ends_with(".sse") { "text/event-stream" } else { "application/json" };
    Reply::http(200, label, body.replace(r#""name":"add""#, r#""name":"fx_add""#))
}

fn listing(id: &str) -> Reply {
    Reply::http(200, "application/json", json!({"data": [{"id": id}]}).to_string())
}

#[test]
fn a_tool_round_works_on_each_api_streamed_or_not() {
    let (world, fixture) = World::with_fixture();
    let apis = [
        ("chat", "/chat/completions", "/messages/2/content", "authorization"),
        ("responses", "/responses", "/input/2/output", "authorization"),
        ("messages", "/messages", "/messages/2/content/0/content", "x-api-key"),
    ];
    for (api, path, result, key_header) in apis {
        for (stream, suffix) in [(true, ".sse"), (false, "-nostream.json")] {
            let model = Model::scripted([
                recorded_call(&format!("llama-server/{api}-tool-call{suffix}")),
                Reply::recorded(&format!("llama-server/{api}-final-answer.sse")),
            ]);
            let entry =
                json!({"api": api, "baseUrl": model.url("/v1"), "apiKey": "k", "stream": stream});
            world.config(json!({"mcpServers": {"fx": fixture.entry()}, "models": {"m": entry}}));
            world.run(&["reload"]).ok();
            world.run(&["tools", "fx"]).ok();
            assert_eq!(world.run(&["ask", "18 + 24?", "--system", ""]).ok(), "The sum is 42.");
            let sent = &model.requests()[1];
            assert_eq!(sent.target, format!("POST /v1{path}"));
            assert_eq!(sent.body.pointer(result), Some(&json!("42")), "{}", sent.body);
            assert_eq!(sent.body["stream"], stream);
            assert!(sent.headers[key_header].ends_with('k'));
        }
    }
    assert_eq!(fixture.calls("add"), 6);
}

#[test]
fn a_retry_repeats_the_request_and_never_the_tool_call() {
    let (world, fixture) = World::with_fixture();
    let call = Reply::calls([("c1", "fx_add", json!({"a": 1, "b": 2}))]);
    let model = Model::scripted([call, Reply::error(529, "Overloaded"), Reply::text("Three.")]);
    world.config(model.config(json!({"fx": fixture.entry()})));
    world.run(&["tools", "fx"]).ok();
    let asked = world.run(&["ask", "go"]);
    assert_eq!(asked.ok(), "Three.");
    assert_mentions(&asked.stderr, &["Overloaded"]);
    let requests = model.requests();
    assert_eq!((fixture.calls("add"), &requests[1].body), (1, &requests[2].body));
}

#[test]
fn retries_end_with_the_providers_words() {
    let (world, model) = (World::new(), Model::answering(|_| Reply::error(503, "Loading")));
    world.config(model.config(json!({})));
    world.run(&["ask", "go"]).fails(1, &["503", "Loading"]);
    assert_eq!(model.requests().len(), 4);
}

#[test]
fn refused_thinking_is_dropped_once_and_for_good() {
    let thinking = || Reply::recorded("llama-server/messages-thinking.sse");
    let answer = || Reply::recorded("llama-server/messages-final-answer.sse");
    let refusal = Reply::error(400, "Invalid `signature` in `thinking` block");
    let (world, model) = (World::new(), Model::scripted([thinking(), refusal, answer(), answer()]));
    world.config(json!({"models": {"m": {"api": "messages", "baseUrl": model.url("/v1")}}}));
    for _ in 0..3 {
        world.run(&["ask", "--chat", "kept", "go"]).ok();
    }
    let requests = model.requests();
    let has_thinking = requests.iter().map(|sent| sent.body.to_string().contains("signature"));
    assert_eq!(has_thinking.collect::<Vec<_>>(), [false, true, false, false]);
}

#[test]
fn an_edit_to_models_takes_effect_in_the_running_daemon() {
    let [old, new] = ["Old.", "New."].map(|text| Model::answering(move |_| Reply::text(text)));
    let world = World::new();
    world.config(old.config(json!({})));
    assert_eq!(world.run(&["ask", "go"]).ok(), "Old.");
    let pid = world.daemon_pid();
    world.config(new.config(json!({})));
    let mut client = world.client();
    wait_until("the edit is seen", || {
        client.request("models/list", json!({}))["models"][0]["baseUrl"] == new.url("/v1")
    });
    assert_eq!(world.run(&["ask", "go"]).ok(), "New.");
    assert_eq!((world.daemon_pid(), new.requests().len()), (pid, 1));
}

#[test]
fn models_checks_each_one_and_shows_no_secret() {
    let server = Model::with_list(|request| match request.target.split('?').next().unwrap() {
        "GET /v1/models" => listing("qwen3:latest"),
        "GET /locked/v1/models" => Reply::error(401, "Bad key sk-very-secret"),
        "POST /bare/v1/messages" => Reply::error(400, "model: Field required"),
        _ => Reply::http(404, "text/plain", "Not found"),
    });
    let entry = |path: &str, model: &str| json!({"baseUrl": server.url(path), "model": model, "apiKey": "sk-very-secret"});
    let world = World::new();
    world.config(json!({"defaultModel": "typo", "models": {
        "good": entry("/v1?key=very-secret", "qwen3"),
        "typo": entry("/v1", "qwen4"),
        "bare": entry("/bare/v1/messages", "m"),
        "locked": entry("/locked/v1", "m"),
        "lost": entry("/v1/v1", "m"),
        "unset": {"baseUrl": server.url("/v1"), "apiKey": "${NO_SUCH_KEY}"},
    }}));
    let all = world.run(&["models"]);
    all.fails(1, &["3 of 6", "key was refused", "/v1 twice", "NO_SUCH_KEY", "qwen4"]);
    assert_mentions(&all.stdout, &["typo (default)", "unlisted", "messages"]);
    let json = world.run(&["models", "--json"]);
    assert!(!(all.both() + &json.both()).contains("very-secret"));
    let list: Value = serde_json::from_str(&json.stdout).unwrap();
    let models = list["models"].as_array().unwrap().iter();
    let found: Vec<_> =
        models.map(|it| it["problem"]["severity"].as_str().unwrap_or("ok")).collect();
    assert_eq!(found, ["ok", "warning", "ok", "error", "error", "error"]);

    assert_eq!(
        strings(&world.run(&["models", "good", "--json"]).json()["models"], "name"),
        ["good"]
    );
    world.run(&["models", "god"]).fails(2, &["good"]);
    World::new().run(&["models"]).fails(2, &["no model is set up"]);
}

#[test]
fn the_address_picks_the_api_when_none_is_given() {
    let world = World::new();
    world.config(json!({"models": {
        "gpt-5": {"apiKey": "k"},
        "claude-opus": {"apiKey": "k"},
        "pasted": {"baseUrl": "https://api.anthropic.com"},
        "chosen": {"api": "chat", "apiKey": "k"},
        "other": {"baseUrl": "http://host.invalid/v1"},
    }}));
    // Without `check`, nothing is sent.
    let models = &world.client().request("models/list", json!({}))["models"];
    assert_eq!(strings(models, "api"), ["responses", "messages", "messages", "chat", "chat"]);
    assert_eq!(strings(models, "baseUrl")[1..3], ["https://api.anthropic.com/v1"; 2]);
}

#[test]
fn usage_is_left_out_when_the_provider_sent_none() {
    let reply = json!({"choices": [{"message": {"content": "Hi."}}]}).to_string();
    let model = Model::scripted([Reply::http(200, "application/json", reply)]);
    let world = World::new();
    world.config(model.config(json!({})));
    let asked = world.run(&["ask", "go", "--json", "--trace"]);
    assert_eq!(asked.json()["answer"], "Hi.");
    assert!(
        !asked.stdout.contains("usage") && !asked.stderr.contains("tokens"),
        "{}",
        asked.both()
    );
}
