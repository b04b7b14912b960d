"""Current state, updated in the transaction of the event that changes it."""

import json
import sqlite3
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from genie_agent.core.thread import Thread
from genie_agent.core.trust import Tier
from genie_agent.root.ledger import events
from genie_agent.root.ledger.archive_states import ArchiveStates
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.learned import Learned
from genie_agent.root.ledger.outcomes import Outcomes
from genie_agent.root.ledger.tallies import Tallies


@dataclass(frozen=True)
class Wait:
    position: int
    thread: str
    kind: str
    # By the host's clock as it stands now. Setting that moves this along with it.
    expires_at: float


@lru_cache(maxsize=256)
def _parse_thread(state: str) -> Thread:
    """A turn reads its thread some forty times, since no copy of the tier may be relied on."""
    return Thread(**json.loads(state))


class Views:
    def __init__(
        self, db: sqlite3.Connection, clock: Callable[[], float], steady: Callable[[], float]
    ) -> None:
        self._clock = clock
        self._steady = steady
        self._db = db
        self.archive_states = ArchiveStates(db, steady)
        self.tallies = Tallies(db)
        self.outcomes = Outcomes(db)
        self.learned = Learned(db)

    def apply(self, record: Record[Event]) -> None:
        self.archive_states.apply(record)
        self.tallies.apply(record.event)
        self.outcomes.apply(record)
        self.learned.apply(record)
        position, id = record.position, record.thread
        match event := record.event:
            case events.ThreadOpened():
                self._save(Thread(id, **vars(event)))
            case events.MessageReceived(aside=aside):
                self._arrive(record, event, "aside" if aside else "question")
                thread = self.thread(id).entered_by(event.tier, position)
                self._save(thread if aside else thread.asked_in(event.sender))
                self._map(id, event.room_event, position)
                self._map(id, event.room_edit, position)
            case events.MessageEdited():
                self._arrive(record, event, "edit")
                self._save(self.thread(id).entered_by(event.tier, position))
            case events.RoomTextRead():
                for room_event in event.room_events:
                    self._run("INSERT INTO room_reads VALUES (?, ?)", room_event, position)
                self._save(self.thread(id).entered_by(event.tier, position))
            case events.MessageDeclined():
                self._arrive(record, event, event.rule)
                self._map(id, event.room_event, position)
            case events.ControlUsed():
                self._arrive(record, event, "control")
                self._save(self.thread(id).controlled(event.control))
            case events.ThreadClosed():
                self._save(self.thread(id).controlled("done"))
            case events.ActionApproved():
                self._run("UPDATE arrivals SET pending = 1 WHERE position = ?", record.turn)
            case events.Prompted():
                self._arrive(record, event, "prompted")
            case events.TurnCancelled() | events.TurnEnded():
                self._settle(record.turn)
            case events.Posted():
                if event.ends_turn:
                    self._settle(record.turn)
                if self.thread(id).room:
                    self._run("INSERT INTO outbox VALUES (?, ?)", position, id)
            case events.OwnerCalled():
                self._run("INSERT INTO outbox VALUES (?, ?)", position, id)
            case (
                events.OwnerTold()
                | events.DoubtSettled()
                | events.DoubterMuted()
                | events.ModelProbed()
            ):
                self._run("INSERT INTO landmarks VALUES (?, ?)", event.stored_as, position)
                if isinstance(event, events.OwnerTold) and event.by_matrix:
                    self._run("INSERT INTO outbox VALUES (?, ?)", position, id)
            case events.DeliveryRefused():
                self._run("DELETE FROM outbox WHERE position = ?", event.post)
            case events.Delivered():
                self._run("DELETE FROM outbox WHERE position = ?", event.post)
                for room_event in event.room_events:
                    self._map(id, room_event, event.post)
            case events.WaitOpened(kind=kind, expires_at=expires_at):
                ends = self._steady() + expires_at - record.at
                self._run("INSERT INTO open_waits VALUES (?, ?, ?, ?)", position, id, kind, ends)
            case events.Escalated(tier=tier, sender=sender):
                self._run(
                    "INSERT INTO escalations VALUES (?, ?, ?, ?)", position, record.at, tier, sender
                )
            case events.ExpertMustForget():
                self._run("REPLACE INTO owed_forgetting VALUES (?, ?)", id, event.tier)
            case events.ExpertForgot():
                self._run(
                    "DELETE FROM owed_forgetting WHERE thread = ? AND tier = ?", id, event.tier
                )
            case events.WaitEnded():
                self._run("DELETE FROM open_waits WHERE position = ?", event.wait)

    def find_thread(self, id: str) -> Thread | None:
        state = self._value("SELECT state FROM threads WHERE id = ?", id)
        return _parse_thread(state) if state else None

    def thread(self, id: str) -> Thread:
        if thread := self.find_thread(id):
            return thread
        raise KeyError(id)

    def threads_after(self, id: str, limit: int) -> list[str]:
        query = "SELECT id FROM threads WHERE id > ? ORDER BY id LIMIT ?"
        return [found for (found,) in self._run(query, id, limit)]

    def thread_on(self, room: str, anchor: str) -> str | None:
        query = "SELECT id FROM threads WHERE room = ? AND anchor = ?"
        id: str | None = self._value(query, room, anchor)
        return id

    def position_of(self, key: str) -> int | None:
        position: int | None = self._value("SELECT position FROM arrivals WHERE key = ?", key)
        return position

    def position_in_room(self, room: str, event: str) -> int | None:
        query = "SELECT position FROM room_events WHERE room = ? AND event = ?"
        position: int | None = self._value(query, room, event)
        return position

    def reads_of(self, room_event: str) -> list[int]:
        query = "SELECT position FROM room_reads WHERE event = ?"
        return [position for (position,) in self._run(query, room_event)]

    def pending(self, thread: str) -> list[int]:
        """The positions of the thread's unanswered messages, oldest first."""
        query = "SELECT position FROM arrivals WHERE pending AND thread = ? ORDER BY position"
        return [position for (position,) in self._run(query, thread)]

    def pending_by_thread(self) -> dict[str, int]:
        return dict(
            self._run("SELECT thread, count(*) FROM arrivals WHERE pending GROUP BY thread")
        )

    def count_from(self, senders: Collection[str], role: str, since: float) -> int:
        query = "SELECT count(*) FROM arrivals WHERE sender = ? AND role = ? AND at > ? AND at <= ?"
        return sum(self._value(query, sender, role, *self._span(since)) for sender in senders)

    def last_question(self, sender: str, room: str, since: float) -> int | None:
        query = """
            SELECT max(a.position) FROM arrivals a JOIN threads t ON t.id = a.thread
            WHERE a.sender = ? AND a.role = 'question' AND t.room = ? AND a.at > ? AND a.at <= ?
        """
        position: int | None = self._value(query, sender, room, *self._span(since))
        return position

    def count_in(self, thread: str, role: str) -> int:
        query = "SELECT count(*) FROM arrivals WHERE thread = ? AND role = ?"
        return int(self._value(query, thread, role))

    def last_rejection(self, senders: Collection[str], since: float) -> int | None:
        """The position at which guard-in last rejected a question of theirs, in any thread."""
        query = """
            SELECT max(e.position) FROM arrivals a
            JOIN events e ON e.thread = a.thread AND e.kind = ? AND e.turn = a.position
            WHERE a.sender = ? AND a.role = 'question' AND a.at > ? AND a.at <= ?
        """
        kind = events.MessageRejected.stored_as
        found = (self._value(query, kind, sender, *self._span(since)) for sender in senders)
        return max(filter(None, found), default=None)

    def proposals_since(self, since: float) -> set[str]:
        """Their markers. It reads back from the newest event, and no further than `since`."""
        start = self._value("SELECT max(position) FROM events WHERE at <= ?", since) or 0
        query = "SELECT facts FROM events WHERE position > ? AND kind = ?"
        rows = self._run(query, start, events.PublishingStarted.stored_as)
        return {json.loads(facts)["marker"] for (facts,) in rows}

    def undelivered(self) -> list[tuple[int, str]]:
        """Each position with its thread, oldest first."""
        return self._run("SELECT position, thread FROM outbox ORDER BY position").fetchall()

    def open_waits(self, thread: str | None = None, kind: str | None = None) -> list[Wait]:
        query = """
            SELECT position, thread, kind, expires_at + ? FROM open_waits
            WHERE thread = coalesce(?, thread) AND kind = coalesce(?, kind) ORDER BY position
        """
        return [
            Wait(*row) for row in self._run(query, self._clock() - self._steady(), thread, kind)
        ]

    def escalations_since(self, at: float) -> list[tuple[Tier, str]]:
        """The tier and the sender of each."""
        query = "SELECT tier, sender FROM escalations WHERE at > ? AND at <= ?"
        return self._run(query, *self._span(at)).fetchall()

    def owed_forgetting(self) -> list[tuple[str, Tier]]:
        return self._run("SELECT thread, tier FROM owed_forgetting").fetchall()

    def _span(self, since: float) -> tuple[float, float]:
        """As far ahead as back. What a clock far ahead has stamped must not count until then."""
        return since, 2 * self._clock() - since

    def _run(self, statement: str, *values: object) -> sqlite3.Cursor:
        return self._db.execute(statement, values)

    def _value(self, query: str, *values: object) -> Any:
        row = self._run(query, *values).fetchone()
        return row and row[0]

    def _save(self, thread: Thread) -> None:
        row = (thread.id, thread.room, thread.anchor, json.dumps(vars(thread)))
        self._run("REPLACE INTO threads VALUES (?, ?, ?, ?)", *row)

    def _arrive(self, record: Record[Event], arrival: events.Arrival, role: str) -> None:
        row = (record.position, arrival.key, record.thread, arrival.sender, record.at, role)
        pending = role in ("question", "prompted")
        self._run("INSERT INTO arrivals VALUES (?, ?, ?, ?, ?, ?, ?)", *row, pending)

    def _settle(self, turn: int | None) -> None:
        self._run("UPDATE arrivals SET pending = 0 WHERE position = ?", turn)

    def _map(self, thread: str, room_event: str | None, position: int) -> None:
        if room_event and (room := self.thread(thread).room):
            self._run(
                "INSERT OR IGNORE INTO room_events VALUES (?, ?, ?)", room, room_event, position
            )
