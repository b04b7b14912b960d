"""The view behind `genie stats` and the lessons: running counts, so reading them costs nothing."""

import sqlite3
from collections.abc import Iterator

from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event

_ADD = """
    INSERT INTO tallies VALUES (?, ?, ?)
    ON CONFLICT (subject, name) DO UPDATE SET count = count + excluded.count
"""


class Tallies:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def apply(self, event: Event) -> None:
        for row in _counted(event):
            self._db.execute(_ADD, row)

    def of(self, subject: str) -> dict[str, int]:
        return dict(
            self._db.execute("SELECT name, count FROM tallies WHERE subject = ?", [subject])
        )

    def all(self) -> dict[str, dict[str, int]]:
        subjects = self._db.execute("SELECT DISTINCT subject FROM tallies").fetchall()
        return {subject: self.of(subject) for (subject,) in subjects}


def _counted(event: Event) -> Iterator[tuple[str, str, int]]:
    match event:
        case events.Posted():
            yield "posts", event.kind, 1
        case events.ModelCalled():
            yield "model", "calls", 1
            yield "model", "estimated_tokens" if event.estimated else "tokens", event.tokens
        case events.DraftVerified():
            yield "verifier", event.outcome, 1
        case events.Escalated():
            yield "escalations", event.reason, 1
        case events.PartEnded():
            yield f"skill {event.skill}", event.outcome, 1
        case events.Reviewed():
            yield "lessons", event.lesson, 1
        case events.NoteDrafted():
            yield "notes", "drafted", 1
            yield "notes", "tokens", event.tokens
        case events.NoteDropped():
            yield "notes", event.why, 1
        case events.DoubtSettled():
            yield "doubts", event.outcome, 1
        case events.Objected():
            yield "objections", "made", 1
        case events.Overruled():
            yield "objections", "overruled", 1
        case events.ControlUsed():
            yield "controls", event.control, 1
