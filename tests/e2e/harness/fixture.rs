//! Declares `tests/data/fixtures/server.py` in a config, and reads the log of what it received.

use std::path::PathBuf;

use super::{Cli, Running, Value, json, pins, repo, wait_until};

#[derive(Clone)]
pub struct Fixture {
    log: PathBuf,
    args: Vec<String>,
    keys: Value,
}

impl Fixture {
    pub(super) fn new(log: PathBuf) -> Self {
        let script = repo("tests/data/fixtures/server.py");
        let args = ["-S", script.to_str().unwrap(), "--log", log.to_str().unwrap()];
        Self { args: args.map(str::to_owned).into(), log, keys: json!({}) }
    }

    /// Runs another script of `tests/data/fixtures` that keeps the same log.
    pub fn script(mut self, name: &str) -> Self {
        self.args[1] = repo("tests/data/fixtures").join(name).display().to_string();
        self
    }

    /// Adds flags for the script. A later one overrides an earlier one.
    pub fn flags<'a>(mut self, flags: impl IntoIterator<Item = &'a str>) -> Self {
        self.args.extend(flags.into_iter().map(str::to_owned));
        self
    }

    /// Sets a key of the config entry.
    pub fn set(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.keys[key] = value.into();
        self
    }

    /// What goes under `mcpServers`.
    pub fn entry(&self) -> Value {
        let mut entry = self.keys.clone();
        entry["command"] = json!(*pins::PYTHON);
        entry["args"] = json!(self.args);
        entry
    }

    /// The program and its arguments.
    pub fn words(&self) -> Vec<&str> {
        let args = self.args.iter().map(String::as_str);
        [pins::PYTHON.to_str().unwrap()].into_iter().chain(args).collect()
    }

    /// Serves streamable HTTP, with `json` or `sse` replies, and returns the URL.
    pub fn serve(&self, replies: &str) -> (Running, String) {
        let server = Cli::new(&*pins::PYTHON).args(&self.args).args(["--http", replies]).spawn();
        server.wait_for("/mcp\n");
        let url = format!("http://{}", server.wait_for("http://").lines().next().unwrap());
        (server, url)
    }

    /// The log's entries of one kind: `start`, `list`, `call`, `cancelled`, `listen` or `exit`.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let log = std::fs::read_to_string(&self.log).unwrap_or_default();
        let whole_lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n'));
        let events = whole_lines.map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }

    /// The pid of each process that has started, oldest first.
    pub fn starts(&self) -> Vec<u32> {
        self.events("start").iter().map(|event| event["pid"].as_u64().unwrap() as u32).collect()
    }

    pub fn calls(&self, tool: &str) -> usize {
        self.events("call").iter().filter(|event| event["name"] == tool).count()
    }

    #[track_caller]
    pub fn wait_for_calls(&self, tool: &str, count: usize) {
        wait_until(&format!("{count} calls of {tool}"), || self.calls(tool) >= count);
    }

    #[track_caller]
    pub fn wait_for_event(&self, kind: &str) {
        wait_until(&format!("the server to log {kind}"), || !self.events(kind).is_empty());
    }
}
