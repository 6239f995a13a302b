//! A thread that owns something slow, such as a file or the database, and runs jobs on it in order.

use tokio::sync::{mpsc, oneshot};

const QUEUED_JOBS: usize = 8192;

type Job<T> = Box<dyn FnOnce(&mut T) + Send>;

/// The thread ends when the last clone is dropped.
pub struct Worker<T>(mpsc::Sender<Job<T>>);

impl<T: 'static> Worker<T> {
    /// `open` runs on the new thread, so that nobody waits for it.
    pub fn spawn(name: &str, open: impl FnOnce() -> T + Send + 'static) -> std::io::Result<Self> {
        let (sender, mut jobs) = mpsc::channel::<Job<T>>(QUEUED_JOBS);
        std::thread::Builder::new().name(name.to_owned()).spawn(move || {
            let mut owned = open();
            while let Some(job) = jobs.blocking_recv() {
                job(&mut owned);
            }
        })?;
        Ok(Self(sender))
    }

    /// Queues a job that nobody waits for. It is dropped if the thread is far behind.
    pub fn post(&self, job: impl FnOnce(&mut T) + Send + 'static) {
        let _ = self.0.try_send(Box::new(job));
    }

    /// Runs a job after all that were queued before it. `None` means that the thread has died.
    pub async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut T) -> R + Send + 'static,
    ) -> Option<R> {
        let (done, result) = oneshot::channel();
        self.0.send(Box::new(move |owned| drop(done.send(job(owned))))).await.ok()?;
        result.await.ok()
    }
}

impl<T> Clone for Worker<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
