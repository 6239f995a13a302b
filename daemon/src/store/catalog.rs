//! The cache of what servers said of themselves. Losing it costs only a start.

use rusqlite::{Connection, OptionalExtension};

use super::Store;
use crate::config::Fingerprint;

impl Store {
    pub async fn recall(&self, fingerprint: Fingerprint, subject: &'static str) -> Option<String> {
        let query = "SELECT value FROM catalog WHERE fingerprint = ? AND subject = ?";
        let found = self.read(move |database| {
            database
                .prepare_cached(query)?
                .query_row((fingerprint.0, subject), |row| row.get(0))
                .optional()
        });
        found.await.ok().flatten()
    }

    pub fn remember(&self, fingerprint: Fingerprint, subject: &'static str, value: String) {
        let upsert = "REPLACE INTO catalog (fingerprint, subject, value) VALUES (?, ?, ?)";
        self.post(move |database| database.execute(upsert, (fingerprint.0, subject, value)));
    }

    pub fn forget(&self, fingerprint: Fingerprint, subject: &'static str) {
        let delete = "DELETE FROM catalog WHERE fingerprint = ? AND subject = ?";
        self.post(move |database| database.execute(delete, (fingerprint.0, subject)));
    }
}

pub(super) fn prune(database: &Connection) -> rusqlite::Result<usize> {
    database.execute("DELETE FROM catalog WHERE saved_at < unixepoch('now', '-90 days')", ())
}
