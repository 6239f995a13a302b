CREATE TABLE calls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started INTEGER NOT NULL,  -- milliseconds since 1970
    micros INTEGER NOT NULL,
    client TEXT NOT NULL,
    client_id INTEGER NOT NULL,
    workspace TEXT,
    server TEXT NOT NULL,
    tool TEXT NOT NULL,
    outcome TEXT NOT NULL,
    arguments TEXT
) STRICT;
