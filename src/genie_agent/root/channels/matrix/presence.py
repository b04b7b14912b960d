"""Shows that Genie is at work: 👀 on each question, and typing in its room. Both may fail."""

import asyncio
import contextlib

from genie_agent.daemon.tasks import TasksByKey
from genie_agent.root.channels.matrix.link import RoomLink
from genie_agent.root.intake.controls import control_named
from genie_agent.root.ledger import events
from genie_agent.root.ledger.events import Event, Record
from genie_agent.root.ledger.store import Ledger
from genie_agent.root.posts.activity import Activity
from genie_agent.wire.envelope import Body, Done, Refused
from genie_agent.wire.matrix import MarkSeen, SetTyping

_REFRESH_S = 20
_PATIENCE_S = 10


class Presence:
    def __init__(self, ledger: Ledger, link: RoomLink, activity: Activity) -> None:
        self._ledger = ledger
        self._link = link
        self._activity = activity
        self._marks = TasksByKey(self._mark_seen, "position")
        self._typing = TasksByKey(self._type_while_busy, "room")
        self._busy: dict[str, set[str]] = {}
        for thread in ledger.views.pending_by_thread():
            self._update(thread)

    async def close(self) -> None:
        await self._marks.close()
        await self._typing.close()

    def show(self, record: Record[Event]) -> None:
        if _reaction(record.event):
            self._marks.ensure(str(record.position))
        self._update(record.thread)

    def _update(self, thread: str) -> None:
        views = self._ledger.views
        if (room := views.thread(thread).room) is None:
            return
        if views.pending(thread):
            self._busy.setdefault(room, set()).add(thread)
            self._typing.ensure(room)
        elif room in self._busy:
            self._busy[room].discard(thread)
            if not self._busy[room]:
                del self._busy[room]
                self._activity.changed(room)

    async def _mark_seen(self, position: str) -> None:
        message = self._ledger.at(int(position), events.Arrival)
        room = self._ledger.views.thread(message.thread).room
        event, emoji = message.event.room_event or "", _reaction(message.event)
        await self._try(MarkSeen(room=room or "", event=event, emoji=emoji))

    async def _type_while_busy(self, room: str) -> None:
        shown = False
        while shown or room in self._busy:
            shown = room in self._busy
            await self._try(SetTyping(room=room, typing=shown))
            if shown and room in self._busy:
                with contextlib.suppress(TimeoutError):
                    await asyncio.wait_for(self._activity.next_change(room), _REFRESH_S)

    async def _try(self, request: Body) -> None:
        with contextlib.suppress(Refused):
            await self._link.ask(request, Done, _PATIENCE_S)


def _reaction(event: Event) -> str:
    match event:
        case events.MessageReceived(room_event=str(), is_context=False):
            return "👀"
        case events.ControlUsed(room_event=str()):
            return control_named(event.control).reaction
    return ""
