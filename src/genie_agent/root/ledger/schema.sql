CREATE TABLE events (
    position INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    thread TEXT NOT NULL,
    turn INTEGER,
    kind TEXT NOT NULL,
    facts TEXT NOT NULL
);
CREATE INDEX events_by_thread ON events (thread, kind, position);
CREATE TRIGGER events_never_change BEFORE UPDATE ON events
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;
CREATE TRIGGER events_never_go BEFORE DELETE ON events
    BEGIN SELECT RAISE(ABORT, 'the ledger is append-only'); END;

CREATE TABLE bodies (
    position INTEGER PRIMARY KEY REFERENCES events,
    body TEXT NOT NULL
);

-- The rest are views: views.py keeps them in step with each event.

CREATE TABLE threads (
    id TEXT PRIMARY KEY,
    state TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE messages (
    position INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    thread TEXT NOT NULL,
    pending INTEGER NOT NULL
);
CREATE INDEX pending_messages ON messages (thread, position) WHERE pending;
