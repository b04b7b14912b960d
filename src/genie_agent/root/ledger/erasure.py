"""Takes text back out of the ledger. `archive/removal.py` does the same for files.

The janitor carries each erasure on to the archive.
"""

from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Erased, Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import Ledger

_WITHDRAWN = "(Erased, since a message that it may have quoted was withdrawn.)"


def erase_thread(history: History) -> None:
    records: list[Record[Event]] = history.ledger.read(history.thread_id, bodies=False)
    history.ledger.erase(records)
    _erase_notes(history, 0)
    _erase_at_experts(history)
    for record in records:
        if isinstance(record.event, events.Arrival) and record.event.room_event:
            erase_copies(history.ledger, record.event.room_event)


def erase_traces(history: History, message: Record[Event], *, with_replies: bool) -> None:
    """Erases what a message left behind, when it is edited or deleted."""
    ledger, thread, position = history.ledger, history.thread_id, message.position
    in_turn: list[Record[Event]] = ledger.read(thread, turn=position, bodies=False)
    was_read = any(each.body for each in ledger.read(thread, events.MessageAdmitted, turn=position))
    # A line of context that was fetched for a turn is someone else's message.
    own = [each for each in in_turn if each.event.erased is not Erased.AS_MESSAGE]
    ledger.erase(each for each in own if with_replies or each.event.erased is Erased.AS_READING)
    # A note is made of earlier questions and answers, never of a bystander's line.
    if not getattr(message.event, "is_context", False):
        _erase_notes(history, message.position)
    # Later answers are about its files, and can repeat them anywhere.
    files_go = with_replies and any(isinstance(each.event, events.FileShared) for each in own)
    if was_read or files_go or position in ledger.views.pending(thread):
        _erase_derived(history, position, with_answers=files_go)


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


def _erase_derived(history: History, after: int, *, with_answers: bool = False) -> None:
    """The scheduler then restarts any turn, and removes the folders that are out of use."""
    ledger, thread = history.ledger, history.thread_id
    with ledger.transaction(durable=True):
        ledger.erase(ledger.read(thread, *_kinds(Erased.AS_DERIVED), after=after, bodies=False))
        ledger.erase(ledger.read(thread, *_kinds(Erased.AS_WORKTREE), bodies=False))
        for post in ledger.read(thread, *_kinds(Erased.AS_POST), after=after):
            if post.body and (left := _without_quotes(post.body, with_answers)) != post.body:
                ledger.rewrite(post, left)
        _erase_at_experts(history)
        history.record(events.TextWithdrawn())


def _kinds(erased: Erased) -> list[type[Event]]:
    return [kind for kind in events.KINDS.values() if kind.erased is erased]


def _without_quotes(post: events.Body, with_answers: bool) -> events.Body:
    """Names what stays, so that a new field of posts goes. The summary holds any diff."""
    is_answer = post["kind"] in ("answer", "expert_review")
    words_go = post["kind"] == "approval_request" or (is_answer and with_answers)
    return {
        "kind": post["kind"],
        "body": _WITHDRAWN if words_go else post["body"],
        "summary": "",
        "details": "",
        "confidence": post["confidence"],
        "gaps": post["gaps"] and [],
        "evidence": None,
        "failed": post["failed"],
    }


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
