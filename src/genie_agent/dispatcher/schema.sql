CREATE TABLE conversations (
    thread TEXT PRIMARY KEY,
    -- The escalation whose files it has, and its edits to them as JSON.
    tree INTEGER,
    edits TEXT NOT NULL DEFAULT '[]',
    used_at REAL NOT NULL,
    session BLOB
);

-- A row stays until root has acknowledged its reply.
CREATE TABLE escalations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    key TEXT NOT NULL,
    text TEXT NOT NULL,
    deadline REAL NOT NULL,
    has_files INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    reply TEXT
);

CREATE TABLE files (
    thread TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    tree INTEGER NOT NULL,
    path TEXT NOT NULL,
    type TEXT NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX files_by_tree ON files (thread, tree);

CREATE TABLE lines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    -- The escalation, if this is its package rather than the expert's own line.
    package INTEGER UNIQUE,
    text TEXT NOT NULL
);
CREATE INDEX lines_by_thread ON lines (thread);

-- These outlast an archived conversation, so that a repeated key still does nothing.
CREATE TABLE seen (thread TEXT, key TEXT, PRIMARY KEY (thread, key)) WITHOUT ROWID;

CREATE TABLE outage (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    problem TEXT NOT NULL,
    until REAL NOT NULL,
    token_edition TEXT NOT NULL
);
