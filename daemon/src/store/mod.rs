//! The SQLite database, owned by one thread. A database that cannot be opened is left untouched,
//! and costs only the features that need it: calls go on. Each use tries it again, so a cure
//! needs no restart.

mod catalog;
mod chats;
mod history;

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as LEAVE_LOG;
use rusqlite::{Connection, ErrorCode};
use rusqlite_migration::{M, Migrations};
use swb_protocol::{Error, ErrorKind, Result};

pub use self::chats::{ChatState, Row};
pub use self::history::{CallRow, Origin};
use crate::worker::Worker;

/// Appended to, never edited: a database's `user_version` counts how many it has had.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("migrations/1-catalog.sql")),
    M::up(include_str!("migrations/2-chats.sql")),
    M::up(include_str!("migrations/3-history.sql")),
];

#[derive(Clone)]
pub struct Store {
    path: Arc<Path>,
    worker: Worker<Result<Connection>>,
}

impl Store {
    pub fn open(path: &Path) -> std::io::Result<Self> {
        let file = PathBuf::from(path);
        Ok(Self { path: path.into(), worker: Worker::spawn("store", move || connect(&file))? })
    }

    /// Waits for all earlier writes, and fails if the database could not be opened.
    pub async fn check(&self) -> Result<()> {
        self.run(|_| Ok(())).await
    }

    /// Waits for all earlier writes and folds the log in, so that the one file is a whole backup.
    pub async fn flush(&self) -> Result<()> {
        self.run(|database| database.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")).await
    }

    async fn run<R: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Connection) -> rusqlite::Result<R> + Send + 'static,
    ) -> Result<R> {
        let path = Arc::clone(&self.path);
        let outcome = self.worker.run(move |database| {
            if database.is_err() {
                *database = connect(&path);
            }
            job(database.as_mut().map_err(|error| error.clone())?).map_err(|e| explain(&path, &e))
        });
        outcome.await.unwrap_or_else(|| Err(failure(&self.path, &"its thread has stopped")))
    }

    /// Queues a write that nothing waits for.
    fn post(&self, job: impl FnOnce(&mut Connection) -> rusqlite::Result<usize> + Send + 'static) {
        self.worker.post(|database| {
            if let Ok(Err(error)) = database.as_mut().map(job) {
                tracing::warn!("a write to the database failed: {error}");
            }
        });
    }
}

fn connect(path: &Path) -> Result<Connection> {
    let fail = |error: rusqlite::Error| explain(path, &error);
    let file = File::options().append(true).create(true).mode(0o600).open(path);
    file.map(drop).map_err(|error| failure(path, &error))?;
    let mut database = Connection::open(path).map_err(fail)?;
    // Closing a database that we refuse must not fold its write-ahead log into it.
    database.set_db_config(LEAVE_LOG, true).map_err(fail)?;
    let version: u32 =
        database.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(fail)?;
    if version as usize > MIGRATIONS.len() {
        let cause = "it was written by a newer version of Switchboard, and is left as it is";
        return Err(failure(path, &cause).hint("Upgrade swb, then run: swb daemon restart"));
    }
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -512;";
    database.execute_batch(settings).map_err(fail)?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut database).map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => fail(err),
        other => failure(path, &other),
    })?;
    database.set_db_config(LEAVE_LOG, false).map_err(fail)?;
    // Only a cache is tidied, so a full disk need not keep the rest from being read.
    let _ = catalog::prune(&database);
    Ok(database)
}

fn explain(path: &Path, cause: &rusqlite::Error) -> Error {
    let error = failure(path, cause);
    match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => error.hint(
            "It is damaged. Run `swb daemon stop`, then restore it from a backup, or move it and \
             its -wal file aside to start with no chats.",
        ),
        Some(ErrorCode::DatabaseBusy) => {
            error.hint("Close the other program that is writing to it.")
        }
        _ => error,
    }
}

fn failure(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    ErrorKind::Storage
        .error(format!("the database {} cannot be used: {cause}", path.display()))
        .hint("Check that the disk has room and that the file is yours.")
}
