"""What the channel remembers across restarts: ids and times, never anyone's text."""

import hashlib
import sqlite3
import time
from dataclasses import astuple, dataclass
from pathlib import Path

_SENT_KEPT_S = 30 * 86400

_SCHEMA = """
PRAGMA journal_mode = WAL;
-- A power cut may lose the last writes, and then only repeats what is safe to repeat.
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS rooms (id TEXT PRIMARY KEY, entry TEXT, peer TEXT, via TEXT);
CREATE TABLE IF NOT EXISTS locked (event TEXT PRIMARY KEY, room TEXT, session TEXT, deadline REAL);
CREATE TABLE IF NOT EXISTS sent (txn TEXT PRIMARY KEY, event TEXT, at REAL) WITHOUT ROWID;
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
class Locked:
    """An event whose key has not come yet."""

    event: str
    room: str
    session: str
    deadline: float


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:32]


class State:
    def __init__(self, folder: Path, user: str) -> None:
        file = folder / f"channel-{digest(user)}.db"
        file.touch(0o600)
        self._db = sqlite3.connect(file, isolation_level=None)
        self._db.executescript(_SCHEMA)
        self._db.execute("DELETE FROM sent WHERE at < ?", [time.time() - _SENT_KEPT_S])
        self.rooms = {row[0]: Wanted(*row) for row in self._db.execute("SELECT * FROM rooms")}
        self.locked = {row[0]: Locked(*row) for row in self._db.execute("SELECT * FROM locked")}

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

    def add_locked(self, locked: Locked) -> None:
        self._db.execute("REPLACE INTO locked VALUES (?, ?, ?, ?)", astuple(locked))
        self.locked[locked.event] = locked

    def drop_locked(self, event: str) -> None:
        self._db.execute("DELETE FROM locked WHERE event = ?", [event])
        del self.locked[event]

    def sent(self, transaction: str) -> str | None:
        """Homeservers forget a transaction within a day, and root may be away for longer."""
        row = self._db.execute("SELECT event FROM sent WHERE txn = ?", [transaction]).fetchone()
        return row[0] if row else None

    def add_sent(self, transaction: str, event: str) -> None:
        self._db.execute("REPLACE INTO sent VALUES (?, ?, ?)", [transaction, event, time.time()])
