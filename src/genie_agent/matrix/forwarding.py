"""Hands events to root. One that it cannot take yet waits, and holds up only its own thread."""

import time
from dataclasses import replace
from functools import partial

import structlog

from genie_agent.matrix import events, wording
from genie_agent.matrix.api import Json, MatrixError
from genie_agent.matrix.apologies import MISSED, UNDECRYPTABLE, UNREADABLE, Apologies
from genie_agent.matrix.backlog import WAITING_MAX, Backlog
from genie_agent.matrix.bursts import Bursts
from genie_agent.matrix.crashes import Crashes
from genie_agent.matrix.encryption import Encryption
from genie_agent.matrix.events import Report
from genie_agent.matrix.restores import resumed
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.root_link import DOWN, RootLink
from genie_agent.matrix.state import State, Waiting
from genie_agent.matrix.timeline import Timeline
from genie_agent.wire.envelope import Refused
from genie_agent.wire.matrix import RoomDeletion, RoomEdit, RoomMessage

log = structlog.get_logger()

KEY_WAIT_S = 20.0
# After this long the asker is told, and the rest of the thread may pass.
PATIENCE_S = 120.0
GIVE_UP_S = 7 * 86400
_LOOK_FOR_ROOT_S = 1


class Forwarder:
    def __init__(
        self,
        root: RootLink,
        state: State,
        rooms: Rooms,
        encryption: Encryption,
        timeline: Timeline,
        apologies: Apologies,
        crashes: Crashes,
    ) -> None:
        self._root = root
        self._state = state
        self._rooms = rooms
        self._encryption = encryption
        self._timeline = timeline
        self._apologies = apologies
        self._crashes = crashes
        self._bursts = Bursts(state, timeline, encryption, crashes)
        self.backlog = Backlog(state)

    @property
    def next_due(self) -> float | None:
        due = self.backlog.next_due
        return time.time() + _LOOK_FOR_ROOT_S if self._root.is_down else due

    @property
    def undecryptable(self) -> int:
        return int(self._state.get("undecryptable") or 0)

    async def take(self, room: str, event: Json, *, stale: bool) -> None:
        """Returns once root has it or it is held back. A stale event can only edit or delete."""
        id = event["event_id"]
        if event["sender"] == self._rooms.user:
            return
        if self._root.is_down and len(self._state.waiting) >= WAITING_MAX:
            await self._root.until_up()  # The homeserver keeps the rest meanwhile.
            await self.revisit()
        topic = self.backlog.topic_of(room, id, events.related(event))
        waiting = Waiting(id, room, topic, session="", since=time.time())
        if (clear := self._encryption.decrypt(room, event)) is None:
            if stale:
                await self._lose_undecryptable(waiting)
            else:
                session = ascii(events.part(event, "content").get("session_id")).strip("'")
                await self._hold_back(replace(waiting, session=session[:64] or "?"))
        elif (report := await self._read(room, clear)) is None:
            return
        elif stale and not isinstance(report, RoomEdit | RoomDeletion):
            if isinstance(report, RoomMessage):
                await self._apologies.for_lateness(report)
        elif self.backlog.holds(topic) or not await self._hand_over(report, clear):
            await self._hold_back(waiting)
            if self._root.is_down and isinstance(report, RoomMessage):
                await self._apologies.for_outage(report)

    async def revisit(self) -> None:
        """Tries again each waiting event whose key or time has come."""
        for queue in self.backlog.due(self._encryption.has_key):
            for waiting in queue:
                if self._root.is_down and not waiting.session:
                    break
                try:
                    settled = await self._settle(waiting)
                except MatrixError as error:
                    log.warning("cannot fetch an event", id=waiting.event, error=str(error))
                    self.backlog.postpone(waiting)
                    settled = False
                if settled:
                    self.backlog.remove(waiting)
                elif time.time() < waiting.since + PATIENCE_S:
                    break

    async def _settle(self, waiting: Waiting) -> bool:
        room, waited_s = waiting.room, time.time() - waiting.since
        may_get_key = waiting.session and waited_s < KEY_WAIT_S
        if may_get_key and not self._encryption.has_key(room, waiting.session):
            self.backlog.postpone(waiting, until=waiting.since + KEY_WAIT_S)
            return False
        # Fetched anew: it was not kept, and it may have been deleted meanwhile.
        event = (
            await self._timeline.event(room, waiting.event) if self._rooms.served(room) else None
        )
        if event is None:
            return True
        if (clear := self._encryption.decrypt(room, event)) is None:
            await self._lose_undecryptable(waiting)
            return True
        if waiting.session:
            self._state.add_waiting(replace(waiting, session=""))
        report = await self._read(room, clear)
        if report is None or await self._hand_over(report, clear):
            return True
        if self._root.is_down:
            if isinstance(report, RoomMessage):
                await self._apologies.for_outage(report)
            return False
        if waited_s >= PATIENCE_S and isinstance(report, RoomMessage):
            await self._apologies.for_delay(report)
        if waited_s >= GIVE_UP_S:
            log.error("gave up on an event", id=waiting.event)
        self.backlog.postpone(waiting)
        return waited_s >= GIVE_UP_S

    async def _read(self, id: str, event: Json) -> Report | None:
        if (room := self._rooms.served(id)) is None:
            return None
        me, asked_s = self._rooms.joined[id].me, self._bursts.asked_s(id, event)
        read = partial(events.report, event, room, me, asked_s)
        report = self._crashes.reading(event["event_id"], read)
        if report is None and self._crashes.is_set_aside(event["event_id"]):
            await self._apologies.to_room(id, UNREADABLE, event["event_id"])
        return resumed(self._state, report)

    async def _hand_over(self, report: Report, event: Json) -> bool:
        room, me = report.room, self._rooms.joined[report.room.id].me
        try:
            if isinstance(report, RoomEdit) and wording.may_address(event["content"], me):
                original = await self._timeline.event(room.id, report.target)
                clear = self._encryption.decrypt(room.id, original) if original else None
                read = partial(events.asked_by_edit, clear or {}, event, room, me)
                if clear and (question := self._crashes.reading(report.target, read)):
                    await self._root.call(question, report.target)  # Root takes only the first.
            if isinstance(report, RoomMessage):
                report = await self._bursts.with_lead_in(report, event, me)
            if isinstance(report, RoomDeletion) and await self._is_forged(report, event):
                return True
            await self._root.call(report, event["event_id"])
            self._apologies.outage_is_over()
        except Refused as refusal:
            if refusal.code == "not_admitted":
                raise
            if refusal.code not in ("busy", DOWN):
                log.error("root refused an event", id=event["event_id"], code=refusal.code)
            return False
        except MatrixError as error:
            log.warning("cannot fetch an event", id=event["event_id"], error=str(error))
            return False
        return True

    async def _is_forged(self, report: RoomDeletion, event: Json) -> bool:
        if events.names_one_target(event):
            return False
        target = await self._timeline.event(report.room.id, report.target)
        return bool(events.part(target, "content"))

    async def _hold_back(self, waiting: Waiting) -> None:
        if oldest := self.backlog.add(waiting):
            if oldest.session:
                await self._lose_undecryptable(oldest)
            else:
                log.error("gave up on an event", id=oldest.event)
                await self._apologies.to_room(oldest.room, MISSED, oldest.event)
            self.backlog.remove(oldest)

    async def _lose_undecryptable(self, waiting: Waiting) -> None:
        log.warning("undecryptable event", room=waiting.room, id=waiting.event)
        await self._apologies.to_room(waiting.room, UNDECRYPTABLE, waiting.event)
        self._state.set("undecryptable", str(self.undecryptable + 1))
