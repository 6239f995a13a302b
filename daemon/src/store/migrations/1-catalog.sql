-- What servers said of themselves, so that listing starts none of them. Safe to empty.
CREATE TABLE catalog (
    fingerprint BLOB NOT NULL, -- of the expanded entry
    subject TEXT NOT NULL,     -- a list's method, or 'greeting'
    value TEXT NOT NULL,
    saved_at INTEGER NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (fingerprint, subject)
) STRICT;
