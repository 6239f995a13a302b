//! The connection, on the store's thread. It never waits for another program's lock, and follows
//! the file when that is deleted or replaced.

#![allow(clippy::disallowed_methods, reason = "it runs on the store's thread")]

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use file_id::{FileId, get_file_id};
use rusqlite::config::DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE as LEAVE_LOG;
use rusqlite::{Connection, ErrorCode, Transaction, TransactionBehavior};
use rusqlite_migration::{M, Migrations};
use swb_protocol::{Error, ErrorKind, Result};

/// Appended to, never edited: a database's `user_version` counts how many it has had.
const MIGRATIONS: &[M<'_>] = &[
    M::up(include_str!("migrations/1-catalog.sql")),
    M::up(include_str!("migrations/2-chats.sql")),
    M::up(include_str!("migrations/3-history.sql")),
    M::up(include_str!("migrations/4-chat-folder.sql")),
    M::up(include_str!("migrations/5-usage.sql")),
    M::up(include_str!("migrations/6-agent.sql")),
];
/// Opening may find the last daemon still closing.
const OPENING_WAIT: Duration = Duration::from_millis(250);
const MOST_POSTPONED: usize = 4096;

pub type Write = Box<dyn FnOnce(&Connection) -> rusqlite::Result<usize> + Send>;

pub struct Database {
    path: Arc<Path>,
    open: Option<(Connection, Identity)>,
    /// Writes that nothing waits for, kept while another program has the lock.
    postponed: VecDeque<Write>,
}

/// The database's file and its write-ahead log.
type Identity = [Option<FileId>; 2];

impl Database {
    pub fn open(path: Arc<Path>) -> Self {
        let mut database = Self { path, open: None, postponed: VecDeque::new() };
        let _ = database.connection();
        database
    }

    pub fn connection(&mut self) -> Result<&mut Connection> {
        // What is written to a file that has lost its name would be lost with the daemon.
        if let Some((moved, _)) = self.open.take_if(|(_, opened)| *opened != identity(&self.path)) {
            tracing::warn!("{} was deleted or replaced", self.path.display());
            // Its log must not be played into the file that took its place.
            let _ = moved.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)");
        }
        let open = match self.open.take() {
            Some(open) => open,
            None => (connect(&self.path)?, identity(&self.path)),
        };
        Ok(&mut self.open.insert(open).0)
    }

    /// `None` while another program is writing.
    pub fn begin(&mut self) -> Result<Option<Transaction<'_>>> {
        let path = Arc::clone(&self.path);
        match self.connection()?.transaction_with_behavior(TransactionBehavior::Immediate) {
            Ok(transaction) => Ok(Some(transaction)),
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) => Ok(None),
            Err(error) => Err(explain(&path, &error)),
        }
    }

    pub fn write_when_free(&mut self, write: Write) {
        if self.postponed.len() == MOST_POSTPONED {
            self.postponed.pop_front();
        }
        self.postponed.push_back(write);
        self.catch_up();
    }

    /// Gives back the room of deleted rows, once that is most of a large file.
    pub fn shrink(&mut self) {
        let is_hollow = "SELECT freelist_count * page_size > 8e6 AND freelist_count * 2 > page_count \
            FROM pragma_freelist_count, pragma_page_count, pragma_page_size";
        if let Ok(database) = self.connection()
            && database.query_row(is_hollow, (), |row| row.get(0)) == Ok(true)
        {
            let _ = database.execute_batch("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)");
        }
    }

    pub fn drop_cache(&self) {
        if let Some((database, _)) = &self.open {
            let _ = database.release_memory();
        }
    }

    pub fn is_behind(&self) -> bool {
        !self.postponed.is_empty()
    }

    /// Makes the postponed writes, if the lock is free.
    pub fn catch_up(&mut self) {
        let mut writes = std::mem::take(&mut self.postponed);
        if !writes.is_empty() {
            match self.begin() {
                Ok(Some(transaction)) => {
                    let written = writes.drain(..).try_for_each(|it| it(&transaction).map(drop));
                    if let Err(error) = written.and_then(|()| transaction.commit()) {
                        tracing::warn!("a write to the database failed: {error}");
                    }
                }
                Ok(None) => {}
                Err(_) => writes.clear(),
            }
        }
        self.postponed = writes;
    }
}

/// Gives this machine the database that all had in common, from before its folder was on a network
/// drive or each had its own. The first machine to ask gets it.
pub fn adopt(common: &Path, own: &Path) {
    if own.exists() || !common.exists() {
        return;
    }
    // This fails while a daemon has it open. The one file is then the whole database.
    let mode = Connection::open(common).and_then(|database| {
        database.query_row("PRAGMA journal_mode = DELETE", (), |row| row.get::<_, String>(0))
    });
    if mode.as_deref() == Ok("delete") {
        let _ = std::fs::rename(common, own);
    }
}

pub fn left_behind(common: &Path, own: &Path) -> Option<Error> {
    if common == own || !common.exists() {
        return None;
    }
    let (common, own) = (common.display(), own.display());
    let message = format!("the chats and history in {common} are not this machine's");
    Some(ErrorKind::Storage.error(message).hint(format!(
        "It was in use or damaged when this machine first started. To have it here, stop the \
         daemons of all machines and move it to {own}. Delete it if no machine needs it."
    )))
}

pub fn explain(path: &Path, cause: &rusqlite::Error) -> Error {
    match cause.sqlite_error_code() {
        Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => failure(path, cause).hint(
            "It is damaged. Run `swb daemon stop`, then restore it from a backup, or move it and \
             its -wal file aside to start with no chats.",
        ),
        Some(ErrorCode::DatabaseBusy) => locked(path),
        _ => failure(path, cause),
    }
}

pub fn locked(path: &Path) -> Error {
    failure(path, &"database is locked").hint("Close the other program that is writing to it.")
}

pub fn failure(path: &Path, cause: &dyn std::fmt::Display) -> Error {
    ErrorKind::Storage
        .error(format!("the database {} cannot be used: {cause}", path.display()))
        .hint("Check that the disk has room and that the file is yours.")
}

fn identity(path: &Path) -> Identity {
    let mut log = path.canonicalize().unwrap_or_default().into_os_string();
    log.push("-wal");
    [get_file_id(path).ok(), get_file_id(log).ok()]
}

fn connect(path: &Path) -> Result<Connection> {
    let fail = |error: rusqlite::Error| explain(path, &error);
    crate::os::append_private(path).map_err(|error| failure(path, &error))?;
    let mut database = Connection::open(path).map_err(fail)?;
    database.busy_timeout(OPENING_WAIT).map_err(fail)?;
    // Closing a database that we refuse must not fold its write-ahead log into it.
    database.set_db_config(LEAVE_LOG, true).map_err(fail)?;
    let version: u32 =
        database.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(fail)?;
    if version as usize > MIGRATIONS.len() {
        let cause = "it was written by a newer version of Switchboard, and is left as it is";
        return Err(failure(path, &cause).hint("Upgrade swb, then run: swb daemon restart"));
    }
    let settings = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                    PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA cache_size = -512; \
                    PRAGMA journal_size_limit = 4194304;";
    database.execute_batch(settings).map_err(fail)?;
    Migrations::from_slice(MIGRATIONS).to_latest(&mut database).map_err(|error| match error {
        rusqlite_migration::Error::RusqliteError { err, .. } => fail(err),
        other => failure(path, &other),
    })?;
    database.set_db_config(LEAVE_LOG, false).map_err(fail)?;
    database.busy_timeout(Duration::ZERO).map_err(fail)?;
    Ok(database)
}
