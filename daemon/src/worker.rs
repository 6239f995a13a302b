//! A thread that owns something slow, such as a file or the database, and runs jobs on it in order.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout_at};

use crate::blocking::DEADLINE;

const QUEUED_JOBS: usize = 8192;

type Job<T> = Box<dyn FnOnce(&mut T) + Send>;

/// The thread ends when the last clone is dropped.
pub struct Worker<T> {
    jobs: mpsc::Sender<Job<T>>,
    /// When the job that is running began.
    busy_since: Arc<Mutex<Option<Instant>>>,
}

impl<T: 'static> Worker<T> {
    /// `open` runs on the new thread, so that nobody waits for it.
    pub fn spawn(name: &str, open: impl FnOnce() -> T + Send + 'static) -> std::io::Result<Self> {
        let (jobs, mut queue) = mpsc::channel::<Job<T>>(QUEUED_JOBS);
        let worker = Self { jobs, busy_since: Arc::new(Mutex::new(Some(Instant::now()))) };
        let busy_since = Arc::clone(&worker.busy_since);
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            let mut owned = open();
            loop {
                *busy_since.lock() = None;
                let Some(job) = queue.blocking_recv() else { return };
                *busy_since.lock() = Some(Instant::now());
                job(&mut owned);
            }
        })?;
        Ok(worker)
    }

    /// Queues a job that nobody waits for. It is dropped if the thread is far behind.
    pub fn post(&self, job: impl FnOnce(&mut T) + Send + 'static) -> bool {
        self.jobs.try_send(Box::new(job)).is_ok()
    }

    /// Runs a job after all that were queued before it. `None` means that the thread has died, or
    /// that one job has held it past the deadline. While that lasts, later calls fail at once.
    pub async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Option<R> {
        let (done, result) = oneshot::channel();
        let job = move |owned: &mut T| {
            if !done.is_closed() {
                let _ = done.send(job(owned));
            }
        };
        let mut outcome = std::pin::pin!(async {
            self.jobs.send(Box::new(job)).await.ok()?;
            result.await.ok()
        });
        loop {
            let since = *self.busy_since.lock();
            match timeout_at(since.unwrap_or_else(Instant::now) + DEADLINE, &mut outcome).await {
                Ok(outcome) => return outcome,
                Err(_) if since.is_some() && since == *self.busy_since.lock() => return None,
                Err(_) => {}
            }
        }
    }
}

impl<T> Clone for Worker<T> {
    fn clone(&self) -> Self {
        Self { jobs: self.jobs.clone(), busy_since: Arc::clone(&self.busy_since) }
    }
}
