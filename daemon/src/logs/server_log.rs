//! What one run of a server prints, with its secrets blanked out.

use std::collections::VecDeque;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use crate::config::files::credentials;
use parking_lot::Mutex;
use serde_json::Value;
use swb_protocol::{Json, Object, Progress};

use super::{Logs, accounts};
use crate::config::{Fingerprint, Launch};
use crate::editors::for_each_text;
use crate::secret::{HIDDEN, Secret};

const TAIL_LINES: usize = 8;
const TAIL_OPENING: &str = ". It last printed:";
const URLS_BLANKED: usize = 16;
const TOKENS_KEPT: usize = 12;
const LONGEST_LINE: usize = 4096;
/// Shorter values, such as a port or `true`, are no secret and would blank out ordinary text.
const SHORTEST_SECRET: usize = 6;

pub struct ServerLog {
    /// The first line that was recorded from stdout.
    pub stray: OnceLock<String>,
    logs: Logs,
    file: PathBuf,
    /// The identity of the launch that runs.
    launch: Fingerprint,
    account_tag: String,
    secrets: Vec<Secret>,
    /// The latest OAuth tokens, which a server may quote back.
    tokens: Mutex<VecDeque<Secret>>,
    tail: Mutex<VecDeque<String>>,
}

/// A client that is shown a server's messages, for as long as this lives.
pub struct Tracer {
    launch: Fingerprint,
    client: u64,
    show: Box<dyn Fn(Progress) + Send + Sync>,
}

impl Logs {
    pub fn trace(
        &self,
        launch: Fingerprint,
        client: u64,
        show: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Arc<Tracer> {
        let tracer = Arc::new(Tracer { launch, client, show: Box::new(show) });
        self.tracers.lock().push(Arc::downgrade(&tracer));
        tracer
    }
}

impl ServerLog {
    pub fn is_traced(&self) -> bool {
        let mut tracers = self.logs.tracers.lock();
        tracers.retain(|tracer| tracer.strong_count() > 0);
        !tracers.is_empty()
    }

    /// Shows a message to `client` if it traces this launch, or to all that do.
    pub fn trace(&self, client: Option<u64>, sent: bool, text: &str) {
        let tracers: Vec<_> =
            self.logs.tracers.lock().iter().filter_map(|it| it.upgrade()).collect();
        for tracer in tracers.iter().filter(|it| it.launch == self.launch) {
            if client.is_none_or(|client| client == tracer.client) {
                (tracer.show)(Progress::Wire { sent, text: text.to_owned() });
            }
        }
    }

    pub fn new(logs: &Logs, server: &str, launch: &Launch, secrets: Vec<Secret>) -> Arc<Self> {
        // Output arrives a line at a time, so each line of a key is a secret of its own.
        let lines = secrets.iter().flat_map(|secret| secret.expose().split(['\n', '\r']));
        let mut secrets: Vec<Secret> = lines.map(|line| line.trim().to_owned().into()).collect();
        secrets.retain(|secret| secret.expose().len() >= SHORTEST_SECRET);
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.expose().len()));
        let file = logs.file(Some(server));
        let logs = logs.clone();
        Arc::new(Self {
            stray: OnceLock::new(),
            logs,
            file,
            launch: launch.identity,
            account_tag: accounts::tag(launch.account),
            secrets,
            tokens: Mutex::default(),
            tail: Mutex::default(),
        })
    }

    /// `source` is the stream or the log level that `text` came from.
    pub fn record(&self, source: &str, text: &str) {
        let text = self.redact(text);
        let time = humantime::format_rfc3339_millis(SystemTime::now());
        let mut entry = String::new();
        let mut tail = self.tail.lock();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let line = &line[..line.floor_char_boundary(LONGEST_LINE)];
            entry += &format!("{time} {}[{}] {line}\n", self.account_tag, source.escape_debug());
            if source == "stdout" {
                self.stray.get_or_init(|| line.to_owned());
            }
            if matches!(source, "stderr" | "stdout") {
                if tail.len() == TAIL_LINES {
                    tail.pop_front();
                }
                tail.push_back(line.to_owned());
            }
        }
        self.logs.append(&self.file, entry.as_bytes());
    }

    /// The last lines that the server printed, to end an error message with. Empty if it was silent.
    pub fn tail(&self) -> String {
        let lines: String = self.tail.lock().iter().map(|line| format!("\n  {line}")).collect();
        if lines.is_empty() { lines } else { format!("{TAIL_OPENING}{lines}") }
    }

    /// A message, less the [`ServerLog::tail`] that it ends with.
    pub fn without_tail(message: &str) -> &str {
        message.split_once(TAIL_OPENING).map_or(message, |(start, _)| start)
    }

    pub fn hide(&self, token: &Secret) {
        let mut tokens = self.tokens.lock();
        if token.expose().len() >= SHORTEST_SECRET && !tokens.contains(token) {
            tokens.truncate(TOKENS_KEPT - 1);
            tokens.push_front(token.clone());
        }
    }

    /// The params of a log message, with secrets blanked out of each text in them.
    pub fn redact_params(&self, params: Object) -> Object {
        self.redact_json(params.to_json()).members()
    }

    /// JSON that holds no secret stays as it was sent.
    pub fn redact_json(&self, json: Json) -> Json {
        let Ok(mut value) = json.parse::<Value>() else { return json };
        let original = value.clone();
        for_each_text(&mut value, &|text| *text = self.redact(text));
        if value == original { json } else { Json::of(&value) }
    }

    /// Blanks out what is known to be secret, and the password of any URL, however short it is.
    pub fn redact(&self, text: &str) -> String {
        let blank = |text: String, secret: &Secret| text.replace(secret.expose(), HIDDEN);
        let text = self.tokens.lock().iter().chain(&self.secrets).fold(text.to_owned(), blank);
        let blank =
            |text: String, it: &str| text.replace(&format!(":{it}@"), &format!(":{HIDDEN}@"));
        credentials::in_urls(&text).into_iter().take(URLS_BLANKED).fold(text.clone(), blank)
    }
}
