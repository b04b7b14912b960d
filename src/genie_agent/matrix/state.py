"""What the channel remembers across restarts: ids and times, never anyone's text."""

import hashlib
import sqlite3
import time
from dataclasses import astuple, dataclass
from pathlib import Path

# The field that names a post's transaction. It stays outside the encryption.
TRANSACTION_FIELD = "org.genie_agent.transaction"
# Begins the name of a post that leaves its question unanswered.
ASIDE = "aside-"

_SENT_KEPT_S = 30 * 86400
_PRUNE_EVERY_S = 86400

_SCHEMA = """
PRAGMA journal_mode = WAL;
-- A power cut may lose the last writes, and then only repeats what is safe to repeat.
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS rooms (id TEXT PRIMARY KEY, entry TEXT, peer TEXT, via TEXT);
CREATE TABLE IF NOT EXISTS waiting (
    event TEXT PRIMARY KEY, room TEXT, topic TEXT, session TEXT, since REAL
);
CREATE TABLE IF NOT EXISTS sent (txn TEXT PRIMARY KEY, event TEXT, at REAL) WITHOUT ROWID;
-- Posts made after the backup that this state came from, and which post each now stands in for.
CREATE TABLE IF NOT EXISTS lost_posts (
    event TEXT PRIMARY KEY, name TEXT, question TEXT, stands_for TEXT, at REAL
);
"""


@dataclass(frozen=True)
class Wanted:
    """A room to be in: for an entry of `matrix.rooms`, or for a direct chat with `peer`."""

    id: str
    entry: str | None = None
    peer: str | None = None
    # Servers that can let the bot in, with spaces between them.
    via: str = ""


@dataclass(frozen=True)
class Waiting:
    """An event that root does not have yet."""

    event: str
    room: str
    # Events of one topic reach root in their order.
    topic: str
    # The Megolm session whose key it lacks, if any.
    session: str
    since: float


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


class State:
    def __init__(self, folder: Path, user: str) -> None:
        file = folder / f"channel-{digest(user)}.db"
        file.touch(0o600)
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._prune_at = 0.0
        self.rooms = {row[0]: Wanted(*row) for row in self._db.execute("SELECT * FROM rooms")}
        waiting = self._db.execute("SELECT * FROM waiting ORDER BY rowid")
        self.waiting = {row[0]: Waiting(*row) for row in waiting}

    def close(self) -> None:
        self._db.close()

    def get(self, name: str) -> str | None:
        row = self._db.execute("SELECT value FROM facts WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def set(self, name: str, value: str | None) -> None:
        self._db.execute("REPLACE INTO facts VALUES (?, ?)", [name, value])

    def add_room(self, room: Wanted) -> None:
        self._db.execute("REPLACE INTO rooms VALUES (?, ?, ?, ?)", astuple(room))
        self.rooms[room.id] = room

    def drop_room(self, id: str) -> None:
        self._db.execute("DELETE FROM rooms WHERE id = ?", [id])
        self.rooms.pop(id, None)

    def add_waiting(self, waiting: Waiting) -> None:
        keep_place = "ON CONFLICT (event) DO UPDATE SET session = excluded.session"
        self._db.execute(
            f"INSERT INTO waiting VALUES (?, ?, ?, ?, ?) {keep_place}", astuple(waiting)
        )
        self.waiting[waiting.event] = waiting

    def drop_waiting(self, event: str) -> None:
        self._db.execute("DELETE FROM waiting WHERE event = ?", [event])
        del self.waiting[event]

    def sent(self, transaction: str) -> tuple[str | None, float] | None:
        """The event, if the homeserver confirmed it, and the time of the first attempt."""
        found = self._db.execute("SELECT event, at FROM sent WHERE txn = ?", [transaction])
        row: tuple[str | None, float] | None = found.fetchone()
        return row

    def add_sent(self, transaction: str, event: str | None) -> None:
        now = time.time()
        self._db.execute("REPLACE INTO sent VALUES (?, ?, ?)", [transaction, event, now])
        if now >= self._prune_at:
            self._prune_at = now + _PRUNE_EVERY_S
            self._db.execute("DELETE FROM sent WHERE at < ?", [now - _SENT_KEPT_S])
            self._db.execute("DELETE FROM lost_posts WHERE at < ?", [now - _SENT_KEPT_S])

    def remembers_posts_since(self) -> float:
        (oldest,) = self._db.execute("SELECT min(at) FROM sent").fetchone()
        return float(oldest or self.get("first start") or 0)

    def add_lost_post(self, event: str, name: str, question: str) -> None:
        row = [event, name, question, time.time()]
        self._db.execute("INSERT OR IGNORE INTO lost_posts VALUES (?, ?, ?, NULL, ?)", row)

    def lost_twin(self, name: str, question: str | None) -> list[str]:
        """The events of the lost post that said what this one would. Each serves one post."""
        if name.startswith(ASIDE):
            return self._lost_events("name", name)
        if not (self._lost_events("stands_for", name) or self.sent(f"{name}.0")) and question:
            first = "SELECT name FROM lost_posts WHERE question = ? AND stands_for IS NULL"
            claim = f"UPDATE lost_posts SET stands_for = ? WHERE name = ({first} ORDER BY rowid)"
            self._db.execute(claim, [name, question])
        return self._lost_events("stands_for", name)

    def unused_name(self, name: str) -> str:
        """A restored ledger counts again from where it was, and servers drop a repeated name."""
        while self._lost_events("name", name):
            name = digest(name)
        return name

    def _lost_events(self, column: str, value: str) -> list[str]:
        query = f"SELECT event FROM lost_posts WHERE {column} = ? ORDER BY rowid"
        return [event for (event,) in self._db.execute(query, [value])]
