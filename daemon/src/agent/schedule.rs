//! The order in which one reply's calls run.
//!
//! A server gets its calls in the model's order. One that is not read-only runs alone, since the
//! next may rely on it. Read-only calls, and calls to different servers, run together.

use futures::{Stream, StreamExt, stream};
use indexmap::IndexMap;
use swb_protocol::{ChatMessage, Result};
use tokio::sync::Mutex;

use super::calls::{CallRunner, PlannedCall};
use super::transcript::Transcript;

/// A model stuck in a loop can write thousands of calls in one reply.
const CONCURRENT_CALLS: usize = 128;

/// Runs the calls, and gives each result once it is in the transcript, capped at `cap` bytes.
pub fn run<'a>(
    runner: &'a CallRunner<'a>,
    calls: Vec<PlannedCall<'a>>,
    transcript: &'a Mutex<&mut Transcript>,
    cap: usize,
) -> impl Stream<Item = Result<ChatMessage>> + Send + 'a {
    let mut by_server: IndexMap<(bool, &str), Vec<Vec<PlannedCall>>> = IndexMap::new();
    for call in calls {
        let batches = by_server.entry((call.is_clients, call.server)).or_default();
        match batches.last_mut().filter(|batch| call.is_read_only && batch[0].is_read_only) {
            Some(batch) => batch.push(call),
            None => batches.push(vec![call]),
        }
    }
    let clear = move |call: PlannedCall<'a>| async move {
        let cleared = runner.clear(&call).await;
        let mut transcript = transcript.lock().await;
        transcript.state.allowed = runner.approved_for_chat();
        if cleared.is_ok() {
            transcript.note_start(call.call).await?;
        }
        Ok((call, cleared))
    };
    let send = move |outcome: Result<(PlannedCall<'a>, _)>| async move {
        let (call, cleared) = outcome?;
        let result = runner.run(&call, cleared).await;
        transcript.lock().await.settle(result.clone(), cap).await.map(|()| result)
    };
    let run_batch =
        move |batch| stream::iter(batch).then(clear).map(send).buffer_unordered(CONCURRENT_CALLS);
    stream::select_all(
        by_server
            .into_values()
            .map(|it| stream::iter(it).flat_map(run_batch).boxed())
            .collect::<Vec<_>>(),
    )
}
