//! The daemon's `tracing`: a span for each request and each server start, and the `SWB_LOG` filter.
//!
//! Spans are at the debug level, so by default each costs one atomic load. Their fields are names
//! and outcomes alone: arguments, results and secrets never enter one.

use futures::FutureExt;
use swb_protocol::{ErrorKind, Id, Json, Object};
use tracing::field::Empty;
use tracing::{Instrument, Span, debug_span};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::{LookupSpan, Registry};

use super::Logs;

const CRATE: &str = env!("CARGO_CRATE_NAME");
const LONGEST_FIELD: usize = 256;

/// Gives its span an outcome however the work ends. Work that is dropped was cancelled.
struct OutcomeGuard {
    span: Span,
    outcome: &'static str,
}

/// Sends `tracing`'s lines to the daemon's log. `wanted` is the value of `SWB_LOG`.
pub fn install(logs: Logs, wanted: Option<&str>) {
    let filter = filter(wanted.unwrap_or_default());
    let lines = tracing_subscriber::fmt()
        .with_max_level(LevelFilter::TRACE)
        .with_target(false)
        .with_span_events(FmtSpan::CLOSE)
        .with_writer(move || logs.daemon());
    let default = || Targets::new().with_target(CRATE, LevelFilter::INFO);
    lines.finish().with(filter.clone().unwrap_or_else(default)).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    if filter.is_none() {
        tracing::warn!("SWB_LOG is ignored: write a level such as debug, or target=level pairs");
    }
}

/// A request from a client, in either protocol.
pub fn request(client: u64, id: &Id, method: &str) -> Span {
    debug_span!(
        target: "swb_daemon::request",
        "request",
        client,
        id = %clipped(&id.to_string()),
        method = clipped(method),
        server = Empty,
        tool = Empty,
        outcome = Empty,
    )
}

/// One of the calls that the agent makes within a request.
pub fn agent_call() -> Span {
    debug_span!(target: "swb_daemon::request", "call", server = Empty, tool = Empty, outcome = Empty)
}

/// `client` is the one that asked for the start. A restart after a crash has none.
pub fn start(server: &str, client: Option<u64>) -> Span {
    debug_span!(target: "swb_daemon::start", parent: None, "start", server, client, outcome = Empty)
}

/// Names where the current request is going.
pub fn record_target(server: Option<&str>, tool: Option<&str>) {
    if tracing::enabled!(target: "swb_daemon::request", tracing::Level::DEBUG) {
        Span::current().record("server", server.map(clipped)).record("tool", tool.map(clipped));
    }
}

/// Gives the current request its outcome now, since a host gets a failed call as an ordinary result.
pub fn record_failure(kind: ErrorKind) {
    record_outcome(&Span::current(), kind.name());
}

/// Runs `work` in `span`, and records the outcome that `name` gives its output.
pub fn traced<F: Future>(
    span: Span,
    name: fn(&F::Output) -> &'static str,
    work: F,
) -> impl Future<Output = F::Output> {
    let guard = OutcomeGuard { span: span.clone(), outcome: ErrorKind::Cancelled.name() };
    work.inspect(move |output| guard.end(|| name(output))).instrument(span)
}

/// The outcome of a JSON-RPC request, in the words of `swb history`.
pub fn reply_outcome(reply: &Result<Json, Json>) -> &'static str {
    match reply {
        Ok(result) if result.members().read("isError") == Some(true) => "tool_error",
        Ok(_) => "ok",
        Err(error) => {
            let kind = error.members().read::<Object>("data").and_then(|data| data.read("kind"));
            kind.map_or("error", ErrorKind::name)
        }
    }
}

impl OutcomeGuard {
    fn end(mut self, outcome: impl FnOnce() -> &'static str) {
        if !self.span.is_disabled() {
            self.outcome = outcome();
        }
    }
}

impl Drop for OutcomeGuard {
    fn drop(&mut self) {
        record_outcome(&self.span, self.outcome);
    }
}

/// The first outcome that a span is given stands.
fn record_outcome(span: &Span, outcome: &'static str) {
    struct HasOutcome;
    let is_first = span.with_subscriber(|(id, subscriber)| {
        let stored = subscriber.downcast_ref::<Registry>()?.span(id)?;
        Some(stored.extensions_mut().replace(HasOutcome).is_none())
    });
    if is_first.flatten() == Some(true) {
        span.record("outcome", outcome);
    }
}

/// Every target is taken as one of our own, since libraries' messages may quote URLs and headers.
/// `None` if `wanted` is not a list of levels and `target=level` pairs.
fn filter(wanted: &str) -> Option<Targets> {
    let mut filter = Targets::new().with_target(CRATE, LevelFilter::INFO);
    for part in wanted.split(',').map(str::trim).filter(|part| !part.is_empty()) {
        let (target, level) = part.split_once('=').unwrap_or((CRATE, part));
        let target = match target.starts_with(CRATE) {
            true => target.to_owned(),
            false => format!("{CRATE}::{target}"),
        };
        filter = filter.with_target(target, level.parse::<LevelFilter>().ok()?);
    }
    Some(filter)
}

fn clipped(text: &str) -> &str {
    &text[..text.floor_char_boundary(LONGEST_FIELD)]
}

#[cfg(test)]
mod tests {
    use tracing::Level;

    use super::*;

    #[test]
    fn a_filter_reaches_our_own_targets_alone() {
        for (wanted, target, level, enabled) in [
            ("", "swb_daemon::registry", Level::INFO, true),
            ("", "swb_daemon::request", Level::DEBUG, false),
            ("DEBUG", "swb_daemon::request", Level::DEBUG, true),
            ("warn", "swb_daemon::registry", Level::INFO, false),
            ("start=debug", "swb_daemon::start", Level::DEBUG, true),
            ("start=debug", "swb_daemon::request", Level::DEBUG, false),
            ("start=debug", "swb_daemon::registry", Level::INFO, true),
            ("trace", "reqwest", Level::ERROR, false),
            ("reqwest=trace", "reqwest", Level::ERROR, false),
        ] {
            let found = filter(wanted).unwrap().would_enable(target, &level);
            assert_eq!(found, enabled, "{wanted:?} for {target}");
        }
        assert!(filter("verbose").is_none());
    }
}
