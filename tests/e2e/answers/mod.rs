//! No wrong answer passes for a right one: calls keep their order, and what is not whole says so.

mod order;
mod refusals;
mod wholeness;

use crate::harness::*;

/// A reply on Chat Completions that is not streamed.
fn reply(message: Value, finish: &str, prompt_tokens: usize) -> Reply {
    let usage = json!({"prompt_tokens": prompt_tokens, "completion_tokens": 5});
    let body = json!({"choices": [{"message": message, "finish_reason": finish}], "usage": usage});
    Reply::http(200, "application/json", body.to_string())
}

fn world_with(model: &Model) -> (World, Fixture) {
    let (world, fixture) = World::with_fixture();
    world.config(model.config(json!({"fx": fixture.entry()})));
    (world, fixture)
}
