-- One row for each hour, model and client.
CREATE TABLE usage (
    hour INTEGER NOT NULL,  -- hours since 1970
    model TEXT NOT NULL,
    client TEXT NOT NULL,
    turns INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cached INTEGER NOT NULL,
    cache_write INTEGER NOT NULL,
    reasoning INTEGER NOT NULL,
    cost REAL,
    PRIMARY KEY (hour, model, client)
) STRICT, WITHOUT ROWID;

-- How the chat's last turn ended, as JSON, if that turn was detached.
ALTER TABLE chats ADD COLUMN detached_end TEXT;
