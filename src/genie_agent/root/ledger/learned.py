"""The view of the notes made from accepted answers. A note's id is its answer's position."""

import sqlite3
from dataclasses import dataclass
from typing import Literal

from genie_agent.config.community import LEARNED_BANKS
from genie_agent.core.trust import Tier
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record

State = Literal["owed", "candidate", "approved", "dropped"]


@dataclass(frozen=True)
class LearnedNote:
    id: int
    thread: str
    state: State
    # Set while it is approved.
    scope: Tier | None


class Learned:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def apply(self, record: Record[Event]) -> None:
        match event := record.event:
            case events.StepTaken(tool="recall"):
                for note in record.body_of(event).get("evidence", []):
                    bank, _, name = note["source"].removesuffix(".md").partition("/")
                    if bank in LEARNED_BANKS.values():
                        row = [name, record.position]
                        self._db.execute("INSERT INTO note_reads VALUES (?, ?)", row)
            case events.ControlUsed(control="done") if event.answer:
                statement = "INSERT OR IGNORE INTO learned VALUES (?, ?, 'owed', NULL)"
                self._db.execute(statement, [event.answer, record.thread])
            case events.NoteSuggested():
                statement = "INSERT INTO learned VALUES (?, ?, 'candidate', NULL)"
                self._db.execute(statement, [event.note, record.thread])
            case events.NoteDrafted():
                self._set(event.note, "candidate")
            case events.NoteApproved():
                self._set(event.note, "approved", event.scope)
            case events.NoteDropped():
                self._set(event.note, "dropped")
                if event.why == "erased":
                    self._db.execute("DELETE FROM note_reads WHERE note = ?", [event.note])

    def find(self, id: int) -> LearnedNote | None:
        return next(iter(self._where("id = ?", id)), None)

    def in_state(self, state: State) -> list[LearnedNote]:
        return self._where("state = ?", state)

    def of_thread(self, thread: str) -> list[LearnedNote]:
        return self._where("thread = ?", thread)

    def reads_of(self, id: int) -> list[int]:
        """The steps in which `recall` copied it into a thread."""
        query = "SELECT position FROM note_reads WHERE note = ?"
        return [position for (position,) in self._db.execute(query, [id])]

    def _where(self, condition: str, value: object) -> list[LearnedNote]:
        rows = self._db.execute(f"SELECT * FROM learned WHERE {condition} ORDER BY id", [value])
        return [LearnedNote(*row) for row in rows]

    def _set(self, id: int, state: State, scope: Tier | None = None) -> None:
        self._db.execute("UPDATE learned SET state = ?, scope = ? WHERE id = ?", [state, scope, id])
