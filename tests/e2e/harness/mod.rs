//! What every test stands on. A test gets a private [`World`], waits on events rather than for a
//! time, and fails if it leaves a process behind.

mod client;
mod command;
mod fixture;
mod model;
pub mod pins;
pub mod process;
mod world;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use client::{Client, Framing};
pub use command::{Cli, Output, Running};
pub use fixture::Fixture;
pub use model::{Model, Reply};
pub use serde_json::{Value, json};
pub use world::World;

/// How long anything may take. It only ends a test that would hang, so it allows for a loaded
/// machine.
pub const DEADLINE: Duration = Duration::from_secs(90);

/// A path in the repository.
pub fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

#[track_caller]
pub fn wait_until(what: &str, mut done: impl FnMut() -> bool) {
    wait_for(what, || done().then_some(()));
}

#[track_caller]
pub fn wait_for<T>(what: &str, probe: impl FnMut() -> Option<T>) -> T {
    let Some(found) = poll(DEADLINE, probe) else { panic!("gave up waiting for {what}") };
    found
}

/// The string under `key` in each item of a JSON array.
#[track_caller]
pub fn strings<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    let Some(items) = items.as_array() else { panic!("not an array: {items}") };
    items.iter().filter_map(|item| item[key].as_str()).collect()
}

/// The first text of a tool's result.
#[track_caller]
pub fn text_of(result: &Value) -> String {
    let Some(text) = result["content"][0]["text"].as_str() else { panic!("no text in {result}") };
    text.to_owned()
}

#[track_caller]
pub fn assert_mentions(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    for part in parts {
        assert!(text.contains(part), "expected {part:?} in:\n{text}");
    }
}

fn poll<T>(limit: Duration, mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    loop {
        let found = probe();
        if found.is_some() || start.elapsed() > limit {
            return found;
        }
        let pause = start.elapsed() / 10;
        std::thread::sleep(pause.clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}
