//! Stored chats. Each write is one transaction, and is on disk when it returns.

use rusqlite::types::Type;
use rusqlite::{Connection, OptionalExtension};
use serde::de::DeserializeOwned;
use swb_protocol::{Chat, ChatInfo, ChatMessage, Json, Result, TurnEnd};

use super::Store;

/// How a detached turn has ended, until it says otherwise.
const UNFINISHED: &str =
    r#"{"finishReason":"error","finishDetail":"the daemon stopped before it ended"}"#;

const INFO: &str = "SELECT name, title, model, created_at, updated_at, system, summary, id, \
    (SELECT max(position) + 1 FROM messages WHERE chat = id), folder FROM chats";

/// All of a chat but its messages.
#[derive(Clone, Default)]
pub struct ChatState {
    pub title: String,
    pub model: String,
    pub folder: Option<String>,
    pub system: Option<String>,
    /// The tools that the user approved for this chat, as `server.tool`.
    pub allowed: Vec<String>,
    pub summary: Option<String>,
    /// The first position that the summary does not cover.
    pub summary_ends: u32,
    /// How many messages there were at the last compaction.
    pub compacted_at: u32,
    /// Whether the turn that is running is detached.
    pub is_detached: bool,
}

#[derive(Clone)]
pub struct Row {
    pub position: u32,
    pub message: ChatMessage,
    pub native: Option<Json>,
    /// How many bytes of the content the model sees, if not all.
    pub shown: Option<u32>,
}

impl Store {
    /// A chat, with the messages that its summary does not cover.
    pub async fn resume_chat(&self, name: &str) -> Result<Option<(ChatState, Vec<Row>)>> {
        let name = name.to_owned();
        self.read(move |database| {
            let query = "SELECT id, title, model, system, allowed, summary, summary_ends, \
                         compacted_at, folder FROM chats WHERE name = ?";
            let found = database.prepare_cached(query)?.query_row([name], |row| {
                let state = ChatState {
                    title: row.get(1)?,
                    model: row.get(2)?,
                    system: row.get(3)?,
                    allowed: json(row, 4)?,
                    summary: row.get(5)?,
                    summary_ends: row.get(6)?,
                    compacted_at: row.get(7)?,
                    folder: row.get(8)?,
                    is_detached: false,
                };
                Ok((row.get(0)?, state))
            });
            let with_rows = |(id, state): (i64, ChatState)| {
                let rows = rows(database, id, state.summary_ends)?;
                Ok((state, rows))
            };
            found.optional()?.map(with_rows).transpose()
        })
        .await
    }

    /// Creates or updates a chat, and puts `rows` in their places.
    pub async fn save_chat(&self, name: &str, state: ChatState, rows: Vec<Row>) -> Result<()> {
        let name = name.to_owned();
        self.write(move |transaction| {
            let upsert = "INSERT INTO chats \
                (name, title, model, system, allowed, summary, summary_ends, compacted_at, folder, \
                detached_end) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10) ON CONFLICT (name) DO UPDATE SET \
                model = ?3, system = ?4, allowed = ?5, summary = ?6, summary_ends = ?7, \
                compacted_at = ?8, folder = ?9, detached_end = ?10, updated_at = excluded.updated_at \
                RETURNING id";
            // This stands if the turn is cancelled, or the daemon stops.
            let end = state.is_detached.then_some(UNFINISHED);
            let allowed = Json::of(&state.allowed).into_text();
            let ChatState {
                title, model, system, summary, summary_ends, compacted_at, folder, ..
            } = state;
            let values =
                (name, title, model, system, allowed, summary, summary_ends, compacted_at, folder, end);
            let id: i64 =
                transaction.prepare_cached(upsert)?.query_row(values, |row| row.get(0))?;
            for Row { position, message, native, shown } in rows {
                let values = (
                    id,
                    position,
                    Json::of(&message).into_text(),
                    native.map(Json::into_text),
                    shown,
                );
                transaction
                    .prepare_cached("REPLACE INTO messages VALUES (?, ?, ?, ?, ?)")?
                    .execute(values)?;
            }
            Ok(())
        })
        .await
    }

    /// The whole text of the latest capped result with this call id.
    pub async fn capped_result(&self, name: &str, call_id: &str) -> Result<Option<String>> {
        let query = "SELECT message ->> 'content' FROM messages JOIN chats ON chat = id \
                     WHERE name = ? AND shown IS NOT NULL AND message ->> 'toolCallId' = ? \
                     ORDER BY position DESC LIMIT 1";
        let values = (name.to_owned(), call_id.to_owned());
        self.read(move |database| database.query_row(query, values, |row| row.get(0)).optional())
            .await
    }

    pub async fn list_chats(&self) -> Result<Vec<ChatInfo>> {
        let query = format!("{INFO} ORDER BY updated_at DESC, id DESC");
        self.read(move |database| database.prepare(&query)?.query_map((), info)?.collect()).await
    }

    pub async fn read_chat(&self, name: &str, last: Option<usize>) -> Result<Option<Chat>> {
        let query = format!("{INFO} WHERE name = ?");
        let name = name.to_owned();
        self.read(move |database| {
            let read = |row: &rusqlite::Row<'_>| {
                let chat = info(row)?;
                let first = last.map_or(0, |last| chat.message_count.saturating_sub(last as u64));
                let messages =
                    rows(database, row.get(7)?, first as u32)?.into_iter().map(|row| row.message);
                Ok(Chat {
                    chat,
                    system: row.get(5)?,
                    summary: row.get(6)?,
                    messages: messages.collect(),
                })
            };
            database.query_row(&query, [name], read).optional()
        })
        .await
    }

    pub async fn end_detached_turn(&self, name: &str, end: &TurnEnd) -> Result<()> {
        let values = (name.to_owned(), Json::of(end).into_text());
        let update = "UPDATE chats SET detached_end = ?2 WHERE name = ?1";
        self.write(move |database| database.execute(update, values).map(drop)).await
    }

    /// How the chat's last turn ended, if it was detached.
    pub async fn detached_end(&self, name: &str) -> Result<Option<TurnEnd>> {
        let name = name.to_owned();
        let query = "SELECT detached_end FROM chats WHERE name = ? AND detached_end IS NOT NULL";
        self.read(move |database| database.query_row(query, [name], |row| json(row, 0)).optional())
            .await
    }

    /// Returns whether there was such a chat.
    pub async fn delete_chat(&self, name: &str) -> Result<bool> {
        let name = name.to_owned();
        let delete = "DELETE FROM chats WHERE name = ?";
        let deleted = self.write(move |database| database.execute(delete, [name])).await?;
        // Its text would otherwise stay readable in the write-ahead log.
        let _ = self.flush().await;
        Ok(deleted > 0)
    }
}

fn rows(database: &Connection, chat: i64, first: u32) -> rusqlite::Result<Vec<Row>> {
    let query = "SELECT position, message, coalesce(native, 'null'), shown FROM messages \
                 WHERE chat = ? AND position >= ? ORDER BY position";
    let read = |row: &rusqlite::Row<'_>| {
        Ok(Row {
            position: row.get(0)?,
            message: json(row, 1)?,
            native: json(row, 2)?,
            shown: row.get(3)?,
        })
    };
    database.prepare_cached(query)?.query_map((chat, first), read)?.collect()
}

fn info(row: &rusqlite::Row<'_>) -> rusqlite::Result<ChatInfo> {
    Ok(ChatInfo {
        name: row.get(0)?,
        title: row.get(1)?,
        model: row.get(2)?,
        created_at: row.get(3)?,
        updated_at: row.get(4)?,
        message_count: row.get::<_, Option<u32>>(8)?.unwrap_or(0).into(),
        running: false,
        folder: row.get::<_, Option<String>>(9)?.map(Into::into),
    })
}

fn json<T: DeserializeOwned>(row: &rusqlite::Row<'_>, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str()?).map_err(|error| {
        rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into())
    })
}
