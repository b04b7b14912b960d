"""Carries the outbox to Matrix: each thread's posts in order, until each has arrived."""

import asyncio

import structlog

from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root.channels.matrix.link import RoomLink
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.history import History
from genie_agent.root.ledger.store import CannotRecord, Ledger
from genie_agent.root.posts import notices
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import Deliver, Delivered, TellOwner
from genie_agent.wire.post import Post

log = structlog.get_logger()


class Delivery:
    def __init__(self, ledger: Ledger, link: RoomLink) -> None:
        self._ledger = ledger
        self._link = link
        self.tasks = TasksByKey(self._empty_outbox)
        for _, thread in ledger.views.undelivered():
            self.tasks.ensure(thread)

    async def close(self) -> None:
        await self.tasks.close()

    async def _empty_outbox(self, thread: str) -> None:
        ledger = self._ledger
        while waiting := [at for at, whose in ledger.views.undelivered() if whose == thread]:
            record, room_events = ledger.at(waiting[0], Event), []
            try:
                if request := self._request(record):
                    key = f"{thread}-{record.position}"
                    room_events = (await self._link.insist(request, Delivered, key)).events
            except Refused as refusal:
                log.error("cannot deliver", cause=str(refusal))
            try:
                delivered = events.Delivered(record.position, room_events)
                History(ledger, thread, record.turn).record(delivered)
            except CannotRecord:
                await asyncio.sleep(5)

    def _request(self, record: Record[Event]) -> Deliver | TellOwner | None:
        ledger = self._ledger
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
