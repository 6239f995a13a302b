//! Answers that must fit a schema.

use super::*;

fn order() -> Value {
    json!({"type": "object", "properties": {"eggs": {"type": "integer"}}, "required": ["eggs"]})
}

fn ask(stage: &Stage, schema: &Value, flags: &[&str]) -> Output {
    let file = stage.world.write("schema.json", schema.to_string());
    stage.world.swb(&["ask", "--yes", "How many?", "--schema"]).args([file]).args(flags).run()
}

/// A reply of one call, in the form of an API.
fn call_on(api: &str, name: &str, arguments: Value) -> Reply {
    let body = match api {
        "chat" => return calling(&format!("{name} {arguments}")),
        "responses" => json!({"status": "completed", "output": [
            {"type": "function_call", "call_id": name, "name": name, "arguments": arguments.to_string()}]}),
        _ => json!({"type": "message", "role": "assistant", "stop_reason": "tool_use", "content": [
            {"type": "tool_use", "id": name, "name": name, "input": arguments}]}),
    };
    Reply::http(200, "application/json", body.to_string())
}

#[test]
fn on_each_api_tools_run_first_and_a_misfit_goes_back() {
    for api in ["chat", "responses", "messages"] {
        let model = Model::scripted([
            call_on(api, "fx_counter", json!({})),
            call_on(api, "final_answer", json!({"eggs": "many"})),
            call_on(api, "final_answer", json!({"eggs": 96})),
        ]);
        let stage = Stage::with(model, |config| config["models"]["scripted"]["api"] = api.into());
        assert_eq!(ask(&stage, &order(), &[]).json(), json!({"eggs": 96}), "{api}");
        assert_eq!(stage.fixture.calls("counter"), 1, "{api}");
        assert_mentions(stage.last_request().to_string(), &["was not accepted"]);
    }
}

#[test]
fn a_value_of_any_type_comes_out_as_the_model_wrote_it() {
    let list = json!({"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}});
    let big = "123456789012345678901234567890";
    for (schema, reply, printed) in [
        (order(), Reply::text("```json\n{\"eggs\":96}\n```"), "{\"eggs\":96}"),
        (list.clone(), calling(r#"final_answer {"value":[1,2]}"#), "[1,2]"),
        (order(), calling(r#"final_answer {"eggs":6} & final_answer {"eggs":6}"#), "{\"eggs\":6}"),
        (list, Reply::text("[3]"), "[3]"),
        (json!({"type": "number"}), calling(&format!("final_answer {{\"value\":{big}}}")), big),
        (json!({"type": ["string", "null"]}), calling(r#"final_answer {"value":null}"#), "null"),
        (json!({"enum": ["yes", "no"]}), calling(r#"final_answer {"value":"no"}"#), "\"no\""),
    ] {
        let stage = Stage::with(Model::scripted([reply]), |_| ());
        assert_eq!(ask(&stage, &schema, &["--no-tools"]).ok().trim(), printed);
    }
}

#[test]
fn the_third_misfit_fails_the_turn_and_prints_no_value() {
    let stage = Stage::with(Model::answering(|_| Reply::text("A dozen or so.")), |_| ());
    let output = ask(&stage, &order(), &[]);
    output.fails(1, &["does not fit the schema"]);
    assert_eq!(output.stdout, "");
    let requests = stage.model.requests();
    let bound = requests.iter().map(|request| request.body.get("response_format").is_some());
    assert_eq!(Vec::from_iter(bound), [false, true, true]);
}

#[test]
fn an_api_that_refuses_to_bind_its_reply_is_asked_without_that() {
    let model = Model::answering(|request| match request.body.get("response_format") {
        Some(_) => Reply::error(400, "response_format is not supported"),
        None => Reply::text(r#"{"eggs": 1}"#),
    });
    let stage = Stage::with(model, |_| ());
    assert_eq!(ask(&stage, &order(), &["--no-tools"]).json(), json!({"eggs": 1}));
}

#[test]
fn a_schema_that_cannot_be_checked_is_refused_before_the_model_is_asked() {
    let stage = Stage::new();
    for schema in [json!({"type": "colour"}), json!({"$ref": "#/nowhere"}), json!([1])] {
        ask(&stage, &schema, &[]).fails(2, &["schema"]);
    }
    assert!(stage.model.requests().is_empty());
}
