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
    room TEXT,
    anchor TEXT,
    state TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX threads_by_anchor ON threads (room, anchor);

CREATE TABLE arrivals (
    position INTEGER PRIMARY KEY,
    key TEXT NOT NULL UNIQUE,
    thread TEXT NOT NULL,
    sender TEXT NOT NULL,
    at REAL NOT NULL,
    -- question, aside, edit, control, prompted, or the rule that declined it.
    role TEXT NOT NULL,
    pending INTEGER NOT NULL
);
CREATE INDEX pending_arrivals ON arrivals (thread, position) WHERE pending;
CREATE INDEX arrivals_by_sender ON arrivals (sender, role, at);
CREATE INDEX arrivals_by_thread ON arrivals (thread, role);

-- The Matrix event of each message and delivered post.
CREATE TABLE room_events (
    room TEXT NOT NULL,
    event TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (room, event)
) WITHOUT ROWID;

-- Where `room_context` has copied an event's text to.
CREATE TABLE room_reads (
    event TEXT NOT NULL,
    position INTEGER NOT NULL
);
CREATE INDEX room_reads_by_event ON room_reads (event);

CREATE TABLE outbox (
    position INTEGER PRIMARY KEY,
    thread TEXT NOT NULL
);

CREATE TABLE open_waits (
    position INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    kind TEXT NOT NULL,
    -- By the steady clock.
    expires_at REAL NOT NULL
);

CREATE TABLE escalations (
    position INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    tier TEXT NOT NULL,
    sender TEXT NOT NULL
);
CREATE INDEX escalations_by_time ON escalations (at);

CREATE TABLE owed_forgetting (
    thread TEXT NOT NULL,
    tier TEXT NOT NULL,
    PRIMARY KEY (thread, tier)
) WITHOUT ROWID;

CREATE TABLE lives (
    thread TEXT PRIMARY KEY,
    -- By the steady clock.
    active_at REAL NOT NULL,
    closed INTEGER NOT NULL DEFAULT 0,
    -- The ledger has text of it, or an erasure, that the archive has not.
    in_ledger INTEGER NOT NULL DEFAULT 1,
    -- Set while the archive has text that the ledger has not.
    collected_at INTEGER,
    has_object INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

CREATE TABLE outcomes (
    position INTEGER PRIMARY KEY,
    at REAL NOT NULL,
    thread TEXT NOT NULL,
    turn INTEGER,
    kind TEXT NOT NULL,
    confidence REAL,
    -- A note was recalled for it.
    covered INTEGER NOT NULL,
    tokens INTEGER NOT NULL,
    -- An index into OUTCOMES.
    strength INTEGER NOT NULL
);

CREATE TABLE learned (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    state TEXT NOT NULL,
    scope TEXT
);
CREATE INDEX learned_by_thread ON learned (thread);
CREATE INDEX learned_by_state ON learned (state);

-- Where `recall` has copied a learned note to.
CREATE TABLE note_reads (
    note INTEGER NOT NULL,
    position INTEGER NOT NULL
);
CREATE INDEX note_reads_by_note ON note_reads (note);

-- The few kinds of event that are looked for across threads.
CREATE TABLE landmarks (
    kind TEXT NOT NULL,
    position INTEGER NOT NULL,
    PRIMARY KEY (kind, position)
) WITHOUT ROWID;

CREATE TABLE tallies (
    subject TEXT NOT NULL,
    name TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (subject, name)
) WITHOUT ROWID;
