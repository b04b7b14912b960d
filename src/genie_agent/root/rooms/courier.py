"""Carries the outbox to Matrix: each thread's posts in order, until each has arrived."""

import asyncio

import structlog

from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root import notices
from genie_agent.root.history import History
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import CannotRecord
from genie_agent.root.parts import Parts
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import Deliver, Delivered, TellOwner
from genie_agent.wire.post import Post

log = structlog.get_logger()


class Courier:
    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._tasks = TasksByKey(self._empty_outbox)
        parts.ledger.listeners.append(self._hear)
        for _, thread in parts.ledger.views.undelivered():
            self._tasks.ensure(thread)

    async def close(self) -> None:
        await self._tasks.close()

    def _hear(self, record: Record[Event]) -> None:
        event = record.event
        if isinstance(event, events.MessageDeleted | events.ControlUsed):
            # A post that is being retried may just have been erased. Its key keeps it single.
            self._tasks.cancel(record.thread)
        elif not isinstance(event, events.Posted | events.OwnerCalled | events.OwnerTold):
            return
        self._tasks.ensure(record.thread)

    async def _empty_outbox(self, thread: str) -> None:
        ledger = self._parts.ledger
        while waiting := [at for at, whose in ledger.views.undelivered() if whose == thread]:
            record, room_events = ledger.at(waiting[0], Event), []
            try:
                if request := self._request(record):
                    key = f"{thread}-{record.position}"
                    room_events = (await self._parts.rooms.insist(request, Delivered, key)).events
            except Refused as refusal:
                log.error("cannot deliver", cause=str(refusal))
            try:
                delivered = events.Delivered(record.position, room_events)
                History(ledger, thread, record.turn).record(delivered)
            except CannotRecord:
                await asyncio.sleep(5)

    def _request(self, record: Record[Event]) -> Deliver | TellOwner | None:
        ledger = self._parts.ledger
        if isinstance(record.event, events.OwnerTold):
            about, text = ledger.views.thread(record.thread), record.body.get("text")
            return TellOwner(text=text, room=about.room, event=about.anchor) if text else None
        thread, cause = (
            ledger.views.thread(record.thread),
            ledger.at(record.turn or 0, events.Arrival),
        )
        if isinstance(record.event, events.OwnerCalled):
            text = notices.owner_call(cause.event.sender, thread.id)
            return TellOwner(text=text, room=thread.room, event=cause.event.room_event)
        if not (record.body and thread.room and thread.anchor):
            return None
        post = Post(**record.body)
        return Deliver(
            room=thread.room,
            thread_root=thread.anchor,
            in_reply_to=cause.event.room_event or thread.anchor,
            post=post,
            hint=notices.HINT if post.kind in ("answer", "expert_review") else "",
        )
