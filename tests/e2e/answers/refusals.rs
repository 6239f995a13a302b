//! One request that a provider refuses does not end a stored chat.

use super::*;

#[test]
fn a_refused_image_is_left_out_for_the_rest_of_its_chat() {
    for (status, words) in [(413, "Request exceeds the maximum size"), (400, "Invalid image data")]
    {
        let model = Model::answering(move |request| match request.body["messages"].to_string() {
            sent if sent.contains("image_url") => Reply::error(status, words),
            sent if sent.contains("tool_call_id") => Reply::text("Fine."),
            _ => Reply::calls([("c", "fx_image", json!({}))]),
        });
        let (world, _) = world_with(&model);
        let result = world.run(&["ask", "--chat", "c", "look", "--json"]).json();
        assert_mentions(&result["problems"], &["not shown an image"]);
        assert_eq!(world.run(&["ask", "--chat", "c", "again"]).ok(), "Fine.");
        assert_eq!(model.requests().len(), 4, "{words}");
    }
}

#[test]
fn the_window_comes_from_the_providers_list() {
    let model = Model::with_list(|request| match request.target.as_str() {
        "GET /v1/models" => {
            let list = json!({"data": [{"id": "test-model", "max_model_len": 4000}]});
            Reply::http(200, "application/json", list.to_string())
        }
        sent if sent.starts_with("POST") && request.body.to_string().contains("tool_call_id") => {
            Reply::text("Fine.")
        }
        _ => Reply::calls([("c", "fx_huge", json!({"size": 20_000}))]),
    });
    let (world, fixture) = World::with_custom_fixture(|it| it.set("includeTools", json!(["huge"])));
    world.config(model.config(json!({"fx": fixture.entry()})));
    world.run(&["ask", "go"]).ok();
    assert!(model.tool_results()[0][1].len() < 5000);
}

#[test]
fn an_outage_costs_no_image() {
    let outage = Reply::error(503, "The image service is unavailable");
    let look = Reply::calls([("c", "fx_image", json!({}))]);
    let model = Model::scripted([look, outage, Reply::text("Fine.")]);
    world_with(&model).0.run(&["ask", "look"]).ok();
    assert_mentions(&model.requests()[2].body, &["image_url"]);
}
