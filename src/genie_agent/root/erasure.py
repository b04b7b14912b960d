"""Takes text back out of every store. A new store of a thread's text belongs in this file.

The janitor carries each erasure on to the archive.
"""

import asyncio
from typing import TYPE_CHECKING

from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import Ledger

if TYPE_CHECKING:
    from genie_agent.root.parts import Parts

# Anything of these kinds may repeat an earlier message, and can be made again without it.
_DERIVED = (
    events.StepTaken,
    events.PostBlocked,
    events.PartStaffed,
    events.DraftVerified,
    events.WaitOpened,
    events.ExpertReplied,
    events.ExpertArchived,
    events.ReworkStarted,
    events.DoubtRaised,
    events.DoubtSettled,
    events.OwnerTold,
)
# What was made of the message's own text.
_READINGS = (events.MessageAdmitted, events.MessageRejected, events.FileShared)


async def remove_files(parts: "Parts", thread: str) -> None:
    parts.evaluator.forget()
    await parts.evaluator.backend.forget(thread)
    await asyncio.to_thread(parts.trees.remove, thread, ["."])


def erase_thread(history: History) -> None:
    records: list[Record[Event]] = history.ledger.read(history.thread_id)
    history.ledger.erase(records)
    _erase_notes(history, 0)
    _erase_at_experts(history)
    for record in records:
        if isinstance(record.event, events.Arrival) and record.event.room_event:
            erase_copies(history.ledger, record.event.room_event)


def erase_traces(history: History, message: Record[Event], *, with_replies: bool) -> None:
    """Erases what a message left behind, when it is edited or deleted."""
    later: list[Record[Event]] = history.ledger.read(history.thread_id, after=message.position)
    # A line of context that was fetched for a turn is someone else's message.
    own = [
        r for r in later if r.turn == message.position and not isinstance(r.event, events.Arrival)
    ]
    history.ledger.erase(r for r in own if with_replies or isinstance(r.event, _READINGS))
    # A note is made of earlier questions and answers, never of a bystander's line.
    if not getattr(message.event, "aside", False):
        _erase_notes(history, message.position)
    was_read = any(r.body and isinstance(r.event, events.MessageAdmitted) for r in own)
    if was_read or message.position in history.ledger.views.pending(history.thread_id):
        _erase_derived(history, message.position)


def catch_up(history: History, after: int) -> None:
    """Repeats the erasures that came while the thread's text was in the archive."""
    ledger = history.ledger
    kinds = (events.MessageDeleted, events.MessageEdited, events.TextWithdrawn)
    missed: list[Record[Event]] = ledger.read(history.thread_id, *kinds, after=after)
    for erasure in missed:
        if erasure.turn and not isinstance(erasure.event, events.TextWithdrawn):
            message = ledger.at(erasure.turn, Event)
            deleted = isinstance(erasure.event, events.MessageDeleted)
            ledger.erase([message] if deleted else [])
            erase_traces(history, message, with_replies=deleted)
    if any(isinstance(erasure.event, events.TextWithdrawn) for erasure in missed):
        _erase_derived(history, 0)


def erase_copies(ledger: Ledger, room_event: str) -> None:
    """Other threads may have fetched a room's message as context."""
    for position in ledger.views.reads_of(room_event):
        _erase_derived(History(ledger, ledger.at(position, Event).thread), position)


def _erase_derived(history: History, after: int) -> None:
    """The scheduler then restarts any turn, and removes the folders that are out of use."""
    ledger, thread = history.ledger, history.thread_id
    with ledger.transaction(durable=True):
        ledger.erase(ledger.read(thread, *_DERIVED, after=after))
        ledger.erase(ledger.read(thread, events.WorktreeAdded))
        for post in ledger.read(thread, events.Posted, after=after):
            if post.body.get("evidence"):
                ledger.rewrite(post, post.body | {"details": "", "evidence": None})
        _erase_at_experts(history)
        history.record(events.TextWithdrawn())


def _erase_notes(history: History, after: int) -> None:
    """The learner then removes their files. Other threads may have recalled them."""
    ledger, learned = history.ledger, history.ledger.views.learned
    for note in learned.of_thread(history.thread_id):
        reads = learned.reads_of(note.id)
        if note.id > after and (reads or note.state != "dropped"):
            for position in reads:
                _erase_derived(History(ledger, ledger.at(position, Event).thread), position - 1)
            history.record(events.NoteDropped(note.id, "erased"))


def _erase_at_experts(history: History) -> None:
    for tier in {
        sent.event.tier for sent in history.ledger.read(history.thread_id, events.PackageSent)
    }:
        history.record(events.ExpertMustForget(tier))
