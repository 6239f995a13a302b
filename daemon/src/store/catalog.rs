//! What servers said of themselves, and notes for the next daemon. All of it is dropped in time.

use rusqlite::{Connection, OptionalExtension, params};

use super::Store;
use crate::config::{Fingerprint, Fingerprinter};

/// How many different lists of one kind are kept for a server, whatever its launches.
const LISTS_KEPT: u32 = 32;
const ROWS_KEPT: u32 = 20_000;
const TASK: &str = "task";
const UPSERT: &str = "REPLACE INTO catalog (fingerprint, subject, value) VALUES (?, ?, ?)";

impl Store {
    pub async fn recall(&self, fingerprint: Fingerprint, subject: &'static str) -> Option<String> {
        self.read(move |database| value_of(database, fingerprint, subject)).await.ok().flatten()
    }

    /// The values of those `keys` that have one, in order.
    pub async fn recall_all(&self, keys: Vec<Fingerprint>, subject: &'static str) -> Vec<String> {
        let read = move |database: &Connection| {
            keys.iter().filter_map(|key| value_of(database, *key, subject).transpose()).collect()
        };
        self.read(read).await.unwrap_or_default()
    }

    /// Replaces a value with one that is made from it, in one step on the store's thread. A lock
    /// around [`Store::recall`] would make all its users wait for each other's turns on the relay.
    pub fn revise(
        &self,
        fingerprint: Fingerprint,
        subject: &'static str,
        revised: impl FnOnce(Option<String>) -> String + Send + 'static,
    ) {
        self.post(move |database| {
            let value = revised(value_of(database, fingerprint, subject)?);
            database.execute(UPSERT, (fingerprint.0, subject, value))
        });
    }

    pub fn remember(&self, fingerprint: Fingerprint, subject: &'static str, value: String) {
        self.post(move |database| database.execute(UPSERT, (fingerprint.0, subject, value)));
    }

    pub fn forget(&self, fingerprint: Fingerprint, subject: &'static str) {
        let delete = "DELETE FROM catalog WHERE fingerprint = ? AND subject = ?";
        self.post(move |database| database.execute(delete, (fingerprint.0, subject)));
    }

    /// A row that an earlier release wrote holds its list itself.
    pub async fn recall_list(
        &self,
        fingerprint: Fingerprint,
        method: &'static str,
    ) -> Option<String> {
        let query = "SELECT iif(own.value LIKE '[%', own.value, list.value) FROM catalog own \
            LEFT JOIN catalog list ON list.fingerprint = unhex(own.value) \
            WHERE own.fingerprint = ? AND own.subject = ?";
        let found = self.read(move |database| {
            let mut query = database.prepare_cached(query)?;
            query.query_row((fingerprint.0, method), |row| row.get(0)).optional()
        });
        found.await.ok().flatten().flatten()
    }

    /// A list is stored once, under its hash, for all the launches that gave it. `text` is called on
    /// the store's thread.
    pub fn remember_list(
        &self,
        fingerprint: Fingerprint,
        method: &'static str,
        server: &str,
        text: impl FnOnce() -> String + Send + 'static,
    ) {
        let subject = format!("list {method} {server}");
        self.post(move |database| {
            let text = text();
            let mut hash = Fingerprinter::new();
            hash.field(b'L', text.as_bytes());
            let hash = hash.finish().0;
            let point = "REPLACE INTO catalog (fingerprint, subject, value) VALUES (?, ?, hex(?))";
            database.execute(point, (fingerprint.0, method, hash))?;
            database.execute(UPSERT, (hash, &subject, text))?;
            let drop_oldest = "DELETE FROM catalog WHERE rowid IN \
                (SELECT rowid FROM catalog WHERE subject = ? ORDER BY rowid + 0 DESC LIMIT -1 OFFSET ?)";
            database.execute(drop_oldest, params![subject, LISTS_KEPT])
        });
    }

    pub async fn saved_task(&self, id: &str) -> Option<String> {
        self.recall(task_key(id), TASK).await
    }

    pub fn save_task(&self, id: &str, task: String) {
        self.remember(task_key(id), TASK, task);
    }

    pub fn forget_task(&self, id: &str) {
        self.forget(task_key(id), TASK);
    }

    /// Drops the rows that are too old, and the oldest of too many.
    pub fn tidy(&self) {
        let delete = "DELETE FROM catalog WHERE saved_at < unixepoch('now', CASE \
                WHEN subject = ?1 THEN '-1 days' WHEN subject LIKE '%list%' THEN '-30 days' \
                ELSE '-90 days' END) \
            OR rowid IN (SELECT rowid FROM catalog ORDER BY rowid DESC LIMIT -1 OFFSET ?2)";
        self.post(move |database| database.execute(delete, (TASK, ROWS_KEPT)));
        self.worker.post(|database| database.shrink());
    }
}

fn value_of(
    database: &Connection,
    fingerprint: Fingerprint,
    subject: &str,
) -> rusqlite::Result<Option<String>> {
    let query = "SELECT value FROM catalog WHERE fingerprint = ? AND subject = ?";
    database.prepare_cached(query)?.query_row((fingerprint.0, subject), |row| row.get(0)).optional()
}

/// The id is all that it takes to get the result, so it is not stored.
fn task_key(id: &str) -> Fingerprint {
    let mut hash = Fingerprinter::new();
    hash.field(b't', id.as_bytes());
    hash.finish()
}
