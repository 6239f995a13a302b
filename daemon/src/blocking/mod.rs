//! The one way off the relay thread, for whatever can block or costs what someone's input decides.
//!
//! A thread cannot be stopped. So a job that waits on something gets a deadline and holds up only
//! the jobs on the same subject, and a job that computes must bound its own work.

mod lane;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::pin;
use std::sync::mpsc;
use std::task::Poll;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use futures::stream::{FuturesUnordered, StreamExt};
use parking_lot::Mutex;
use swb_protocol::{Error, ErrorKind, Result};
use tokio::sync::{Semaphore, oneshot};
use tokio::task;
use tokio::time::{Instant, sleep, sleep_until, timeout, timeout_at};

use self::lane::Lane;

/// How long a file, a folder or a program's start may take to answer.
pub const DEADLINE: Duration = Duration::from_secs(5);
/// Input up to this size takes less time to work on than to hand to another thread and back.
pub const SMALL_INPUT: usize = 16 * 1024;
/// The size to give [`compute`] for a job that even small input can make costly.
pub const ANY_SIZE: usize = usize::MAX;

/// What any message costs of its source's turn, beside one unit for each KiB.
const MESSAGE_UNITS: usize = 2;
const CATCH_UP: Duration = Duration::from_secs(2);

/// Each computation may hold many times its input in memory, so only a few run at once.
static COMPUTING: Semaphore = Semaphore::const_new(2);

thread_local! {
    #[cfg_attr(windows, allow(clippy::missing_const_for_thread_local, reason = "it is const"))]
    static IS_RELAY: Cell<bool> = const { Cell::new(false) };
}

/// Runs a job that waits on `subject`, such as "the folder /x". Jobs on one subject run one at a
/// time. While one is overdue the others fail at once, so a hung mount costs one thread and one wait.
///
/// A job that has started runs to its end, even if this future is dropped or gives up on it.
pub async fn run<T: Send + 'static>(
    subject: impl Into<String>,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    run_within(DEADLINE, subject, job).await
}

/// As [`run`], with another deadline for the wait and the job together.
pub async fn run_within<T: Send + 'static>(
    limit: Duration,
    subject: impl Into<String>,
    job: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    let lane = Lane::of(subject.into());
    let asked = Instant::now();
    let busy_since = lane.busy_since();
    if busy_since.is_some_and(|since| since + limit <= asked) {
        return Err(late(&lane.subject, limit));
    }
    let (done, mut outcome) = oneshot::channel();
    let _ticket = lane.add(Box::new(move || drop(done.send(catch_unwind(AssertUnwindSafe(job))))));
    let mut ended = timeout_at(busy_since.unwrap_or(asked) + limit, &mut outcome).await;
    // The job that was running at first has not used up the time.
    if ended.is_err() && lane.busy_since() != busy_since {
        ended = timeout_at(asked + limit, outcome).await;
    }
    match ended.map_err(|_| late(&lane.subject, limit))? {
        Ok(output) => Ok(output.unwrap_or_else(|panic| resume_unwind(panic))),
        // The runtime is shutting down, and takes this task with it.
        Err(_) => std::future::pending().await,
    }
}

/// For a job that is on a worker already, and can do without this part of it. The part gets a thread
/// of its own. While it is overdue, later ones on its subject fail at once.
#[allow(clippy::disallowed_methods, reason = "it is called on a worker")]
pub fn apart<T: Send + 'static>(
    limit: Duration,
    subject: &str,
    part: impl FnOnce() -> T + Send + 'static,
) -> Result<T> {
    static OVERDUE: Mutex<Vec<(String, JoinHandle<()>)>> = Mutex::new(Vec::new());
    let mut overdue = OVERDUE.lock();
    overdue.retain(|(_, thread)| !thread.is_finished());
    if overdue.iter().any(|(other, _)| other == subject) {
        return Err(late(subject, limit));
    }
    drop(overdue);
    let (done, outcome) = mpsc::channel();
    let thread = thread::Builder::new().spawn(move || drop(done.send(part())));
    let thread = thread.map_err(|error| ErrorKind::Unreachable.error(error.to_string()))?;
    outcome.recv_timeout(limit).map_err(|_| {
        OVERDUE.lock().push((subject.to_owned(), thread));
        late(subject, limit)
    })
}

/// Runs a job whose cost grows with the `size` of its input, in bytes, and has a bound of its own.
pub async fn compute<T: Send + 'static>(
    size: usize,
    job: impl FnOnce() -> T + Send + 'static,
) -> T {
    if size <= SMALL_INPUT {
        return job();
    }
    let permit = COMPUTING.acquire().await;
    let worker = on_worker(move || {
        let _until_the_job_ends = permit;
        job()
    });
    match worker.await.map_err(|error| error.try_into_panic()) {
        Ok(output) => output,
        Err(Ok(panic)) => resume_unwind(panic),
        // The runtime is shutting down, and takes this task with it.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// Counts a message of `size` bytes against its source's share of the relay thread, and lets the
/// other sources have their turn once that is used up.
pub async fn share(size: usize) {
    // Tokio gives a task 128 units for each turn.
    for _ in 0..(MESSAGE_UNITS + size / 1024).min(128) {
        task::coop::consume_budget().await;
    }
}

/// As tokio's `timeout`, for work that is nearly always ready at once. Only a wait costs a timer.
pub async fn within<F: Future>(limit: Duration, work: F) -> Option<F::Output> {
    let mut work = pin!(work);
    match futures::poll!(&mut work) {
        Poll::Ready(output) => Some(output),
        Poll::Pending => Box::pin(timeout(limit, work)).await.ok(),
    }
}

/// Polls `event` only when it has itself been woken. A `select!` polls every branch for each
/// message, so one that waits for the end of a stream goes in this.
pub async fn rare<F: Future>(event: F) -> F::Output {
    FuturesUnordered::from_iter([event]).next().await.expect("it holds one future")
}

/// Waits for `deadline`. If that finds the daemon was suspended meanwhile, it waits a little more,
/// so that what arrived in time is read first.
pub async fn expiry(deadline: Instant) {
    sleep_until(deadline).await;
    sleep(deadline.elapsed().min(CATCH_UP)).await;
}

/// Declares that this thread serves clients from now on.
pub fn enter_relay() {
    IS_RELAY.set(true);
}

/// For the modules that clippy lets block. In tests, it catches a call to them from async code.
#[track_caller]
pub fn assert_off_relay() {
    debug_assert!(!IS_RELAY.get(), "this blocks, so it belongs in a job of `blocking::run`");
}

fn late(subject: &str, limit: Duration) -> Error {
    ErrorKind::Unreachable
        .error(format!("{subject} did not answer within {}", humantime::format_duration(limit)))
        .hint("If a network drive is involved, check that it is connected.")
}

#[allow(clippy::disallowed_methods, reason = "this is the one place that starts workers")]
fn on_worker<T: Send + 'static>(job: impl FnOnce() -> T + Send + 'static) -> task::JoinHandle<T> {
    task::spawn_blocking(job)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_stuck_job_fails_its_own_subject_alone_and_only_until_it_ends() {
        let (release, stuck) = mpsc::channel::<()>();
        let short = Duration::from_millis(20);
        let error = run_within(short, "the folder /nas", move || stuck.recv()).await.unwrap_err();
        assert_eq!(error.message, "the folder /nas did not answer within 20ms");
        let behind = run_within(short, "the folder /nas", || unreachable!("it must not start"));
        assert!(behind.await.is_err());
        assert_eq!(run("the folder /local", || 1).await, Ok(1));
        drop(release);
        assert_eq!(run("the folder /nas", || 2).await, Ok(2));
    }

    #[tokio::test]
    #[allow(clippy::disallowed_methods, reason = "it holds up the relay thread on purpose")]
    async fn waiting_jobs_run_in_order_without_the_relay_unless_they_are_given_up() {
        let (release, gate) = mpsc::channel::<()>();
        let (ran, order) = mpsc::channel();
        let mut first = pin!(run("a file", move || gate.recv()));
        assert!(futures::poll!(&mut first).is_pending());
        let mut jobs = Vec::new();
        for number in 0..4 {
            let ran = ran.clone();
            jobs.push(Box::pin(run("a file", move || ran.send(number))));
            assert!(futures::poll!(&mut jobs[number]).is_pending());
        }
        drop((jobs.remove(1), ran, release));
        let order = Vec::from_iter(std::iter::from_fn(|| order.recv_timeout(DEADLINE).ok()));
        assert_eq!(order, [0, 2, 3]);
    }

    #[tokio::test]
    async fn only_large_input_leaves_the_thread() {
        let here = std::thread::current().id();
        assert_eq!(compute(SMALL_INPUT, || std::thread::current().id()).await, here);
        assert_ne!(compute(SMALL_INPUT + 1, || std::thread::current().id()).await, here);
    }
}
