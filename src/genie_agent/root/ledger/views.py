"""Current state, updated in the transaction of the event that changes it."""

import json
import sqlite3

from genie_agent.core.thread import Thread
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record


class Views:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def apply(self, record: Record[Event]) -> None:
        match record.event:
            case events.ThreadOpened() as opened:
                self._save(Thread(record.thread, **vars(opened)))
            case events.MessageReceived(key=key, tier=tier):
                self._add_message(record, key, pending=True)
                self._save(self.thread(record.thread).entered_by(tier, record.position))
            case events.MessageDeclined(key=key):
                self._add_message(record, key, pending=False)
            case events.Posted(ends_turn=True):
                self._db.execute(
                    "UPDATE messages SET pending = 0 WHERE position = ?", [record.turn]
                )

    def find_thread(self, id: str) -> Thread | None:
        row = self._db.execute("SELECT state FROM threads WHERE id = ?", [id]).fetchone()
        return Thread(**json.loads(row[0])) if row else None

    def thread(self, id: str) -> Thread:
        if thread := self.find_thread(id):
            return thread
        raise KeyError(id)

    def position_of(self, key: str) -> int | None:
        row = self._db.execute("SELECT position FROM messages WHERE key = ?", [key]).fetchone()
        return row[0] if row else None

    def pending(self, thread: str) -> list[int]:
        """The positions of the thread's unanswered messages, oldest first."""
        query = "SELECT position FROM messages WHERE pending AND thread = ? ORDER BY position"
        return [position for (position,) in self._db.execute(query, [thread])]

    def pending_by_thread(self) -> dict[str, int]:
        query = "SELECT thread, count(*) FROM messages WHERE pending GROUP BY thread"
        return dict(self._db.execute(query))

    def _save(self, thread: Thread) -> None:
        self._db.execute(
            "REPLACE INTO threads VALUES (?, ?)", [thread.id, json.dumps(vars(thread))]
        )

    def _add_message(self, record: Record[Event], key: str, *, pending: bool) -> None:
        row = [record.position, key, record.thread, pending]
        self._db.execute("INSERT INTO messages VALUES (?, ?, ?, ?)", row)
