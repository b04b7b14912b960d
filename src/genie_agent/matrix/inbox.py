"""Hands events to root, and looks after those that cannot be decrypted yet."""

import asyncio
import time

import structlog

from genie_agent.matrix import events, layout
from genie_agent.matrix.api import Json, MatrixError
from genie_agent.matrix.encryption import Encryption
from genie_agent.matrix.history import History
from genie_agent.matrix.posting import Poster
from genie_agent.matrix.rooms import Rooms
from genie_agent.matrix.state import Locked, State, digest
from genie_agent.wire.client import Client
from genie_agent.wire.envelope import Done, Refused
from genie_agent.wire.matrix import RoomDeletion, RoomEdit

log = structlog.get_logger()

KEY_WAIT_S = 20.0
UNDECRYPTABLE = (
    "I could not decrypt a message in this room, because its key did not reach me. If it was "
    "meant for me, please send it again, and check that your client shares keys with "
    "unverified devices."
)
_TELL_AGAIN_S = 86400
_LOCKED_MAX = 1000
_PAUSES_S = (0.1, 0.5, 2, 5, 10)


class Inbox:
    def __init__(
        self,
        root: Client,
        state: State,
        rooms: Rooms,
        encryption: Encryption,
        history: History,
        poster: Poster,
    ) -> None:
        self._root = root
        self._state = state
        self._rooms = rooms
        self._encryption = encryption
        self._history = history
        self._poster = poster

    @property
    def undecryptable(self) -> int:
        return int(self._state.get("undecryptable") or 0)

    @property
    def next_deadline(self) -> float | None:
        return min((locked.deadline for locked in self._state.locked.values()), default=None)

    async def take(self, room: str, event: Json, *, stale: bool) -> None:
        """Returns once root has it or it is set aside. A stale event can only edit or delete."""
        if event["sender"] == self._rooms.joined[room].me.id:
            return
        if clear := self._encryption.decrypt(room, event):
            await self._report(room, clear, stale=stale)
        elif stale or len(self._state.locked) >= _LOCKED_MAX:
            self._count(room, event["event_id"])
        elif event["event_id"] not in self._state.locked:
            session = ascii(events.part(event, "content").get("session_id")).strip("'")[:64]
            deadline = time.time() + KEY_WAIT_S
            self._state.add_locked(Locked(event["event_id"], room, session, deadline))

    async def revisit(self) -> None:
        """Settles each waiting event whose key has come, or whose time is up."""
        for locked in list(self._state.locked.values()):
            has_key = self._encryption.has_key(locked.room, locked.session)
            if not has_key and time.time() < locked.deadline:
                continue
            # Fetched anew: it was not kept, and it may have been deleted meanwhile.
            served = self._rooms.served(locked.room)
            if served and (event := await self._history.event(locked.room, locked.event)):
                if clear := self._encryption.decrypt(locked.room, event):
                    await self._report(locked.room, clear, stale=False)
                elif time.time() < locked.deadline:
                    continue
                else:
                    self._count(locked.room, locked.event)
                    await self._tell_room(locked)
            self._state.drop_locked(locked.event)

    async def _report(self, id: str, event: Json, *, stale: bool) -> None:
        room = self._rooms.served(id)
        report = events.report(event, room, self._rooms.joined[id].me) if room else None
        if report is None or (stale and not isinstance(report, RoomEdit | RoomDeletion)):
            return
        pauses = iter(_PAUSES_S)
        while True:
            try:
                await self._root.call(report, Done, event["event_id"])
            except Refused as refusal:
                if refusal.code == "not_admitted":
                    raise
                # One event that root cannot take must not stop every room for good. A full
                # disk is no fault of the event's, and the homeserver keeps it meanwhile.
                pause_s = _PAUSES_S[-1] if refusal.code == "disk" else next(pauses, None)
                if pause_s is None or refusal.code not in ("disk", "internal", "retry"):
                    log.error("root refused an event", id=event["event_id"], code=refusal.code)
                    return
                await asyncio.sleep(pause_s)
            else:
                return

    def _count(self, room: str, event: str) -> None:
        log.warning("undecryptable event", room=room, id=event)
        self._state.set("undecryptable", str(self.undecryptable + 1))

    async def _tell_room(self, locked: Locked) -> None:
        fact = f"told {locked.room}"
        if time.time() - float(self._state.get(fact) or 0) < _TELL_AGAIN_S:
            return
        contents = layout.contents([*layout.prose(UNDECRYPTABLE)])
        try:
            await self._poster.post(locked.room, contents, digest("undecryptable", locked.event))
        except (MatrixError, Refused) as error:
            log.warning("could not tell the room", room=locked.room, error=str(error))
        else:
            self._state.set(fact, str(time.time()))
