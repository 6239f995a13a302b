//! Notes every tool call, however it ends. A call only adds to a list in memory, which goes to the
//! database a moment later, so `kill -9` loses that moment's calls.

use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant, SystemTime};

use foldhash::HashMap;
use memchr::memmem::Finder;
use parking_lot::Mutex;
use swb_protocol::{
    CallParams, CallRecord, Error, ErrorKind, HistoryParams, Json, Result, RunningCall,
};
use tokio::sync::{Notify, watch};

use super::Client;
use crate::config::Settings;
use crate::store::{CallRow, Store};

const GATHERING: Duration = Duration::from_millis(250);
const LONGEST_NAME: usize = 256;
const LONGEST_ARGUMENTS: usize = 4096;

pub struct History {
    store: Store,
    settings: Arc<Settings>,
    calls: Mutex<Calls>,
    ended: Notify,
    saved: watch::Sender<()>,
}

#[derive(Default)]
struct Calls {
    serial: u64,
    running: HashMap<u64, (Instant, CallRow)>,
    unsaved: Vec<CallRow>,
}

/// A call in flight. One that is dropped without an outcome was cancelled.
pub struct CallGuard<'a> {
    history: &'a History,
    serial: u64,
    outcome: &'static str,
}

impl History {
    pub fn new(store: Store, settings: Arc<Settings>) -> Self {
        Self {
            store,
            settings,
            calls: Mutex::default(),
            ended: Notify::new(),
            saved: watch::Sender::default(),
        }
    }

    /// Changes once for each batch of calls that is saved.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.saved.subscribe()
    }

    /// `arguments` is called only if they are to be recorded.
    pub fn begin(
        &self,
        client: &Client,
        server: &str,
        tool: &str,
        arguments: impl FnOnce() -> Json,
    ) -> CallGuard<'_> {
        let wanted = self.settings.current().history.arguments;
        let row = CallRow {
            started: SystemTime::now(),
            took: Duration::ZERO,
            origin: client.origin(),
            server: clipped(server, LONGEST_NAME).into(),
            tool: clipped(tool, LONGEST_NAME).into(),
            outcome: "",
            arguments: wanted.then(|| clipped(arguments().text(), LONGEST_ARGUMENTS).into()),
        };
        let mut calls = self.calls.lock();
        calls.serial += 1;
        let serial = calls.serial;
        calls.running.insert(serial, (Instant::now(), row));
        CallGuard { history: self, serial, outcome: ErrorKind::Cancelled.name() }
    }

    /// Notes a call that was turned down before it took a route.
    pub fn refuse(&self, client: &Client, call: &CallParams, error: &Error) {
        let server = call.server.as_deref().unwrap_or_default();
        let arguments = || call.arguments.clone().unwrap_or_else(Json::empty_object);
        self.begin(client, server, &call.name, arguments).outcome = error.kind.name();
    }

    pub fn running(&self) -> Vec<RunningCall> {
        let shown =
            |(since, CallRow { origin, server, tool, .. }): &(Instant, CallRow)| RunningCall {
                client: origin.name.clone(),
                client_id: origin.id,
                agent: origin.agent.clone(),
                server: server.to_string(),
                tool: tool.to_string(),
                duration_ms: since.elapsed().as_micros() as f64 / 1000.0,
            };
        let calls = self.calls.lock();
        let mut running: Vec<_> = calls.running.iter().collect();
        running.sort_by_key(|(serial, _)| **serial);
        running.into_iter().map(|(_, call)| shown(call)).collect()
    }

    pub async fn list(&self, filter: HistoryParams) -> Result<Vec<CallRecord>> {
        filter.outcome.as_deref().map_or(Ok(()), check_outcome)?;
        self.save();
        self.store.calls(filter).await
    }

    /// Saves the calls as they end. It never ends, and sleeps while there are none.
    pub async fn keep(&self) {
        loop {
            if !self.store.is_behind().await {
                self.ended.notified().await;
            }
            tokio::time::sleep(GATHERING).await;
            self.save();
            self.saved.send_replace(());
            crate::clutter::left_in_memory();
        }
    }

    /// Gives back the room that a burst of calls took.
    pub fn tidy(&self) {
        self.calls.lock().running.shrink_to_fit();
    }

    pub fn save(&self) {
        let retention = self.settings.current().history;
        let mut calls = std::mem::take(&mut self.calls.lock().unsaved);
        calls.drain(..calls.len().saturating_sub(retention.max_calls as usize));
        self.store.record_calls(calls, retention);
    }
}

impl CallGuard<'_> {
    pub fn end(mut self, outcome: &Result<Json>) {
        self.outcome = outcome_name(outcome);
    }
}

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        let mut calls = self.history.calls.lock();
        let Some((since, row)) = calls.running.remove(&self.serial) else { return };
        calls.unsaved.push(CallRow { took: since.elapsed(), outcome: self.outcome, ..row });
        if calls.unsaved.len() == 1 {
            self.history.ended.notify_one();
        }
    }
}

/// `ok`, `tool_error`, or the kind of the error.
pub fn outcome_name(outcome: &Result<Json>) -> &'static str {
    match outcome {
        Ok(result) if is_error(result) => "tool_error",
        Ok(_) => "ok",
        Err(error) => error.kind.name(),
    }
}

/// A misspelt outcome would match nothing, which looks like good news.
fn check_outcome(name: &str) -> Result<()> {
    let is_kind = Json::of(name).parse().is_ok_and(|kind: ErrorKind| kind.name() == name);
    if is_kind || matches!(name, "ok" | "tool_error" | "failed") {
        return Ok(());
    }
    Err(ErrorKind::InvalidParams.error(format!("there is no outcome {name:?}")).hint(
        "Give ok, tool_error, failed, or an error's kind, such as cancelled, not_permitted, \
         invalid_arguments, unreachable or outcome_unknown.",
    ))
}

/// A result may be large, so it is parsed only if its text holds `"isError": true` somewhere.
fn is_error(result: &Json) -> bool {
    const KEY: &str = "\"isError\"";
    static FINDER: LazyLock<Finder> = LazyLock::new(|| Finder::new(KEY));
    let text = result.text();
    let says_true = |at: usize| {
        text[at + KEY.len()..].trim_start_matches([':', ' ', '\n', '\r', '\t']).starts_with("true")
    };
    FINDER.find_iter(text.as_bytes()).any(says_true)
        && result.members().read("isError") == Some(true)
}

fn clipped(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_results_own_flag_makes_a_tool_error() {
        for (text, expected) in [
            (r#"{"isError" : true}"#, true),
            (r#"{"isError":false}"#, false),
            (r#"{"structuredContent":{"isError":true}}"#, false),
        ] {
            assert_eq!(is_error(&Json::from_text(text).unwrap()), expected, "{text}");
        }
    }
}
