//! What a client may see, call and hear.

mod editors;
mod namesakes;
mod rules;
mod words;

use crate::gateway::host::{Era, Host, Route, View};
use crate::harness::*;

/// A model that calls `tool` once in each turn.
fn model_calling(tool: &'static str) -> Model {
    Model::answering(move |request| {
        match request.body["messages"].as_array().unwrap().last().unwrap()["role"] == "tool" {
            true => Reply::text("done"),
            false => Reply::calls([("c", tool, json!({}))]),
        }
    })
}
