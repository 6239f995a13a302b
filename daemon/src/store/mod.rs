//! The SQLite database, owned by one thread. A database that cannot be opened is left untouched,
//! and costs only the features that need it: calls go on. Each use tries it again, so a cure
//! needs no restart.

mod catalog;
mod chats;
mod database;
mod history;
mod usage;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;
use swb_protocol::{Error, Places, Result};
use tokio::time::{Instant, sleep};

pub use self::chats::{ChatState, Row};
use self::database::{Database, explain, failure, locked};
pub use self::history::{CallRow, Origin};
pub use self::usage::Meter;
use crate::blocking::DEADLINE;
use crate::worker::Worker;

const LOCK_RETRY: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Store {
    path: Arc<Path>,
    /// Where the database is on a local disk. In a home that machines share, each has another path.
    common_path: Arc<Path>,
    worker: Worker<Database>,
}

impl Store {
    pub fn open(places: &Places) -> std::io::Result<Self> {
        let path: Arc<Path> = places.database.as_path().into();
        let common_path: Arc<Path> = places.data.join("swb.db").into();
        let (file, common) = (Arc::clone(&path), Arc::clone(&common_path));
        let open = move || {
            database::adopt(&common, &file);
            Database::open(file)
        };
        Ok(Self { path, common_path, worker: Worker::spawn("store", open)? })
    }

    /// A warning if the database that all machines once had in common could not be adopted.
    pub async fn left_behind(&self) -> Option<Error> {
        let (own, common) = (Arc::clone(&self.path), Arc::clone(&self.common_path));
        self.worker.run(move |_| database::left_behind(&common, &own)).await.flatten()
    }

    /// Waits for all earlier writes, and fails if the database could not be opened.
    pub async fn check(&self) -> Result<()> {
        self.read(|_| Ok(())).await
    }

    /// Waits for all earlier writes and folds the log in, so that the one file is a whole backup.
    pub async fn flush(&self) -> Result<()> {
        if self.is_behind().await {
            tracing::warn!("recent calls are not in the history yet: {}", locked(&self.path));
        }
        self.read(|database| database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")).await
    }

    /// Frees the pages that SQLite keeps in memory. The system has them in its own cache.
    pub async fn drop_cache(&self) {
        self.worker.run(|database| database.drop_cache()).await;
    }

    /// Tries the writes that another program's lock has put off, and says whether any remain.
    pub async fn is_behind(&self) -> bool {
        self.on_thread(|database| Ok(database.is_behind())).await.unwrap_or(false)
    }

    /// Another program's write lock does not hold up a read.
    async fn read<R: Send + 'static>(
        &self,
        job: impl FnOnce(&Connection) -> rusqlite::Result<R> + Send + 'static,
    ) -> Result<R> {
        let read = self.on_thread(move |database| Ok(job(database.connection()?)));
        read.await?.map_err(|error| explain(&self.path, &error))
    }

    /// Runs `job` as one transaction. It waits for the lock here, so that the thread stays free.
    async fn write<R: Send + 'static>(
        &self,
        mut job: impl FnOnce(&Connection) -> rusqlite::Result<R> + Send + 'static,
    ) -> Result<R> {
        let deadline = Instant::now() + DEADLINE;
        while Instant::now() < deadline {
            let attempt = self.on_thread(move |database| {
                let Some(transaction) = database.begin()? else { return Ok(Err(job)) };
                Ok(Ok(job(&transaction).and_then(|result| transaction.commit().map(|()| result))))
            });
            match attempt.await? {
                Ok(outcome) => return outcome.map_err(|error| explain(&self.path, &error)),
                Err(not_run) => job = not_run,
            }
            sleep(LOCK_RETRY).await;
        }
        Err(locked(&self.path))
    }

    /// Queues a write that nothing waits for.
    fn post(&self, job: impl FnOnce(&Connection) -> rusqlite::Result<usize> + Send + 'static) {
        self.worker.post(|database| database.write_when_free(Box::new(job)));
    }

    async fn on_thread<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Database) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let outcome = self.worker.run(move |database| {
            database.catch_up();
            job(database)
        });
        outcome.await.unwrap_or_else(|| Err(failure(&self.path, &"its disk does not answer")))
    }
}
