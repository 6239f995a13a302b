CREATE TABLE chats (
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    title TEXT NOT NULL,
    model TEXT NOT NULL,
    system TEXT,
    allowed TEXT NOT NULL,           -- a JSON array of server.tool, approved for this chat
    summary TEXT,
    summary_ends INTEGER NOT NULL,   -- the first position that the summary does not cover
    compacted_at INTEGER NOT NULL,   -- how many messages there were when it was written
    created_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ')),
    updated_at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
) STRICT;

CREATE TABLE messages (
    chat INTEGER NOT NULL REFERENCES chats ON DELETE CASCADE,
    position INTEGER NOT NULL,       -- from 0, with no gaps
    message TEXT NOT NULL,           -- a ChatMessage of the native protocol, whole
    native TEXT,                     -- the provider's own state, for that provider alone
    shown INTEGER,                   -- the bytes of it that the model sees, if not all
    PRIMARY KEY (chat, position)
) STRICT;
