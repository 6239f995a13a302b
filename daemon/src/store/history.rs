//! The record of tool calls. It is written in batches that no call waits for.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use compact_str::CompactString;
use rusqlite::{Connection, params};
use swb_protocol::{CallRecord, HistoryParams, Result};

use super::Store;
use crate::config::Retention;

const DEFAULT_LIMIT: u32 = 50;
/// Each statement also updates the table's last id, which costs more than a row does.
const ROWS_PER_INSERT: usize = 32;

/// Who made a call.
#[derive(Clone)]
pub struct Origin {
    pub id: u64,
    pub name: String,
    pub workspace: Option<PathBuf>,
    /// The host's sub-agent or thread.
    pub agent: Option<String>,
}

pub struct CallRow {
    pub started: SystemTime,
    pub took: Duration,
    pub origin: Arc<Origin>,
    pub server: CompactString,
    pub tool: CompactString,
    pub outcome: &'static str,
    pub arguments: Option<String>,
}

impl Store {
    /// Adds `calls`, and drops those that `retention` no longer covers.
    pub fn record_calls(&self, calls: Vec<CallRow>, retention: Retention) {
        self.post(move |transaction| {
            let (batches, rest) = calls.as_chunks::<ROWS_PER_INSERT>();
            insert(transaction, batches)?;
            insert(transaction, rest.as_chunks::<1>().0)?;
            prune(transaction, retention)
        });
    }

    pub async fn calls(&self, filter: HistoryParams) -> Result<Vec<CallRecord>> {
        let query = "SELECT * FROM calls WHERE id > ?1 AND started >= ?2 \
            AND (?3 IS NULL OR server = ?3) \
            AND (?4 IS NULL OR server GLOB ?4 OR tool GLOB ?4 OR server || '.' || tool GLOB ?4) \
            AND (?5 IS NULL OR client GLOB ?5) \
            AND (?6 IS NULL OR outcome = ?6 OR ?6 = 'failed' AND outcome != 'ok') \
            ORDER BY id DESC LIMIT ?7";
        let HistoryParams { server, tool, client, outcome, since_seconds, after, limit } = filter;
        let since = since_seconds.map_or(0, |seconds| ago(Duration::from_secs(seconds)));
        let after = i64::try_from(after.unwrap_or(0)).unwrap_or(i64::MAX);
        let values = (after, since, server, tool, client, outcome, limit.unwrap_or(DEFAULT_LIMIT));
        let read = move |database: &Connection| {
            database.prepare_cached(query)?.query_map(values, record)?.collect()
        };
        let mut calls: Vec<CallRecord> = self.read(read).await?;
        calls.reverse();
        Ok(calls)
    }
}

fn insert<const ROWS: usize>(
    database: &Connection,
    batches: &[[CallRow; ROWS]],
) -> rusqlite::Result<()> {
    if batches.is_empty() {
        return Ok(());
    }
    let rows = ["(NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"; ROWS].join(", ");
    // A failure ends the whole transaction, so the statement needs no journal to undo itself with.
    let insert = format!("INSERT OR FAIL INTO calls VALUES {rows}");
    let mut statement = database.prepare_cached(&insert)?;
    for batch in batches {
        let mut place = 0;
        for CallRow { started, took, origin, server, tool, outcome, arguments } in batch {
            let workspace = origin.workspace.as_ref().map(|path| path.to_string_lossy());
            for value in params![
                millis(*started),
                took.as_micros() as i64,
                origin.name,
                origin.id as i64,
                workspace,
                server.as_str(),
                tool.as_str(),
                outcome,
                arguments,
                origin.agent
            ] {
                place += 1;
                statement.raw_bind_parameter(place, value)?;
            }
        }
        statement.raw_execute()?;
    }
    Ok(())
}

/// Only the oldest rows are looked at, so the cost does not grow with the table.
fn prune(
    database: &Connection,
    Retention { max_calls, max_age, .. }: Retention,
) -> rusqlite::Result<usize> {
    let delete = "DELETE FROM calls WHERE id < max( \
        (SELECT max(id) + 1 - ?1 FROM calls), \
        coalesce((SELECT id FROM calls WHERE started >= ?2 ORDER BY id LIMIT 1), 1 << 62))";
    database.prepare_cached(delete)?.execute((max_calls, ago(max_age)))
}

fn record(row: &rusqlite::Row<'_>) -> rusqlite::Result<CallRecord> {
    let number = |column: &str| row.get::<_, i64>(column).map(|number| number as u64);
    let started = UNIX_EPOCH + Duration::from_millis(number("started")?);
    Ok(CallRecord {
        id: number("id")?,
        started_at: humantime::format_rfc3339_millis(started).to_string(),
        duration_ms: number("micros")? as f64 / 1000.0,
        client: row.get("client")?,
        client_id: number("client_id")?,
        agent: row.get("agent")?,
        workspace: row.get::<_, Option<String>>("workspace")?.map(PathBuf::from),
        server: row.get("server")?,
        tool: row.get("tool")?,
        outcome: row.get("outcome")?,
        arguments: row.get("arguments")?,
    })
}

fn millis(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}

fn ago(span: Duration) -> i64 {
    SystemTime::now().checked_sub(span).map_or(0, millis)
}
